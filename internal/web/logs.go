package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

const (
	excerptBytes = 64 << 10
	// logTimeout keeps a silent tracker from holding up the rest of the page.
	logTimeout = 3 * time.Second
)

// excerpt is the end of an attempt's stderr, or the start of its stdout, which can run to gigabytes.
type excerpt struct {
	Stream  api.LogStream
	Text    []byte
	Cut     bool
	Problem string
}

var errExcerptFull = errors.New("the excerpt is full")

func (e *excerpt) Write(data []byte) (int, error) {
	e.Text = append(e.Text, data...)
	if extra := len(e.Text) - excerptBytes; extra > 0 {
		if e.Cut = true; e.Stream == api.LogStream_STDOUT {
			e.Text = e.Text[:excerptBytes]
			return len(data), errExcerptFull
		}
		e.Text = append(e.Text[:0], e.Text[extra:]...)
	}
	return len(data), nil
}

func (d *dashboard) excerpts(ctx context.Context, job *api.Job, attempt *timeline.Attempt, result *api.Result) []excerpt {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	fetch := func(stream api.LogStream) excerpt {
		e := excerpt{Stream: stream}
		request := &api.GetLogRequest{Job: job.Status.Id, Attempt: attempt.Key.ID(), Tracker: attempt.Tracker, Stream: stream}
		if err := d.cluster.Log(ctx, request, &e); err != nil && !errors.Is(err, errExcerptFull) {
			e.Problem = err.Error()
		}
		return e
	}
	list := []excerpt{fetch(api.LogStream_STDERR)}
	if result.GetStdoutBytes() > uint64(len(result.GetStdout())) {
		list = append(list, fetch(api.LogStream_STDOUT))
	} else if len(result.GetStdout()) > 0 {
		list = append(list, excerpt{Stream: api.LogStream_STDOUT, Text: result.Stdout})
	}
	return list
}

// wholeLog sends a log as the program wrote it.
func (d *dashboard) wholeLog(stream api.LogStream) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := &watchedWriter{w: w}
		id, key, err := api.ParseAttemptID(r.PathValue("attempt"))
		if err == nil {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			err = d.cluster.Log(r.Context(), &api.GetLogRequest{Job: id, Attempt: key.ID(), Stream: stream}, body)
		}
		if err != nil && body.used {
			panic(http.ErrAbortHandler) // Half a log must not pass for a whole one.
		} else if err != nil {
			d.showProblem(w, r, err)
		}
	}
}

type watchedWriter struct {
	w    http.ResponseWriter
	used bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.used = true
	return w.w.Write(data)
}
