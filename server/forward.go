package server

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/auth"
)

// callerHeader names the user on whose behalf a follower calls: role, name, serial and expiry.
// It is believed only from the server role.
const callerHeader = "jobtracker-caller-bin"

func relayedCaller(ctx context.Context) (auth.Identity, bool) {
	fields := metadata.ValueFromIncomingContext(ctx, callerHeader)
	if len(fields) != 4 {
		return auth.Identity{}, false
	}
	expiry, err := strconv.ParseInt(fields[3], 10, 64)
	return auth.Identity{Role: auth.Role(fields[0]), Name: fields[1], Serial: fields[2], NotAfter: time.Unix(expiry, 0)}, err == nil
}

// relay runs one exchange with the leader, and gives it up when another is elected.
// Messages cross as emptypb.Empty, which keeps the fields that it does not know.
func (s *Server) relay(ctx context.Context, c *call, exchange func(context.Context, *grpc.ClientConn) error) error {
	conn, err := s.peers.Conn(c.forwardTo)
	if err != nil {
		return errDeposed
	}
	_ = grpc.SetHeader(ctx, metadata.Pairs(api.LeaderHeader, c.forwardTo)) // It fails only once headers are sent.
	outgoing, cancel := context.WithCancel(metadata.NewOutgoingContext(ctx, metadata.MD{
		callerHeader: {string(c.caller.Role), c.caller.Name, c.caller.Serial, strconv.FormatInt(c.caller.NotAfter.Unix(), 10)},
	}))
	defer cancel()
	if c.route.kind != forwardedOnce {
		go func() {
			select {
			case <-c.stale:
				cancel()
			case <-outgoing.Done():
			}
		}()
	}
	err = exchange(outgoing, conn)
	code := status.Code(err)
	// Refused credentials may be this server's own. If they are the caller's, its next try is refused here.
	if api.CodeOf(err) == api.Refusal_UNKNOWN && (code == codes.Unavailable || code == codes.Canceled || code == codes.Unauthenticated || auth.Rejected(err)) {
		return api.Refuse(api.Refusal_NO_LEADER, "the leader at %s does not answer, or was replaced; try again", c.forwardTo)
	}
	return err
}

func (s *Server) forwardCall(ctx context.Context, c *call, method string, request any) (any, error) {
	reply := &emptypb.Empty{}
	return reply, s.relay(ctx, c, func(ctx context.Context, conn *grpc.ClientConn) error {
		return conn.Invoke(ctx, method, request, reply)
	})
}

// forwardStream relays one request and its many replies.
func (s *Server) forwardStream(c *call, method string, client grpc.ServerStream) error {
	message := &emptypb.Empty{}
	if err := client.RecvMsg(message); err != nil {
		return err
	}
	return s.relay(client.Context(), c, func(ctx context.Context, conn *grpc.ClientConn) error {
		leader, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
		if err != nil {
			return err
		}
		_ = leader.SendMsg(message) // A failure's cause comes with the first reply.
		_ = leader.CloseSend()
		for {
			reply := &emptypb.Empty{}
			if err := leader.RecvMsg(reply); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if err := client.SendMsg(reply); err != nil {
				return err
			}
		}
	})
}
