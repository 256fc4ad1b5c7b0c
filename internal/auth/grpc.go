package auth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// FromContext returns the caller of an RPC as the handshake verified it.
// Handlers use Holder.Authorize, which also sees later expiry and revocation.
func FromContext(ctx context.Context) (Identity, bool) {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return Identity{}, false
	}
	info, ok := caller.AuthInfo.(credentials.TLSInfo)
	if !ok || len(info.State.PeerCertificates) == 0 {
		return Identity{}, false
	}
	return IdentityOf(info.State.PeerCertificates[0]), true
}

// Authorize returns the caller of an RPC if its credentials are still good and
// have one of the roles (no roles means any). Its errors carry the gRPC code
// PermissionDenied for a wrong role, and otherwise Unauthenticated.
func (h *Holder) Authorize(ctx context.Context, roles ...Role) (Identity, error) {
	id, ok := FromContext(ctx)
	if !ok {
		return Identity{}, status.Error(codes.Unauthenticated, "the call carries no credentials")
	}
	if err := h.Check(id, roles...); err != nil {
		return Identity{}, rejection{err}
	}
	return id, nil
}

// ServerCredentials are for grpc.Creds on a port that serves gRPC alone.
func (h *Holder) ServerCredentials(roles ...Role) credentials.TransportCredentials {
	return credentials.NewTLS(h.ListenTLS(roles...))
}

// Dial makes a lazy connection to a node with the role. The host name is looked
// up at each reconnection. gRPC flattens a failed handshake to text, so calls on
// this connection restore the cause: see Rejected. Calls that wait for readiness
// never see it.
func (h *Holder) Dial(address string, role Role, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	creds := &witness{TransportCredentials: credentials.NewTLS(h.DialTLS(role)), holder: h, address: address}
	return grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(creds),
		grpc.WithNoProxy(),
		grpc.WithChainUnaryInterceptor(creds.unary),
		grpc.WithChainStreamInterceptor(creds.stream),
	}, options...)...)
}

// rejection is a fault of credentials that both errors.Is and gRPC's status understand.
type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

func (r rejection) GRPCStatus() *status.Status {
	if errors.Is(r.error, ErrRole) {
		return status.New(codes.PermissionDenied, r.Error())
	}
	return status.New(codes.Unauthenticated, r.Error())
}

// witness remembers why the latest handshake of a connection was rejected.
type witness struct {
	credentials.TransportCredentials
	holder  *Holder
	address string
	latest  atomic.Pointer[rejection]
}

func (w *witness) Clone() credentials.TransportCredentials { return w }

func (w *witness) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	w.latest.Store(nil)
	own := w.holder.own.Load()
	conn, info, err := w.TransportCredentials.ClientHandshake(ctx, authority, raw)
	var first []byte
	if err == nil {
		first, err = w.awaitVerdict(ctx, conn)
	}
	if Rejected(err) {
		w.latest.Store(&rejection{fmt.Errorf("connect to %s: %w", w.address, err)})
	}
	if err != nil {
		return nil, nil, err
	}
	return &dialled{
		Conn: conn, holder: w.holder, peer: IdentityOf(info.(credentials.TLSInfo).State.PeerCertificates[0]), unread: first,
		release: context.AfterFunc(own.inUse, func() { _ = raw.Close() }),
	}, info, nil
}

// awaitVerdict reads the server's first byte. In TLS 1.3 the client's handshake
// ends before the server has judged it, and a write that races the server's alert
// would hide the reason. gRPC waits for these bytes before any call anyway.
func (w *witness) awaitVerdict(ctx context.Context, conn net.Conn) ([]byte, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	first := make([]byte, 1)
	_, err := conn.Read(first)
	if err == nil {
		return first, nil
	}
	_ = conn.Close()
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		err = fmt.Errorf("%w: those of %s are revoked, expired by that node's clock, or of a role that it does not serve; ask an admin for new ones",
			ErrRefused, w.holder.Identity())
	}
	return nil, err
}

func (w *witness) explain(err error) error {
	if cause := w.latest.Load(); cause != nil && status.Code(err) == codes.Unavailable {
		return *cause
	}
	return err
}

func (w *witness) unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return w.explain(invoke(ctx, method, request, reply, conn, options...))
}

func (w *witness) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	return stream, w.explain(err)
}

// dialled is a connection that ends with the credentials of either side. gRPC then makes another.
type dialled struct {
	net.Conn
	holder  *Holder
	peer    Identity
	release func() bool
	unread  []byte // Read ahead by awaitVerdict.
}

func (c *dialled) Read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if refusal := c.holder.Check(c.peer); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (c *dialled) Close() error {
	c.release()
	return c.Conn.Close()
}
