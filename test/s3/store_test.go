//go:build s3

package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

const (
	bucket       = "data"
	closedBucket = "closed" // It exists, but our key has no rights to it.
	absentBucket = "absent" // Our key would have rights to it.

	keyID, secretKey = "test-key-id", "test-secret-4f1c9d7e"

	identities = `{"identities": [
		{"name": "admin", "credentials": [{"accessKey": "admin", "secretKey": "admin"}], "actions": ["Admin"]},
		{"name": "tracker", "credentials": [{"accessKey": "` + keyID + `", "secretKey": "` + secretKey + `"}],
		 "actions": ["Read:data", "Write:data", "List:data", "Read:absent", "Write:absent", "List:absent"]}]}`
)

var (
	// admin reaches the store directly. All else goes through the gate.
	admin    *s3.Client
	storeURL string
)

func TestMain(m *testing.M) {
	if err := withStore(m.Run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withStore(run func() int) error {
	dir, err := os.MkdirTemp("", "jobtracker-s3-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var ports local.Ports
	defer ports.Release()
	log := filepath.Join(dir, "weed.log")
	weed, err := startWeed(dir, log, &ports)
	if err != nil {
		return fmt.Errorf("start SeaweedFS, which conda-forge has as seaweedfs: %w", err)
	}
	defer weed.Kill()
	if err := makeBuckets(); err != nil {
		return fmt.Errorf("%w\n%s", err, local.Tail(log, 30))
	}
	proxy := httptest.NewServer(newGate(storeURL))
	defer proxy.Close()
	if err := useOnly(proxy.URL); err != nil {
		return err
	}
	run()
	return nil
}

func startWeed(dir, log string, ports *local.Ports) (*local.Process, error) {
	config := filepath.Join(dir, "identities.json")
	if err := os.WriteFile(config, []byte(identities), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command("weed", "server", "-dir="+dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=100MiB", "-filer.localSocket="+dir+"/filer.sock",
		"-s3", "-s3.config="+config, "-s3.port.iceberg=0", "-s3.localSocket="+dir+"/s3.sock")
	cmd.Dir = dir
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		address, err := ports.Reserve()
		if err != nil {
			return nil, err
		}
		_, port, _ := net.SplitHostPort(address)
		cmd.Args, storeURL = append(cmd.Args, "-"+flag+"="+port), "http://"+address
	}
	return local.Start(cmd, log)
}

// makeBuckets also waits until the store takes data.
func makeBuckets() error {
	admin = s3.New(s3.Options{
		BaseEndpoint: &storeURL, UsePathStyle: true, Region: "us-east-1", RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("admin", "admin", ""),
	})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for _, name := range []string{bucket, closedBucket} {
		for {
			_, createErr := admin.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
			_, err := admin.PutObject(ctx, &s3.PutObjectInput{Bucket: &name, Key: aws.String("in"), Body: strings.NewReader("a line\n")})
			if err == nil {
				break
			}
			if ctx.Err() != nil {
				return errors.Join(createErr, err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	// SeaweedFS 4.18 can lose an upload that begins while a bucket has no other: seaweedfs/seaweedfs#10273.
	_, err := admin.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: aws.String(bucket), Key: aws.String("always-pending")})
	return err
}

// useOnly leaves this process and its children no way to reach AWS, or to find any credentials but the tests' own.
func useOnly(endpoint string) (err error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": keyID, "AWS_SECRET_ACCESS_KEY": secretKey,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// newPlace also checks, when the test ends, that no upload is left pending there.
func newPlace(t *testing.T) storagetest.Place {
	p := storagetest.Place{T: t, Root: paths.S3 + bucket + "/" + rand.Text()}
	t.Cleanup(func() {
		if left := pendingUploads(p); len(left) > 0 && !t.Failed() {
			t.Errorf("uploads are still pending: %q", left)
		}
	})
	return p
}

func keyOf(uri string) string {
	_, key := paths.SplitRoot(uri)
	return key
}

func pendingUploads(p storagetest.Place) (keys []string) {
	pages := s3.NewListMultipartUploadsPaginator(admin, &s3.ListMultipartUploadsInput{Bucket: aws.String(bucket), Prefix: aws.String(keyOf(p.Root))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(context.Background())
		p.Must(err)
		for _, upload := range page.Uploads {
			keys = append(keys, *upload.Key)
		}
	}
	return keys
}
