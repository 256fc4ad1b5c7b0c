package client

import (
	"context"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/locate"
)

// leaderlessAfter is how long Cluster waits for a leader before it settles for a follower's view.
const leaderlessAfter = time.Second

// deadLeaderPoll is how often a follower is asked again while it still passes calls to a leader that is gone.
const deadLeaderPoll = 50 * time.Millisecond

// Cluster describes the servers, trackers and queues. With no leader, it has only the servers, and Leader is empty.
func (c *Client) Cluster(ctx context.Context) (*api.Cluster, error) {
	quiet := &retrier{client: c, patience: leaderlessAfter}
	cluster, err := invoke(ctx, quiet, api.JobTrackerClient.GetCluster, &api.GetClusterRequest{})
	if !locate.Transient(err) {
		return cluster, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	addresses := c.servers.Addresses()
	views := make(chan *api.Cluster, len(addresses))
	for _, address := range addresses {
		go func() { views <- c.viewOf(ctx, address) }()
	}
	for range addresses {
		if view := <-views; view != nil {
			return view, nil
		}
	}
	return nil, err
}

// viewOf returns nil if the server does not answer.
func (c *Client) viewOf(ctx context.Context, address string) *api.Cluster {
	conn, err := c.servers.Conn(address)
	if err != nil {
		return nil
	}
	for ; ; time.Sleep(deadLeaderPoll) {
		view, err := api.NewJobTrackerClient(conn).GetCluster(ctx, &api.GetClusterRequest{})
		if code := api.CodeOf(err); code != api.Refusal_NO_LEADER && code != api.Refusal_NOT_LEADER {
			return view
		}
	}
}

// SetQueue creates or replaces a queue. It and the calls below are for admins.
func (c *Client) SetQueue(ctx context.Context, queue *api.Queue) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.SetQueue, &api.SetQueueRequest{Key: newKey(), Queue: queue}))
}

// DeleteQueue removes a queue.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.DeleteQueue, &api.DeleteQueueRequest{Key: newKey(), Name: name}))
}

// Drain stops new work from going to a tracker, or lets it go there again.
func (c *Client) Drain(ctx context.Context, tracker string, draining bool) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.DrainTracker, &api.DrainTrackerRequest{Key: newKey(), Name: tracker, Draining: draining}))
}

// Revoke makes every node refuse the credentials with this serial.
func (c *Client) Revoke(ctx context.Context, serial string) error {
	return errorOf(write(ctx, c, api.JobTrackerClient.RevokeCredential, &api.RevokeCredentialRequest{Key: newKey(), Serial: serial}))
}

// AddServer makes a running server a member.
func (c *Client) AddServer(ctx context.Context, address string) error {
	return c.changeServers(ctx, api.JobTrackerClient.AddServer, address)
}

// RemoveServer ends a server's membership.
func (c *Client) RemoveServer(ctx context.Context, address string) error {
	return c.changeServers(ctx, api.JobTrackerClient.RemoveServer, address)
}

// TransferLeadership makes the server at address the leader. With no address, the leader chooses.
func (c *Client) TransferLeadership(ctx context.Context, address string) error {
	return c.changeServers(ctx, api.JobTrackerClient.TransferLeadership, address)
}

// changeServers calls once: these requests have no key, and may cause an election themselves.
func (c *Client) changeServers(ctx context.Context, call method[*api.ServerRequest, *api.Done], address string) error {
	// A read first, so that the server that gets the one try has just been seen to work.
	if _, err := c.ListPage(ctx, &api.ListJobsRequest{Limit: 1}); err != nil {
		return err
	}
	server, err := c.retrier().findLeader(ctx)
	if err != nil {
		return err
	}
	_, err = call(api.NewJobTrackerClient(server.Conn), ctx, &api.ServerRequest{Address: address})
	if err = plain(api.FromRPC(err)); locate.Transient(err) {
		return fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
	}
	return err
}

// Backup writes a snapshot of the cluster's state and history to w. After an error, discard what was written.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	var began, resumed bool
	open := func(rpc api.JobTrackerClient, ctx context.Context, request *api.BackupRequest, options ...grpc.CallOption) (grpc.ServerStreamingClient[api.Chunk], error) {
		resumed = began
		return rpc.Backup(ctx, request, options...)
	}
	return follow(ctx, c.retrier(), open, &api.BackupRequest{}, func(chunk *api.Chunk) error {
		if began = true; resumed {
			return api.Refuse(api.Refusal_NO_LEADER, "the leader changed during the backup; take it again")
		}
		_, err := w.Write(chunk.Data)
		return err
	})
}
