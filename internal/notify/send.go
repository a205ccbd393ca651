// Package notify sends events to Slack and to signed webhooks. It makes one attempt, and its errors indicate whether to
// retry.
package notify

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"terrace/internal/notification"
	"terrace/internal/retryafter"
	"terrace/internal/webhooksig"
)

const (
	requestTimeout = 15 * time.Second
	maxRetryDelay  = 24 * time.Hour
)

// ErrRejected marks a permanent failure: a retry would fail in the same way.
var ErrRejected = errors.New("the notification was rejected")

// RetryAfterError reports that the receiver requested a delay before the next attempt.
type RetryAfterError struct {
	Delay time.Duration
}

func (e *RetryAfterError) Error() string {
	return "the receiver requested a retry delay of " + e.Delay.String()
}

var (
	errInvalidURL    = errors.New("the address is not an http:// or https:// URL")
	errInvalidSecret = errors.New("the secret is empty, or starts with whsec_ and is not base64")
)

// Target is a destination for events. It contains secrets, so String returns only its host.
type Target struct {
	url, host string
	// key is the signing key. It is empty for Slack.
	key string
}

func (t Target) String() string { return t.host }

// NewSlackTarget returns a target for the Slack incoming webhook at rawURL.
func NewSlackTarget(rawURL string) (Target, error) { return newTarget(rawURL, "") }

// NewWebhookTarget returns a target whose requests are signed with secret according to the Standard Webhooks
// specification.
func NewWebhookTarget(rawURL, secret string) (Target, error) {
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		key, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return Target{}, errInvalidSecret
		}
		secret = string(key)
	}
	if secret == "" {
		return Target{}, errInvalidSecret
	}
	return newTarget(rawURL, secret)
}

func newTarget(rawURL, key string) (Target, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return Target{}, errInvalidURL
	}
	return Target{url: rawURL, host: parsed.Host, key: key}, nil
}

// Send makes one attempt to deliver event. The error contains no secret, and is retryable unless it wraps ErrRejected.
func (t Target) Send(ctx context.Context, event notification.Event) error {
	request, err := t.newRequest(ctx, event)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	// Following a redirect would turn the POST into a GET, which succeeds without delivering the event.
	client := http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		// The outer error contains the URL, which is a secret for Slack.
		return fmt.Errorf("%s: %w", t, errors.Unwrap(err))
	}
	defer response.Body.Close()

	statusErr := fmt.Errorf("%s responded with status %d", t, response.StatusCode)
	switch code := response.StatusCode; {
	case code >= http.StatusOK && code < http.StatusMultipleChoices:
		return nil
	case code >= http.StatusInternalServerError, code == http.StatusTooManyRequests, code == http.StatusRequestTimeout:
		if delay, ok := retryafter.Parse(response.Header); ok && delay > 0 {
			return fmt.Errorf("%w: %w", statusErr, &RetryAfterError{Delay: min(delay, maxRetryDelay)})
		}
		return statusErr
	default:
		return fmt.Errorf("%w: %w", ErrRejected, statusErr)
	}
}

func (t Target) newRequest(ctx context.Context, event notification.Event) (*http.Request, error) {
	body, err := t.encodeBody(event)
	if err != nil {
		return nil, fmt.Errorf("encode the event: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return nil, errInvalidURL
	}
	request.Header.Set("Content-Type", "application/json")
	if t.key != "" {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		request.Header.Set("Webhook-Id", event.ID)
		request.Header.Set("Webhook-Timestamp", now)
		request.Header.Set("Webhook-Signature", webhooksig.Sign([]byte(t.key), event.ID, now, body))
	}
	return request, nil
}

func (t Target) encodeBody(event notification.Event) ([]byte, error) {
	if t.key == "" {
		return json.Marshal(newSlackMessage(event)) //nolint:wrapcheck // The caller wraps it.
	}
	return json.Marshal(event) //nolint:wrapcheck // The caller wraps it.
}
