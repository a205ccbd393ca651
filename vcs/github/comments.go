package github

import (
	"context"
	"errors"
	"fmt"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetComment implements vcs.Reader.
func (f *Forge) GetComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) (vcs.PostedComment, error) {
	owner, name := splitRepoName(pr.Repo)
	var comment *gh.IssueComment
	var resp *gh.Response
	// GitHub may send the webhook shortly before the API returns the comment.
	err := adapt.RetryUntilReady(ctx, func() (done bool, err error) {
		comment, resp, err = f.newRepoClient(pr.Repo).Issues.GetComment(ctx, owner, name, int64(id))
		return !errors.Is(err, vcs.ErrNotFound), err //nolint:wrapcheck // It is wrapped below.
	})
	if err == nil && !strings.HasSuffix(comment.GetIssueURL(), fmt.Sprint("/issues/", pr.Number)) {
		err = vcs.ErrNotFound
	}
	if err != nil {
		return vcs.PostedComment{}, fmt.Errorf("read comment %d: %w", id, err)
	}
	createdAt := comment.GetCreatedAt().Time
	return vcs.PostedComment{
		ID: id, Author: toUser(comment.User), Body: comment.GetBody(),
		MinAge: adapt.ComputeMinAge(resp.Header, createdAt), IsEdited: comment.GetUpdatedAt().After(createdAt),
	}, nil
}
