package config

import (
	"context"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/internal/auth"
)

const watchInterval = 250 * time.Millisecond

// Watch gives holder the file's credentials whenever they change, and logs a
// daily warning when they near their end. It returns when ctx ends, or at once
// for a configuration from memory or a pipe. Other settings need a restart.
func (c Common) Watch(ctx context.Context, holder *auth.Holder, log hclog.Logger) {
	info, err := os.Stat(c.Path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	if info.Mode()&0o004 != 0 {
		log.Warn("every local user can read this node's secret key; run chmod 600 on the file", "file", c.Path)
	}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var seen os.FileInfo
	var warned time.Time
	for {
		if warning := holder.Identity().ExpiryWarning(time.Now()); warning != "" && time.Since(warned) > day {
			warned = time.Now()
			log.Warn(warning, "file", c.Path)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if info, err := os.Stat(c.Path); err == nil && !unchanged(seen, info) {
			seen = info
			if err := c.reload(holder, log); err != nil {
				log.Error("keeping the old credentials", "error", err)
			}
		}
	}
}

func unchanged(old, now os.FileInfo) bool {
	return old != nil && os.SameFile(old, now) && old.ModTime().Equal(now.ModTime()) && old.Size() == now.Size() && old.Mode() == now.Mode()
}

func (c Common) reload(holder *auth.Holder, log hclog.Logger) error {
	doc, err := readDocument(c.Path)
	if err != nil {
		return err
	}
	before := holder.Identity()
	if err := holder.Swap(doc.Credentials); err != nil {
		return inFile(c.Path, err)
	}
	if id := holder.Identity(); id.Serial != before.Serial {
		log.Info("loaded renewed credentials", "serial", id.Serial, "expires", id.NotAfter)
	}
	return nil
}
