package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// s3Committer publishes by completing uploads that were left pending. The staging root, beside the output, holds:
//
//	open               made by setup alone: the manifest of the claim and the two seals
//	setup/ ...         a record of each of those three uploads
//	m_000007_0/ ...    a record of each upload that an attempt began
//
// Commit completes the claim, which makes the output this job's, then the winners' files, then a seal:
// _SUCCESS, or the job's marker if the output is partial.
//
// Two rules make late attempts harmless. A key in the output is written only by completing a recorded upload,
// so once those are cancelled no commit can add anything. And no file of an output is ever deleted, since
// S3 cannot make a delete depend on who wrote the object.
type s3Committer struct {
	*Output
	s3FS
}

const (
	openName  = "open"
	setupName = "setup"
	claimName = ownPrefix + "claim"
)

func (s s3FS) committer(o *Output) committer { return s3Committer{o, s} }

// has reports whether a file of the output exists and is from the job with that unique id.
func (c s3Committer) has(ctx context.Context, name, uid string) (bool, error) {
	object, err := c.client.Head(ctx, paths.Join(c.uri, name))
	return err == nil && object.Writer == uid, unlessAbsent(err)
}

func (c s3Committer) check(ctx context.Context) error {
	if c.amends != "" {
		found, err := c.has(ctx, markerName(c.amends), c.amends)
		if err == nil && !found {
			return c.nothingToAmend()
		}
		return err
	}
	_, err := c.stat(ctx, c.uri)
	if err == nil {
		return outputExists(c.uri)
	}
	return unlessAbsent(err)
}

