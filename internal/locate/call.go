package locate

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
)

// suspectAfter is how long a call runs before the other servers are watched for an election.
const suspectAfter = 100 * time.Millisecond

var errAbandoned = api.Refuse(api.Refusal_NO_LEADER, "the server stopped answering, or was replaced as leader")

// Call runs call against the leader, and again after each transient failure, until ctx ends.
// So call must be safe to repeat.
func (l *Locator) Call(ctx context.Context, call func(context.Context, Server) error) error {
	for {
		server, err := l.Leader(ctx)
		if err != nil {
			return err
		}
		if err := l.Try(ctx, server, call); !Transient(err) {
			return err
		}
	}
}

// Try runs call once, and cancels it if server is replaced as leader or stops answering.
// Refusals come back as *api.Error. After a transient failure, server is forgotten.
func (l *Locator) Try(ctx context.Context, server Server, call func(context.Context, Server) error) error {
	watched, abandon := context.WithCancel(ctx)
	defer abandon()
	defer time.AfterFunc(suspectAfter, func() {
		if l.awaitChange(watched, server, true) == nil {
			abandon()
		}
	}).Stop()
	err := api.FromRPC(call(watched, server))
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case status.Code(err) == codes.Canceled || errors.Is(err, context.Canceled):
		err = errAbandoned
	}
	if Transient(err) {
		l.Forget(server)
	}
	return err
}

// Transient reports whether the same call may succeed later, or on another server.
func Transient(err error) bool { return status.Code(err) == codes.Unavailable }
