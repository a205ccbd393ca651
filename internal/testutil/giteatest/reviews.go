package giteatest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func buildCommentsPath(pr forgetest.PullRequest) string {
	return fmt.Sprintf("/repos/%s/issues/%d/comments", pr.Repo.Name, pr.Number)
}

func buildCommentPath(pr forgetest.PullRequest, id vcs.CommentID) string {
	return fmt.Sprintf("/repos/%s/issues/comments/%d", pr.Repo.Name, id)
}

// CreateComment implements forgetest.Reviews.
func (s *Server) CreateComment(ctx context.Context, pr forgetest.PullRequest, author forgetest.User, body string) (vcs.CommentID, error) {
	var comment createResponse
	err := s.CallAPI(ctx, author, http.MethodPost, buildCommentsPath(pr), Object{"body": body}, &comment)
	return vcs.CommentID(comment.ID), err
}

// EditComment implements forgetest.Reviews.
func (s *Server) EditComment(ctx context.Context, pr forgetest.PullRequest, id vcs.CommentID, body string) error {
	return s.CallAPI(ctx, Admin, http.MethodPatch, buildCommentPath(pr, id), Object{"body": body}, nil)
}

// DeleteComment implements forgetest.Reviews.
func (s *Server) DeleteComment(ctx context.Context, pr forgetest.PullRequest, id vcs.CommentID) error {
	return s.CallAPI(ctx, Admin, http.MethodDelete, buildCommentPath(pr, id), nil, nil)
}

// SubmitApproval implements forgetest.Reviews.
func (s *Server) SubmitApproval(ctx context.Context, pr forgetest.PullRequest, author forgetest.User) error {
	return s.submitReview(ctx, pr, author, "APPROVED")
}

// RequestChanges implements forgetest.Reviews.
func (s *Server) RequestChanges(ctx context.Context, pr forgetest.PullRequest, author forgetest.User) error {
	return s.submitReview(ctx, pr, author, "REQUEST_CHANGES")
}

func (s *Server) submitReview(ctx context.Context, pr forgetest.PullRequest, author forgetest.User, event string) error {
	// Without commit_id, Gitea reads the commit from a ref that is updated asynchronously after a push.
	head, err := s.GetHead(ctx, pr)
	if err != nil {
		return err
	}
	return s.CallAPI(ctx, author, http.MethodPost, buildPullRequestPath(pr)+"/reviews", Object{"event": event, "body": "Reviewed.", "commit_id": head}, nil)
}

// DismissReview implements forgetest.Reviews. Gitea sends no webhook for it.
func (s *Server) DismissReview(ctx context.Context, pr forgetest.PullRequest, reviewer forgetest.User) error {
	var reviews []struct {
		ID   int64        `json:"id"`
		User userResponse `json:"user"`
	}
	if err := s.CallAPI(ctx, Admin, http.MethodGet, buildPullRequestPath(pr)+"/reviews", nil, &reviews); err != nil {
		return err
	}
	for _, review := range slices.Backward(reviews) {
		if review.User.Login == reviewer {
			path := fmt.Sprintf("%s/reviews/%d/dismissals", buildPullRequestPath(pr), review.ID)
			return s.CallAPI(ctx, Admin, http.MethodPost, path, Object{"message": "Dismissed."}, nil)
		}
	}
	return fmt.Errorf("%s has no review to dismiss", reviewer)
}

// ListComments implements forgetest.Observer.
func (s *Server) ListComments(ctx context.Context, pr forgetest.PullRequest) ([]forgetest.Comment, error) {
	var response []struct {
		ID      vcs.CommentID `json:"id"`
		User    userResponse  `json:"user"`
		Body    string        `json:"body"`
		Created time.Time     `json:"created_at"`
		Updated time.Time     `json:"updated_at"`
	}
	err := s.CallAPI(ctx, Admin, http.MethodGet, buildCommentsPath(pr), nil, &response)
	comments := make([]forgetest.Comment, len(response))
	for i, c := range response {
		comments[i] = forgetest.Comment{ID: c.ID, Author: c.User.Login, Body: c.Body, Edited: c.Updated.After(c.Created)}
	}
	return comments, err
}

// ListReactions implements forgetest.Observer.
func (s *Server) ListReactions(ctx context.Context, pr forgetest.PullRequest, id vcs.CommentID) ([]forgetest.User, error) {
	var response []struct {
		User userResponse `json:"user"`
	}
	err := s.CallAPI(ctx, Admin, http.MethodGet, buildCommentPath(pr, id)+"/reactions", nil, &response)
	users := make([]forgetest.User, len(response))
	for i, reaction := range response {
		users[i] = reaction.User.Login
	}
	return users, err
}
