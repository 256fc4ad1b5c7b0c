package web

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGuard(t *testing.T) {
	s := adminSite(t)
	login := s.send(http.MethodGet, "/jobs?state=failed&token="+testToken, "").has(http.StatusOK).lacks(testToken)
	cookie, attributes, _ := strings.Cut(login.header.Get("Set-Cookie"), "; ")
	if attributes != "Path=/; HttpOnly; SameSite=Lax" || strings.Contains(cookie, testToken) {
		t.Errorf("the cookie is %s; %s", cookie, attributes)
	}
	_, session, _ := strings.Cut(cookie, "=")
	const kill, bearer = "/jobs/job_1_0999/kill", "Bearer " + testToken
	for _, c := range []struct {
		name, method, path string
		headers            []string
		want               int
	}{
		{"no token", "GET", "/", nil, 401},
		{"no token, Hadoop's path", "GET", "/jobtracker.jsp", nil, 401},
		{"no token, a log", "GET", "/attempts/attempt_1_0001_m_000000_0/stderr", nil, 401},
		{"no token, the API", "GET", "/api/v1/jobs", nil, 401},
		{"an empty token", "GET", "/?token=", []string{"Authorization", "Bearer "}, 401},
		{"a wrong token", "GET", "/?token=" + testToken + "x", nil, 401},
		{"the style sheet of the login page", "GET", "/static/style.css", nil, 200},
		{"a way out of the static files", "GET", "/static/../jobs", nil, 401},
		{"the cookie", "GET", "/jobtracker.jsp", []string{"Cookie", cookie}, 200},
		{"the cookie at the API", "GET", "/api/v1/jobs", []string{"Cookie", cookie}, 401},
		{"the cookie at the API, spelt otherwise", "GET", "/%61pi/v1/jobs", []string{"Cookie", cookie}, 401},
		{"the cookie as a token", "GET", "/api/v1/jobs", []string{"Authorization", "Bearer " + session}, 401},
		{"the token in the API's URL", "GET", "/api/v1/jobs?token=" + testToken, nil, 401},
		{"the bearer token", "GET", "/api/v1/jobs", []string{"Authorization", "bearer " + testToken}, 200},
		{"a tunnel's port", "GET", "/", []string{"Authorization", bearer, "Host", "localhost:8080"}, 200},
		{"a rebound name", "GET", "/", []string{"Authorization", bearer, "Host", "localhost.example.test"}, 403},
		{"another origin", "GET", "/", []string{"Cookie", cookie, "Origin", "http://example.test"}, 403},
		{"another origin at the API", "GET", "/api/v1/jobs", []string{"Authorization", bearer, "Origin", "null"}, 403},
		{"a form from another port", "POST", kill, []string{"Cookie", cookie, "Origin", "http://127.0.0.1:1"}, 403},
		{"a form from nowhere", "POST", kill, []string{"Cookie", cookie}, 403},
		{"a form of our own, for no job", "POST", kill, []string{"Cookie", cookie, "Origin", s.base}, 404},
	} {
		a := s.send(c.method, c.path, "", c.headers...)
		if a.status != c.want {
			t.Errorf("%s: status %d, not %d:\n%s", c.name, a.status, c.want, a.body)
		}
		if policy := a.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the content policy is %q", c.name, policy)
		}
	}
}

func TestListenRefuses(t *testing.T) {
	for want, options := range map[string]Options{
		"0.0.0.0:0 is not on loopback": {Address: "0.0.0.0:0"},
		":0 is not on loopback":        {Address: ":0"},
		"write HOST:PORT":              {Address: "50030"},
		"at least 16":                  {Address: "127.0.0.1:0", Token: "short"},
		"one word":                     {Address: "127.0.0.1:0", Token: "two lines of\nsome length"},
		"read the TLS certificate":     {Address: "127.0.0.1:0", CertFile: "absent", KeyFile: "absent"},
		"choose another address":       {Address: strings.TrimPrefix(adminSite(t).base, "http://")},
	} {
		if _, err := Listen(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, not %q", options, err, want)
		}
	}
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // For its certificate, which names 127.0.0.1 and example.com.
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, pair, 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, sharedCluster(t).Client, Options{CertFile: file, KeyFile: file})
	s.http = lender.Client()

	login := s.send(http.MethodGet, "/?token="+testToken, "", "Host", "example.com", "Origin", "https://example.com").has(http.StatusOK, "tracker-1")
	if cookie := login.header.Get("Set-Cookie"); !strings.Contains(cookie, "; Secure") {
		t.Errorf("the cookie is %s", cookie)
	}
	s.send(http.MethodGet, "/?token="+testToken, "", "Host", "example.test").has(http.StatusForbidden)
	s.send(http.MethodGet, "/?token="+testToken, "", "Host", "example.com", "Origin", "http://example.com").has(http.StatusForbidden)
}
