// Package fakeforge is the shared core of the fake GitHub and GitLab servers: real git repositories, pull requests,
// webhook deliveries and fault injection. Each fake adds its own API and payloads.
package fakeforge

import (
	"net/http"
	"path"
	"slices"
	"time"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// Repo is a repository.
type Repo struct {
	ID     int64
	Name   string
	Public bool
	// Protection is nil if the default branch is unprotected.
	Protection   *forgetest.Protection
	PullRequests []*PullRequest
	Issues       []*Issue
	// Statuses contains every status that was set, oldest first.
	Statuses []*Status
	// Pushes contains every update of a branch, oldest first.
	Pushes []*Push

	oldNames            []string
	git                 git.Repo
	hookURL, hookSecret string
}

// PullRequest is a pull request or a merge request.
type PullRequest struct {
	Repo, Source        *Repo
	Number              int
	Title, Branch, Base string
	Author              forgetest.User
	State               vcs.PullRequestState
	Draft               bool
	// Versions contains every head of the pull request, oldest first.
	Versions []Version
	Comments []*Comment
	// Reviews contains every submitted review, oldest first.
	Reviews []*Review
}

// Version is a head commit and the time at which it was pushed.
type Version struct {
	ID        int64
	Head      gitid.Commit
	CreatedAt time.Time
}

// Comment is a comment on a pull request.
type Comment struct {
	forgetest.Comment

	CreatedAt, UpdatedAt time.Time
	Reactions            []forgetest.User
	// System marks a note that the forge generated.
	System bool
}

// Review is an approval or a change request.
type Review struct {
	ID        int64
	Author    forgetest.User
	State     vcs.ReviewState
	Commit    gitid.Commit
	CreatedAt time.Time
	Dismissed bool
}

// Issue is an issue.
type Issue struct {
	forgetest.Issue

	Number int
}

// Status is a commit status.
type Status struct {
	vcs.Status

	ID     int64
	Commit gitid.Commit
	// Pipeline is set on GitLab.
	Pipeline int64
}

// Action is the type of an Event.
type Action int

// The actions.
const (
	Opened Action = iota
	Pushed
	MarkedReady
	Retargeted
	Closed
	Reopened
	Merged
	Reviewed
	Dismissed
	Commented
	Edited
	BranchPushed
)

// Event is a change that triggers a webhook. Only the fields that Action needs are set.
type Event struct {
	Action      Action
	Repo        *Repo
	PullRequest *PullRequest
	Comment     *Comment
	Review      *Review
	Branch      string
	Pusher      forgetest.User
}

// Dialect is the forge-specific behavior that Core needs. Its methods run under the lock.
type Dialect interface {
	// HeadRef returns the ref that tracks the head of pull request number.
	HeadRef(number int) string
	// EncodeEvent returns the webhook delivery for event, or a nil header if the forge sends none.
	EncodeEvent(event Event, secret string) (http.Header, []byte)
}

// Head returns the current head commit.
func (p *PullRequest) Head() gitid.Commit { return p.Versions[len(p.Versions)-1].Head }

// ListCurrentReviews returns the reviews with state that are neither dismissed nor superseded.
func (p *PullRequest) ListCurrentReviews(state vcs.ReviewState) []*Review {
	var reviews []*Review
	for i, review := range p.Reviews {
		isSuperseded := slices.ContainsFunc(p.Reviews[i+1:], func(laterReview *Review) bool { return laterReview.Author == review.Author })
		if review.State == state && !review.Dismissed && !isSuperseded {
			reviews = append(reviews, review)
		}
	}
	return reviews
}

// FindPullRequest returns the pull request with number, or nil.
func (r *Repo) FindPullRequest(number int) *PullRequest {
	return Find(r.PullRequests, func(p *PullRequest) bool { return p.Number == number })
}

// FindComment returns the comment with id and its pull request, or nil for both.
func (r *Repo) FindComment(id vcs.CommentID) (*PullRequest, *Comment) {
	for _, pr := range r.PullRequests {
		if comment := Find(pr.Comments, func(c *Comment) bool { return c.ID == id }); comment != nil {
			return pr, comment
		}
	}
	return nil, nil
}

// GetLatestStatuses returns the latest status of each name on commit.
func (r *Repo) GetLatestStatuses(commit gitid.Commit) map[string]vcs.Status {
	statuses := map[string]vcs.Status{}
	for _, status := range r.Statuses {
		if status.Commit == commit {
			statuses[status.Name] = status.Status
		}
	}
	return statuses
}

// AddIssue opens an issue as the bot.
func (r *Repo) AddIssue(title, body string) *Issue {
	issue := &Issue{Number: r.nextNumber(), Author: forgetest.Bot, Title: title, Body: body, Open: true}
	r.Issues = append(r.Issues, issue)
	return issue
}

func (r *Repo) nextNumber() int { return len(r.PullRequests) + len(r.Issues) + 1 }

// GetAccess returns the access that user has as a member, ignoring the repository's visibility.
func (r *Repo) GetAccess(user forgetest.User) vcs.Access {
	inOrg := path.Dir(r.Name) != string(forgetest.Reader)
	switch {
	case user == forgetest.NonMember:
		return vcs.NoAccess
	case inOrg == (user == forgetest.Reader):
		return vcs.Read
	default:
		return vcs.Write
	}
}

// Find returns the first item that matches, or nil.
func Find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}
