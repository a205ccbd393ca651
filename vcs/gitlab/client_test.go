package gitlab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
)

// These tests pin behavior that differs from the library's defaults, or that a library upgrade could change.

var testPR = vcs.PullRequest{Repo: vcs.Repo{ID: 1, Name: "acme/live"}, Number: 2, Head: "3f2a1c9"}

// newTestForge returns a client for a server that runs handler.
func newTestForge(t *testing.T, handler http.HandlerFunc) *Forge {
	t.Helper()
	server := httptest.NewServer(http.StripPrefix("/api/v4", handler))
	t.Cleanup(server.Close)
	forge, err := New(Config{URL: server.URL, Token: "t", WebhookSecret: "s"})
	require.NoError(t, err)
	return forge
}

// The library treats any error that contains "connection refused" as an unsent request.
func TestClient_DoesNotRetryWrites(t *testing.T) {
	t.Parallel()
	var callCount atomic.Int64
	forge := newTestForge(t, func(w http.ResponseWriter, _ *http.Request) {
		callCount.Add(1)
		http.Error(w, `{"message": "gitaly: connection refused"}`, http.StatusInternalServerError)
	})
	_, err := forge.CreateComment(t.Context(), testPR, "text")
	require.ErrorContains(t, err, "500")
	assert.EqualValues(t, 1, callCount.Load())
}

func TestClient_DisablesLibraryRateLimiter(t *testing.T) {
	t.Parallel()
	forge := newTestForge(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Ratelimit-Limit", "1")
		fmt.Fprint(w, `{"id": 1}`)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 3 {
		_, err := forge.GetRepo(ctx, testPR.Repo)
		require.NoError(t, err)
	}
}

// GitLab accepts an OAuth token only in the Authorization header.
func TestGetTokenOwner_SendsBearerToken(t *testing.T) {
	t.Parallel()
	forge := newTestForge(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer dana's", r.Header.Get("Authorization"))
		assert.Empty(t, r.Header.Get("Private-Token"))
		fmt.Fprint(w, `{"id": 5, "username": "dana"}`)
	})
	user, err := forge.GetTokenOwner(t.Context(), "dana's")
	require.NoError(t, err)
	assert.Equal(t, vcs.User{ID: 5, Login: "dana"}, user)
}

func TestClient_RejectsUnsafeRedirects(t *testing.T) {
	t.Parallel()
	otherServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request to another host: %s", r.URL)
	}))
	t.Cleanup(otherServer.Close)
	forge := newTestForge(t, func(w http.ResponseWriter, r *http.Request) {
		location := otherServer.URL
		if r.Method == http.MethodPost {
			location = "/api/v4/moved"
		}
		assert.NotEqual(t, "/moved", r.URL.Path)
		http.Redirect(w, r, location, http.StatusMovedPermanently)
	})
	_, readErr := forge.GetRepo(t.Context(), testPR.Repo)
	_, writeErr := forge.CreateComment(t.Context(), testPR, "text")
	for _, err := range []error{readErr, writeErr} {
		assert.ErrorContains(t, err, "redirected")
	}
}

func TestMergePullRequest_SendsOnlySHA(t *testing.T) {
	t.Parallel()
	forge := newTestForge(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.JSONEq(t, `{"sha": "3f2a1c9"}`, string(body))
		fmt.Fprint(w, `{"iid": 2}`)
	})
	require.NoError(t, forge.MergePullRequest(t.Context(), testPR))
}

func TestIsTeamMember_ExcludesAwaitingMember(t *testing.T) {
	t.Parallel()
	for state, expected := range map[string]bool{"active": true, "awaiting": false} {
		forge := newTestForge(t, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/groups/acme%2Fon%2Ecall/members/5", r.URL.EscapedPath())
			fmt.Fprintf(w, `{"access_level": 30, "state": "active", "membership_state": %q}`, state)
		})
		isMember, err := forge.IsTeamMember(t.Context(), testPR.Repo, "acme/on.call", vcs.User{ID: 5})
		require.NoError(t, err)
		assert.Equal(t, expected, isMember, state)
	}
}
