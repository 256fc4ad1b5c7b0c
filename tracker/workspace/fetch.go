package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/api"
)

// sharedMode is Hadoop's for shipped files: any of them may be run, and none changed.
const sharedMode = 0o555

// Source is where shipped files come from.
type Source interface {
	Chunk(ctx context.Context, hash []byte) ([]byte, error)
	Open(ctx context.Context, uri string) (io.ReadCloser, error)
	// FreeBytes is how much of the disk may still be used.
	FreeBytes() int64
}

func (w *Workspace) place(ctx context.Context, file *api.ShippedFile, folder string) error {
	if !filepath.IsLocal(file.Name) || file.Name == "." || filepath.Base(file.Name) != file.Name {
		return errors.New("its name must be a single path element")
	}
	path := filepath.Join(folder, file.Name)
	if !file.Archive {
		return w.download(ctx, file, path)
	}
	packed := filepath.Join(w.config.Dir, "archive")
	defer os.Remove(packed)
	if err := w.download(ctx, file, packed); err != nil {
		return err
	}
	return unpack(ctx, packed, cmp.Or(file.SourceName, file.Name), path, limits{
		bytes: MaxUnpackedBytes, entries: MaxArchiveEntries, freeBytes: w.config.Source.FreeBytes(),
	})
}

func (w *Workspace) download(ctx context.Context, file *api.ShippedFile, path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, sharedMode)
	if err != nil {
		return err
	}
	if uri := file.GetUri(); uri != "" {
		err = w.copyURI(ctx, uri, out)
	} else {
		err = w.copyBlob(ctx, file.GetBlob(), out)
	}
	return cmp.Or(err, out.Chmod(sharedMode), out.Close())
}

func (w *Workspace) copyURI(ctx context.Context, uri string, out io.Writer) error {
	in, err := w.config.Source.Open(ctx, uri)
	if err != nil {
		return err
	}
	defer in.Close()
	return (&limits{bytes: MaxUnpackedBytes, freeBytes: w.config.Source.FreeBytes()}).copy(ctx, out, in)
}

func (w *Workspace) copyBlob(ctx context.Context, blob *api.Blob, out io.Writer) error {
	for _, hash := range blob.GetChunks() {
		chunk, err := w.config.Source.Chunk(ctx, hash)
		if err != nil {
			return err
		}
		if !api.ChunkMatches(chunk, hash) {
			return fmt.Errorf("the chunk %x arrived damaged", hash)
		}
		if _, err := out.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
