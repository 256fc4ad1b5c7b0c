// Package client submits jobs to a cluster, follows them, and administers the cluster.
//
// A Client finds the leader by itself. A call that meets a failover is repeated under the same request key,
// so it has one effect. Refusals are *api.Error values: tell them apart with api.CodeOf.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/internal/auth"
	"github.com/jobtracker/jobtracker/internal/config"
	"github.com/jobtracker/jobtracker/internal/locate"
)

// The environment variables that stand in for Config.File and Config.Server.
const (
	ConfigVariable = "JOBTRACKER_CONFIG"
	ServerVariable = "JOBTRACKER_SERVER"
)

// HDFSRootVariable stands in for the configuration's hdfs_root where that is not set.
const HDFSRootVariable = "JOBTRACKER_HDFS_ROOT"

// DefaultPatience is Config.Patience when that is zero.
const DefaultPatience = 5 * time.Second

// ErrNotConfigured means that neither the Config nor the environment names a cluster.
var ErrNotConfigured = errors.New("no cluster is configured: set " + ConfigVariable +
	" to a client.yaml, which `jobtracker init` and `jobtracker dev` write")

// Config says how to reach a cluster. The zero value takes it all from the environment.
type Config struct {
	// File is a client.yaml. Empty means $JOBTRACKER_CONFIG.
	File string
	// Server is the only HOST:PORT to talk to. Empty means $JOBTRACKER_SERVER, or else any server.
	Server string
	// Patience is how long a call waits for a leader. Watch and Wait wait for as long as their context lasts.
	Patience time.Duration
	// Notify, if set, is told in a sentence when a call is held up by an outage, when that is over,
	// and when the credentials near their end.
	Notify func(message string)
	// Settings takes the place of File and of the environment, for a cluster made in memory.
	Settings *config.Client
}

// Client is safe for concurrent use.
type Client struct {
	settings config.Client
	holder   *auth.Holder
	servers  *locate.Locator
	patience time.Duration
	notify   func(string)
	unwatch  context.CancelFunc
}

// New reads the configuration. It connects only when it is first used, and takes up renewed credentials by itself.
func New(c Config) (*Client, error) {
	settings, pinned, err := c.resolve()
	if err != nil {
		return nil, err
	}
	holder, err := auth.NewHolder(settings.Credentials)
	if err != nil {
		return nil, fmt.Errorf("configuration %s: %w", settings.Path, err)
	}
	reach := locate.Config{Holder: holder, Servers: settings.Servers, Relay: true}
	if pinned != "" {
		reach.Servers, reach.Pinned = []string{pinned}, true
	}
	client := &Client{
		settings: settings, holder: holder, servers: locate.New(reach),
		patience: cmp.Or(c.Patience, DefaultPatience), notify: c.Notify,
	}
	client.servers.Learn(settings.Servers)
	if client.notify == nil {
		client.notify = func(string) {}
	}
	if warning := holder.Identity().ExpiryWarning(time.Now()); warning != "" {
		client.notify(warning)
	}
	var watching context.Context
	watching, client.unwatch = context.WithCancel(context.Background())
	go settings.Watch(watching, holder, hclog.NewNullLogger())
	return client, nil
}

func (c Config) resolve() (settings config.Client, pinned string, err error) {
	if c.Settings != nil {
		return *c.Settings, c.Server, nil
	}
	file, pinned := cmp.Or(c.File, os.Getenv(ConfigVariable)), cmp.Or(c.Server, os.Getenv(ServerVariable))
	switch {
	case file == "" && pinned == "":
		return settings, "", ErrNotConfigured
	case file == "":
		return settings, "", fmt.Errorf("the server %s takes no call without credentials: set %s to a client.yaml too", pinned, ConfigVariable)
	case pinned != "":
		if err := config.CheckAddress(pinned); err != nil {
			return settings, "", fmt.Errorf("the server to talk to: %w", err)
		}
	}
	settings, err = config.LoadClient(file)
	return settings, pinned, err
}

// Close ends the client's connections. Its jobs run on.
func (c *Client) Close() {
	c.unwatch()
	c.servers.Close()
}

// Identity is what the client's credentials say of it.
func (c *Client) Identity() auth.Identity { return c.holder.Identity() }

// User is the name in the client's credentials.
func (c *Client) User() string { return c.holder.Identity().Name }

// IsAdmin reports whether the credentials are an admin's.
func (c *Client) IsAdmin() bool { return c.holder.Identity().Role == auth.RoleAdmin }

// HDFSRoot is what hdfs:/// stands for, or empty.
func (c *Client) HDFSRoot() string { return cmp.Or(c.settings.HDFSRoot, os.Getenv(HDFSRootVariable)) }
