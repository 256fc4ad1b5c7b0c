package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	successName = "_SUCCESS"
	// ownPrefix starts the names of staging roots, and of the marker that says which job an output is from.
	ownPrefix = ".jobtracker-"
)

// Output is one job's output, as one of its attempts sees it.
type Output struct {
	store   *Store
	spec    *api.JobSpec
	uri     string
	uid     string
	amends  string
	staging uint32
}

// committer is the output protocol on one kind of storage.
type committer interface {
	// check fails unless the output is absent, or is the one to amend.
	check(ctx context.Context) error
	setup(ctx context.Context) error
	stage(ctx context.Context, attempt api.AttemptKey, scratch string) (stager, error)
	cleanup(ctx context.Context, attempt api.AttemptKey) error
	// published reports whether a commit of this job has finished, and makes that durable.
	published(ctx context.Context) (bool, error)
	publish(ctx context.Context, files []winningFile, partial bool) error
	// withdraw removes a staging root. Once it returns, no commit can publish from that root.
	withdraw(ctx context.Context, setup uint32) error
}

// Output returns the output of the job with this unique id. staging is the number of the setup attempt in use.
func (s *Store) Output(spec *api.JobSpec, uid string, staging uint32) *Output {
	return &Output{store: s, spec: spec, uri: spec.GetOutput(), uid: uid, amends: spec.GetArray().GetAmends(), staging: staging}
}

// PartName names a task's file in the output.
func PartName(task uint32) string { return fmt.Sprintf("part-%05d", task) }

func (o *Output) root(setup uint32) string {
	return paths.Join(paths.Parent(o.uri), fmt.Sprintf("%s%s-staging-%d", ownPrefix, o.uid, setup))
}

func (o *Output) attemptFolder(attempt api.AttemptKey) string {
	return paths.Join(o.root(o.staging), attempt.String())
}

func markerName(uid string) string { return ownPrefix + uid }

func (o *Output) committer() (committer, error) {
	if strings.Contains(o.uid+o.amends, "/") {
		return nil, fatal(0, "a job's unique id cannot hold a slash")
	}
	files, err := o.store.fileSystem(o.uri)
	if err != nil {
		return nil, err
	}
	if paths.Parent(o.uri) == o.uri {
		return nil, fatal(api.Cause_CAUSE_OUTPUT_EXISTS, "output %s is a root, which always exists; name a folder within it", o.uri)
	}
	return files.committer(o), nil
}

// Setup checks that the output does not exist, cuts the input into splits, and makes the staging root.
// An array has no splits. If it fails fatally, it leaves no root.
func (o *Output) Setup(ctx context.Context, clusterSlots uint32) (splits []*api.Split, err error) {
	c, err := o.committer()
	if err != nil {
		return nil, err
	}
	if err := c.check(ctx); err != nil {
		return nil, o.unwritable(err)
	}
	if job := o.spec.GetMapReduce(); job != nil {
		if splits, err = o.store.Splits(ctx, job, clusterSlots); err != nil {
			return nil, err
		}
	}
	// If this attempt was killed meanwhile, the job's abort may have come and gone.
	if err := errors.Join(c.setup(ctx), ctx.Err()); err != nil {
		_ = o.Withdraw(ctx) // Most often there is no root, for the same reason.
		return nil, o.unwritable(err)
	}
	return splits, nil
}

// Withdraw removes what Setup made. It takes a bounded time, whether or not ctx has ended.
func (o *Output) Withdraw(ctx context.Context) error {
	c, err := o.committer()
	if err != nil {
		return err
	}
	ctx, cancel := tidying(ctx)
	defer cancel()
	return c.withdraw(ctx, o.staging)
}

func (o *Output) unwritable(err error) error {
	for _, lasting := range []error{fs.ErrPermission, objects.ErrNoBucket, syscall.ENOTDIR, syscall.EROFS, syscall.ENAMETOOLONG} {
		if errors.Is(err, lasting) {
			return fatal(0, "output %s cannot be written: %w", o.uri, err)
		}
	}
	return err
}

