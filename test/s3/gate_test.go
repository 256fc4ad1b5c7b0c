//go:build s3

package s3

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

// fault stands between a request and the store.
type fault func(w http.ResponseWriter, r *http.Request, store http.Handler)

// faults maps the key of a test's place to its fault.
var faults sync.Map

// intercept sends the requests that name a place through a fault, until another replaces it.
func intercept(p storagetest.Place, f fault) { faults.Store(keyOf(p.Root), f) }

func pass(w http.ResponseWriter, r *http.Request, store http.Handler) { store.ServeHTTP(w, r) }

// newGate is a proxy to the store. It keeps the Host header, which is signed.
func newGate(target string) http.Handler {
	store := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(target, "http://")
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		subject, _ := url.QueryUnescape(r.RequestURI)
		if r.URL.Query().Has("delete") {
			subject = string(body)
		}
		handle := fault(pass)
		for key, f := range faults.Range {
			if strings.Contains(subject, key.(string)) {
				handle = f.(fault)
			}
		}
		handle(w, r, store)
	})
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>from the test</Message></Error>", code)
}

// loseAnswer lets the store act, and then breaks the connection.
func loseAnswer(_ http.ResponseWriter, r *http.Request, store http.Handler) {
	store.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// cutAnswer breaks the connection after so many bytes of the answer's body.
func cutAnswer(limit int) fault {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		answer := httptest.NewRecorder()
		store.ServeHTTP(answer, r)
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Next(limit))
		if answer.Body.Len() > 0 {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}
}
