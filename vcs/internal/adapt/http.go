// Package adapt contains the code shared by the three forge adapters.
package adapt

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"terrace/internal/retryafter"
	"terrace/vcs"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	maxErrorBytes  = 4096
	maxErrorRunes  = 300
)

var errRedirect = errors.New("the forge redirected the request; check its URL in the settings")

// NewHTTPClient returns a client with a timeout. transport should wrap ErrorTransport.
func NewHTTPClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect}
}

// checkRedirect allows the redirect of a renamed repository. It rejects redirects that would send the token to another
// origin, or turn a write into a GET that appears to succeed.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	isSameOrigin := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
	if len(via) > maxRedirects || next.Method != first.Method || !isSameOrigin {
		return errRedirect
	}
	return nil
}

// ErrorTransport converts every error response to a *StatusError or a *vcs.RateLimitError before a client library sees
// it. Each library drops some information: a 429, a Retry-After header, a rejected merge.
type ErrorTransport struct {
	// Next is http.DefaultTransport if nil.
	Next http.RoundTripper
}

// RoundTrip implements http.RoundTripper.
func (t ErrorTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := cmp.Or(t.Next, http.DefaultTransport).RoundTrip(req)
	if err != nil || resp.StatusCode < http.StatusBadRequest {
		return resp, err
	}
	defer resp.Body.Close()
	statusErr := &StatusError{Code: resp.StatusCode, Message: readMessage(resp.Body)}
	if delay, isRateLimited := parseRateLimit(resp.Header, statusErr); isRateLimited {
		return nil, &vcs.RateLimitError{RetryAfter: max(delay, time.Second)}
	}
	return nil, statusErr
}

// StatusError is an HTTP error response from a forge.
type StatusError struct {
	Code    int
	Message string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Code, http.StatusText(e.Code), e.Message), ": ")
}

// Unwrap returns the matching error of package vcs, if any.
func (e *StatusError) Unwrap() error {
	switch e.Code {
	case http.StatusNotFound, http.StatusGone:
		return vcs.ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return vcs.ErrForbidden
	default:
		return nil
	}
}

// HasStatus reports whether err is a *StatusError with one of codes.
func HasStatus(err error, codes ...int) bool {
	statusErr, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(codes, statusErr.Code)
}

// readMessage returns the message field of a JSON body, or the whole body if it has no message or has further errors.
// It returns "" for other content, such as a proxy's HTML page.
func readMessage(body io.Reader) string {
	raw, err := io.ReadAll(io.LimitReader(body, maxErrorBytes))
	if err != nil || !json.Valid(raw) {
		return ""
	}
	var errorBody struct {
		Message string            `json:"message"`
		Errors  []json.RawMessage `json:"errors"`
	}
	if json.Unmarshal(raw, &errorBody) != nil || errorBody.Message == "" || len(errorBody.Errors) > 0 {
		errorBody.Message = strings.TrimSpace(string(raw))
	}
	return Truncate(errorBody.Message, maxErrorRunes)
}

// parseRateLimit returns the retry delay, and whether the response is a rate limit error.
func parseRateLimit(header http.Header, statusErr *StatusError) (time.Duration, bool) {
	isTooManyRequests := statusErr.Code == http.StatusTooManyRequests
	if !isTooManyRequests && statusErr.Code != http.StatusForbidden {
		return 0, false
	}
	if delay, ok := retryafter.Parse(header); ok {
		return delay, true
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		resetTime, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return retryafter.ComputeDelay(header, time.Unix(resetTime, 0)), true
		}
	}
	// GitHub may indicate a secondary rate limit only in the message.
	return time.Minute, isTooManyRequests || strings.Contains(statusErr.Message, "secondary rate limit")
}
