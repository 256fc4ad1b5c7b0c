package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/server"
	"github.com/jobtracker/jobtracker/tracker"
)

const (
	anyLoopbackPort = "127.0.0.1:0"
	// embeddedPatience is long, since only a busy machine can hold this cluster up.
	embeddedPatience = time.Minute
)

// embedded is a server and a tracker inside this process, with credentials that never leave its memory.
type embedded struct {
	dir     string
	server  *server.Server
	tracker *tracker.Tracker
}

func (a *app) embed(s *session) error {
	a.note("no cluster is configured, so this job runs on an embedded server and tracker")
	s.embedded = &embedded{}
	settings, err := s.embedded.start(hclog.New(&hclog.LoggerOptions{Name: "embedded", Output: a.stderr, Level: hclog.Error}))
	if err != nil {
		return fmt.Errorf("start the embedded cluster: %w", err)
	}
	s.Client, err = client.New(client.Config{Settings: settings, Notify: a.note, Patience: embeddedPatience})
	return err
}

func (e *embedded) start(log hclog.Logger) (*config.Client, error) {
	listener, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		return nil, err
	}
	cluster, err := config.NewCluster([]string{listener.Addr().String()})
	if err != nil {
		return nil, err
	}
	if e.dir, err = os.MkdirTemp("", "jobtracker-"); err != nil {
		return nil, err
	}
	e.server, err = server.Start(server.Config{
		Settings: cluster.Servers[0], DataDir: filepath.Join(e.dir, "server"), Listener: listener, Logger: log, Embedded: true,
	})
	if err != nil {
		return nil, err
	}
	cluster.Tracker.Name, cluster.Tracker.Listen = "embedded", anyLoopbackPort
	e.tracker, err = tracker.Start(tracker.Config{
		Settings: cluster.Tracker, DataDir: filepath.Join(e.dir, "tracker"), Logger: log, Embedded: true,
	})
	return &cluster.Client, err
}

// close ignores errors: the job has ended, and its state is thrown away.
func (e *embedded) close() {
	if e.tracker != nil {
		_ = e.tracker.Close()
	}
	if e.server != nil {
		_ = e.server.Close()
	}
	_ = os.RemoveAll(e.dir)
}
