// Package forgetest defines the user actions that tests perform on a forge. giteatest implements them for a real Gitea,
// and fakegithub and fakegitlab for fake servers.
package forgetest

import (
	"context"

	"terrace/internal/gitid"
	"terrace/vcs"
)

// Fixed values shared by all test forges.
const (
	// Org owns every repository except forks.
	Org = "acme"
	// DefaultBranch is the default branch of every repository.
	DefaultBranch = "main"
	// WebhookSecret is the secret in Env.
	WebhookSecret = "test-webhook-secret"
	// Password is the password of every Gitea account.
	Password = "terrace-demo"
)

// User is the login of a fixed account.
type User string

// The fixed accounts. The first three have write access to every repository of Org.
const (
	Author         User = "author"
	Reviewer       User = "reviewer"
	SecondReviewer User = "second-reviewer"
	// Reader has read access to every repository, and owns the forks.
	Reader User = "reader"
	// NonMember has no access to private repositories.
	NonMember User = "non-member"
	// Renovate opens pull requests from branches. On GitHub it is an App, whose permission is reported as none.
	// On GitLab it is the bot user of an access token.
	Renovate User = "renovate"
	// Bot is Terrace's account. It is the author of comments and issues even when Terrace is a GitHub App.
	Bot User = "terrace"
)

// Files maps paths to contents. Content that starts with "#!" is committed as executable.
type Files map[string]string

// RepoSpec describes a new repository of Org.
type RepoSpec struct {
	// Name excludes the owner. If empty, a unique name is generated.
	Name   string
	Files  Files
	Public bool
	// WebhookURL receives deliveries, if set. WebhookSecret defaults to the constant of that name.
	WebhookURL, WebhookSecret string
}

// Change is one commit to push.
type Change struct {
	// Branch defaults to DefaultBranch. A new branch starts from Base.
	Branch string
	// Base is DefaultBranch if empty.
	Base string
	// Force resets Branch to Base before committing.
	Force   bool
	Message string
	Files   Files
	// Pusher is Author by default, or Reader in a fork.
	Pusher User
	// Author is the commit's author, by default the account Author. A name without an account makes an unlinked commit.
	Author User
	// Delete lists files or directories to remove.
	Delete []string
	// ExtraCommits is the number of commits to append, each editing one of 1,000 note files.
	ExtraCommits int
}

// PullRequestSpec describes a new pull request.
type PullRequestSpec struct {
	Branch string
	// Base is DefaultBranch if empty.
	Base string
	// Title is the branch's name if empty.
	Title string
	// Author defaults to the Author account, or to Reader for a fork.
	Author User
	Draft  bool
	// Fork is the repository that contains Branch, if set.
	Fork vcs.Repo
}

// PullRequest identifies a pull request.
type PullRequest struct {
	Repo   vcs.Repo
	Number int
}

// Comment is a comment as users see it.
type Comment struct {
	ID     vcs.CommentID
	Author User
	Body   string
	// Edited has a resolution of one second on Gitea, which does not report an edit in the second of creation.
	Edited bool
}

// Issue is an issue as users see it.
type Issue struct {
	Author      User
	Title, Body string
	Open        bool
}

// Protection is the branch protection rule of DefaultBranch.
type Protection struct {
	Approvals int
	// Statuses lists the required statuses. On GitLab, any entry requires the whole pipeline to pass.
	Statuses []string
}

// Forge is a forge running on loopback. Its methods are safe for concurrent use.
type Forge interface {
	Server
	Repos
	PullRequests
	Reviews
	Observer
}

// Server provides the connection settings of a forge.
type Server interface {
	Kind() vcs.Kind
	URL() string
	// Token returns the access token of user. Env contains the token of Bot.
	Token(user User) string
	// Account returns user as the forge's API reports it.
	Account(user User) vcs.User
	// Env returns the TERRACE_* variables, as NAME=VALUE, that configure a server for the forge.
	Env() []string
	Close() error
}

// Repos contains the repository operations.
type Repos interface {
	CreateRepo(ctx context.Context, spec RepoSpec) (vcs.Repo, error)
	// ForkRepo creates a fork owned by Reader.
	ForkRepo(ctx context.Context, repo vcs.Repo) (vcs.Repo, error)
	PushCommit(ctx context.Context, repo vcs.Repo, change Change) (gitid.Commit, error)
	// RenameRepo renames repo. name excludes the owner.
	RenameRepo(ctx context.Context, repo vcs.Repo, name string) (vcs.Repo, error)
	ProtectBranch(ctx context.Context, repo vcs.Repo, rule Protection) error
	// CreateTeam creates the team Org/name, which grants no repository access.
	CreateTeam(ctx context.Context, name string, members ...User) error
}

// PullRequests contains the operations of a pull request's author.
type PullRequests interface {
	OpenPullRequest(ctx context.Context, repo vcs.Repo, spec PullRequestSpec) (PullRequest, error)
	// UpdateBranch merges the base branch into the head branch, and returns the new head.
	UpdateBranch(ctx context.Context, pr PullRequest) (gitid.Commit, error)
	// UpdateBranchAs is UpdateBranch by user instead of the author.
	UpdateBranchAs(ctx context.Context, pr PullRequest, user User) (gitid.Commit, error)
	SetBaseBranch(ctx context.Context, pr PullRequest, base string) error
	MarkReady(ctx context.Context, pr PullRequest) error
	ClosePullRequest(ctx context.Context, pr PullRequest) error
	ReopenPullRequest(ctx context.Context, pr PullRequest) error
	MergePullRequest(ctx context.Context, pr PullRequest) error
}

// Reviews contains the comment and review operations.
type Reviews interface {
	CreateComment(ctx context.Context, pr PullRequest, author User, body string) (vcs.CommentID, error)
	EditComment(ctx context.Context, pr PullRequest, id vcs.CommentID, body string) error
	DeleteComment(ctx context.Context, pr PullRequest, id vcs.CommentID) error
	SubmitApproval(ctx context.Context, pr PullRequest, author User) error
	RequestChanges(ctx context.Context, pr PullRequest, author User) error
	// DismissReview dismisses the current review of reviewer.
	DismissReview(ctx context.Context, pr PullRequest, reviewer User) error
}

// Observer reads the state that users see.
type Observer interface {
	GetHead(ctx context.Context, pr PullRequest) (gitid.Commit, error)
	GetState(ctx context.Context, pr PullRequest) (vcs.PullRequestState, error)
	// ListComments returns the comments, oldest first.
	ListComments(ctx context.Context, pr PullRequest) ([]Comment, error)
	// ListReactions returns the users who reacted to a comment.
	ListReactions(ctx context.Context, pr PullRequest, id vcs.CommentID) ([]User, error)
	// GetStatuses returns the latest status of each name.
	GetStatuses(ctx context.Context, repo vcs.Repo, commit gitid.Commit) (map[string]vcs.Status, error)
	ListIssues(ctx context.Context, repo vcs.Repo) ([]Issue, error)
}
