package tracker

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/jobtracker/jobtracker/api"
)

const (
	housekeepingInterval = time.Second
	// warmKeepers are started ahead of need, which spares a short job their start.
	warmKeepers = 4
	// minFreeInodes is for file systems that count them.
	minFreeInodes = 100
)

func (t *Tracker) keepHouse(ctx context.Context) {
	if err := t.supervisor.Warm(min(int(t.info.Capacity.Slots), warmKeepers)); err != nil {
		t.log.Warn("tasks may fail to start", "error", err)
	}
	t.logs.Adopt()
	ticker := time.NewTicker(housekeepingInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			t.trimLogs(now)
			t.checkDisk()
		}
	}
}

// trimLogs also gives up old logs if that is enough to make the tracker fit again.
func (t *Tracker) trimLogs(now time.Time) {
	settings := t.config.Settings
	t.logs.Trim(now, settings.LogRetentionAge.Duration, int64(settings.LogRetentionBytes))
	if spare, err := t.spareBytes(); err == nil && spare < 0 && t.logs.Bytes()+spare >= 0 {
		t.logs.Free(now, -spare)
	}
}

// checkDisk takes no work while the disk is nearly full.
func (t *Tracker) checkDisk() {
	if t.config.Embedded {
		return // There is no other tracker to wait for.
	}
	var unfit string
	if spare, err := t.spareBytes(); err != nil {
		unfit = api.Text(err.Error(), api.MaxMessageTextBytes)
	} else if spare < 0 {
		unfit = fmt.Sprintf("its disk is nearly full: less than %s (min_free_disk) is free", humanize.IBytes(uint64(t.config.Settings.MinFreeDisk)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if unfit == t.ledger.Unfit() {
		return
	}
	if unfit == "" {
		t.log.Info("taking work again")
	} else {
		t.log.Warn("taking no work", "cause", unfit, "folder", t.dir.Path)
	}
	t.ledger.SetUnfit(unfit)
	t.link.Wake()
}

// spareBytes is the disk's free space beyond the reserve. It is negative within it.
func (t *Tracker) spareBytes() (int64, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(t.dir.Path, &disk); err != nil {
		return 0, fmt.Errorf("its data folder cannot be measured: %w", err)
	}
	if disk.Files > 0 && disk.Ffree < minFreeInodes {
		return 0, fmt.Errorf("its disk is nearly full: fewer than %d inodes are free", minFreeInodes)
	}
	free := int64(disk.Bavail * uint64(disk.Bsize))
	if t.config.Embedded {
		return free, nil
	}
	return free - int64(t.config.Settings.MinFreeDisk), nil
}
