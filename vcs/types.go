package vcs

import (
	"time"

	"terrace/internal/gitid"
)

// Info contains the static properties of a forge.
type Info struct {
	Kind Kind
	// Host is the first segment of an allowlist name. It has no port.
	Host string
	// URL is the base URL of the forge's web UI.
	URL string
	// MaxDeliveryBytes and MaxCommentBytes are the forge's own limits.
	MaxDeliveryBytes int64
	MaxCommentBytes  int
	// StatusPerPipeline means that a status belongs to one pipeline of a commit, so it must be set again for each later
	// pipeline.
	StatusPerPipeline bool
}

// Repo is a repository. Its ID is stable across renames.
type Repo struct {
	ID int64 `json:"id"`
	// Name is "owner/name", including any subgroups.
	Name          string `json:"name"`
	DefaultBranch string `json:"defaultBranch,omitempty"`
	// Installation is the ID of the GitHub App installation with access to the repository.
	Installation int64 `json:"installation,omitempty"`
}

// User is an account on a forge.
type User struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// Access is a user's permission level in a repository. A higher value grants more access.
type Access int

// The levels of access.
const (
	NoAccess Access = iota
	Read
	Write
)

// PullRequestState is the state of a pull request.
type PullRequestState string

// The pull request states.
const (
	Open   PullRequestState = "open"
	Closed PullRequestState = "closed"
	Merged PullRequestState = "merged"
)

// PullRequest is a pull request or a merge request.
type PullRequest struct {
	// Repo is the base repository.
	Repo   Repo             `json:"repo"`
	Number int              `json:"number"`
	Title  string           `json:"title"`
	URL    string           `json:"url"`
	Author User             `json:"author"`
	State  PullRequestState `json:"state"`
	Draft  bool             `json:"draft,omitempty"`
	Fork   bool             `json:"fork,omitempty"`
	Head   gitid.Commit     `json:"head"`
	// HeadRef is the ref in the base repository that tracks Head.
	HeadRef    string `json:"headRef"`
	BaseBranch string `json:"baseBranch"`
}

// ReviewState is the result of a review.
type ReviewState string

// The review states that affect an apply.
const (
	Approved         ReviewState = "approved"
	ChangesRequested ReviewState = "changes_requested"
)

// Review is a user's current review.
type Review struct {
	// ID is stable while the review is current, and changes when the review is resubmitted, if the forge can detect that.
	ID    string      `json:"id"`
	User  User        `json:"user"`
	State ReviewState `json:"verdict"`
	// Commit is the reviewed head, or empty if the forge cannot determine it.
	Commit gitid.Commit `json:"commit,omitempty"`
	// IsBot is set for an approval if User is Terrace's account, or one that the forge marks as automated.
	IsBot bool `json:"bot,omitempty"`
}

// CommentID identifies a comment within its repository.
type CommentID int64

// Comment is a newly created comment on a pull request.
type Comment struct {
	ID     CommentID
	Author User
	Body   string
}

// PostedComment is the current state of a comment.
type PostedComment struct {
	Comment

	// MinAge is a lower bound on the time since the comment was created, measured on the forge's clock.
	MinAge time.Duration
	// IsEdited means that Author may not have written Body: every forge lets some users edit the comments of others.
	IsEdited bool
}

// StatusState is the state of a commit status.
type StatusState string

// The states that every forge supports.
const (
	Pending StatusState = "pending"
	Success StatusState = "success"
	Failure StatusState = "failure"
)

// Status is a commit status. Adapters truncate its fields to their forge's limits.
type Status struct {
	Name        string      `json:"name"`
	State       StatusState `json:"state"`
	Description string      `json:"description"`
	URL         string      `json:"url,omitempty"`
}

// Issue is an issue that Terrace maintains. Body starts with Marker.
type Issue struct {
	Marker, Title, Body string
	Open                bool
}

// Login is a user name and a token for git over HTTP.
type Login struct {
	User, Token string
}

// Remote is the fetch URL and credentials of a repository. URL contains no secret.
type Remote struct {
	URL   string
	Login Login
}

// OAuth contains the endpoints and scopes of a forge's authorization code flow.
type OAuth struct {
	AuthURL, TokenURL string
	Scopes            []string
}

// Finding is one result of Accounts.CheckCredentials.
type Finding struct {
	// Text describes the finding.
	Text string
	// Fix describes the remedy, and is empty if no action is needed.
	Fix string
}

// EventKind is the type of change that a delivery reports.
type EventKind string

// The kinds of event.
const (
	Ignored EventKind = ""
	// PullRequestChanged covers opening, pushes, reviews, base branch changes and closing.
	PullRequestChanged EventKind = "pull"
	Commented          EventKind = "comment"
	BranchPushed       EventKind = "push"
	MergeQueued        EventKind = "merge_queue"
)

// Event is a decoded delivery. It is only a hint: every fact that authorizes an action is read again from the forge.
type Event struct {
	Kind  EventKind
	Forge Kind
	// DeliveryID is the forge's ID for the delivery, if it sent one.
	DeliveryID string
	Repo       Repo
	// Number is set for PullRequestChanged and Commented.
	Number  int
	Comment Comment
	// Branch is set for BranchPushed.
	Branch string
	// Commit is set for MergeQueued.
	Commit gitid.Commit
}
