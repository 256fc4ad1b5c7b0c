package consensus

import (
	"errors"
	"io/fs"
	"os"
)

// folder is all that a server stores.
type folder struct {
	ballot    *ballotStore
	log       *logStore
	snapshots *snapshotStore
}

// openFolder verifies a folder, or makes it. The ballot is made last, and marks it as made.
func openFolder(config Config, fault *fault) (*folder, error) {
	d := disk{dir: config.Dir, noSync: config.Embedded, delay: config.FsyncDelay, onSync: config.onSync}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	_, err := os.Stat(d.path(ballotFile))
	create := errors.Is(err, fs.ErrNotExist)
	if create {
		if err := clearUnfinished(d); err != nil {
			return nil, err
		}
	}
	f := new(folder)
	if f.log, err = openLog(d, fault, config.SnapshotBytes, create); err != nil {
		return nil, err
	}
	if create {
		err = createBallot(d)
	}
	if err == nil {
		f.ballot, err = openBallot(d, f.log)
	}
	if err != nil {
		return nil, errors.Join(err, f.log.close())
	}
	if f.snapshots, err = openSnapshots(d, f.log); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// clearUnfinished removes the log of an interrupted first start. Anything more with no ballot is damage.
func clearUnfinished(d disk) error {
	const freshLogPages = 8
	snapshot, err := newestSnapshot(d)
	if err != nil {
		return err
	}
	info, err := os.Stat(d.path(logFileName))
	if errors.Is(err, fs.ErrNotExist) && snapshot == "" {
		return nil
	}
	if err == nil && snapshot == "" && info.Size() <= int64(freshLogPages*os.Getpagesize()) {
		if span, _, _ := checkLog(d); span.last == 0 {
			return os.Remove(d.path(logFileName))
		}
	}
	return d.damaged(ballotFile, fs.ErrNotExist)
}

func (f *folder) close() error { return errors.Join(f.log.close(), f.ballot.file.Close()) }

// empty reports whether the server has never held an entry.
func (f *folder) empty() bool { return f.log.extent().last == 0 }
