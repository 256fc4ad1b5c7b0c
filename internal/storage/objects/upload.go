package objects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// S3 wants 5 MiB of every part but the last. Parts double in size after each partsPerSize,
	// so that small files take little memory, and the tags of a large one fit a manifest.
	firstPartBytes = 8 << 20
	partsPerSize   = 1000
	maxParts       = 6000
	partsInFlight  = 2

	writerField = "jobtracker-writer"
)

// Upload is a multipart upload. Its object appears when it is completed, and never once it is cancelled.
type Upload struct {
	URI, ID string
	Parts   []string // Their tags.
}

// Begin starts an upload. Its object will carry the writer's name.
func (c *Client) Begin(ctx context.Context, uri, writer string) (Upload, error) {
	bucket, key := locate(uri)
	answer, err := c.api.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: bucket, Key: key, Metadata: map[string]string{writerField: writer},
	})
	if err != nil {
		return Upload{}, explain(err, "write", uri, nil)
	}
	return Upload{URI: uri, ID: aws.ToString(answer.UploadId)}, nil
}

// Complete makes the object appear. Unless it may replace one, it fails with fs.ErrExist if the key is in use.
func (c *Client) Complete(ctx context.Context, upload Upload, replace bool) error {
	bucket, key := locate(upload.URI)
	request := &s3.CompleteMultipartUploadInput{Bucket: bucket, Key: key, UploadId: &upload.ID, MultipartUpload: &types.CompletedMultipartUpload{}}
	for i, tag := range upload.Parts {
		request.MultipartUpload.Parts = append(request.MultipartUpload.Parts, types.CompletedPart{ETag: &tag, PartNumber: aws.Int32(int32(i + 1))})
	}
	if !replace {
		request.IfNoneMatch = aws.String("*")
	}
	_, err := c.api.CompleteMultipartUpload(ctx, request)
	return explain(err, "publish", upload.URI, fs.ErrExist)
}

// Cancel drops an upload and its parts. It does nothing to one that is already completed or cancelled.
func (c *Client) Cancel(ctx context.Context, upload Upload) error {
	bucket, key := locate(upload.URI)
	_, err := c.api.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: bucket, Key: key, UploadId: &upload.ID})
	if err = explain(err, "cancel the upload of", upload.URI, nil); errors.Is(err, ErrNoUpload) {
		return nil
	}
	return err
}

// Writer sends an upload's parts while the next is being written.
type Writer struct {
	Upload       // Parts is set by Close.
	Size   int64 // Written so far.

	client  *Client
	ctx     context.Context // Ends at the first failure.
	sending *errgroup.Group
	tags    []*string
	filling []byte
	spare   chan []byte
}

// Fill returns a writer of an upload's content. Closing it leaves the upload pending.
func (c *Client) Fill(ctx context.Context, upload Upload) *Writer {
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(partsInFlight)
	return &Writer{Upload: upload, client: c, ctx: ctx, sending: sending, spare: make(chan []byte, partsInFlight+1)}
}

func (w *Writer) partBytes() int { return firstPartBytes << (len(w.tags) / partsPerSize) }

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(w.filling) == w.partBytes() {
			if len(w.tags)+1 == maxParts {
				return 0, fmt.Errorf("write %s: it is past %d GiB, the limit for one file on S3; use more tasks", w.URI, w.Size>>30)
			}
			w.send()
		}
		if w.ctx.Err() != nil {
			return 0, context.Cause(w.ctx)
		}
		n := min(len(rest), w.partBytes()-len(w.filling))
		w.filling, rest = append(w.filling, rest[:n]...), rest[n:]
		w.Size += int64(n)
	}
	return len(p), nil
}

func (w *Writer) send() {
	data, tag := w.filling, new(string)
	w.tags = append(w.tags, tag)
	number := int32(len(w.tags))
	w.sending.Go(func() error {
		bucket, key := locate(w.URI)
		answer, err := w.client.api.UploadPart(w.ctx, &s3.UploadPartInput{
			Bucket: bucket, Key: key, UploadId: &w.ID, PartNumber: &number, Body: bytes.NewReader(data),
		})
		if err != nil {
			return explain(err, "write", w.URI, nil)
		}
		*tag = aws.ToString(answer.ETag)
		w.spare <- data[:0]
		return nil
	})
	select {
	case w.filling = <-w.spare:
	default:
		w.filling = nil
	}
}

// Close sends the last part, which is empty only for an empty file, and waits for them all. Call it once.
func (w *Writer) Close() error {
	w.send()
	if err := w.sending.Wait(); err != nil {
		return err
	}
	w.Parts, w.filling, w.spare = aws.ToStringSlice(w.tags), nil, nil
	return nil
}
