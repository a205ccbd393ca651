package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetComment implements vcs.Reader.
func (f *Forge) GetComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) (vcs.PostedComment, error) {
	owner, name := splitRepoName(pr.Repo)
	comment, resp, err := f.newClient(ctx).GetIssueComment(owner, name, int64(id))
	// Timeline events and review comments share their ID sequence with comments, and yield an empty response.
	isOtherType := resp != nil && resp.Response != nil && resp.StatusCode == http.StatusNoContent
	if isOtherType || (err == nil && !strings.HasSuffix(comment.PRURL, fmt.Sprint("/pulls/", pr.Number))) {
		err = vcs.ErrNotFound
	}
	if err != nil {
		return vcs.PostedComment{}, fmt.Errorf("read comment %d: %w", id, err)
	}
	return vcs.PostedComment{
		ID: id, Author: toUser(comment.Poster), Body: comment.Body,
		MinAge: adapt.ComputeMinAge(resp.Header, comment.Created), IsEdited: comment.Updated.After(comment.Created),
	}, nil
}
