package storage

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/test/must"
)

// The writer's errors are ignored here, as a careless caller might. The disk has room again before Finish.
func TestAFullDiskNeverGivesAShortOutput(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must.OK(t, err)
	defer full.Close()
	for codec := range api.Codec(len(codecs)) {
		for _, size := range []int64{10, 4 * bufferBytes} { // The first is written only on closing.
			dir := t.TempDir()
			output := New(nil).Output(&api.JobSpec{Output: dir + "/out"}, "uid", 0)
			_, err := output.Setup(t.Context(), 0)
			must.OK(t, err)
			stage, err := output.Stage(t.Context(), api.AttemptKey{}, "")
			must.OK(t, err)
			part, err := stage.Create("part", codec)
			must.OK(t, err)

			fd := int(stage.parts[0].file.(*localPart).file.Fd())
			disk, err := unix.Dup(fd)
			must.OK(t, errors.Join(err, unix.Dup3(int(full.Fd()), fd, 0)))
			_, _ = io.CopyN(part, rand.Reader, size)
			part.Close()
			must.OK(t, errors.Join(unix.Dup3(disk, fd, 0), unix.Close(disk)))

			manifest, err := stage.Finish()
			if outcome, _ := Classify(err); manifest != nil || !errors.Is(err, syscall.ENOSPC) || outcome != api.Outcome_OUTCOME_UNFIT {
				t.Errorf("%v, %d bytes: got %v, %v", codec, size, err, outcome)
			}
			must.OK(t, stage.Discard())
			if _, err := os.Stat(stage.Dir()); err == nil {
				t.Errorf("%s is left", stage.Dir())
			}
		}
	}
}
