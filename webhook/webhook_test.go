package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/vcs"
	"terrace/vcs/gitea"
	"terrace/vcs/github"
	"terrace/vcs/gitlab"
)

const secret = "s3cret"

// pushEventNames contains each forge's name for a push event. pushPayload is valid for all of them.
var pushEventNames = map[vcs.Kind]string{vcs.GitHub: "push", vcs.GitLab: "Push Hook", vcs.Gitea: "push"}

const pushPayload = `{"ref": "refs/heads/main", "repository": {"id": 7, "full_name": "acme/live"}, "project": {"id": 7, "path_with_namespace": "acme/live"}}`

// testServer is the handler with all three forges.
type testServer struct {
	http.Handler

	storedEvents []vcs.Event
	sinkErr      error
}

func newTestServer(tb testing.TB, pattern, secret string) *testServer {
	tb.Helper()
	githubForge, err := github.New(github.Config{URL: "http://127.0.0.1", Token: "t", WebhookSecret: secret})
	require.NoError(tb, err)
	gitlabForge, err := gitlab.New(gitlab.Config{URL: "http://127.0.0.1", Token: "t", WebhookSecret: secret})
	require.NoError(tb, err)
	giteaForge, err := gitea.New(gitea.Config{URL: "http://127.0.0.1:3000", Token: "t", WebhookSecret: secret})
	require.NoError(tb, err)
	allowlist, err := ParseAllowlist([]string{pattern})
	require.NoError(tb, err)
	s := &testServer{}
	s.Handler = NewHandler([]vcs.Forge{githubForge, gitlabForge, giteaForge}, allowlist, func(ctx context.Context, event vcs.Event) error {
		s.storedEvents = append(s.storedEvents, event)
		return errors.Join(s.sinkErr, ctx.Err())
	}, slog.New(slog.DiscardHandler))
	return s
}

func (s *testServer) serveRequest(req *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, req)
	return recorder
}

