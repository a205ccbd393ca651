package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/notification"
	"terrace/internal/notify"
	"terrace/internal/unit"
)

var event = notification.Event{
	ID: "7", Kind: notification.Emergency, Repo: "forge.test/acme/infra", PullRequest: 12, Actor: "dana", URL: "https://forge.test/12",
	Timestamp: time.Unix(0, 0).UTC(), Units: []unit.ID{"live/app"}, Reason: "<!channel> *down*",
}

type delivery struct {
	header http.Header
	body   string
}

func startReceiver(t *testing.T, status int) (*httptest.Server, <-chan delivery) {
	t.Helper()
	deliveries := make(chan delivery, 16)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		deliveries <- delivery{r.Header, string(body)}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server, deliveries
}

func TestSend_SignsWebhook(t *testing.T) {
	t.Parallel()
	server, deliveries := startReceiver(t, http.StatusNoContent)
	for _, secret := range []string{"key", "whsec_a2V5"} {
		target, err := notify.NewWebhookTarget(server.URL, secret)
		require.NoError(t, err)
		require.NoError(t, target.Send(t.Context(), event))

		request := <-deliveries
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%s.%s.%s", request.header.Get("Webhook-Id"), request.header.Get("Webhook-Timestamp"), request.body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.header.Get("Webhook-Signature"))
		assert.JSONEq(t, `{"id": "7", "kind": "emergency", "at": "1970-01-01T00:00:00Z", "repo": "forge.test/acme/infra", "pull": 12,
			"url": "https://forge.test/12", "by": "dana", "units": ["live/app"], "reason": "<!channel> *down*"}`, request.body)
	}
}

func TestSend_EscapesSlackText(t *testing.T) {
	t.Parallel()
	server, deliveries := startReceiver(t, http.StatusOK)
	target, err := notify.NewSlackTarget(server.URL)
	require.NoError(t, err)
	require.NoError(t, target.Send(t.Context(), event))
	assert.JSONEq(t, `{"text": "Emergency apply in forge.test/acme/infra #12 (dana)", "mrkdwn": false, "blocks": [
		{"type": "section", "text": {"type": "plain_text", "text": "Emergency apply in forge.test/acme/infra #12 (dana)"}},
		{"type": "section", "text": {"type": "plain_text", "text": "&lt;!channel&gt; *down*"}},
		{"type": "section", "text": {"type": "plain_text", "text": "• live/app"}},
		{"type": "section", "text": {"type": "mrkdwn", "text": "<https://forge.test/12>"}}]}`, (<-deliveries).body)
}

func TestSend_ClassifiesRetryableErrors(t *testing.T) {
	t.Parallel()
	for status, isRetryable := range map[int]bool{429: true, 503: true, 404: false, 302: false} {
		server, _ := startReceiver(t, status)
		target, err := notify.NewSlackTarget(server.URL + "/hunter2")
		require.NoError(t, err)
		err = target.Send(t.Context(), event)
		require.Error(t, err, status)
		assert.Equal(t, !isRetryable, errors.Is(err, notify.ErrRejected))
	}
}

func TestSend_ReturnsRetryAfterDelay(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]time.Duration{
		"30": 30 * time.Second, "Sun, 09 Sep 2001 01:48:40 GMT": 2 * time.Minute, "31536000": 24 * time.Hour,
		"": 0, "0": 0, "-5": 0, "soon": 0, "Sat, 08 Sep 2001 01:48:40 GMT": 0, "99999999999999999": 0,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Sun, 09 Sep 2001 01:46:40 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		t.Cleanup(server.Close)
		target, err := notify.NewSlackTarget(server.URL)
		require.NoError(t, err)
		err = target.Send(t.Context(), event)
		require.ErrorContains(t, err, "429")
		if retryErr, ok := errors.AsType[*notify.RetryAfterError](err); assert.Equal(t, expected > 0, ok, value) && ok {
			assert.Equal(t, expected, retryErr.Delay, value)
		}
	}
}

func TestSend_ConnectionErrorOmitsURL(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	target, err := notify.NewSlackTarget(server.URL + "/hunter2")
	require.NoError(t, err)
	err = target.Send(t.Context(), event)
	require.Error(t, err)
	require.NotErrorIs(t, err, notify.ErrRejected)
	assert.NotContains(t, fmt.Sprint(err, target), "hunter2")
}
