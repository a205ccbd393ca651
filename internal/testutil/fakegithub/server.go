// Package fakegithub is a fake GitHub Enterprise Server on loopback, as a forgetest.Forge. It validates each request
// and response against GitHub's OpenAPI description, and Close reports the violations. Startup is cheap, so start one
// for each test.
package fakegithub

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"sync"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// IDs of the App and its only installation.
const (
	AppID          = 4242
	InstallationID = 77
)

// Options configures the fake.
type Options struct {
	// App makes the bot a GitHub App. Otherwise it is an account with a classic token.
	App bool
	// Permissions are the App's. If nil, they are the documented permissions, including those for merging.
	Permissions map[string]string
	// MaxPageSize is the maximum number of items on a page; 0 means 100, as on GitHub.
	MaxPageSize int
	// Rules are the ruleset rules of every branch, in the format of GitHub's API.
	Rules []fakeforge.Object
}

// Server is a running fake.
type Server struct {
	*fakeforge.Core

	options Options
	spec    *spec
	key     *rsa.PrivateKey
	// grants maps each installation token to its permissions.
	grants    map[string]map[string]string
	checkRuns []checkRun
	// manifests maps each unused code to its registered manifest.
	manifests map[string]manifest
}

var _ forgetest.Forge = (*Server)(nil)

var loadAppKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// Start starts a fake server.
func Start(options Options) (*Server, error) {
	options.MaxPageSize = cmp.Or(options.MaxPageSize, 100)
	if options.Permissions == nil {
		options.Permissions = map[string]string{
			"checks": "read", "contents": "write", "issues": "write", "members": "read",
			"merge_queues": "read", "metadata": "read", "pull_requests": "write", "statuses": "write",
		}
	}
	s := &Server{options: options, grants: map[string]map[string]string{}, manifests: map[string]manifest{}}
	var err error
	if s.key, err = loadAppKey(); err != nil {
		return nil, err
	}
	if s.spec, err = loadSpec(); err != nil {
		return nil, fmt.Errorf("load GitHub's API description, which `make tools` installs: %w", err)
	}
	if s.Core, err = fakeforge.Start(dialect{s}, ""); err != nil {
		return nil, err
	}
	if options.App {
		delete(s.Tokens, s.Token(forgetest.Bot))
	}
	s.registerRoutes()
	return s, nil
}

// Kind implements forgetest.Server.
func (s *Server) Kind() vcs.Kind { return vcs.GitHub }

// Account implements forgetest.Server.
func (s *Server) Account(user forgetest.User) vcs.User {
	account := s.Core.Account(user)
	if s.isApp(user) {
		account.Login += "[bot]"
	}
	return account
}

func (s *Server) isApp(user forgetest.User) bool {
	return user == forgetest.Renovate || (user == forgetest.Bot && s.options.App)
}

// AppKey returns the App's private key in PEM format.
func (s *Server) AppKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.key)}))
}

// Env implements forgetest.Server.
func (s *Server) Env() []string {
	env := []string{"TERRACE_GITHUB_URL=" + s.URL(), "TERRACE_GITHUB_WEBHOOK_SECRET=" + forgetest.WebhookSecret}
	if s.options.App {
		return append(env, fmt.Sprint("TERRACE_GITHUB_APP_ID=", AppID), "TERRACE_GITHUB_APP_KEY="+s.AppKey())
	}
	return append(env, "TERRACE_GITHUB_TOKEN="+s.Token(forgetest.Bot))
}

// GetTokenPermissions returns the permissions of an installation token, or nil for any other token.
func (s *Server) GetTokenPermissions(token string) (permissions map[string]string) {
	s.WithLock(func() { permissions = s.grants[token] })
	return permissions
}

// RevokeTokens revokes every installation token.
func (s *Server) RevokeTokens() {
	s.WithLock(func() {
		for token := range s.grants {
			delete(s.Tokens, token)
		}
	})
}
