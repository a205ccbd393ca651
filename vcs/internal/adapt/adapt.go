package adapt

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"terrace/vcs"
)

// MaxDeliveryBytes is the maximum payload size of GitHub and GitLab. Gitea has no limit.
const MaxDeliveryBytes = 25 << 20

// ValidateSecrets rejects missing or unsafe credentials.
func ValidateSecrets(credential, moduleToken, webhookSecret string) error {
	switch {
	case credential == "":
		return errors.New("a token is required")
	case webhookSecret == "":
		return errors.New("a webhook secret is required")
	case moduleToken == credential:
		return errors.New("the module token is exposed to runs, so it must be a read-only token and not the bot's own")
	default:
		return nil
	}
}

// NewLogin returns a vcs.Login, or the zero value if token is empty.
func NewLogin(user, token string) vcs.Login {
	if token == "" {
		return vcs.Login{}
	}
	return vcs.Login{User: user, Token: token}
}

// NewInfo validates and normalizes the configured address, which may end with apiPath.
func NewInfo(kind vcs.Kind, address, apiPath string, maxCommentBytes int) (vcs.Info, error) {
	address = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(address), "/"), apiPath)
	baseURL, err := url.Parse(address)
	if err != nil || (baseURL.Scheme != "http" && baseURL.Scheme != "https") || baseURL.Hostname() == "" ||
		baseURL.User != nil || baseURL.RawQuery != "" || baseURL.Fragment != "" {
		// The error omits address, which may contain a password.
		return vcs.Info{}, fmt.Errorf("the %s URL must look like https://%[1]s.example.com, with no login or query", kind)
	}
	baseURL.Host = strings.ToLower(baseURL.Host)
	return vcs.Info{
		Kind: kind, Host: baseURL.Hostname(), URL: baseURL.String(),
		MaxDeliveryBytes: MaxDeliveryBytes, MaxCommentBytes: maxCommentBytes,
	}, nil
}

// VerifySignature verifies the hexadecimal HMAC-SHA256 signature of payload in constant time.
func VerifySignature(secret string, payload []byte, signature string) error {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(payload)
	if actual, err := hex.DecodeString(signature); err != nil || !hmac.Equal(actual, mac.Sum(nil)) {
		return vcs.ErrBadSignature
	}
	return nil
}

// ExtractPayload returns the JSON of a delivery: body, or the payload field if body is form-encoded. The result is
// empty for an invalid form.
func ExtractPayload(header http.Header, body []byte) []byte {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if mediaType != "application/x-www-form-urlencoded" {
		return body
	}
	form, _ := url.ParseQuery(string(body))
	return []byte(form.Get("payload"))
}

// ValidateEvent rejects an event that lacks a field that its kind requires.
func ValidateEvent(event vcs.Event) (vcs.Event, error) {
	needsNumber := event.Kind == vcs.PullRequestChanged || event.Kind == vcs.Commented
	switch {
	case event.Kind == vcs.Ignored:
		return vcs.Event{Forge: event.Forge, DeliveryID: event.DeliveryID}, nil
	case event.Repo.ID == 0 || event.Repo.Name == "":
		return vcs.Event{}, fmt.Errorf("the %s event has no repository", event.Kind)
	case needsNumber && event.Number <= 0:
		return vcs.Event{}, fmt.Errorf("the %s event has no pull request number", event.Kind)
	case event.Kind == vcs.Commented && (event.Comment.ID == 0 || event.Comment.Author.ID == 0):
		return vcs.Event{}, fmt.Errorf("the %s event has no comment ID or no author", event.Kind)
	case event.Kind == vcs.MergeQueued && event.Commit == "":
		return vcs.Event{}, fmt.Errorf("the %s event has no commit", event.Kind)
	default:
		return event, nil
	}
}

// ListAll returns the items of all pages. fetchPage returns a page and the next page number, or 0.
func ListAll[T any](fetchPage func(page int) ([]T, int, error)) ([]T, error) {
	var allItems []T
	for page := 1; ; {
		items, nextPage, err := fetchPage(page)
		if err != nil {
			return nil, err
		}
		allItems = append(allItems, items...)
		if nextPage <= page {
			return allItems, nil
		}
		page = nextPage
	}
}

// FilterCurrentReviews returns each user's latest review from reviews, which must be sorted oldest first. A review with
// an empty State was dismissed, and leaves its user without a review.
func FilterCurrentReviews(reviews []vcs.Review) []vcs.Review {
	var currentReviews []vcs.Review
	seen := map[int64]bool{}
	for _, review := range slices.Backward(reviews) {
		if !seen[review.User.ID] && review.State != "" {
			currentReviews = append(currentReviews, review)
		}
		seen[review.User.ID] = true
	}
	slices.Reverse(currentReviews)
	return currentReviews
}

// MarkOwnApproval sets IsBot on an approval by Terrace's account, which a forge may list as an ordinary user.
func MarkOwnApproval(ctx context.Context, accounts vcs.Accounts, reviews []vcs.Review) ([]vcs.Review, error) {
	for i, review := range reviews {
		if review.State != vcs.Approved || review.IsBot {
			continue
		}
		currentUser, err := accounts.GetCurrentUser(ctx)
		if err != nil {
			return nil, err
		}
		reviews[i].IsBot = review.User.ID == currentUser.ID
	}
	return reviews, nil
}

// IsSameUser reports whether actualID identifies user. A login can be reassigned; an ID cannot.
func IsSameUser(user vcs.User, actualID int64) bool {
	return user.ID == 0 || user.ID == actualID
}

// Truncate shortens text to at most limit runes.
func Truncate(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// WrapError prefixes err with operation, or returns nil if err is nil.
func WrapError(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// CachedValue caches the first successfully loaded value. Concurrent callers do not block each other.
type CachedValue[T any] struct {
	value atomic.Pointer[T]
}

// Get returns the cached value, or calls load.
func (m *CachedValue[T]) Get(load func() (T, error)) (T, error) {
	if cached := m.value.Load(); cached != nil {
		return *cached, nil
	}
	value, err := load()
	if err == nil {
		m.value.Store(&value)
	}
	return value, err
}

// RetryUntilReady retries read for up to two seconds until it returns true, and returns its last error.
func RetryUntilReady(ctx context.Context, read func() (done bool, err error)) error {
	done, err := read()
	for _, delay := range []time.Duration{500 * time.Millisecond, 1500 * time.Millisecond} {
		if done {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(delay):
			done, err = read()
		}
	}
	return err
}
