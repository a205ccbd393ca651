package adapt

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
)

func sendPost(t *testing.T, handler http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	resp, err := NewHTTPClient(ErrorTransport{Next: server.Client().Transport}).Post(server.URL, "text/plain", nil)
	if err == nil {
		resp.Body.Close()
	}
	return err
}

func TestErrorTransport_RateLimitUsesServerClock(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		status   int
		header   map[string]string
		body     string
		expected time.Duration
	}{
		"seconds":                      {403, map[string]string{"Retry-After": "30"}, "", 30 * time.Second},
		"a date":                       {429, map[string]string{"Retry-After": "Sun, 09 Sep 2001 01:48:40 GMT"}, "", 2 * time.Minute},
		"GitHub's primary":             {403, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1000000600"}, "", 10 * time.Minute},
		"GitLab's":                     {429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": "1000000020"}, "", 20 * time.Second},
		"reset time in the past":       {429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": "5"}, "", time.Second},
		"no hint":                      {429, nil, "", time.Minute},
		"only a message":               {403, map[string]string{"X-RateLimit-Remaining": "9"}, `{"message": "You have exceeded a secondary rate limit."}`, time.Minute},
		"forbidden without rate limit": {403, map[string]string{"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "1000000600"}, "", 0},
		"503 may have taken effect":    {503, map[string]string{"Retry-After": "30"}, "", 0},
	} {
		err := sendPost(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", time.Unix(1e9, 0).UTC().Format(http.TimeFormat))
			for name, value := range test.header {
				w.Header().Set(name, value)
			}
			w.WriteHeader(test.status)
			_, _ = io.WriteString(w, test.body)
		})
		limitErr, isRateLimited := errors.AsType[*vcs.RateLimitError](err)
		require.Equal(t, test.expected != 0, isRateLimited, name)
		if isRateLimited {
			assert.Equal(t, test.expected, limitErr.RetryAfter, name)
			assert.NotErrorIs(t, err, vcs.ErrForbidden, name)
		}
	}
}

func TestNewHTTPClient_RejectsUnsafeRedirects(t *testing.T) {
	t.Parallel()
	otherServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("unexpected request to another host") }))
	defer otherServer.Close()
	postWithRedirect := func(location string, status int) error {
		return sendPost(t, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/" {
				http.Redirect(w, req, location, status)
			}
		})
	}
	require.NoError(t, postWithRedirect("/renamed", http.StatusTemporaryRedirect))
	require.ErrorIs(t, postWithRedirect("/renamed", http.StatusMovedPermanently), errRedirect)
	require.ErrorIs(t, postWithRedirect(otherServer.URL, http.StatusTemporaryRedirect), errRedirect)
	require.ErrorIs(t, postWithRedirect("/", http.StatusTemporaryRedirect), errRedirect)
}

func TestNewInfo_NormalizesAndValidatesURL(t *testing.T) {
	t.Parallel()
	for _, address := range []string{"https://git.example.com:8443/lab", " HTTPS://Git.Example.com:8443/lab/\n", "https://git.example.com:8443/lab/api/v4/"} {
		info, err := NewInfo(vcs.GitLab, address, "/api/v4", 1)
		require.NoError(t, err)
		assert.Equal(t, "https://git.example.com:8443/lab", info.URL)
		assert.Equal(t, "git.example.com", info.Host)
	}
	for _, address := range []string{"", "git.example.com", "ssh://git.example.com", "https://bot:hunter2@git.example.com", "https://git.example.com?a"} {
		_, err := NewInfo(vcs.GitLab, address, "/api/v4", 1)
		require.ErrorContains(t, err, "must look like https://gitlab.example.com")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestValidateSecrets_RejectsUnsafeValues(t *testing.T) {
	t.Parallel()
	require.NoError(t, ValidateSecrets("bot", "", "hook"))
	require.ErrorContains(t, ValidateSecrets("", "", "hook"), "token is required")
	require.ErrorContains(t, ValidateSecrets("bot", "", ""), "webhook secret")
	require.ErrorContains(t, ValidateSecrets("bot", "bot", "hook"), "read-only")
}
