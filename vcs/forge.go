// Package vcs defines the interface to a forge. Its subpackages implement it for GitHub, GitLab and Gitea, and one
// conformance suite tests all three.
package vcs

import (
	"context"
	"net/http"

	"terrace/internal/gitid"
)

// Forge is a client for one forge server. No method waits for a rate limit or retries a POST. Methods return a
// *RateLimitError, ErrNotFound or ErrForbidden where applicable.
type Forge interface {
	Info() Info
	WebhookDecoder
	Reader
	Writer
	Accounts
}

// WebhookDecoder authenticates and decodes webhook deliveries.
type WebhookDecoder interface {
	// AuthenticateDelivery verifies a delivery without parsing it.
	AuthenticateDelivery(header http.Header, body []byte) error
	// DecodeDelivery returns an event of kind Ignored for events that Terrace does not handle, including comment edits.
	DecodeDelivery(header http.Header, body []byte) (Event, error)
}

// Reader reads the current state of a forge.
type Reader interface {
	// GetRepo returns the current name and default branch of the repository with repo.ID.
	GetRepo(ctx context.Context, repo Repo) (Repo, error)
	// GetPullRequest identifies the repository by repo.ID, so it works after a rename.
	GetPullRequest(ctx context.Context, repo Repo, number int) (PullRequest, error)
	ListOpenPullRequests(ctx context.Context, repo Repo) ([]PullRequest, error)
	// ListReviews returns each user's latest review, unless it was dismissed.
	ListReviews(ctx context.Context, pr PullRequest) ([]Review, error)
	// GetHistory returns who pushed and who authored the commits of pr.
	GetHistory(ctx context.Context, pr PullRequest) (History, error)
	// GetComment returns ErrNotFound unless id is a user's comment on pr.
	GetComment(ctx context.Context, pr PullRequest, id CommentID) (PostedComment, error)
	GetAccess(ctx context.Context, repo Repo, user User) (Access, error)
	// IsTeamMember reports whether user is in team, which is written as in CODEOWNERS without the "@".
	IsTeamMember(ctx context.Context, repo Repo, team string, user User) (bool, error)
	// ListMergeBlockers describes each condition that blocks merging pr, ignoring the statuses named in ownStatuses.
	ListMergeBlockers(ctx context.Context, pr PullRequest, ownStatuses []string) ([]string, error)
	// IsMergeQueueCommit reports whether a merge queue of repo is waiting for the statuses of commit.
	IsMergeQueueCommit(ctx context.Context, repo Repo, commit gitid.Commit) (bool, error)
	// FindComment returns the ID of Terrace's comment that starts with marker, or ErrNotFound.
	FindComment(ctx context.Context, pr PullRequest, marker string) (CommentID, error)
	GetRemote(ctx context.Context, repo Repo) (Remote, error)
	// GetModuleLogin returns read-only credentials that runs may use for private modules, or the zero value if there are
	// none.
	GetModuleLogin(ctx context.Context, repo Repo) (Login, error)
}

// Writer modifies objects on a forge.
type Writer interface {
	CreateComment(ctx context.Context, pr PullRequest, body string) (CommentID, error)
	EditComment(ctx context.Context, pr PullRequest, id CommentID, body string) error
	// AddReaction acknowledges the comment with id.
	AddReaction(ctx context.Context, pr PullRequest, id CommentID) error
	// SetStatus sets status on commit. For a merge queue commit, only pr.Repo is set. It is idempotent; on GitLab,
	// repeating it copies the status to a pipeline that has started since.
	SetStatus(ctx context.Context, pr PullRequest, commit gitid.Commit, status Status) error
	// MergePullRequest merges pr only if its head is still pr.Head. It returns ErrNotMergeable if the forge rejects the
	// merge.
	MergePullRequest(ctx context.Context, pr PullRequest) error
	// UpsertIssue creates or updates Terrace's issue that starts with issue.Marker. It does not create an issue if
	// issue.Open is false.
	UpsertIssue(ctx context.Context, repo Repo, issue Issue) error
}

// Accounts identifies users on a forge.
type Accounts interface {
	// GetCurrentUser returns Terrace's account. The result is cached.
	GetCurrentUser(ctx context.Context) (User, error)
	// CheckCredentials verifies Terrace's credentials and permissions. An error means that the check could not be
	// performed.
	CheckCredentials(ctx context.Context) ([]Finding, error)
	// OAuth returns the endpoints for user sign-in.
	OAuth() OAuth
	// GetTokenOwner returns the user who owns the OAuth access token.
	GetTokenOwner(ctx context.Context, token string) (User, error)
}
