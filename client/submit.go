package client

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/jobtracker/jobtracker/api"
)

// Job is a spec, with what must travel from this machine to the trackers.
type Job struct {
	Spec  *api.JobSpec
	Files []File // Added to Spec.Files.
	// Items are an array's items, each ended by a NUL byte. They set its items and count. Nil leaves the spec's.
	Items []byte
	// Key makes two submissions one: the second returns the first's id. Empty means a random key.
	Key string
	// Chunks is content that blobs in Spec already name.
	Chunks [][]byte
}

// File is a local file or folder that each attempt finds in its working folder.
type File struct {
	Path    string
	Name    string // Empty means the base name of Path.
	Archive bool   // Unpack it into a folder of that name.
	Content []byte // If not nil, an executable file of this content is shipped, and Path is not read.
}

const (
	// inlineBytes is the most content that goes with the submission itself, with no asking what the servers hold.
	inlineBytes     = 128 << 10
	parallelUploads = 4
	submitTries     = 3
	hashesPerQuery  = 4096
)

// Submit returns once the job is durable. Content that the cluster already holds is not sent again.
func (c *Client) Submit(ctx context.Context, job Job) (*api.JobID, error) {
	spec, content, err := job.pack()
	if err != nil {
		return nil, err
	}
	request := &api.SubmitJobRequest{Key: job.Key, Spec: spec}
	if job.Key == "" {
		request.Key = newKey()
	}
	for try := 1; ; try++ {
		if content.bytes <= inlineBytes {
			request.Chunks = content.list()
		} else if err := c.upload(ctx, content); err != nil {
			return nil, err
		}
		id, err := write(ctx, c, api.JobTrackerClient.SubmitJob, request)
		if api.CodeOf(err) != api.Refusal_CHUNK_MISSING || try == submitTries {
			return id, err
		}
	}
}

func (c *Client) upload(ctx context.Context, content *parcel) error {
	var missing [][]byte
	for hashes := range slices.Chunk(content.hashes, hashesPerQuery) {
		list, err := read(ctx, c, api.JobTrackerClient.MissingChunks, &api.ChunkList{Hashes: hashes})
		if err != nil {
			return err
		}
		missing = append(missing, list.Hashes...)
	}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	for _, hash := range missing {
		uploads.Go(func() error {
			request := &api.PutChunksRequest{Chunks: [][]byte{content.chunks[string(hash)]}}
			_, err := read(ctx, c, api.JobTrackerClient.PutChunks, request)
			return err
		})
	}
	return uploads.Wait()
}

// Packed returns the job with its files read, so that each submission of it ships the same content.
func (j Job) Packed() (Job, error) {
	spec, content, err := j.pack()
	if err != nil {
		return j, err
	}
	return Job{Spec: spec, Key: j.Key, Chunks: content.list()}, nil
}

// pack returns a spec whose blobs name the job's content.
func (j Job) pack() (*api.JobSpec, *parcel, error) {
	if j.Spec == nil {
		return nil, nil, api.Refuse(api.Refusal_INVALID, "the job has no spec")
	}
	spec, content := proto.CloneOf(j.Spec), &parcel{chunks: map[string][]byte{}}
	for _, chunk := range j.Chunks {
		content.add(chunk)
	}
	if j.Items != nil {
		array := spec.GetArray()
		if array == nil || !bytes.HasSuffix(j.Items, []byte{0}) {
			return nil, nil, api.Refuse(api.Refusal_INVALID, "items need an array, at least one item, and a NUL byte after each")
		}
		array.Items, array.Count = content.add(j.Items), uint32(bytes.Count(j.Items, []byte{0}))
	}
	for _, file := range j.Files {
		shipped, err := content.addFile(file)
		if err != nil {
			return nil, nil, fmt.Errorf("ship a file: %w", err)
		}
		spec.Files = append(spec.Files, shipped)
	}
	if _, err := proto.Marshal(spec); err != nil {
		return nil, nil, api.Refuse(api.Refusal_INVALID, "a job's names, paths, arguments and environment must be valid UTF-8: %v", err)
	}
	return spec, content, nil
}

// parcel is content cut into chunks.
type parcel struct {
	hashes [][]byte
	chunks map[string][]byte
	bytes  int64
}

func (p *parcel) add(data []byte) *api.Blob {
	blob := &api.Blob{Size: uint64(len(data))}
	for chunk := range slices.Chunk(data, api.ChunkBytes) {
		hash := sha256.Sum256(chunk)
		if blob.Chunks = append(blob.Chunks, hash[:]); p.chunks[string(hash[:])] == nil {
			p.chunks[string(hash[:])], p.hashes = chunk, append(p.hashes, hash[:])
		}
	}
	p.bytes += int64(len(data))
	return blob
}

func (p *parcel) addFile(file File) (*api.ShippedFile, error) {
	if file.Content != nil {
		return &api.ShippedFile{Name: file.Name, SourceName: file.Name, Executable: true, Source: &api.ShippedFile_Blob{Blob: p.add(file.Content)}}, nil
	}
	source, err := os.Open(file.Path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	base, content := filepath.Base(file.Path), io.ReadCloser(source)
	if file.Name = cmp.Or(file.Name, base); info.IsDir() {
		base, content, file.Archive = base+".tar", packFolder(file.Path), true
		defer content.Close()
	}
	var data bytes.Buffer
	room := api.MaxShippedBytes - p.bytes
	if info.Size() <= room {
		data.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := data.ReadFrom(io.LimitReader(content, room+1)); err != nil {
			return nil, err
		}
	}
	if max(info.Size(), int64(data.Len())) > room {
		return nil, api.Refuse(api.Refusal_OVER_LIMIT, "%s takes the job past %d MiB of shipped files; put it on storage that the trackers share, and name it by a URI",
			file.Path, api.MaxShippedBytes>>20)
	}
	return &api.ShippedFile{
		Name: file.Name, SourceName: base, Archive: file.Archive, Executable: info.Mode()&0o111 != 0,
		Source: &api.ShippedFile_Blob{Blob: p.add(data.Bytes())},
	}, nil
}

// packFolder reads a folder as a tar archive.
func packFolder(path string) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		archive := tar.NewWriter(writer)
		writer.CloseWithError(cmp.Or(archive.AddFS(os.DirFS(path)), archive.Close()))
	}()
	return reader
}

func (p *parcel) list() [][]byte {
	chunks := make([][]byte, len(p.hashes))
	for i, hash := range p.hashes {
		chunks[i] = p.chunks[string(hash)]
	}
	return chunks
}
