package jsonapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/jobtracker/jobtracker/api/rest"
)

const maxBodyBytes = 32 << 20

// screen does what the gateway does not: it bounds the body, obeys a byte order mark,
// and refuses a misspelt parameter, which would list every job.
func screen(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for name := range r.URL.Query() {
			if !isParameter(name) {
				WriteProblem(w, http.StatusBadRequest, fmt.Sprintf("unknown parameter %q; %s lists them", name, openAPIPath))
				return
			}
		}
		body, err := io.ReadAll(transform.NewReader(http.MaxBytesReader(w, r.Body, maxBodyBytes), unicode.BOMOverride(transform.Nop)))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			WriteProblem(w, http.StatusRequestEntityTooLarge,
				fmt.Sprintf("the request is over %d MiB; put large files on storage that the trackers share, and name them by URI", maxBodyBytes>>20))
		} else if err != nil {
			WriteProblem(w, http.StatusBadRequest, "read the request: "+err.Error())
		} else {
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		}
	}
}

func isParameter(name string) bool {
	return slices.ContainsFunc([]proto.Message{&rest.ListRequest{}, &rest.StatusRequest{}, &rest.HistoryRequest{}}, func(request proto.Message) bool {
		return request.ProtoReflect().Descriptor().Fields().ByName(protoreflect.Name(name)) != nil
	})
}
