package vcs

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNotFound means that the object does not exist or is not visible to Terrace's account.
	ErrNotFound = errors.New("not found on the forge")
	// ErrForbidden means that Terrace's account lacks a permission.
	ErrForbidden = errors.New("access denied by the forge")
	// ErrNotMergeable means that the head has changed, that a rule blocks the merge, or that the forge is still computing
	// mergeability, which takes seconds.
	ErrNotMergeable = errors.New("the pull request is not mergeable")
	// ErrBadSignature means that a delivery was not authenticated with the webhook secret.
	ErrBadSignature = errors.New("the delivery's signature or token is invalid or missing")
)

// RateLimitError means that the request had no effect and may be retried after RetryAfter.
type RateLimitError struct {
	RetryAfter time.Duration
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("forge rate limit exceeded; retry after %s", e.RetryAfter)
}
