package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Beside these, a missing key gives fs.ErrNotExist, a refusal fs.ErrPermission, and a key in use fs.ErrExist.
var (
	// ErrNoBucket means that a URI's bucket does not exist, or not in the configured region.
	ErrNoBucket = errors.New("no such bucket")
	// ErrChanged means that an object is no longer the version that was asked for.
	ErrChanged = errors.New("it has changed since it was listed")
	// ErrNoUpload means that an upload has been completed or cancelled.
	ErrNoUpload = errors.New("its upload is no longer pending")
)

// explain puts the store's answer to a request in plain words. A failed precondition becomes unmet.
func explain(err error, action, uri string, unmet error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", action, uri, cause(err, uri, unmet))
}

func cause(err error, uri string, unmet error) error {
	if missing, ok := errors.AsType[credentialsError](err); ok {
		return missing
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return fmt.Errorf("the store cannot be reached: %w; check the endpoint and the network", dial)
	}
	answer, answered := errors.AsType[smithy.APIError](err)
	response, responded := errors.AsType[*smithyhttp.ResponseError](err)
	if !answered || !responded {
		return err
	}
	bucket, _ := locate(uri)
	switch code, status := answer.ErrorCode(), response.HTTPStatusCode(); {
	case code == "NoSuchBucket" || code == "InvalidBucketName":
		return fmt.Errorf("%w %q; check its name and the endpoint", ErrNoBucket, *bucket)
	case status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed":
		return fmt.Errorf("%w %q in this region; set AWS_REGION to its own %s", ErrNoBucket, *bucket, response.Response.Header.Get("X-Amz-Bucket-Region"))
	case code == "NoSuchUpload":
		return ErrNoUpload
	case code == "KeyTooLongError":
		return syscall.ENAMETOOLONG
	case status == http.StatusNotFound:
		return syscall.ENOENT
	case status == http.StatusForbidden:
		return fmt.Errorf("%w (%s: %s); check the AWS credentials and the bucket's policy", fs.ErrPermission, code, answer.ErrorMessage())
	case unmet != nil && (status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable):
		return unmet
	}
	return err
}

// namedCredentials says what to do when there are none, where the SDK tells only of the last place that it tried.
type namedCredentials struct{ aws.CredentialsProvider }

func (n namedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := n.CredentialsProvider.Retrieve(ctx)
	if err != nil && ctx.Err() == nil {
		err = credentialsError{err}
	}
	return credentials, err
}

// credentialsError hides its cause from the retryer: the provider has had tries of its own.
type credentialsError struct{ last error }

func (credentialsError) Is(kind error) bool { return kind == fs.ErrPermission }

func (e credentialsError) Error() string {
	return fmt.Sprintf("found no AWS credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, on each tracker if this is a job (%v)", e.last)
}
