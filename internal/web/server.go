// Package web serves the dashboard and the JSON API. It is a client of the cluster, so it outlives any server.
//
// Pages are Go templates, and work without script. static/live.js fetches an open page again and patches it in place.
package web

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/jobtracker/jobtracker/client"
)

// DefaultAddress has the port of Hadoop's JobTracker.
const DefaultAddress = "127.0.0.1:50030"

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute
)

// Options say where the dashboard listens, and whom it lets in.
type Options struct {
	Address string
	Token   string // Empty means a random one.
	// CertFile and KeyFile are PEM files. Without them, Address must be on loopback.
	CertFile, KeyFile string
	Log               hclog.Logger
}

// Server is a dashboard that holds its port.
type Server struct {
	listener net.Listener
	guard    *guard
	log      hclog.Logger
}

// Listen checks the options and takes the port.
func Listen(options Options) (*Server, error) {
	if options.Token == "" {
		options.Token = rand.Text()
	}
	if err := checkToken(options.Token); err != nil {
		return nil, err
	}
	address, err := net.ResolveTCPAddr("tcp", options.Address)
	if err != nil {
		return nil, fmt.Errorf("listen at %q: %w; write HOST:PORT, such as %s", options.Address, err, DefaultAddress)
	}
	var pair tls.Certificate
	if options.CertFile != "" {
		if pair, err = tls.LoadX509KeyPair(options.CertFile, options.KeyFile); err != nil {
			return nil, fmt.Errorf("read the TLS certificate and key: %w", err)
		}
	} else if !address.IP.IsLoopback() {
		return nil, fmt.Errorf("%s is not on loopback, and the login token must not cross a network in the clear: "+
			"give --tls-cert and --tls-key, or listen at %s and use an SSH tunnel", options.Address, DefaultAddress)
	}
	var listener net.Listener
	if listener, err = net.ListenTCP("tcp", address); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if pair.Leaf != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	return &Server{listener, newGuard(options.Token, pair.Leaf), options.Log}, nil
}

// LoginURL opens the dashboard. It holds the token.
func (s *Server) LoginURL() string {
	address := s.listener.Addr().(*net.TCPAddr)
	login := url.URL{
		Scheme: s.guard.scheme(), Host: net.JoinHostPort(hostName(address.IP, s.guard.certificate), strconv.Itoa(address.Port)),
		Path: "/", RawQuery: url.Values{tokenParameter: {s.guard.token}}.Encode(),
	}
	return login.String()
}

// hostName prefers a name that a browser will find in the certificate.
func hostName(ip net.IP, certificate *x509.Certificate) string {
	if certificate == nil || certificate.VerifyHostname(ip.String()) == nil {
		return ip.String()
	}
	for _, name := range certificate.DNSNames {
		if name[0] != '*' {
			return name
		}
	}
	if len(certificate.IPAddresses) > 0 {
		return certificate.IPAddresses[0].String()
	}
	return "localhost"
}

// Serve acts with the client's credentials until ctx ends.
func (s *Server) Serve(ctx context.Context, cluster *client.Client) error {
	server := &http.Server{
		Handler:        s.guard.wrap(newDashboard(ctx, cluster).routes()),
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: s.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
