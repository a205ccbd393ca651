package adapt

import (
	"errors"
	"fmt"
	"net/http"

	"terrace/vcs"
)

// Merge blocker descriptions, shared by all forges.
const (
	BlockerDraft            = "it is a draft"
	BlockerConflicts        = "it has conflicts"
	BlockerBehindBase       = "it is behind its base branch"
	BlockerApproval         = "it lacks a required approval"
	BlockerChangesRequested = "a reviewer has requested changes"
	BlockerOpenThreads      = "it has unresolved discussions"
)

// ErrNoHead rejects a merge without an expected head commit, for which a forge would merge any head.
var ErrNoHead = errors.New("merge the pull request: no head commit was given")

// FormatCheckBlocker returns the blocker for the required status name, which is missing, pending or failed.
func FormatCheckBlocker(name string) string {
	return fmt.Sprintf("the required check %q has not passed", name)
}

// WrapMergeError wraps err in vcs.ErrNotMergeable if its status means that the forge rejected the merge.
func WrapMergeError(err error) error {
	if HasStatus(err, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity) {
		return fmt.Errorf("%w: %w", vcs.ErrNotMergeable, err)
	}
	return WrapError("merge the pull request", err)
}
