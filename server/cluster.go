package server

import (
	"context"
	"time"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/fsm"
)

const maxLeaderWait = time.Minute

func (s clientService) FindLeader(ctx context.Context, request *api.FindLeaderRequest) (*api.Leader, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(request.WaitMs, maxLeaderWait.Milliseconds()))*time.Millisecond)
	defer cancel()
	for {
		address, term, changed := s.node.Leader()
		if address != "" && term > request.AfterTerm || ctx.Err() != nil {
			return &api.Leader{Address: address, Term: term, Servers: s.node.Addresses()}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-s.node.Done():
			return nil, api.Refuse(api.Refusal_NO_LEADER, "this server is stopping")
		}
	}
}

func (s clientService) GetCluster(ctx context.Context, _ *api.GetClusterRequest) (*api.Cluster, error) {
	c := callOf(ctx)
	_, term, _ := s.node.Leader()
	cluster := &api.Cluster{Id: s.node.ClusterID(), Term: term, Servers: s.node.Members(ctx)}
	if c.term == nil {
		return cluster, nil
	}
	if err := c.confirm(ctx); err != nil {
		return nil, err
	}
	return cluster, c.locked(func(state *fsm.State) error {
		cluster.Leader, cluster.LiveJobs = s.config.Settings.Address, uint32(state.LiveJobs())
		cluster.Elections, cluster.Revoked = state.Cluster().Elections, state.Cluster().Revoked
		cluster.Trackers, cluster.Queues = c.trackerStatuses(state), c.leader.Scheduler().QueueStatuses()
		return nil
	})
}

func (t *term) trackerStatuses(state *fsm.State) (statuses []*api.TrackerStatus) {
	for tracker := range state.Trackers() {
		statuses = append(statuses, t.leader.Scheduler().TrackerStatus(tracker.Info.Name))
	}
	return statuses
}
