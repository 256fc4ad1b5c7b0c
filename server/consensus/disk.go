package consensus

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/jobtracker/jobtracker/internal/datadir"
)

const tempSuffix = ".tmp"

func checksumTable() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// disk is the one way in which this package makes anything durable.
type disk struct {
	dir    string
	noSync bool
	delay  time.Duration
	onSync func(path string) error // lets tests see what a power cut would keep, and fail a write
}

func (d disk) path(name string) string { return filepath.Join(d.dir, name) }

// synced follows the given number of fsyncs of path.
func (d disk) synced(path string, fsyncs int) error {
	time.Sleep(time.Duration(fsyncs) * d.delay)
	if d.onSync == nil {
		return nil
	}
	return d.onSync(path)
}

func (d disk) syncFile(file *os.File) error {
	if d.noSync {
		return nil
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return d.synced(file.Name(), 1)
}

func (d disk) syncDir() error {
	if d.noSync {
		return nil
	}
	if err := cmp.Or(datadir.Sync(d.dir), datadir.Sync(filepath.Dir(d.dir))); err != nil {
		return err
	}
	return d.synced(d.dir, 1)
}

func (d disk) createTemp() (*os.File, error) { return os.CreateTemp(d.dir, "*"+tempSuffix) }

// publish closes a temporary file and gives it its name, durably.
func (d disk) publish(temp *os.File, name string) error {
	if err := cmp.Or(d.syncFile(temp), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), d.path(name)); err != nil {
		return err
	}
	return d.syncDir()
}

func (d disk) damaged(name string, cause error) error {
	return fmt.Errorf("%s is %w (%w); this server stays out of the cluster. If a majority of the others run, "+
		"move its data folder away and start it again; if not, see docs/operations.md", d.path(name), ErrDamaged, cause)
}

func (d disk) unwritable(name string, cause error) error {
	return fmt.Errorf("cannot write %s: %w; nothing acknowledged is lost: free or mend the disk and start this server again",
		d.path(name), cause)
}