func (c s3Committer) setup(ctx context.Context) error {
	names := []string{claimName, successName, markerName(c.uid)}
	own := &api.Manifest{Files: make([]*api.StagedFile, len(names))}
	var group errgroup.Group
	for i, name := range names {
		group.Go(func() error {
			writer, err := c.begin(ctx, paths.Join(c.root(c.staging), setupName), name)
			if err == nil {
				err = writer.Close()
				own.Files[i] = stagedUpload(name, writer)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.putManifest(ctx, paths.Join(c.root(c.staging), openName), own)
}

func (c s3Committer) putManifest(ctx context.Context, uri string, manifest *api.Manifest) error {
	content, err := proto.Marshal(manifest)
	if err != nil {
		return err
	}
	return c.client.Put(ctx, uri, content)
}

// readManifest returns the files that an object of the staging root lists.
func (c s3Committer) readManifest(ctx context.Context, object objects.Object) ([]*api.StagedFile, error) {
	content, err := c.client.ReadAll(ctx, object)
	if err != nil {
		return nil, err
	}
	var manifest api.Manifest
	if err := proto.Unmarshal(content, &manifest); err != nil {
		return nil, fatal(0, "staging object %s is damaged: %w", object.URI, err)
	}
	return manifest.Files, nil
}

// openRoot fails once the staging root is withdrawn.
func (c s3Committer) openRoot(ctx context.Context) (objects.Object, error) {
	open, err := c.client.Head(ctx, paths.Join(c.root(c.staging), openName))
	if errors.Is(err, fs.ErrNotExist) {
		err = c.rootUnseen()
	}
	return open, err
}

func (c s3Committer) published(ctx context.Context) (bool, error) {
	done, err := c.has(ctx, successName, c.uid)
	if err == nil && !done {
		done, err = c.has(ctx, markerName(c.uid), c.uid)
	}
	if done && c.amends != "" {
		err = c.retireMarker(ctx)
	}
	return done && err == nil, err
}

// retireMarker sees to it that a partial output is amended only once. No other job has a key of that name.
func (c s3Committer) retireMarker(ctx context.Context) error {
	return c.client.Delete(ctx, paths.Join(c.uri, markerName(c.amends)))
}

func (c s3Committer) publish(ctx context.Context, files []winningFile, partial bool) error {
	claim, seal, err := c.claimAndSeal(ctx, partial)
	if err != nil {
		return err
	}
	if err := c.claim(ctx, claim); err != nil {
		return err
	}
	if err := inParallel(ctx, files, func(ctx context.Context, file winningFile) error { return c.complete(ctx, file.StagedFile) }); err != nil {
		return err
	}
	if err := c.complete(ctx, seal); err != nil {
		return err
	}
	if c.amends != "" {
		return c.retireMarker(ctx)
	}
	// This spares withdraw two requests a file. If it fails, withdraw finds those uploads gone.
	records := make([]string, len(files))
	for i, file := range files {
		records[i] = recordOf(c.attemptFolder(file.attempt), file.name)
	}
	_ = c.client.Delete(ctx, records...)
	return nil
}

func (c s3Committer) claimAndSeal(ctx context.Context, partial bool) (claim, seal *api.StagedFile, err error) {
	open, err := c.openRoot(ctx)
	if err != nil {
		return nil, nil, err
	}
	own, err := c.readManifest(ctx, open)
	switch {
	case err != nil:
		return nil, nil, err
	case len(own) != 3:
		return nil, nil, fatal(0, "staging object %s is damaged", open.URI)
	case partial:
		return own[0], own[2], nil
	}
	return own[0], own[1], nil
}

// claim keeps out the commit of any other job, which another cluster may be running.
func (c s3Committer) claim(ctx context.Context, claim *api.StagedFile) error {
	err := c.check(ctx)
	switch {
	case c.amends != "":
		return err
	case err == nil:
		return c.complete(ctx, claim)
	}
	if ours, headErr := c.has(ctx, claimName, c.uid); ours || headErr != nil {
		return headErr
	}
	return err
}

// complete publishes a file, unless an earlier commit has. An amending job replaces what a failed one left.
func (c s3Committer) complete(ctx context.Context, file *api.StagedFile) error {
	upload := c.upload(file)
	err := c.client.Complete(ctx, upload, c.amends != "")
	if err == nil {
		return nil
	}
	object, headErr := c.client.Head(ctx, upload.URI)
	switch {
	case unlessAbsent(headErr) != nil:
		return headErr
	case object.Writer == c.uid && uint64(object.Size) == file.Size:
		return nil
	case errors.Is(err, fs.ErrExist):
		return outputExists(c.uri)
	case errors.Is(err, objects.ErrNoUpload):
		// Not fatal: a rival commit may be in the midst of completing it.
		return fmt.Errorf("%w; something cancelled it, such as a lifecycle rule of the bucket; run the job again", err)
	}
	return err
}

func (c s3Committer) upload(file *api.StagedFile) objects.Upload {
	return objects.Upload{URI: paths.Join(c.uri, string(file.Name)), ID: file.Upload, Parts: file.Parts}
}

func (c s3Committer) cleanup(ctx context.Context, attempt api.AttemptKey) error {
	return c.cancelRecorded(ctx, c.attemptFolder(attempt))
}

func (c s3Committer) withdraw(ctx context.Context, setup uint32) error {
	root := c.root(setup)
	// An attempt records an upload and then looks for this object, so either it or the listing below sees the other.
	if err := c.client.Delete(ctx, paths.Join(root, openName)); err != nil {
		return err
	}
	// The claim goes first, so that a late commit does not even begin.
	if err := c.cancelRecorded(ctx, paths.Join(root, setupName)); err != nil {
		return err
	}
	return c.cancelRecorded(ctx, root)
}

// cancelRecorded cancels the uploads recorded below a folder, and only then deletes their records.
func (c s3Committer) cancelRecorded(ctx context.Context, folder string) error {
	var records []objects.Object
	var uris []string
	for record, err := range c.client.Below(ctx, folder+"/") {
		if err != nil {
			return err
		}
		records, uris = append(records, record), append(uris, record.URI)
	}
	err := inParallel(ctx, records, func(ctx context.Context, record objects.Object) error {
		files, err := c.readManifest(ctx, record)
		for _, file := range files {
			err = errors.Join(err, c.client.Cancel(ctx, c.upload(file)))
		}
		return unlessAbsent(err)
	})
	if err != nil {
		return err
	}
	return c.client.Delete(ctx, uris...)
}

// inParallel stops at the first failure.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(objects.Parallel)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
