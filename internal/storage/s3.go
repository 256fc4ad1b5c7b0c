package storage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage/objects"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	// tidyTimeout bounds the removal of what an interrupted step has left.
	tidyTimeout = 30 * time.Second
	// onePutBytes is the size below which a file takes one request rather than three.
	onePutBytes = 8 << 20
)

// s3Client is made at first use, so that a process with no use for S3 reads none of its configuration.
var s3Client = sync.OnceValues(func() (*objects.Client, error) { return objects.New(context.Background()) })

// s3FS shows an object store as a tree. A folder exists while some key starts with its name and a slash.
type s3FS struct{ client *objects.Client }

func connectS3() (fileSystem, error) {
	client, err := s3Client()
	if err != nil {
		return nil, unfit("%w", err)
	}
	return s3FS{client}, nil
}

func s3Entry(object objects.Object) Entry {
	if uri, dir := strings.CutSuffix(object.URI, "/"); dir {
		return Entry{URI: uri, Dir: true, Mode: folderMode}
	}
	return Entry{URI: object.URI, Mode: fileMode, Size: object.Size, ModTime: object.ModTime, Version: object.Version}
}

func (s s3FS) stat(ctx context.Context, uri string) (Entry, error) {
	isBucket := paths.Parent(uri) == uri
	var object objects.Object
	var headErr error
	if !isBucket {
		object, headErr = s.client.Head(ctx, uri)
		// Some tools mark a folder with an empty object of its name, which must not hide what it holds.
		if object.Size > 0 || headErr != nil && !errors.Is(headErr, fs.ErrNotExist) && !errors.Is(headErr, fs.ErrPermission) {
			return s3Entry(object), headErr
		}
	}
	// Unlike Head, a listing says why it was refused, and whether the bucket exists.
	holdsAny, err := s.client.Any(ctx, uri+"/")
	switch {
	case holdsAny || isBucket && err == nil:
		return Entry{URI: uri, Dir: true, Mode: folderMode}, nil
	case err == nil || object.URI != "" && errors.Is(err, fs.ErrPermission):
		return s3Entry(object), headErr
	}
	return Entry{}, err
}

func (s s3FS) list(ctx context.Context, dir, prefix string, keep func(string) bool) (entries []Entry, err error) {
	for object, err := range s.client.Children(ctx, dir+"/"+prefix) {
		if err != nil {
			return nil, err
		}
		if name := strings.Trim(object.URI[len(dir):], "/"); name != "" && keep(name) {
			entries = append(entries, s3Entry(object))
		}
	}
	return entries, nil
}

func (s s3FS) walk(ctx context.Context, dir string) (files []Entry, err error) {
	for object, err := range s.client.Below(ctx, dir+"/") {
		if err != nil {
			return nil, err
		}
		if entry := s3Entry(object); !entry.Dir && !slices.ContainsFunc(strings.Split(entry.URI[len(dir):], "/"), hidden) {
			files = append(files, entry)
		}
		if len(files) > api.MaxSplits {
			return nil, tooManySplits()
		}
	}
	return files, nil
}

func (s s3FS) open(ctx context.Context, file Entry, start, stop int64) (io.ReadCloser, error) {
	return s.client.Open(ctx, objects.Object{URI: file.URI, Size: file.Size, Version: file.Version}, start, stop)
}

func (s s3FS) put(ctx context.Context, uri string, content io.Reader) error {
	start, err := io.ReadAll(io.LimitReader(content, onePutBytes))
	switch {
	case err != nil:
		return err
	case len(start) < onePutBytes:
		return s.client.Put(ctx, uri, start)
	}
	return s.putInParts(ctx, uri, io.MultiReader(bytes.NewReader(start), content))
}

func (s s3FS) putInParts(ctx context.Context, uri string, content io.Reader) error {
	upload, err := s.client.Begin(ctx, uri, "put")
	if err != nil {
		return err
	}
	writer := s.client.Fill(ctx, upload)
	if _, err = io.Copy(writer, content); err == nil {
		err = writer.Close()
	}
	if err == nil {
		err = s.client.Complete(ctx, writer.Upload, true)
	}
	if err != nil {
		ctx, cancel := tidying(ctx)
		defer cancel()
		return errors.Join(err, s.client.Cancel(ctx, upload))
	}
	return nil
}

// tidying outlasts ctx, for a while.
func tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
}

func (s s3FS) mkdirAll(ctx context.Context, uri string) error {
	switch entry, err := s.stat(ctx, uri); {
	case errors.Is(err, fs.ErrNotExist):
		return s.client.Put(ctx, uri+"/", nil)
	case err == nil && !entry.Dir:
		return &fs.PathError{Op: "mkdir", Path: uri, Err: fs.ErrExist}
	default:
		return err
	}
}

func (s s3FS) removeAll(ctx context.Context, uri string) error {
	var doomed []string
	if paths.Parent(uri) != uri {
		doomed = append(doomed, uri)
	}
	for object, err := range s.client.Below(ctx, uri+"/") {
		if err != nil {
			return err
		}
		doomed = append(doomed, object.URI)
	}
	// Folders go after what they hold, for stores that keep a real tree.
	slices.Reverse(doomed)
	return s.client.Delete(ctx, doomed...)
}