func computeHMAC(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func newDelivery(kind vcs.Kind, event, body, key string) *http.Request {
	req := httptest.NewRequest(http.MethodPost, "/webhooks/"+string(kind), strings.NewReader(body))
	signature := hex.EncodeToString(computeHMAC(key, body))
	for name, value := range map[vcs.Kind]map[string]string{
		vcs.GitHub: {"X-GitHub-Event": event, "X-GitHub-Delivery": "d1", "X-Hub-Signature-256": "sha256=" + signature},
		vcs.GitLab: {"X-Gitlab-Event": event, "Idempotency-Key": "d1", "X-Gitlab-Token": key},
		vcs.Gitea:  {"X-Gitea-Event": event, "X-Gitea-Delivery": "d1", "X-Gitea-Signature": signature},
	}[kind] {
		req.Header.Set(name, value)
	}
	return req
}

func TestHandler_StatusCodes(t *testing.T) {
	t.Parallel()
	for kind, event := range pushEventNames {
		unsignedReq := httptest.NewRequest(http.MethodPost, "/webhooks/"+string(kind), strings.NewReader(pushPayload))
		oversizedWithLength, oversizedReq := newDelivery(kind, event, pushPayload, secret), newDelivery(kind, event, pushPayload, secret)
		oversizedWithLength.ContentLength = 25<<20 + 1
		oversizedReq.ContentLength, oversizedReq.Body = -1, io.NopCloser(bytes.NewReader(make([]byte, 25<<20+1)))
		canceledCtx, cancel := context.WithCancel(t.Context())
		cancel()
		for name, test := range map[string]struct {
			req      *http.Request
			expected int
		}{
			"a push":                      {newDelivery(kind, event, pushPayload, secret), http.StatusAccepted},
			"a disconnected client":       {newDelivery(kind, event, pushPayload, secret).WithContext(canceledCtx), http.StatusAccepted},
			"no signature":                {unsignedReq, http.StatusUnauthorized},
			"an empty secret":             {newDelivery(kind, event, pushPayload, ""), http.StatusUnauthorized},
			"wrong secret, no JSON":       {newDelivery(kind, event, "{", "wrong"), http.StatusUnauthorized},
			"no JSON":                     {newDelivery(kind, event, "{", secret), http.StatusBadRequest},
			"nested too deep":             {newDelivery(kind, event, strings.Repeat("[", 20000), secret), http.StatusBadRequest},
			"no repository":               {newDelivery(kind, event, `{"ref": "refs/heads/main"}`, secret), http.StatusBadRequest},
			"too large by Content-Length": {oversizedWithLength, http.StatusRequestEntityTooLarge},
			"too large":                   {oversizedReq, http.StatusRequestEntityTooLarge},
			"an unused event":             {newDelivery(kind, "ping", "{", secret), http.StatusOK},
			"a tag":                       {newDelivery(kind, event, strings.Replace(pushPayload, "heads", "tags", 1), secret), http.StatusOK},
			"not on the allowlist":        {newDelivery(kind, event, strings.ReplaceAll(pushPayload, "acme", "other"), secret), http.StatusOK},
			"not a POST":                  {httptest.NewRequest(http.MethodGet, "/webhooks/"+string(kind), nil), http.StatusMethodNotAllowed},
			"another forge":               {newDelivery("bitbucket", event, pushPayload, secret), http.StatusNotFound},
		} {
			s := newTestServer(t, "127.0.0.1/acme/*", secret)
			assert.Equal(t, test.expected, s.serveRequest(test.req).Code, "%s: %s", kind, name)
			var expected []vcs.Event
			if test.expected == http.StatusAccepted {
				expected = []vcs.Event{{Kind: vcs.BranchPushed, Forge: kind, DeliveryID: "d1", Repo: vcs.Repo{ID: 7, Name: "acme/live"}, Branch: "main"}}
			}
			assert.Equal(t, expected, s.storedEvents, "%s: %s", kind, name)
		}
	}
}

func TestHandler_HidesStoreError(t *testing.T) {
	t.Parallel()
	s := newTestServer(t, "*", secret)
	s.sinkErr = errors.New("db.internal is down")
	response := s.serveRequest(newDelivery(vcs.GitHub, "push", pushPayload, secret))
	assert.Equal(t, http.StatusServiceUnavailable, response.Code)
	assert.NotContains(t, response.Body.String(), "db.internal")
}

func TestHandler_AcceptsFormEncoding(t *testing.T) {
	t.Parallel()
	form := url.Values{"payload": {pushPayload}}.Encode()
	// GitHub signs the form, and Gitea the JSON in it.
	for kind, signedBody := range map[vcs.Kind]string{vcs.GitHub: form, vcs.Gitea: pushPayload} {
		req := newDelivery(kind, "push", signedBody, secret)
		req.Body = io.NopCloser(strings.NewReader(form))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
		assert.Equal(t, http.StatusAccepted, newTestServer(t, "*", secret).serveRequest(req).Code, kind)
	}
}

func TestHandler_VerifiesGitLabSignature(t *testing.T) {
	t.Parallel()
	const key = "thirty-two bytes of signing key!"
	token := "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))
	s := newTestServer(t, "*", token)
	sendSigned := func(age time.Duration, body string) int {
		timestamp := fmt.Sprint(time.Now().Add(-age).Unix())
		req := newDelivery(vcs.GitLab, "Push Hook", pushPayload, "")
		req.Header.Set("Webhook-Id", "d1")
		req.Header.Set("Webhook-Timestamp", timestamp)
		req.Header.Set("Webhook-Signature", "v1,b2xk v1,"+base64.StdEncoding.EncodeToString(computeHMAC(key, "d1."+timestamp+"."+body)))
		return s.serveRequest(req).Code
	}
	assert.Equal(t, http.StatusAccepted, sendSigned(0, pushPayload))
	assert.Equal(t, http.StatusUnauthorized, sendSigned(0, pushPayload+" "))
	assert.Equal(t, http.StatusUnauthorized, sendSigned(time.Hour, pushPayload))
	assert.Equal(t, http.StatusUnauthorized, sendSigned(-time.Hour, pushPayload))
	assert.Equal(t, http.StatusUnauthorized, s.serveRequest(newDelivery(vcs.GitLab, "Push Hook", pushPayload, token)).Code, "the signing token is not accepted as a secret token")
}
