package reconcile

import (
	"context"
	"errors"
	"slices"
	"strings"

	"terrace/internal/pullrequest"
	"terrace/vcs"
)

// readComments replaces what the webhook claimed about each of comments with what the forge reports. It clears the body
// of a comment that pr does not have and of Terrace's own comments, so that they are not commands.
func (r *permissionResolver) readComments(ctx context.Context, pr vcs.PullRequest, comments []pullrequest.Comment) error {
	for i := range comments {
		comment := &comments[i]
		botUser, err := r.forge.GetCurrentUser(ctx)
		if err != nil {
			return err
		}
		posted, err := r.forge.GetComment(ctx, pr, comment.ForgeID)
		if errors.Is(err, vcs.ErrNotFound) || (err == nil && posted.Author.ID == botUser.ID) {
			comment.Body = ""
			continue
		} else if err != nil {
			return err
		}
		// Timestamps do not reveal an edit within the second of creation.
		comment.IsEdited = posted.IsEdited || !slices.Equal(strings.Fields(posted.Body), strings.Fields(comment.Body))
		comment.Author, comment.Body, comment.MinAge = posted.Author, posted.Body, posted.MinAge
		if comment.Access, comment.Teams, err = r.getPermissions(ctx, comment.Author); err != nil {
			return err
		}
	}
	return nil
}
