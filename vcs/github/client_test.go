package github

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
)

// These tests pin behavior that differs from the library's defaults, or that a library upgrade could change.

var testPR = vcs.PullRequest{Repo: vcs.Repo{ID: 1, Name: "acme/live", Installation: 7}, Number: 2, Head: "3f2a1c9", BaseBranch: "release/1"}

// newTestForge returns a client for a server that runs handler. It uses a token unless config.AppID is set.
func newTestForge(t *testing.T, config Config, handler http.HandlerFunc) *Forge {
	t.Helper()
	server := httptest.NewServer(http.StripPrefix("/api/v3", handler))
	t.Cleanup(server.Close)
	config.URL, config.WebhookSecret = server.URL, "s"
	if config.AppID == 0 {
		config.Token = "t"
	}
	forge, err := New(config)
	require.NoError(t, err)
	return forge
}

func newAppConfig(t *testing.T) (Config, *rsa.PublicKey) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return Config{AppID: 42, AppKey: string(keyPEM)}, &key.PublicKey
}

func TestClient_UsesEnterpriseCompatibleAPIVersion(t *testing.T) {
	t.Parallel()
	forge := newTestForge(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "2022-11-28", r.Header.Get("X-Github-Api-Version"))
		assert.Equal(t, "terrace", r.UserAgent())
		fmt.Fprint(w, `{"id": 1}`)
	})
	_, err := forge.GetRepo(t.Context(), testPR.Repo)
	require.NoError(t, err)
}

func TestAppJWT_ToleratesClockSkew(t *testing.T) {
	t.Parallel()
	config, key := newAppConfig(t)
	forge := newTestForge(t, config, func(w http.ResponseWriter, r *http.Request) {
		for _, offset := range []time.Duration{-25 * time.Second, time.Minute} {
			_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) { return key, nil },
				jwt.WithIssuer("42"), jwt.WithIssuedAt(), jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return time.Now().Add(offset) }))
			assert.NoError(t, err, offset)
		}
		fmt.Fprint(w, `{"token": "minted"}`)
	})
	login, err := forge.GetModuleLogin(t.Context(), testPR.Repo)
	require.NoError(t, err)
	assert.Equal(t, "minted", login.Token)
}

func TestClient_DisablesLibraryRateLimiter(t *testing.T) {
	t.Parallel()
	config, _ := newAppConfig(t)
	var callCount atomic.Int64
	forge := newTestForge(t, config, func(w http.ResponseWriter, _ *http.Request) {
		callCount.Add(1)
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10))
		fmt.Fprint(w, `{"token": "minted"}`)
	})
	for _, installation := range []int64{7, 8} {
		_, err := forge.GetModuleLogin(t.Context(), vcs.Repo{Installation: installation})
		require.NoError(t, err)
	}
	assert.EqualValues(t, 2, callCount.Load())
}

func TestClient_RejectsUnsafeRedirects(t *testing.T) {
	t.Parallel()
	otherServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request to another host: %s", r.URL)
	}))
	t.Cleanup(otherServer.Close)
	forge := newTestForge(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		location := otherServer.URL
		if r.Method == http.MethodPost {
			location = "/api/v3/moved"
		}
		assert.NotEqual(t, "/moved", r.URL.Path)
		http.Redirect(w, r, location, http.StatusMovedPermanently)
	})
	_, readErr := forge.GetRepo(t.Context(), testPR.Repo)
	_, ownerErr := forge.GetTokenOwner(t.Context(), "a person's")
	_, writeErr := forge.CreateComment(t.Context(), testPR, "text")
	for _, err := range []error{readErr, ownerErr, writeErr} {
		assert.ErrorContains(t, err, "redirected")
	}
}

func TestMergePullRequest_PaginatesRulesAndIgnoresUnknownTypes(t *testing.T) {
	t.Parallel()
	merges := make(chan string, 1)
	forge := newTestForge(t, Config{}, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.EscapedPath() + "?" + r.URL.Query().Get("page") {
		case "/repos/acme/live/rules/branches/release%2F1?1":
			w.Header().Set("Link", `<?page=2>; rel="next"`)
			fmt.Fprint(w, `[{"type": "not_invented_yet", "parameters": {"depth": [1]}}, {"type": "required_linear_history"}]`)
		case "/repos/acme/live/rules/branches/release%2F1?2":
			fmt.Fprint(w, `[{"type": "pull_request", "parameters": {"allowed_merge_methods": ["merge", "rebase"]}}]`)
		case "/repositories/1?":
			fmt.Fprint(w, `{"id": 1, "full_name": "acme/live"}`)
		case "/repos/acme/live/pulls/2/merge?":
			body, _ := io.ReadAll(r.Body)
			merges <- string(body)
		default:
			t.Errorf("unexpected request: %s", r.URL)
		}
	})
	require.NoError(t, forge.MergePullRequest(t.Context(), testPR))
	require.Len(t, merges, 1)
	assert.JSONEq(t, `{"sha": "3f2a1c9", "merge_method": "rebase"}`, <-merges)
}

func TestIsTeamMember_InvalidTeamName(t *testing.T) {
	t.Parallel()
	forge := newTestForge(t, Config{}, http.NotFound)
	isMember, err := forge.IsTeamMember(t.Context(), testPR.Repo, "acme/dba/../ops", vcs.User{Login: "dana"})
	require.NoError(t, err)
	assert.False(t, isMember)
}
