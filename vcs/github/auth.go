package github

import (
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// tokenCacheTTL is how long a token is reused. Tokens are valid for an hour, which leaves git or a run time to finish.
const tokenCacheTTL = 30 * time.Minute

// scope selects the App permissions that a token has.
type scope int

const (
	fullAccess scope = iota
	readOnly
)

// tokenKey identifies a cached token. repoID is set only if the installation is unknown.
type tokenKey struct {
	installation, repoID int64
	scope                scope
}

func newTokenKey(repo vcs.Repo, scope scope) tokenKey {
	if repo.Installation == 0 {
		return tokenKey{repoID: repo.ID, scope: scope}
	}
	return tokenKey{installation: repo.Installation, scope: scope}
}

// The App JWT is backdated, because GitHub rejects one issued in the future by its own clock.
const (
	clockSkew   = 30 * time.Second
	jwtLifetime = 2 * time.Minute
)

// jwtTransport authenticates requests as the App.
type jwtTransport struct {
	id   int64
	key  *rsa.PrivateKey
	next http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (t jwtTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	issuedAt := time.Now().Add(-clockSkew)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: strconv.FormatInt(t.id, 10), IssuedAt: jwt.NewNumericDate(issuedAt), ExpiresAt: jwt.NewNumericDate(issuedAt.Add(jwtLifetime)),
	}).SignedString(t.key)
	if err != nil {
		return nil, fmt.Errorf("sign the App JWT: %w", err)
	}
	return bearerTransport{token: token, next: t.next}.RoundTrip(req)
}

// bearerTransport authenticates requests with a fixed token.
type bearerTransport struct {
	token string
	next  http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (b bearerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(req)
}

// app creates and caches installation tokens.
type app struct {
	// client authenticates as the App.
	client *gh.Client
	tokens ttlCache[tokenKey, string]
}

func (a *app) getToken(ctx context.Context, repo vcs.Repo, scope scope) (string, error) {
	key := newTokenKey(repo, scope)
	if token, remaining := a.tokens.get(key); remaining > 0 {
		return token, nil
	}
	token, err := a.createToken(ctx, repo.Installation, scope)
	if errors.Is(err, vcs.ErrNotFound) && repo.Name != "" {
		// The installation is unknown, or the App has been reinstalled.
		owner, name := splitRepoName(repo)
		var installation *gh.Installation
		if installation, _, err = a.client.Apps.GetRepositoryInstallation(ctx, owner, name); err == nil {
			token, err = a.createToken(ctx, installation.GetID(), scope)
		}
	}
	if err != nil {
		return "", fmt.Errorf("get the App's token for %s: %w", repo.Name, err)
	}
	a.tokens.set(key, token, tokenCacheTTL)
	return token, nil
}

func (a *app) createToken(ctx context.Context, installation int64, scope scope) (string, error) {
	if installation == 0 {
		return "", vcs.ErrNotFound
	}
	options := &gh.InstallationTokenOptions{}
	if scope == readOnly {
		options.Permissions = &gh.InstallationPermissions{Contents: new("read")}
	}
	token, _, err := a.client.Apps.CreateInstallationToken(ctx, installation, options)
	return token.GetToken(), adapt.WrapError("create installation token", err)
}

func (f *Forge) getToken(ctx context.Context, repo vcs.Repo) (string, error) {
	if f.app == nil {
		return f.config.Token, nil
	}
	return f.app.getToken(ctx, repo, fullAccess)
}

// rateLimitKey identifies a GitHub rate limit. The limit on creating content does not block reads.
type rateLimitKey struct {
	installation int64
	isWrite      bool
}

// rateLimitCache contains the active rate limits. GitHub may ban a client that keeps sending requests during one.
type rateLimitCache = ttlCache[rateLimitKey, struct{}]

// authTransport authenticates requests with the token for repo.
type authTransport struct {
	forge *Forge
	repo  vcs.Repo
}

// RoundTrip implements http.RoundTripper.
func (t *authTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	key := rateLimitKey{installation: t.repo.Installation, isWrite: req.Method != http.MethodGet}
	if _, remaining := t.forge.rateLimits.get(key); remaining > 0 {
		return nil, &vcs.RateLimitError{RetryAfter: remaining}
	}
	resp, err := t.sendWithToken(req)
	if t.forge.app != nil && adapt.HasStatus(err, http.StatusUnauthorized) {
		// The token was revoked, so the request had no effect. Retry once with a new token.
		t.forge.app.tokens.set(newTokenKey(t.repo, fullAccess), "", 0)
		t.forge.app.tokens.set(newTokenKey(t.repo, readOnly), "", 0)
		resp, err = t.sendWithToken(req)
	}
	if limitErr, ok := errors.AsType[*vcs.RateLimitError](err); ok {
		t.forge.rateLimits.set(key, struct{}{}, limitErr.RetryAfter)
	}
	return resp, err
}

func (t *authTransport) sendWithToken(req *http.Request) (*http.Response, error) {
	token, err := t.forge.getToken(req.Context(), t.repo)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	if req.GetBody != nil {
		if req.Body, err = req.GetBody(); err != nil {
			return nil, fmt.Errorf("read the request: %w", err)
		}
	}
	return t.forge.transport.RoundTrip(req)
}

// ttlCache is a map whose entries expire.
type ttlCache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]cacheEntry[V]
}

type cacheEntry[V any] struct {
	value     V
	expiresAt time.Time
}

// get returns the value for key and its remaining TTL, which is not positive if the entry is missing or expired.
func (c *ttlCache[K, V]) get(key K) (V, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key].value, time.Until(c.entries[key].expiresAt)
}

func (c *ttlCache[K, V]) set(key K, value V, ttl time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[K]cacheEntry[V]{}
	}
	c.entries[key] = cacheEntry[V]{value: value, expiresAt: time.Now().Add(ttl)}
}
