package objects

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

// pageKeys is the most that S3 lists or deletes in one request.
const pageKeys = 1000

// Object describes an object. A URI that ends in a slash stands for a folder.
type Object struct {
	URI     string
	Size    int64
	ModTime time.Time
	Version string // Its entity tag, without the quotes.
	Writer  string // As given to Begin. Only Head fills it in.
}

func version(tag *string) string { return strings.Trim(aws.ToString(tag), `"`) }

// Head describes one object. S3 gives no reason here, so a missing bucket is fs.ErrNotExist too.
func (c *Client) Head(ctx context.Context, uri string) (Object, error) {
	bucket, key := locate(uri)
	head, err := c.api.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key})
	if err != nil {
		return Object{}, explain(err, "look up", uri, nil)
	}
	object := Object{URI: uri, Size: aws.ToInt64(head.ContentLength), ModTime: aws.ToTime(head.LastModified), Version: version(head.ETag)}
	object.Writer = head.Metadata[writerField]
	return object, nil
}

// Below lists the objects whose URIs start with prefix.
func (c *Client) Below(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return c.list(ctx, prefix, nil, pageKeys)
}

// Children is Below, but gives one folder for all that lies past the next slash.
func (c *Client) Children(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return c.list(ctx, prefix, aws.String("/"), pageKeys)
}

// Any reports whether some object's URI starts with prefix.
func (c *Client) Any(ctx context.Context, prefix string) (bool, error) {
	for _, err := range c.list(ctx, prefix, nil, 1) {
		return err == nil, err
	}
	return false, nil
}

func (c *Client) list(ctx context.Context, prefix string, delimiter *string, perPage int32) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		root, _ := paths.SplitRoot(prefix)
		bucket, key := locate(prefix)
		// XML cannot carry every key, so they are asked for in escaped form.
		pages := s3.NewListObjectsV2Paginator(c.api, &s3.ListObjectsV2Input{
			Bucket: bucket, Prefix: key, Delimiter: delimiter, MaxKeys: &perPage, EncodingType: types.EncodingTypeUrl,
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(Object{}, explain(err, "list", prefix, nil))
				return
			}
			for _, folder := range page.CommonPrefixes {
				page.Contents = append(page.Contents, types.Object{Key: folder.Prefix})
			}
			for _, item := range page.Contents {
				name := aws.ToString(item.Key)
				if page.EncodingType == types.EncodingTypeUrl {
					name, err = url.QueryUnescape(name)
				}
				object := Object{URI: root + "/" + name, Size: aws.ToInt64(item.Size), ModTime: aws.ToTime(item.LastModified), Version: version(item.ETag)}
				if !yield(object, explain(err, "list", prefix, nil)) {
					return
				}
			}
		}
	}
}

// Put writes a small object.
func (c *Client) Put(ctx context.Context, uri string, content []byte) error {
	bucket, key := locate(uri)
	_, err := c.api.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: bytes.NewReader(content)})
	return explain(err, "write", uri, nil)
}

// Delete removes objects of one bucket. One that is absent is no error.
func (c *Client) Delete(ctx context.Context, uris ...string) error {
	for batch := range slices.Chunk(uris, pageKeys) {
		request := &s3.DeleteObjectsInput{Delete: &types.Delete{Quiet: aws.Bool(true)}}
		for _, uri := range batch {
			bucket, key := locate(uri)
			request.Bucket, request.Delete.Objects = bucket, append(request.Delete.Objects, types.ObjectIdentifier{Key: key})
		}
		answer, err := c.api.DeleteObjects(ctx, request)
		if err != nil {
			return explain(err, "delete", batch[0], nil)
		}
		if len(answer.Errors) > 0 {
			first := answer.Errors[0]
			return fmt.Errorf("delete %s%s/%s: %s: %s", paths.S3, *request.Bucket, aws.ToString(first.Key), aws.ToString(first.Code), aws.ToString(first.Message))
		}
	}
	return nil
}
