package consensus

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/jobtracker/jobtracker/internal/auth"
)

// peerConn is a connection between servers. It ends with the node, and with the other end's credentials.
type peerConn struct {
	*tls.Conn
	holder  *auth.Holder
	peer    auth.Identity
	release func() bool
	onClose func()
}

func newPeerConn(life context.Context, holder *auth.Holder, conn *tls.Conn) *peerConn {
	return &peerConn{
		Conn: conn, holder: holder, peer: auth.IdentityOf(conn.ConnectionState().PeerCertificates[0]),
		release: context.AfterFunc(life, func() { _ = conn.NetConn().Close() }),
		onClose: func() {},
	}
}

// dialPeer looks the host up each time, since its IP address may have changed.
func dialPeer(ctx, life context.Context, holder *auth.Holder, address, protocol string) (*peerConn, error) {
	dialer := tls.Dialer{Config: holder.DialTLS(auth.RoleServer), NetDialer: new(net.Dialer)}
	dialer.Config.NextProtos = []string{protocol}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return newPeerConn(life, holder, conn.(*tls.Conn)), nil
}

func (c *peerConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if refusal := c.holder.Check(c.peer); refusal != nil {
		return 0, refusal
	}
	return n, err
}

// Close sends no TLS alert, which could block on a frozen peer.
func (c *peerConn) Close() error {
	c.release()
	c.onClose()
	return c.NetConn().Close()
}
