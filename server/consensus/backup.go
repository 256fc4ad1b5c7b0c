package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft"
)

// Backup writes the state, with every entry acknowledged before the call, for Restore. Only the leader can.
func (n *Node) Backup(ctx context.Context, w io.Writer) error {
	if err := n.commit(ctx, n.reign.Load(), func() raft.Future { return n.raft.Barrier(0) }); err != nil {
		return err
	}
	if err := await(ctx, n.raft.Snapshot()); err != nil {
		return fmt.Errorf("take a snapshot: %w", err)
	}
	return n.folder.snapshots.export(w)
}

// Restore fills the empty folder of a stopped server from a backup. The server becomes
// the only voter of a new cluster, which the other listed servers join once they start empty.
func Restore(config Config, backup io.Reader) error {
	return offline(config, func(f *folder, peers *prober) error {
		if !f.empty() {
			return fmt.Errorf("%s already holds a cluster's data, which a restore never overwrites; name an empty data folder", config.Dir)
		}
		for _, a := range peers.survey(peers.life, unknownAt(config.Servers), peers.timeout) {
			if a.err == nil && !a.empty() {
				return fmt.Errorf("the server at %s runs with a cluster's data; stop all servers before a restore", a.member.address)
			}
		}
		return f.restore(config, backup)
	})
}

func (f *folder) restore(config Config, backup io.Reader) error {
	copied, err := f.snapshots.disk.createTemp()
	if err != nil {
		return err
	}
	defer os.Remove(copied.Name())
	defer copied.Close()
	if _, err := io.Copy(copied, backup); err != nil {
		return fmt.Errorf("copy the backup: %w", err)
	}
	header, body, err := readSnapshot(copied)
	if err != nil {
		return fmt.Errorf("the backup is %w, or is not from `jobtracker cluster backup`: %w", ErrDamaged, err)
	}
	if err := f.ballot.update(func(b *ballot) { b.Cluster, b.Term = mintID(), header.Term }); err != nil {
		return err
	}
	sink, err := f.snapshots.Create(raft.SnapshotVersionMax, header.Index, header.Term, f.alone(config), header.Index, nil)
	if err != nil {
		return err
	}
	if _, err := io.Copy(sink, body); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// Recover makes a stopped server the only voter of a new cluster, when a majority is lost for good. All
// of its log counts as committed. The other listed servers join once they start empty.
func Recover(config Config) error {
	return offline(config, func(f *folder, peers *prober) error {
		if f.empty() {
			return fmt.Errorf("%s holds no cluster's data; recover on a server that has some, or restore a backup", config.Dir)
		}
		last := f.log.extent().last
		own := status{Cluster: f.ballot.get().Cluster, LastIndex: last, LastTerm: f.log.termOf(last)}
		if err := checkLastSurvivor(own, peers.survey(peers.life, unknownAt(config.Servers), peers.timeout)); err != nil {
			return err
		}
		// The new id comes first: it shuts the old servers out before the log departs from theirs.
		if err := f.ballot.update(func(b *ballot) { b.Cluster, b.Term = mintID(), b.Term+1 }); err != nil {
			return err
		}
		return f.log.StoreLog(&raft.Log{
			Index: last + 1, Term: f.ballot.get().Term,
			Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(f.alone(config)),
		})
	})
}

func checkLastSurvivor(own status, peers []answer) error {
	for _, a := range peers {
		switch {
		case a.err != nil || a.empty():
		case a.Cluster != own.Cluster && !a.Leaderless:
			return fmt.Errorf("%s already runs a recovered cluster; start this server with an empty data folder to join it", a.member.address)
		case a.Cluster != own.Cluster:
		case !a.Leaderless:
			return fmt.Errorf("the cluster still has a leader, says %s, so there is nothing to recover; just start this server", a.member.address)
		case compareLogs(a.status, own) > 0:
			return fmt.Errorf("%s has more of the log than this server; recover there", a.member.address)
		default:
			return fmt.Errorf("%s still runs, and with this server it may be a majority; start this server, or stop that one and recover again", a.member.address)
		}
	}
	return nil
}

// alone makes this server the only voter, and keeps a place for each other listed server.
func (f *folder) alone(config Config) raft.Configuration {
	members := roster{{f.ballot.get().ID, config.Address, true}}
	for _, address := range config.Servers {
		if address != config.Address {
			members = append(members, member{id: raft.ServerID(mintID()), address: address})
		}
	}
	return members.configuration()
}

func offline(config Config, work func(*folder, *prober) error) error {
	life, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	f, err := openFolder(config, &fault{cancel: cancel})
	if err != nil {
		return err
	}
	return errors.Join(work(f, newProber(life, config)), f.close())
}
