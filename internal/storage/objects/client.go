// Package objects is the few S3 calls that storage needs, on the AWS SDK.
//
// Every call takes s3://bucket/key URIs, rides out throttling and broken connections,
// and fails with an error that names the URI and that errors.Is can tell apart.
package objects

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

const (
	defaultRegion = "us-east-1"

	maxTries     = 10
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// silenceTimeout ends a connection on which nothing has arrived for so long.
	silenceTimeout = 2 * time.Minute
	// idleTimeout is short, since time spent idle counts towards a connection's silence.
	idleTimeout = 15 * time.Second
	// Parallel is how many small requests one step may have in flight.
	Parallel = 32
)

// Client is safe for concurrent use.
type Client struct{ api *s3.Client }

// New takes credentials, region and endpoint from where the SDK finds them. It makes no request.
func New(ctx context.Context) (*Client, error) {
	transport := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, t.IdleConnTimeout = Parallel, idleTimeout
	}).WithReadTimeout(silenceTimeout)
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(defaultRegion), config.WithHTTPClient(transport), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	return &Client{s3.NewFromConfig(settings, func(o *s3.Options) {
		// Other stores than Amazon's seldom have a host name for each bucket, or its newer checksums.
		o.UsePathStyle = o.BaseEndpoint != nil
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		o.Credentials = namedCredentials{o.Credentials}
		o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
			r.MaxAttempts, r.RateLimiter = maxTries, ratelimit.None
			r.Backoff = retry.BackoffDelayerFunc(func(try int, _ error) (time.Duration, error) { return backoff(try), nil })
		})
	})}, nil
}

func backoff(try int) time.Duration {
	longest := min(firstBackoff<<min(try, maxTries), maxBackoff)
	return longest/2 + rand.N(longest/2)
}

// locate cuts a URI into the bucket and the key.
func locate(uri string) (bucket, key *string) {
	root, rest := paths.SplitRoot(uri)
	return aws.String(root[len(paths.S3):]), &rest
}
