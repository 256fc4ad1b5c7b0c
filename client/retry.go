package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/locate"
)

const (
	// mentionAfter is how long an outage lasts before the user hears of it.
	mentionAfter = time.Second
	forever      = time.Duration(math.MaxInt64)
)

// ErrOutcomeUnknown is part of the error of a change that was sent, and then met an outage. It may yet take effect.
var ErrOutcomeUnknown = errors.New("the request was sent, and may yet take effect")

// retrier repeats one call through failovers and outages.
type retrier struct {
	client    *Client
	patience  time.Duration
	since     time.Time // When the present trouble began. Zero while there is none.
	mentioned bool
	sent      bool
}

func (c *Client) retrier() *retrier { return &retrier{client: c, patience: c.patience} }

func (r *retrier) run(ctx context.Context, call func(context.Context, api.JobTrackerClient) error) error {
	for {
		server, err := r.findLeader(ctx)
		if err != nil {
			return err
		}
		r.sent = true
		err = r.client.servers.Try(ctx, server, func(ctx context.Context, server locate.Server) error {
			return call(ctx, api.NewJobTrackerClient(server.Conn))
		})
		if !locate.Transient(err) {
			if err == nil {
				r.answered()
			}
			return plain(err)
		}
		if r.since.IsZero() {
			r.since = time.Now()
		} else if time.Since(r.since) > r.patience {
			return fmt.Errorf("%w; the last try gave: %s", r.client.servers.Outage(), status.Convert(err).Message())
		}
	}
}

func (r *retrier) findLeader(ctx context.Context) (locate.Server, error) {
	began := r.since
	if began.IsZero() {
		began = time.Now()
	}
	for {
		limited, cancel := context.WithTimeout(ctx, min(mentionAfter, r.patience))
		server, err := r.client.servers.Leader(limited)
		cancel()
		if _, outage := errors.AsType[*locate.Outage](err); !outage {
			return server, plain(err)
		}
		switch r.since = began; {
		case ctx.Err() != nil:
			return server, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case time.Since(began) >= r.patience:
			return server, fmt.Errorf("%w; start the stopped servers, or check their addresses", err)
		case !r.mentioned:
			r.mentioned = true
			r.client.notify(err.Error() + "; waiting for the cluster")
		}
	}
}

// answered ends the present trouble, so that a stream has all its patience for the next.
func (r *retrier) answered() {
	if r.mentioned {
		r.client.notify(fmt.Sprintf("the cluster is back after %s", time.Since(r.since).Round(100*time.Millisecond)))
	}
	r.since, r.mentioned = time.Time{}, false
}

// rpcError is a gRPC error without "rpc error: code =" in its text.
type rpcError struct{ error }

func (e rpcError) Error() string { return status.Convert(e.error).Message() }
func (e rpcError) Unwrap() error { return e.error }

func plain(err error) error {
	if _, refusal := errors.AsType[*api.Error](err); !refusal && err != nil {
		if _, fromRPC := status.FromError(err); fromRPC {
			return rpcError{err}
		}
	}
	return err
}

// method is one of api.JobTrackerClient's, as a method expression.
type method[Request, Reply any] func(api.JobTrackerClient, context.Context, Request, ...grpc.CallOption) (Reply, error)

// read makes a call that changes nothing.
func read[Request, Reply any](ctx context.Context, c *Client, call method[Request, Reply], request Request) (Reply, error) {
	return invoke(ctx, c.retrier(), call, request)
}

// write makes a call that changes something, and is safe to repeat.
func write[Request, Reply any](ctx context.Context, c *Client, call method[Request, Reply], request Request) (Reply, error) {
	r := c.retrier()
	reply, err := invoke(ctx, r, call, request)
	if r.sent && err != nil && (locate.Transient(err) || ctx.Err() != nil) {
		err = fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
	}
	return reply, err
}

func invoke[Request, Reply any](ctx context.Context, r *retrier, call method[Request, Reply], request Request) (reply Reply, err error) {
	err = r.run(ctx, func(ctx context.Context, rpc api.JobTrackerClient) (err error) {
		reply, err = call(rpc, ctx, request)
		return err
	})
	return reply, err
}

// errEnough ends a stream early, and without a fault.
var errEnough = errors.New("enough")

// callerError keeps the failure of a caller's own function from passing for the cluster's.
type callerError struct{ cause error }

func (e callerError) Error() string { return e.cause.Error() }

// follow reads a stream, and opens it again after a failure: each must move request past what it has seen.
func follow[Request, Message any](ctx context.Context, r *retrier,
	open method[Request, grpc.ServerStreamingClient[Message]], request Request, each func(*Message) error,
) error {
	err := r.run(ctx, func(ctx context.Context, rpc api.JobTrackerClient) error {
		stream, err := open(rpc, ctx, request)
		for err == nil {
			var message *Message
			if message, err = stream.Recv(); err == nil {
				r.answered()
				if err := each(message); err != nil {
					return callerError{err}
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if own, ok := errors.AsType[callerError](err); ok {
		if errors.Is(own.cause, errEnough) {
			return nil
		}
		return own.cause
	}
	return err
}

func newKey() string { return rand.Text() }
