package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const (
	// DefaultValidity is how long credentials last unless their issuer says otherwise.
	DefaultValidity = 5 * year
	// ServerName is in each server's certificate, for standard clients that insist on checking a name.
	ServerName = "jobtracker"

	year              = 365 * 24 * time.Hour
	authorityValidity = 50 * year
	clockSkew         = 24 * time.Hour
	maxNameBytes      = 64
)

// Credentials are one bearer's certificate and key, and the authority's certificate, in PEM.
type Credentials struct {
	Authority   string `yaml:"authority"`
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
}

// Identity reads the certificate without verifying it.
func (c Credentials) Identity() (Identity, error) {
	cert, err := parseCertificate(c.Certificate)
	if err != nil {
		return Identity{}, fmt.Errorf("credentials.certificate: %w", err)
	}
	return IdentityOf(cert), nil
}

// Authority signs the credentials of one cluster.
type Authority struct {
	own  Credentials
	cert *x509.Certificate
	key  crypto.PrivateKey
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority() (*Authority, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "jobtracker authority " + rand.Text()[:8]},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}
	own, err := (&Authority{cert: template}).sign(template, authorityValidity)
	if err != nil {
		return nil, err
	}
	own.Authority = own.Certificate
	return LoadAuthority(own)
}

// LoadAuthority is the inverse of Authority.Credentials.
func LoadAuthority(own Credentials) (*Authority, error) {
	pair, err := own.keyPair()
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not an authority's")
	}
	return &Authority{own: own, cert: pair.Leaf, key: pair.PrivateKey}, nil
}

// Credentials returns the authority's own certificate and secret key.
func (a *Authority) Credentials() Credentials { return a.own }

// Name is the Issuer of all that it signs.
func (a *Authority) Name() string { return a.cert.Subject.CommonName }

// Issue makes credentials with a new key and serial.
func (a *Authority) Issue(role Role, name string, validity time.Duration) (Credentials, error) {
	role, err := ParseRole(string(role))
	if err != nil {
		return Credentials{}, err
	}
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, forbiddenInName) {
		return Credentials{}, fmt.Errorf("bad name %q: use 1 to %d letters, digits and . _ - @", name, maxNameBytes)
	}
	return a.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}},
		DNSNames:    serverNames(role),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, validity)
}

// serverNames keeps other roles from passing for a server with clients that check only the name.
func serverNames(role Role) []string {
	if role == RoleServer {
		return []string{ServerName}
	}
	return nil
}

// Renew issues fresh credentials for the bearer of old ones, which may have expired.
func (a *Authority) Renew(old Credentials, validity time.Duration) (Credentials, error) {
	cert, err := parseCertificate(old.Certificate)
	if err != nil {
		return Credentials{}, fmt.Errorf("credentials.certificate: %w", err)
	}
	id := IdentityOf(cert)
	if cert.CheckSignatureFrom(a.cert) != nil {
		return Credentials{}, fmt.Errorf("%w: this authority did not issue those of %s", ErrForeign, id)
	}
	return a.Issue(id.Role, id.Name, validity)
}

// sign certifies a new key, which signs for itself if the authority has none yet.
// Keys are P-256: Go ships its tables precomputed, whereas Ed25519's are built
// in each process, and every gRPC library accepts it.
func (a *Authority) sign(template *x509.Certificate, validity time.Duration) (Credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Credentials{}, err
	}
	signer := a.key
	if signer == nil {
		signer = key
	}
	now := time.Now()
	template.NotBefore, template.NotAfter = now.Add(-clockSkew), now.Add(validity)
	cert, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), signer)
	if err != nil {
		return Credentials{}, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Credentials{}, err
	}
	return Credentials{
		Authority:   a.own.Certificate,
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})),
	}, nil
}

func (c Credentials) keyPair() (tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(c.Certificate), []byte(c.Key))
	if err != nil {
		return pair, fmt.Errorf("credentials.certificate and credentials.key: %w", err)
	}
	return pair, nil
}

func parseCertificate(text string) (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("no PEM certificate found")
	}
	return x509.ParseCertificate(block.Bytes)
}

func forbiddenInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@", r)
}
