package web

import (
	"context"
	"net/http"

	"github.com/jobtracker/jobtracker/api"
)

const maxFormBytes = 4 << 10

// act takes a form, then goes back to the page whose path do returns.
func (d *dashboard) act(do func(context.Context, *http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		path, err := do(r.Context(), r)
		if err != nil {
			d.showProblem(w, r, err)
			return
		}
		http.Redirect(w, r, path, http.StatusSeeOther)
	}
}

func (d *dashboard) killJob(ctx context.Context, r *http.Request) (string, error) {
	id, err := api.ParseJobID(r.PathValue("job"))
	if err != nil {
		return "", err
	}
	return "/jobs/" + id.Name(), d.cluster.Kill(ctx, id)
}

func (d *dashboard) setPriority(ctx context.Context, r *http.Request) (string, error) {
	id, err := api.ParseJobID(r.PathValue("job"))
	if err != nil {
		return "", err
	}
	priority, known := api.Priority_value[r.PostFormValue("priority")]
	if !known {
		return "", api.Refuse(api.Refusal_INVALID, "the priority must be one of %v", priorities)
	}
	return "/jobs/" + id.Name(), d.cluster.SetPriority(ctx, id, api.Priority(priority))
}

func (d *dashboard) killAttempt(ctx context.Context, r *http.Request) (string, error) {
	id, key, err := api.ParseAttemptID(r.PathValue("attempt"))
	if err != nil {
		return "", err
	}
	return "/attempts/" + id.AttemptName(key), d.cluster.KillAttempt(ctx, id, key.ID(), false)
}
