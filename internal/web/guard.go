package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/jobtracker/jobtracker/internal/web/jsonapi"
)

const (
	tokenParameter = "token"
	minTokenBytes  = 16

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// guard lets in the holder of the token, and no other site that the holder's browser has open.
type guard struct {
	token string
	// session is the cookie. Browsers hand a cookie to every port of a host, so it is not the token and cannot submit jobs.
	session     string
	certificate *x509.Certificate // Nil without TLS.
}

func newGuard(token string, certificate *x509.Certificate) *guard {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("session"))
	return &guard{token, hex.EncodeToString(mac.Sum(nil)), certificate}
}

func checkToken(token string) error {
	if len(token) < minTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("a token is one word of at least %d ASCII characters; `openssl rand -hex 16` makes one", minTokenBytes)
	}
	return nil
}

func (g *guard) scheme() string {
	if g.certificate != nil {
		return "https"
	}
	return "http"
}

func (g *guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch status, why := g.judge(w, r); {
		case status == http.StatusOK:
			next.ServeHTTP(w, r)
		case isAPI(r):
			jsonapi.WriteProblem(w, status, why)
		case status == http.StatusUnauthorized:
			render(w, status, page{template: "problem", Title: "Log in", Body: why})
		default:
			http.Error(w, why, status)
		}
	})
}

func (g *guard) judge(w http.ResponseWriter, r *http.Request) (status int, why string) {
	origin := r.Header.Get("Origin")
	switch {
	case !g.answersTo(r.Host):
		return http.StatusForbidden, "the Host header names another server; use the address that `jobtracker ui` printed"
	case origin != "" && !strings.EqualFold(origin, g.scheme()+"://"+r.Host):
		return http.StatusForbidden, "the request comes from another site"
	case strings.HasPrefix(r.URL.Path, staticPrefix), g.hasBearer(r):
		return http.StatusOK, ""
	case !isAPI(r) && g.loggedIn(w, r):
		if origin == "" && r.Method != http.MethodGet && r.Method != http.MethodHead {
			return http.StatusForbidden, "the form came with no Origin header"
		}
		return http.StatusOK, ""
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	if isAPI(r) {
		return http.StatusUnauthorized, "send the header `Authorization: Bearer TOKEN`, with the token in the URL that `jobtracker ui` printed"
	}
	return http.StatusUnauthorized, "Open the URL that `jobtracker ui` or `jobtracker dev` printed. It holds the login token, which is new at each start."
}

// answersTo stops a hostile name that resolves to this machine. Any port passes, since a tunnel may change it.
func (g *guard) answersTo(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() ||
		g.certificate != nil && g.certificate.VerifyHostname(host) == nil
}

func (g *guard) hasBearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && same(strings.TrimSpace(token), g.token)
}

// loggedIn trades a token in the URL for a cookie, and keeps it out of the page's links.
func (g *guard) loggedIn(w http.ResponseWriter, r *http.Request) bool {
	name := "jobtracker" + (&url.URL{Host: r.Host}).Port() // Dashboards on one host must not log each other out.
	query := r.URL.Query()
	if same(query.Get(tokenParameter), g.token) {
		query.Del(tokenParameter)
		r.URL.RawQuery = query.Encode()
		http.SetCookie(w, &http.Cookie{
			Name: name, Value: g.session, Path: "/", HttpOnly: true, Secure: g.certificate != nil, SameSite: http.SameSiteLaxMode,
		})
		return true
	}
	cookie, err := r.Cookie(name)
	return err == nil && same(cookie.Value, g.session)
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, jsonapi.Prefix) }

func same(given, want string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}
