package fakeforge

import (
	"context"
	"fmt"
	"slices"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// AddComment adds a comment to pr and emits an event.
func (c *Core) AddComment(pr *PullRequest, author forgetest.User, body string) *Comment {
	comment := &Comment{ID: vcs.CommentID(c.NextID()), Author: author, Body: body, CreatedAt: c.Now()}
	comment.UpdatedAt = comment.CreatedAt
	pr.Comments = append(pr.Comments, comment)
	c.EmitEvent(Event{Action: Commented, PullRequest: pr, Comment: comment})
	return comment
}

// UpdateComment replaces the body of comment and emits an event.
func (c *Core) UpdateComment(pr *PullRequest, comment *Comment, body string) {
	comment.Body, comment.Edited, comment.UpdatedAt = body, true, c.Now()
	c.EmitEvent(Event{Action: Edited, PullRequest: pr, Comment: comment})
}

// CreateComment implements forgetest.Reviews.
func (c *Core) CreateComment(_ context.Context, pr forgetest.PullRequest, author forgetest.User, body string) (id vcs.CommentID, err error) {
	err = c.WithPullRequest(pr, func(p *PullRequest) error {
		id = c.AddComment(p, author, body).ID
		return nil
	})
	return id, err
}

func (c *Core) withComment(pr forgetest.PullRequest, id vcs.CommentID, f func(*PullRequest, *Comment)) error {
	return c.WithRepo(pr.Repo, func(repo *Repo) error {
		storedPR, comment := repo.FindComment(id)
		if comment == nil {
			return fmt.Errorf("%s has no comment %d", repo.Name, id)
		}
		f(storedPR, comment)
		return nil
	})
}

// EditComment implements forgetest.Reviews.
func (c *Core) EditComment(_ context.Context, pr forgetest.PullRequest, id vcs.CommentID, body string) error {
	return c.withComment(pr, id, func(p *PullRequest, comment *Comment) { c.UpdateComment(p, comment, body) })
}

// DeleteComment implements forgetest.Reviews.
func (c *Core) DeleteComment(_ context.Context, pr forgetest.PullRequest, id vcs.CommentID) error {
	return c.withComment(pr, id, func(p *PullRequest, deletedComment *Comment) {
		p.Comments = slices.DeleteFunc(p.Comments, func(comment *Comment) bool { return comment == deletedComment })
	})
}

// ListReactions implements forgetest.Observer.
func (c *Core) ListReactions(_ context.Context, pr forgetest.PullRequest, id vcs.CommentID) (users []forgetest.User, err error) {
	err = c.withComment(pr, id, func(_ *PullRequest, comment *Comment) { users = slices.Clone(comment.Reactions) })
	return users, err
}

// ListComments implements forgetest.Observer.
func (c *Core) ListComments(_ context.Context, pr forgetest.PullRequest) (comments []forgetest.Comment, err error) {
	err = c.WithPullRequest(pr, func(p *PullRequest) error {
		for _, comment := range p.Comments {
			if !comment.System {
				comments = append(comments, comment.Comment)
			}
		}
		return nil
	})
	return comments, err
}

// SubmitApproval implements forgetest.Reviews.
func (c *Core) SubmitApproval(_ context.Context, pr forgetest.PullRequest, author forgetest.User) error {
	return c.addReview(pr, author, vcs.Approved)
}

// RequestChanges implements forgetest.Reviews.
func (c *Core) RequestChanges(_ context.Context, pr forgetest.PullRequest, author forgetest.User) error {
	return c.addReview(pr, author, vcs.ChangesRequested)
}

func (c *Core) addReview(pr forgetest.PullRequest, author forgetest.User, state vcs.ReviewState) error {
	return c.WithPullRequest(pr, func(p *PullRequest) error {
		review := &Review{ID: c.NextID(), Author: author, State: state, Commit: p.Head(), CreatedAt: c.Now()}
		p.Reviews = append(p.Reviews, review)
		c.EmitEvent(Event{Action: Reviewed, PullRequest: p, Review: review})
		return nil
	})
}

// DismissReview implements forgetest.Reviews.
func (c *Core) DismissReview(_ context.Context, pr forgetest.PullRequest, reviewer forgetest.User) error {
	return c.WithPullRequest(pr, func(p *PullRequest) error {
		for _, review := range slices.Backward(p.Reviews) {
			if review.Author == reviewer {
				review.Dismissed = true
				c.EmitEvent(Event{Action: Dismissed, PullRequest: p, Review: review})
				return nil
			}
		}
		return fmt.Errorf("%s has no review to dismiss", reviewer)
	})
}
