package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/test/must"
)

var ours, theirs = must.Get(NewAuthority()), must.Get(NewAuthority())

func issue(a *Authority, role Role) Credentials { return must.Get(a.Issue(role, "someone", time.Hour)) }
func holder(a *Authority, role Role) *Holder    { return must.Get(NewHolder(issue(a, role))) }

// listen serves calls from the roles, and returns its address.
func listen(t *testing.T, h *Holder, roles ...Role) string {
	server := grpc.NewServer(grpc.Creds(h.ServerCredentials(roles...)), grpc.UnaryInterceptor(
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			if _, err := h.Authorize(ctx, roles...); err != nil {
				return nil, err
			}
			return handle(ctx, request)
		}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func call(t *testing.T, conn *grpc.ClientConn) error {
	t.Cleanup(func() { _ = conn.Close() })
	_, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	return err
}

func TestHandshake(t *testing.T) {
	server, revoked := holder(ours, RoleServer), holder(ours, RoleUser)
	server.SetRevoked([]string{revoked.Identity().Serial})
	address := listen(t, server, RoleUser)
	// It trusts our authority, so that it is the listener who must refuse.
	stranger := holder(theirs, RoleUser)
	stranger.authority = server.authority
	for name, c := range map[string]struct {
		caller  *Holder
		expects Role
		want    error
	}{
		"a user":                       {holder(ours, RoleUser), RoleServer, nil},
		"a role that it does not take": {holder(ours, RoleTracker), RoleServer, ErrRefused},
		"a revoked user":               {revoked, RoleServer, ErrRefused},
		"another authority's user":     {stranger, RoleServer, ErrRefused},
		"another cluster's listener":   {holder(theirs, RoleUser), RoleServer, ErrForeign},
		"a listener of another role":   {holder(ours, RoleUser), RoleTracker, ErrRole},
	} {
		if err := call(t, must.Get(c.caller.Dial(address, c.expects))); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	for name, creds := range map[string]credentials.TransportCredentials{
		"no TLS": insecure.NewCredentials(), "no certificate": credentials.NewTLS(&tls.Config{InsecureSkipVerify: true}),
	} {
		conn := must.Get(grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(creds), grpc.WithNoProxy()))
		if err := call(t, conn); status.Code(err) != codes.Unavailable {
			t.Errorf("%s: got %v, want no connection", name, err)
		}
	}
}

func TestRevocationAndRenewalReachAnOpenConnection(t *testing.T) {
	server, user := holder(ours, RoleServer), holder(ours, RoleUser)
	conn := must.Get(user.Dial(listen(t, server), RoleServer))
	if err := call(t, conn); err != nil {
		t.Fatal(err)
	}
	server.SetRevoked([]string{user.Identity().Serial})
	if err := call(t, conn); status.Code(err) != codes.Unauthenticated {
		t.Fatalf("once revoked: got %v", err)
	}

	state := conn.GetState()
	if err := user.Swap(issue(ours, RoleUser)); err != nil {
		t.Fatal(err)
	}
	conn.WaitForStateChange(t.Context(), state)
	if err := call(t, conn); err != nil {
		t.Fatalf("once renewed: %v", err)
	}

	user.SetRevoked([]string{server.Identity().Serial})
	for err := call(t, conn); !errors.Is(err, ErrRevoked); err = call(t, conn) {
		if status.Code(err) != codes.Unavailable {
			t.Fatalf("a revoked listener's answer was taken: %v", err)
		}
	}
}

func TestSwapKeepsClusterAndRole(t *testing.T) {
	h := holder(ours, RoleTracker)
	before := h.Identity()
	for want, creds := range map[error]Credentials{
		ErrForeign: issue(theirs, RoleTracker),
		ErrRole:    issue(ours, RoleServer),
		ErrExpired: must.Get(ours.Issue(RoleTracker, "late", -time.Hour)),
	} {
		if err := h.Swap(creds); !errors.Is(err, want) || h.Identity() != before {
			t.Errorf("got %v and %v, want %v and no change", err, h.Identity(), want)
		}
	}
	if _, err := NewHolder(ours.Credentials()); err == nil {
		t.Error("the authority's own certificate passed for a bearer's")
	}
}

func TestRenewKeepsTheBearer(t *testing.T) {
	old := must.Get(ours.Issue(RoleUser, "zoë@example", -time.Hour))
	id := must.Get(NewHolder(must.Get(ours.Renew(old, year)))).Identity()
	if id.Role != RoleUser || id.Name != "zoë@example" || id.Serial == must.Get(old.Identity()).Serial {
		t.Errorf("renewed as %+v", id)
	}
	if _, err := theirs.Renew(old, year); !errors.Is(err, ErrForeign) {
		t.Errorf("another authority: got %v", err)
	}
	for days, want := range map[int]bool{31: false, 29: true} {
		if warning := id.ExpiryWarning(id.NotAfter.AddDate(0, 0, -days)); (warning != "") != want {
			t.Errorf("%d days before the end: %q", days, warning)
		}
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	for _, name := range []string{"", "a b", "../a", "a\n", "a,OU=admin", "\xff", strings.Repeat("a", maxNameBytes+1)} {
		if _, err := ours.Issue(RoleUser, name, year); err == nil {
			t.Errorf("%q was issued", name)
		}
	}
}