func (o *Output) nothingToAmend() error {
	return fatal(0, "output %s is not the partial output of the job being retried: it was removed, never committed, or amended by a later retry; "+
		"retry the job that last added to it, or run every item again", o.uri)
}

func (o *Output) rootUnseen() error {
	return unfit("this tracker cannot see the job's staging root %s: either the job has ended, or the output is not on storage that all trackers share",
		o.root(o.staging))
}

// Cleanup removes what a failed or killed attempt staged.
func (o *Output) Cleanup(ctx context.Context, attempt api.AttemptKey) error {
	c, err := o.committer()
	if err != nil {
		return err
	}
	return c.cleanup(ctx, attempt.Run())
}

// Winner is the attempt of a task that the log names, with what its Stage's Finish returned.
type Winner struct {
	Attempt  api.AttemptKey
	Manifest []byte
}

type winningFile struct {
	*api.StagedFile
	name    string
	attempt api.AttemptKey
}

// Commit publishes the winners' files, and removes the staging roots of all the setup attempts.
// A partial output gets no _SUCCESS, and a later job may amend it.
func (o *Output) Commit(ctx context.Context, winners []Winner, setups []uint32, partial bool) error {
	c, err := o.committer()
	if err != nil {
		return err
	}
	files, err := winningFiles(winners)
	if err != nil {
		return err
	}
	done, err := c.published(ctx)
	if err == nil && !done {
		if err = c.publish(ctx, files, partial); err != nil {
			// A rival commit of this job may have taken the files from under us.
			if done, _ = c.published(ctx); done {
				err = nil
			}
		}
	}
	if err != nil {
		return err
	}
	_ = o.withdrawAll(ctx, c, setups) // The output stands, whatever hidden litter is left beside it.
	return nil
}

// Abort removes all that the job staged. It reports whether a commit had published the output after all.
func (o *Output) Abort(ctx context.Context, setups []uint32) (published bool, err error) {
	c, err := o.committer()
	if err != nil {
		return false, err
	}
	withdrawErr := o.withdrawAll(ctx, c, setups)
	if published, err = c.published(ctx); published {
		return true, nil
	}
	return false, errors.Join(withdrawErr, err)
}

func (o *Output) withdrawAll(ctx context.Context, c committer, setups []uint32) error {
	err := c.withdraw(ctx, o.staging)
	for _, setup := range setups {
		if setup != o.staging {
			err = errors.Join(err, c.withdraw(ctx, setup))
		}
	}
	return err
}

// winningFiles decodes the manifests. It refuses names that leave the output, and two files of one name.
func winningFiles(winners []Winner) ([]winningFile, error) {
	var files []winningFile
	writers := make(map[string]api.AttemptKey, len(winners))
	for _, winner := range winners {
		var manifest api.Manifest
		if err := proto.Unmarshal(winner.Manifest, &manifest); err != nil {
			return nil, fatal(0, "the manifest of attempt %s is damaged: %w", winner.Attempt, err)
		}
		for _, file := range manifest.Files {
			name := string(file.Name)
			if err := checkStagedName(name); err != nil {
				return nil, err
			}
			if rival, taken := writers[name]; taken {
				return nil, nameTaken(name, rival, winner.Attempt)
			}
			writers[name] = winner.Attempt
			files = append(files, winningFile{file, name, winner.Attempt})
		}
	}
	for _, file := range files {
		for dir := path.Dir(file.name); dir != "."; dir = path.Dir(dir) {
			if rival, taken := writers[dir]; taken {
				return nil, nameTaken(dir, rival, file.attempt)
			}
		}
	}
	return files, nil
}

func nameTaken(name string, first, second api.AttemptKey) error {
	return fatal(0, "attempts %s and %s both wrote %q, so one would be lost; put $mapreduce_task_id in the names of side files", first, second, name)
}

func checkStagedName(name string) error {
	top, _, _ := strings.Cut(name, "/")
	if path.Clean("/"+name) != "/"+name || name == "" || top == successName || strings.HasPrefix(top, ownPrefix) {
		return fatal(0, "a task cannot write %q to the output; give the side file another name", name)
	}
	return nil
}
