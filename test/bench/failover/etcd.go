package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jobtracker/jobtracker/internal/local"
	"github.com/jobtracker/jobtracker/test/testbed/partition"
)

// probeInterval is how often the probe begins another put. It never waits for the last, which etcd would hold for seconds.
const probeInterval = 5 * time.Millisecond

// etcd is three members with no TLS, reached through their JSON gateway.
type etcd struct {
	dir     string
	ports   local.Ports
	members []*etcdMember
	led     atomic.Pointer[etcdMember] // by the last one seen to lead
	http    *http.Client
}

type etcdMember struct {
	name, client, peer, peerListen string
	args                           []string
	process                        atomic.Pointer[local.Process]
}

// startEtcd takes a nil network for no proxies.
func startEtcd(network *partition.Network, timers ...string) (_ *etcd, err error) {
	e := &etcd{http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * writers}}}
	if e.dir, err = os.MkdirTemp("", "jobtracker-etcd-"); err != nil {
		return nil, err
	}
	var peers []string
	for i := range 3 {
		m := &etcdMember{name: fmt.Sprint("etcd-", i+1)}
		if err := e.place(m, network); err != nil {
			e.close()
			return nil, err
		}
		e.members, peers = append(e.members, m), append(peers, m.name+"=http://"+m.peer)
	}
	for _, m := range e.members {
		m.args = append([]string{
			"--name", m.name, "--data-dir", filepath.Join(e.dir, m.name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", "http://" + m.client, "--advertise-client-urls", "http://" + m.client,
			"--listen-peer-urls", "http://" + m.peerListen, "--initial-advertise-peer-urls", "http://" + m.peer,
		}, timers...)
	}
	return e, nil
}

func (e *etcd) place(m *etcdMember, network *partition.Network) (err error) {
	for _, address := range []*string{&m.client, &m.peer, &m.peerListen} {
		if *address, err = e.ports.Reserve(); err != nil {
			return err
		}
	}
	if network == nil {
		m.peerListen = m.peer
		return nil
	}
	return network.Add(m.name, func() int { return m.process.Load().PID() }, m.peer, m.peerListen)
}

func (e *etcd) call(ctx context.Context, m *etcdMember, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+m.client+"/v3/"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := e.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(m.name + ": " + response.Status)
	}
	return io.ReadAll(response.Body)
}

func (e *etcd) put(ctx context.Context, m *etcdMember) error {
	_, err := e.call(ctx, m, "kv/put", `{"key": "a2V5", "value": "dmFsdWU="}`)
	return err
}

func (e *etcd) leader(ctx context.Context) (member, error) {
	for _, m := range e.members {
		if old := m.process.Load(); old == nil || old.State() != nil {
			process, err := local.Start(exec.Command("etcd", m.args...), filepath.Join(e.dir, m.name+".log"))
			if err != nil {
				return member{}, err
			}
			m.process.Store(process)
		}
	}
	for ; ; time.Sleep(probeInterval) {
		leader, err := e.findLeader(ctx)
		if err == nil {
			e.led.Store(leader)
			return member{leader.name, leader.process.Load(), leader.process.Load().Kill}, nil
		} else if ctx.Err() != nil {
			return member{}, err
		}
	}
}

// findLeader puts through each member, which answers only once it has applied that put.
func (e *etcd) findLeader(ctx context.Context) (leader *etcdMember, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, m := range e.members {
		var status struct {
			Header struct {
				MemberID string `json:"member_id"`
			}
			Leader string
		}
		refused := e.put(ctx, m)
		text, err := e.call(ctx, m, "maintenance/status", "{}")
		if err := errors.Join(refused, err, json.Unmarshal(text, &status)); err != nil {
			return nil, err
		}
		if status.Leader == status.Header.MemberID {
			leader = m
		}
	}
	if leader == nil {
		return nil, errors.New("etcd has no leader")
	}
	return leader, nil
}

func (e *etcd) followers() []*etcdMember {
	return slices.DeleteFunc(slices.Clone(e.members), func(m *etcdMember) bool { return m == e.led.Load() })
}

// probe knows which members survive, and starts no process.
func (e *etcd) probe(ctx context.Context, since time.Time) (timing, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	survivors, accepted := e.followers(), make(chan time.Duration)
	for try, tick := 0, time.Tick(probeInterval); ; try++ {
		select {
		case took := <-accepted:
			return timing{accepted: took}, nil
		case <-ctx.Done():
			return timing{}, fmt.Errorf("etcd accepted no put: %w", ctx.Err())
		case <-tick:
		}
		go func() {
			if e.put(ctx, survivors[try%len(survivors)]) == nil {
				select {
				case accepted <- time.Since(since):
				case <-ctx.Done():
				}
			}
		}()
	}
}

func (e *etcd) write(ctx context.Context) error {
	return e.put(ctx, e.members[rand.N(len(e.members))])
}

func (e *etcd) close() {
	for _, m := range e.members {
		if process := m.process.Load(); process != nil {
			process.Kill()
		}
	}
	e.ports.Release()
	_ = os.RemoveAll(e.dir)
}
