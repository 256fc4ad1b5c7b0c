// Package auth is the cluster's certificate authority and its mutual TLS.
//
// A peer is known by the authority that signed its certificate and by the role
// written there, never by its host name, since addresses change.
package auth

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Role says what the bearer of a certificate may do.
type Role string

// The roles that an authority issues.
const (
	RoleServer  Role = "server"
	RoleTracker Role = "tracker"
	RoleAdmin   Role = "admin"
	RoleUser    Role = "user"
)

// Reasons for which credentials are not accepted.
var (
	ErrForeign = errors.New("credentials belong to another cluster")
	ErrExpired = errors.New("credentials have expired")
	ErrRevoked = errors.New("credentials were revoked")
	ErrRole    = errors.New("credentials have the wrong role")
	// ErrRefused is all that the dialling side learns when the peer ends the handshake.
	ErrRefused = errors.New("credentials were refused")
)

// Rejected reports whether err is a fault of credentials, which no retry mends.
func Rejected(err error) bool {
	return slices.ContainsFunc([]error{ErrForeign, ErrExpired, ErrRevoked, ErrRole, ErrRefused},
		func(reason error) bool { return errors.Is(err, reason) })
}

// ParseRole reads a role's name in any letter case.
func ParseRole(name string) (Role, error) {
	switch role := Role(strings.ToLower(name)); role {
	case RoleServer, RoleTracker, RoleAdmin, RoleUser:
		return role, nil
	}
	return "", fmt.Errorf("unknown role %q: use server, tracker, admin or user", name)
}

// Identity is what a certificate says of its bearer.
type Identity struct {
	Role     Role      `json:"role"`
	Name     string    `json:"name"`
	Serial   string    `json:"serial"` // lower-case hexadecimal; the key for revocation
	NotAfter time.Time `json:"expires"`
	Issuer   string    `json:"issuer"` // the name of its cluster's authority
}

// IdentityOf reads a certificate without verifying it.
func IdentityOf(cert *x509.Certificate) Identity {
	return Identity{
		Role:     Role(strings.Join(cert.Subject.OrganizationalUnit, ",")),
		Name:     cert.Subject.CommonName,
		Serial:   cert.SerialNumber.Text(16),
		NotAfter: cert.NotAfter,
		Issuer:   cert.Issuer.CommonName,
	}
}

func (id Identity) String() string { return fmt.Sprintf("%s %q", id.Role, id.Name) }

const (
	warnBefore = 30 * 24 * time.Hour
	howToRenew = "an admin renews them with `jobtracker credentials renew FILE`"
)

// ExpiryWarning is a line for the bearer in the certificate's last 30 days, and empty before.
func (id Identity) ExpiryWarning(now time.Time) string {
	if id.NotAfter.Sub(now) > warnBefore {
		return ""
	}
	return fmt.Sprintf("the credentials of %s end at %s; %s", id, id.NotAfter.Format(time.RFC3339), howToRenew)
}

func (id Identity) checkExpiry() error {
	if time.Now().After(id.NotAfter) {
		return fmt.Errorf("%w: those of %s ended at %s; %s", ErrExpired, id, id.NotAfter.Format(time.RFC3339), howToRenew)
	}
	return nil
}

// Require fails with ErrRole unless the identity has one of the roles. No roles means any.
func (id Identity) Require(roles ...Role) error {
	if len(roles) == 0 || slices.Contains(roles, id.Role) {
		return nil
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return fmt.Errorf("%w: got %s, need the role %s", ErrRole, id, strings.Join(names, " or "))
}
