package server

import (
	"cmp"
	"io"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/datadir"
	"github.com/jobtracker/jobtracker/server/consensus"
)

// Restore fills an empty data folder from a backup, as the first server of a new cluster.
func Restore(c Config, backup io.Reader) error {
	return offline(c, func(log consensus.Config) error { return consensus.Restore(log, backup) })
}

// Recover makes a stopped server the first of a new cluster, when a majority is lost for good.
func Recover(c Config) error { return offline(c, consensus.Recover) }

func offline(c Config, work func(consensus.Config) error) error {
	holder, err := auth.NewHolder(c.Settings.Credentials)
	if err != nil {
		return err
	}
	dir, err := datadir.Open(c.DataDir, datadir.Server, folderVersion)
	if err != nil {
		return err
	}
	return cmp.Or(work(c.consensus(dir, holder)), dir.Close())
}
