package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync/atomic"
)

// Holder holds a process's credentials and the revoked serials. Both can be
// replaced while connections are open. It is safe for concurrent use.
type Holder struct {
	authority *x509.Certificate
	own       atomic.Pointer[keyPair]
	revoked   atomic.Pointer[map[string]bool]
}

// keyPair is the process's own credentials, until they are replaced.
type keyPair struct {
	tls.Certificate
	inUse   context.Context
	replace context.CancelFunc
}

// NewHolder checks the credentials, and fails with ErrExpired if they have ended.
func NewHolder(creds Credentials) (*Holder, error) {
	authority, err := parseCertificate(creds.Authority)
	if err != nil {
		return nil, fmt.Errorf("credentials.authority: %w", err)
	}
	h := &Holder{authority: authority}
	h.SetRevoked(nil)
	if err := h.Swap(creds); err != nil {
		return nil, err
	}
	return h, nil
}

// Identity is that of the current certificate.
func (h *Holder) Identity() Identity { return IdentityOf(h.own.Load().Leaf) }

// Swap makes later handshakes use creds, which must be of the same cluster and role.
// Connections from Dial then reconnect, so that the old ones can be revoked.
func (h *Holder) Swap(creds Credentials) error {
	pair, err := creds.keyPair()
	if err != nil {
		return err
	}
	var roles []Role
	if own := h.own.Load(); own != nil {
		if own.Leaf.Equal(pair.Leaf) {
			return nil
		}
		roles = []Role{h.Identity().Role}
	}
	if err := h.verify(pair.Leaf, roles); err != nil {
		return err
	}
	fresh := &keyPair{Certificate: pair}
	fresh.inUse, fresh.replace = context.WithCancel(context.Background())
	if old := h.own.Swap(fresh); old != nil {
		old.replace()
	}
	return nil
}

// SetRevoked replaces the set of revoked serials.
func (h *Holder) SetRevoked(serials []string) {
	set := make(map[string]bool, len(serials))
	for _, serial := range serials {
		set[serial] = true
	}
	h.revoked.Store(&set)
}

// Check reports whether an identity from an earlier handshake is still good,
// and has one of the roles. No roles means any.
func (h *Holder) Check(id Identity, roles ...Role) error {
	if err := id.checkExpiry(); err != nil {
		return err
	}
	if (*h.revoked.Load())[id.Serial] {
		return fmt.Errorf("%w: those of %s, serial %s; ask an admin for new ones", ErrRevoked, id, id.Serial)
	}
	return id.Require(roles...)
}

func (h *Holder) verify(cert *x509.Certificate, roles []Role) error {
	if cert.IsCA || cert.CheckSignatureFrom(h.authority) != nil {
		return fmt.Errorf("%w: the certificate of %s is from %q, but the configuration trusts %q; use files made by the same `jobtracker init`",
			ErrForeign, IdentityOf(cert), cert.Issuer.CommonName, h.authority.Subject.CommonName)
	}
	return h.Check(IdentityOf(cert), roles...)
}

// ListenTLS accepts peers of this cluster that have one of the roles. No roles means any.
func (h *Holder) ListenTLS(roles ...Role) *tls.Config {
	config := h.mutualTLS(roles)
	config.ClientAuth = tls.RequireAnyClientCert
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &h.own.Load().Certificate, nil }
	return config
}

// DialTLS accepts a listener of this cluster that has the role.
func (h *Holder) DialTLS(role Role) *tls.Config {
	config := h.mutualTLS([]Role{role})
	config.ServerName = ServerName
	config.InsecureSkipVerify = true // VerifyConnection checks the authority and role in place of a host name.
	config.CurvePreferences = []tls.CurveID{tls.CurveP256}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &h.own.Load().Certificate, h.Identity().checkExpiry()
	}
	return config
}

func (h *Holder) mutualTLS(roles []Role) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return errors.New("the peer sent no certificate")
			}
			return h.verify(state.PeerCertificates[0], roles)
		},
	}
}
