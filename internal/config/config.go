// Package config reads and writes the YAML files of servers, trackers, clients
// and the authority. Each file is self-contained: its credentials are inline.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// Common is what every file holds.
type Common struct {
	Version int    `yaml:"version"`
	Kind    Kind   `yaml:"kind"`
	Path    string `yaml:"-"` // where it was read from; empty if made in memory

	Servers     []string         `yaml:"servers,omitempty"`
	Credentials auth.Credentials `yaml:"credentials"`
}

// Telemetry is how a server or tracker reports on itself.
type Telemetry struct {
	MetricsListen string `yaml:"metrics_listen"` // plain HTTP; empty means off
	LogLevel      string `yaml:"log_level"`
	LogJSON       bool   `yaml:"log_json"`
}

// Server configures a JobTracker node.
type Server struct {
	Common    `yaml:",inline"`
	Telemetry `yaml:",inline"`

	Address           string   `yaml:"address"` // as others reach it
	Listen            string   `yaml:"listen"`  // see ListenAddress
	ElectionTimeout   Duration `yaml:"election_timeout"`
	TrackerGrace      Duration `yaml:"tracker_grace"`
	HistoryAge        Duration `yaml:"history_age"`
	HistoryBytes      Bytes    `yaml:"history_bytes"`
	SnapshotBytes     Bytes    `yaml:"snapshot_bytes"`
	NotificationHosts []string `yaml:"notification_hosts"`
}

// Tracker configures a TaskTracker. Where a value has no default here, the tracker chooses from its machine.
type Tracker struct {
	Common    `yaml:",inline"`
	Telemetry `yaml:",inline"`

	Name              string              `yaml:"name"`
	Slots             int                 `yaml:"slots"`
	Listen            string              `yaml:"listen"`
	Advertise         string              `yaml:"advertise"`
	SortMemory        Bytes               `yaml:"sort_memory"` // for all slots together
	TaskMemory        Bytes               `yaml:"task_memory"` // offered to tasks
	Labels            map[string]string   `yaml:"labels"`
	Resources         map[string][]string `yaml:"resources"` // such as gpu: ["0", "1"]
	TaskUser          string              `yaml:"task_user"`
	MinFreeDisk       Bytes               `yaml:"min_free_disk"`
	LogRetentionAge   Duration            `yaml:"log_retention_age"`
	LogRetentionBytes Bytes               `yaml:"log_retention_bytes"`
}

// Client configures the command line, the dashboard and the Go library.
type Client struct {
	Common `yaml:",inline"`

	HDFSRoot string `yaml:"hdfs_root"` // what hdfs:/// stands for
}

const (
	defaultLogLevel    = "info"
	minElectionTimeout = 20 * time.Millisecond
	minTrackerGrace    = 100 * time.Millisecond
)

func defaultServer(common Common, address string) Server {
	return Server{
		Common:          common,
		Telemetry:       Telemetry{LogLevel: defaultLogLevel},
		Address:         address,
		ElectionTimeout: Duration{300 * time.Millisecond},
		TrackerGrace:    Duration{10 * time.Second},
		HistoryAge:      Duration{30 * day},
		HistoryBytes:    256 << 20,
		SnapshotBytes:   16 << 20,
	}
}

func defaultTracker(common Common) Tracker {
	return Tracker{
		Common:            common,
		Telemetry:         Telemetry{LogLevel: defaultLogLevel},
		SortMemory:        256 << 20,
		MinFreeDisk:       256 << 20,
		LogRetentionAge:   Duration{7 * day},
		LogRetentionBytes: 1 << 30,
	}
}

// ListenAddress is Listen if set. Otherwise it is Address, or all interfaces
// when that names a host, whose IP address may change.
func (s Server) ListenAddress() string {
	host, port, _ := net.SplitHostPort(s.Address)
	if host != "localhost" && net.ParseIP(host) == nil {
		host = ""
	}
	return cmp.Or(s.Listen, net.JoinHostPort(host, port))
}

// Logger makes the logger that these settings describe.
func (t Telemetry) Logger(name string, output io.Writer) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Name: name, Output: output, Level: hclog.LevelFromString(t.LogLevel), JSONFormat: t.LogJSON,
	})
}

// CheckAddress fails unless address is a HOST:PORT that others can dial.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 32)
	if err != nil || host == "" || strings.ContainsAny(host, " /,") || number == 0 || number > 65535 {
		return fmt.Errorf("bad address %q: write HOST:PORT, with a port from 1 to 65535", address)
	}
	if net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("bad address %q: name the host as other machines reach it", address)
	}
	return nil
}

func checkServers(servers []string) error {
	if len(servers) == 0 {
		return errors.New("servers: list at least one HOST:PORT")
	}
	for i, address := range servers {
		if err := CheckAddress(address); err != nil {
			return fmt.Errorf("servers: %w", err)
		}
		if slices.Contains(servers[:i], address) {
			return fmt.Errorf("servers: %s is listed twice", address)
		}
	}
	return nil
}

func (c Common) check() error { return checkServers(c.Servers) }

func (t Telemetry) check() error {
	if hclog.LevelFromString(t.LogLevel) == hclog.NoLevel {
		return fmt.Errorf("log_level: unknown level %q: use trace, debug, info, warn, error or off", t.LogLevel)
	}
	return nil
}

func (s Server) check() error {
	if err := CheckAddress(s.Address); err != nil {
		return fmt.Errorf("address: %w", err)
	}
	switch {
	case s.ElectionTimeout.Duration < minElectionTimeout:
		return fmt.Errorf("election_timeout: must be at least %s", minElectionTimeout)
	case s.TrackerGrace.Duration < minTrackerGrace:
		return fmt.Errorf("tracker_grace: must be at least %s", minTrackerGrace)
	case s.SnapshotBytes == 0:
		return errors.New("snapshot_bytes: must be above zero")
	}
	return cmp.Or(s.Common.check(), s.Telemetry.check())
}

func (t Tracker) check() error {
	if t.Slots < 0 {
		return errors.New("slots: must not be negative")
	}
	if t.SortMemory == 0 {
		return errors.New("sort_memory: must be above zero")
	}
	for name, ids := range t.Resources {
		if len(slices.Compact(slices.Sorted(slices.Values(ids)))) != len(ids) {
			return fmt.Errorf("resources: %q lists an id twice", name)
		}
	}
	return cmp.Or(t.Common.check(), t.Telemetry.check())
}
