// Package jsonapi serves the JSON API of api/rest over a client. Its caller checks the bearer token.
package jsonapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/api/rest"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/report"
)

// Prefix starts each of the API's paths.
const Prefix = "/api/"

const openAPIPath = Prefix + "v1/openapi.json"

// New returns the handler of all paths under Prefix.
func New(cluster *client.Client) http.Handler {
	gateway := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{
			MarshalOptions: protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true},
		}),
		runtime.WithErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
			WriteProblem(w, StatusOf(err), status.Convert(err).Message())
		}),
		runtime.WithRoutingErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
			WriteProblem(w, code, "the API has no "+r.Method+" "+r.URL.Path+"; "+openAPIPath+" lists what it has")
		}),
		// curl -d calls JSON a form, and such a POST must not be tried as a GET.
		runtime.WithDisablePathLengthFallback(),
	)
	if err := rest.RegisterJobsHandlerServer(context.Background(), gateway, &jobs{cluster: cluster}); err != nil {
		panic(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+openAPIPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(rest.OpenAPI)
	})
	mux.Handle("/", screen(gateway))
	return mux
}

// WriteProblem answers with the body that every status but 200 has.
func WriteProblem(w http.ResponseWriter, code int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = report.NewEncoder(w).Encode(&rest.Problem{Error: message}) // The caller may have left.
}

// StatusOf gives the HTTP status of an error from the client. What is no refusal is an outage.
func StatusOf(err error) int {
	switch api.CodeOf(err) {
	case api.Refusal_CONFLICT, api.Refusal_ATTEMPT_ENDED:
		return http.StatusConflict
	case api.Refusal_OVER_LIMIT:
		return http.StatusUnprocessableEntity
	case api.Refusal_TRACKER_UNREACHABLE:
		return http.StatusBadGateway
	}
	switch code := status.Code(err); {
	case code == codes.Unknown, code == codes.DeadlineExceeded, errors.Is(err, client.ErrOutcomeUnknown):
		return http.StatusServiceUnavailable
	case code == codes.Unauthenticated: // The dashboard's own credentials, which no token can mend.
		return http.StatusForbidden
	default:
		return runtime.HTTPStatusFromCode(code)
	}
}
