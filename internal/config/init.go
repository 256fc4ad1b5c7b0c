package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// The files that Init writes, beside those that ServerFile names.
const (
	AuthorityFile = "authority.yaml"
	TrackerFile   = "tracker.yaml"
	ClientFile    = "client.yaml"
)

// ServerFile names the file of the nth server, counting from 1.
func ServerFile(n int) string { return fmt.Sprintf("server-%d.yaml", n) }

// Cluster is the whole configuration of a new cluster, with defaults filled in.
type Cluster struct {
	Authority *auth.Authority
	Servers   []Server
	Tracker   Tracker
	Client    Client // an admin's
}

// NewCluster makes an authority and credentials in memory.
func NewCluster(servers []string) (*Cluster, error) {
	if err := checkServers(servers); err != nil {
		return nil, err
	}
	authority, err := auth.NewAuthority()
	if err != nil {
		return nil, err
	}
	issue := func(role auth.Role, name string) Common {
		creds, issueErr := authority.Issue(role, name, auth.DefaultValidity)
		err = cmp.Or(err, issueErr)
		return newCommon(kindOf(role), servers, creds)
	}
	cluster := &Cluster{
		Authority: authority,
		Tracker:   defaultTracker(issue(auth.RoleTracker, "tracker")),
		Client:    Client{Common: issue(auth.RoleAdmin, "admin")},
	}
	for i, address := range servers {
		cluster.Servers = append(cluster.Servers, defaultServer(issue(auth.RoleServer, fmt.Sprint("server-", i+1)), address))
	}
	return cluster, err
}

// Init writes the files of a new cluster into dir, and returns their paths.
// If any of them exists, it fails with fs.ErrExist and changes nothing.
func Init(dir string, servers []string) ([]string, error) {
	cluster, err := NewCluster(servers)
	if err != nil {
		return nil, err
	}
	var files []newFile
	for i, server := range cluster.Servers {
		files = append(files, newFile{path: ServerFile(i + 1), Address: server.Address, Common: server.Common})
	}
	files = append(files,
		newFile{path: TrackerFile, Common: cluster.Tracker.Common},
		newFile{path: ClientFile, Common: cluster.Client.Common},
		newFile{path: AuthorityFile, Common: newCommon(KindAuthority, servers, cluster.Authority.Credentials())})
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	var written []string
	undo := func(err error) ([]string, error) {
		for _, path := range written {
			err = errors.Join(err, os.Remove(path))
		}
		return nil, err
	}
	for _, file := range files {
		file.path = filepath.Join(dir, file.path)
		if err := file.create(); err != nil {
			return undo(err)
		}
		written = append(written, file.path)
	}
	for _, file := range files[:len(files)-1] {
		if _, err := register(filepath.Join(dir, AuthorityFile), file.Credentials); err != nil {
			return undo(err)
		}
	}
	return written, nil
}
