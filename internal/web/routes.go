package web

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/web/jsonapi"
)

const (
	staticPrefix = "/static/"
	// pageTimeout is longer than the client's patience, whose own error says more.
	pageTimeout = 3 * client.DefaultPatience
)

// dashboard makes the pages.
type dashboard struct {
	cluster   *client.Client
	histories *histories
}

func newDashboard(ctx context.Context, cluster *client.Client) *dashboard {
	return &dashboard{cluster, newHistories(ctx, cluster)}
}

func (d *dashboard) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+staticPrefix, http.FileServerFS(files))
	mux.Handle(jsonapi.Prefix, jsonapi.New(d.cluster))

	mux.Handle("GET /{$}", d.show(d.overview))
	mux.Handle("GET /jobtracker.jsp", d.show(d.overview))
	mux.Handle("GET /trackers", d.show(d.trackers))
	mux.Handle("GET /jobs", d.show(d.jobs))
	mux.Handle("GET /jobs/{job}", d.show(d.job))
	mux.Handle("GET /jobs/{job}/attempts", d.show(d.attempts))
	mux.Handle("GET /jobs/{job}/configuration", d.show(d.configuration))
	mux.Handle("GET /attempts/{attempt}", d.show(d.attempt))
	mux.HandleFunc("GET /attempts/{attempt}/stderr", d.wholeLog(api.LogStream_STDERR))
	mux.HandleFunc("GET /attempts/{attempt}/stdout", d.wholeLog(api.LogStream_STDOUT))
	mux.HandleFunc("GET /jobdetails.jsp", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/jobs/"+url.PathEscape(r.FormValue("jobid")), http.StatusFound)
	})

	mux.Handle("POST /jobs/{job}/kill", d.act(d.killJob))
	mux.Handle("POST /jobs/{job}/priority", d.act(d.setPriority))
	mux.Handle("POST /attempts/{attempt}/kill", d.act(d.killAttempt))

	mux.Handle("/", d.show(func(context.Context, *http.Request) (page, error) {
		return page{}, api.Refuse(api.Refusal_NOT_FOUND, "there is no such page")
	}))
	return mux
}

func (d *dashboard) show(build func(context.Context, *http.Request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		p, err := build(ctx, r)
		if err != nil {
			d.showProblem(w, r, err)
			return
		}
		p.User = d.cluster.User()
		render(w, http.StatusOK, p)
	}
}

// showProblem keeps trying by itself during an outage, but never repeats a form.
func (d *dashboard) showProblem(w http.ResponseWriter, r *http.Request, err error) {
	status := jsonapi.StatusOf(err)
	p := page{template: "problem", Title: "That was refused", User: d.cluster.User(), Body: err.Error()}
	switch status {
	case http.StatusNotFound:
		p.Title = "Not found"
	case http.StatusServiceUnavailable:
		p.Title, p.Live = "The cluster does not answer", r.Method == http.MethodGet
	}
	render(w, status, p)
}

func nowUs() int64 { return time.Now().UnixMicro() }
