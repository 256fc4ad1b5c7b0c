package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// electionPatience is how long a call waits here for a leader.
const electionPatience = time.Second

// route says who may call a method, and which server answers.
type route struct {
	roles []auth.Role // none means any
	kind  routeKind
}

type routeKind int

const (
	anywhere      routeKind = iota
	leaderOnly              // a follower refuses, and names the leader
	forwarded               // a follower passes it on
	forwardedOnce           // and stays with it through the election that it may cause
	preferLeader            // forwarded if there is a leader, and otherwise answered here
)

var (
	forUsers    = route{[]auth.Role{auth.RoleAdmin, auth.RoleUser}, forwarded}
	forAdmins   = route{[]auth.Role{auth.RoleAdmin}, forwarded}
	forMembers  = route{forAdmins.roles, forwardedOnce}
	forTrackers = route{[]auth.Role{auth.RoleTracker}, leaderOnly}
)

// routes lists every method of ours. Health and reflection, which are not listed, take any credentials.
var routes = map[string]route{
	api.JobTracker_FindLeader_FullMethodName:         {},
	api.JobTracker_GetCluster_FullMethodName:         {forUsers.roles, preferLeader},
	api.JobTracker_MissingChunks_FullMethodName:      forUsers,
	api.JobTracker_PutChunks_FullMethodName:          forUsers,
	api.JobTracker_SubmitJob_FullMethodName:          forUsers,
	api.JobTracker_GetJob_FullMethodName:             forUsers,
	api.JobTracker_ListJobs_FullMethodName:           forUsers,
	api.JobTracker_WatchJob_FullMethodName:           forUsers,
	api.JobTracker_GetHistory_FullMethodName:         forUsers,
	api.JobTracker_GetLog_FullMethodName:             forUsers,
	api.JobTracker_KillJob_FullMethodName:            forUsers,
	api.JobTracker_SetJobPriority_FullMethodName:     forUsers,
	api.JobTracker_KillAttempt_FullMethodName:        forUsers,
	api.JobTracker_SetQueue_FullMethodName:           forAdmins,
	api.JobTracker_DeleteQueue_FullMethodName:        forAdmins,
	api.JobTracker_DrainTracker_FullMethodName:       forAdmins,
	api.JobTracker_RevokeCredential_FullMethodName:   forAdmins,
	api.JobTracker_Backup_FullMethodName:             forAdmins,
	api.JobTracker_AddServer_FullMethodName:          forMembers,
	api.JobTracker_RemoveServer_FullMethodName:       forMembers,
	api.JobTracker_TransferLeadership_FullMethodName: forMembers,
	api.Trackers_Connect_FullMethodName:              forTrackers,
	api.Trackers_ListWinners_FullMethodName:          forTrackers,
	api.Trackers_GetChunk_FullMethodName:             forTrackers,
}

// call is a request that has passed the gate.
type call struct {
	*term   // nil on a follower
	caller  auth.Identity
	relayed bool // by another server

	route     route
	forwardTo string          // the leader, or ""
	stale     <-chan struct{} // closed when forwardTo may be wrong
}

type callKey struct{}

func callOf(ctx context.Context) *call { return ctx.Value(callKey{}).(*call) }

func (s *Server) admit(ctx context.Context, method string) (*call, error) {
	c := &call{route: routes[method]}
	var err error
	if c.caller, err = s.holder.Authorize(ctx); err != nil {
		return nil, err
	}
	if user, ok := relayedCaller(ctx); ok && c.caller.Role == auth.RoleServer {
		c.caller, c.relayed = user, true
	}
	if err := s.holder.Check(c.caller); err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	if err := c.caller.Require(c.route.roles...); err != nil {
		return nil, api.Refuse(api.Refusal_FORBIDDEN, "%v", err)
	}
	if c.route.kind == anywhere {
		return c, nil
	}
	return c, s.findRoute(ctx, c)
}

// findRoute waits until this server leads, or knows who does.
func (s *Server) findRoute(ctx context.Context, c *call) error {
	var patience <-chan time.Time
	for {
		var termChanged <-chan struct{}
		if c.term, termChanged = s.replica.leading(); c.term != nil {
			return nil
		}
		leader, _, leaderChanged := s.node.Leader()
		if leader != "" && leader != s.config.Settings.Address {
			if c.relayed || c.route.kind == leaderOnly {
				return &api.Error{Code: api.Refusal_NOT_LEADER, Message: "this server does not lead; " + leader + " does", Leader: leader}
			}
			c.forwardTo, c.stale = leader, leaderChanged
			return nil
		}
		if patience == nil {
			patience = time.After(electionPatience)
		}
		select {
		case <-termChanged:
		case <-leaderChanged:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.life.Done():
			return errDeposed
		case <-patience:
			if c.route.kind == preferLeader {
				return nil
			}
			return api.Refuse(api.Refusal_NO_LEADER, "there is no leader; a majority of the servers must be running")
		}
	}
}

func (s *Server) gateCall(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c, err := s.admit(ctx, info.FullMethod)
	switch {
	case err != nil:
		return nil, err
	case c.forwardTo != "":
		return s.forwardCall(ctx, c, info.FullMethod, request)
	default:
		return handle(context.WithValue(ctx, callKey{}, c), request)
	}
}

func (s *Server) gateStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	c, err := s.admit(stream.Context(), info.FullMethod)
	switch {
	case err != nil:
		return err
	case c.forwardTo != "":
		return s.forwardStream(c, info.FullMethod, stream)
	default:
		return handle(service, &admitted{stream, context.WithValue(stream.Context(), callKey{}, c), s.holder, c.caller})
	}
}

// admitted is a stream that ends when its caller's credentials do.
type admitted struct {
	grpc.ServerStream
	ctx    context.Context
	holder *auth.Holder
	caller auth.Identity
}

func (a *admitted) Context() context.Context { return a.ctx }

func (a *admitted) SendMsg(message any) error {
	if err := a.holder.Check(a.caller); err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	return a.ServerStream.SendMsg(message)
}
