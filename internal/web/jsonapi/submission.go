package jsonapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/api/rest"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/array"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// jobOf reads no file and no variable of this machine: the token opens the cluster, and not the dashboard's host.
func jobOf(s *rest.Submission, hdfsRoot string) (job client.Job, err error) {
	resolver := paths.Resolver{HDFSRoot: hdfsRoot}
	switch {
	case len(s.Command) > 0 && len(s.Streaming) > 0:
		return job, errors.New("give command or streaming, not both")
	case len(s.Command) > 0:
		job, err = commandJob(s, resolver)
	case s.Array != "" || len(s.Items) > 0 || s.Placeholder != "":
		return job, errors.New("array, items and placeholder need a command")
	case len(s.Streaming) > 0:
		job, err = streamingJob(s.Streaming, resolver)
	case s.Spec.GetWork() != nil:
		job.Spec = &api.JobSpec{}
	default:
		return job, errors.New(`the job has no work; give command or streaming, as in {"command": ["echo", "{}"], "array": "1-10"}`)
	}
	if err != nil {
		return job, err
	}
	proto.Merge(job.Spec, s.Spec)
	job.Key, job.Spec.Name = s.Key, cmp.Or(s.Name, job.Spec.Name)
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		job.Files = append(job.Files, client.File{Name: name, Content: append([]byte{}, s.Files[name]...)})
	}
	if output := cmp.Or(s.Output, job.Spec.Output); output != "" {
		job.Spec.Output, err = resolver.Resolve(output)
	}
	return job, err
}

func commandJob(s *rest.Submission, resolver paths.Resolver) (client.Job, error) {
	if s.Array != "" && len(s.Items) > 0 {
		return client.Job{}, errors.New("give array or items, not both")
	}
	request := array.NewRequest()
	request.Command, request.Ranges, request.Placeholder = s.Command, s.Array, s.Placeholder
	for i, item := range s.Items {
		if len(item) > array.MaxItemBytes || strings.Contains(item, "\x00") {
			return client.Job{}, fmt.Errorf("item %d cannot be an argument: it is over %d KiB, or holds a NUL byte", i+1, array.MaxItemBytes>>10)
		}
		request.Items = append(append(request.Items, item...), 0)
	}
	job, err := request.Job(resolver)
	if errors.Is(err, array.ErrNoItems) { // JSON's empty list arrives as none.
		return job, fmt.Errorf(`%w; give array or items, or another "placeholder" if it is meant as it stands`, err)
	}
	// The command line would ship ./program from the folder that it runs in.
	job.Files, job.Spec.GetArray().Command = nil, s.Command
	return job, err
}

func streamingJob(arguments []string, resolver paths.Resolver) (client.Job, error) {
	parsed, err := jobconf.ParseRemote(arguments, resolver)
	if err != nil {
		return client.Job{}, err
	}
	return client.Job{Spec: parsed.Spec}, nil
}
