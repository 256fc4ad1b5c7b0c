package local

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
	"github.com/jobtracker/jobtracker/internal/config"
)

const (
	devServers       = 3
	usualDashboard   = "127.0.0.1:50030"
	restartDelay     = 3 * time.Second // Long enough to see the cluster do without.
	stopGrace        = 5 * time.Second
	readyPoll        = 20 * time.Millisecond
	failureLogLines  = 5
	dashboardProcess = "dashboard"
)

// DevOptions shape a development cluster.
type DevOptions struct {
	Binary    string
	Dir       string // Empty means a temporary folder.
	Trackers  uint8
	Slots     uint16
	Dashboard string // Its HOST:PORT. Empty means the usual one if that is free.
	Notify    func(string)
}

// DevCluster says how to reach a development cluster.
type DevCluster struct {
	Config    string    `json:"config"`
	Dashboard string    `json:"dashboard"`
	Nodes     []DevNode `json:"nodes"`
}

// DevNode is one of its processes.
type DevNode struct {
	Name    string `json:"name"`
	PID     int    `json:"pid"`
	Address string `json:"address"`
	Log     string `json:"log"`
}

type dev struct {
	DevOptions
	ports   Ports
	cluster DevCluster
	members []*member
}

// member is a node with what it takes to run it again.
type member struct {
	DevNode
	args    []string
	process *Process
	logins  chan string // The dashboard's URL, at each start.
}

// Dev starts a cluster, calls use once it can take jobs, and stops it when that returns. Meanwhile it restarts what dies.
// If ctx ends before the cluster is ready, use is not called.
func Dev(ctx context.Context, options DevOptions, use func(DevCluster) error) (err error) {
	d := &dev{DevOptions: options}
	defer d.ports.Release()
	if d.Dir == "" {
		if d.Dir, err = TempDir("", "jobtracker-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(d.Dir)
	}
	lock, err := claim(d.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer d.stop()
	if err := d.start(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	var keepers sync.WaitGroup
	defer keepers.Wait()
	inUse, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	for _, m := range d.members {
		keepers.Go(func() { d.keepAlive(inUse, m) })
	}
	return use(d.cluster)
}

func (d *dev) start(ctx context.Context) (err error) {
	if d.Dir, err = filepath.Abs(d.Dir); err != nil {
		return err
	}
	d.cluster.Config = filepath.Join(d.Dir, config.ClientFile)
	settings, err := d.configure()
	if err != nil {
		return err
	}
	if err := d.plan(settings.Servers); err != nil {
		return err
	}
	for _, m := range d.members {
		if err := m.start(d.Binary); err != nil {
			return err
		}
		d.cluster.Nodes = append(d.cluster.Nodes, m.DevNode)
	}
	return d.awaitReady(ctx, settings)
}

// configure makes the cluster's files, unless an earlier run has.
func (d *dev) configure() (config.Client, error) {
	if settings, err := config.LoadClient(d.cluster.Config); !errors.Is(err, os.ErrNotExist) {
		return settings, err
	}
	addresses := make([]string, devServers)
	for i := range addresses {
		var err error
		if addresses[i], err = d.ports.Reserve(); err != nil {
			return config.Client{}, err
		}
	}
	if _, err := config.Init(d.Dir, addresses); err != nil {
		return config.Client{}, err
	}
	return config.LoadClient(d.cluster.Config)
}

// plan lists the servers first, and the dashboard last.
func (d *dev) plan(servers []string) error {
	add := func(name, address string, args ...string) *member {
		m := &member{DevNode: DevNode{Name: name, Address: address, Log: filepath.Join(d.Dir, name+".log")}, args: args}
		d.members = append(d.members, m)
		return m
	}
	for i, address := range servers {
		name := fmt.Sprint("server-", i+1)
		add(name, address, "server", "--config", filepath.Join(d.Dir, config.ServerFile(i+1)), "--data-dir", filepath.Join(d.Dir, name))
	}
	for i := range int(d.Trackers) {
		address, err := d.ports.Reserve()
		if err != nil {
			return err
		}
		name := fmt.Sprint("tracker-", i+1)
		add(name, address, "tracker", "--config", filepath.Join(d.Dir, config.TrackerFile), "--data-dir", filepath.Join(d.Dir, name),
			"--name", name, "--slots", fmt.Sprint(d.Slots), "--listen", address)
	}
	address, err := d.dashboardAddress()
	add(dashboardProcess, address, "ui", "--config", d.cluster.Config, "--listen", address).logins = make(chan string, 1)
	return err
}

func (d *dev) dashboardAddress() (string, error) {
	if d.Dashboard != "" {
		return d.Dashboard, nil
	}
	if probe, err := net.Listen("tcp", usualDashboard); err == nil {
		return usualDashboard, probe.Close()
	}
	return d.ports.Reserve()
}

func (d *dev) awaitReady(ctx context.Context, settings config.Client) error {
	c, err := client.New(client.Config{Settings: &settings})
	if err != nil {
		return err
	}
	defer c.Close()
	for ; ctx.Err() == nil; time.Sleep(readyPoll) {
		select {
		case d.cluster.Dashboard = <-d.members[len(d.members)-1].logins:
		default:
		}
		view, _ := c.Cluster(ctx)
		for _, m := range d.members {
			if m.process.State() != nil {
				return fmt.Errorf("%s did not start:\n%s", m.Name, Tail(m.Log, failureLogLines))
			}
		}
		joined := slices.DeleteFunc(view.GetTrackers(), func(t *api.TrackerStatus) bool {
			return t.Health == api.TrackerStatus_LOST || t.Health == api.TrackerStatus_SILENT
		})
		if view.GetLeader() != "" && len(joined) >= int(d.Trackers) && d.cluster.Dashboard != "" {
			break
		}
	}
	return nil
}

func (d *dev) keepAlive(ctx context.Context, m *member) {
	for {
		select {
		case <-ctx.Done():
			return
		case login := <-m.logins:
			d.Notify("the dashboard is now at " + login)
			continue
		case <-m.process.Done():
			d.Notify(fmt.Sprintf("%s ended with %s; it starts again in %s", m.Name, m.process.State(), restartDelay))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restartDelay):
		}
		if err := m.start(d.Binary); err != nil {
			d.Notify(err.Error())
		} else {
			d.Notify(fmt.Sprintf("%s is back, with pid %d", m.Name, m.PID))
		}
	}
}

// stop ends the trackers while there is still a leader to hear them leave.
// The servers have nobody to hand over to, and lose nothing by a kill.
func (d *dev) stop() {
	for _, m := range slices.Backward(d.members) {
		switch {
		case m.process == nil:
		case m.args[0] == "server":
			m.process.Kill()
		default:
			m.process.Stop(stopGrace)
		}
	}
}

func (m *member) start(binary string) error {
	cmd := exec.Command(binary, m.args...)
	cmd.Env = append(os.Environ(), client.ServerVariable+"=")
	if m.logins != nil {
		printed, stdout, err := os.Pipe()
		if err != nil {
			return err
		}
		defer stdout.Close()
		cmd.Stdout = stdout
		go m.readLogin(printed)
	}
	process, err := Start(cmd, m.Log)
	if err == nil {
		m.process, m.PID = process, process.PID()
	}
	return err
}

func (m *member) readLogin(printed *os.File) {
	defer printed.Close()
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		select {
		case m.logins <- lines.Text():
		default:
		}
	}
}
