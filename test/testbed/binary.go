package testbed

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// binaryVariable names a binary to use in place of a fresh build.
const binaryVariable = "JOBTRACKER_BINARY"

// Binary returns the path of $JOBTRACKER_BINARY, or else of a build of this checkout.
// Test programs share that build, so it is linked once after each change.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(binaryVariable); path != "" {
		return filepath.Abs(path)
	}
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	dir := filepath.Join(cache, "jobtracker-testbed", fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	binary := filepath.Join(dir, "jobtracker")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", binary, "./cmd/jobtracker")
	build.Dir = root
	if said, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build jobtracker: %w\n%s", err, said)
	}
	return binary, nil
})
