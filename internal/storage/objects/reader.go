package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

// overshootBytes is asked for past a split's end, to finish its last line. It doubles while more is wanted.
const overshootBytes = 64 << 10

// reader reads one version of an object in ranges, and resumes where a connection broke.
type reader struct {
	ctx    context.Context
	client *Client
	object Object

	offset    int64
	end       int64 // Of the range being read.
	overshoot int64
	body      io.ReadCloser // Nil between ranges.
	breaks    int           // Since the last byte arrived.
}

// Open reads that version of an object from start to its end. The caller expects to stop near stop.
func (c *Client) Open(ctx context.Context, object Object, start, stop int64) (io.ReadCloser, error) {
	r := &reader{ctx: ctx, client: c, object: object, offset: start, end: min(stop+overshootBytes, object.Size), overshoot: overshootBytes}
	if start >= object.Size {
		return r, nil
	}
	return r, r.request()
}

// ReadAll returns the content of a small object that a listing or Head described.
func (c *Client) ReadAll(ctx context.Context, object Object) ([]byte, error) {
	body, err := c.Open(ctx, object, 0, object.Size)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (r *reader) request() error {
	if r.offset == r.end {
		r.overshoot *= 2
		r.end = min(r.end+r.overshoot, r.object.Size)
	}
	bucket, key := locate(r.object.URI)
	span := fmt.Sprintf("%d-%d", r.offset, r.end-1)
	answer, err := r.client.api.GetObject(r.ctx, &s3.GetObjectInput{
		Bucket: bucket, Key: key, Range: aws.String("bytes=" + span), IfMatch: aws.String(`"` + r.object.Version + `"`),
	})
	if err = explain(err, "read", r.object.URI, ErrChanged); errors.Is(err, ErrChanged) {
		// Some stores fail the condition on an object that is gone, too.
		if _, gone := r.client.Head(r.ctx, r.object.URI); errors.Is(gone, fs.ErrNotExist) {
			return gone
		}
	}
	if err != nil {
		return err
	}
	// HTTP lets a server, or a cache before it, ignore both headers.
	whole := answer.ContentRange == nil && r.offset == 0
	switch {
	case version(answer.ETag) != r.object.Version:
		err = ErrChanged
	case !whole && !strings.HasPrefix(aws.ToString(answer.ContentRange), "bytes "+span+"/"):
		err = fmt.Errorf("the store did not answer with the range %s", span)
	default:
		r.body = answer.Body
		return nil
	}
	answer.Body.Close()
	return explain(err, "read", r.object.URI, nil)
}

func (r *reader) Read(p []byte) (int, error) {
	for r.offset < r.object.Size {
		if r.body == nil {
			if err := r.request(); err != nil {
				return 0, err
			}
		}
		n, err := r.body.Read(p[:min(int64(len(p)), r.end-r.offset)])
		if r.offset += int64(n); err != nil || r.offset == r.end {
			r.Close()
		}
		if n > 0 || err == nil {
			r.breaks = 0
			return n, nil
		}
		if r.breaks++; r.breaks >= maxTries {
			// The cause is not wrapped, lest an early EOF pass for the object's end.
			return 0, fmt.Errorf("read %s: the connection broke %d times at byte %d: %s", r.object.URI, r.breaks, r.offset, err.Error())
		}
		select {
		case <-time.After(backoff(r.breaks)):
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	return 0, io.EOF
}

func (r *reader) Close() error {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
	return nil
}
