package gitlab

import (
	"cmp"
	"context"
	"fmt"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetComment implements vcs.Reader.
func (f *Forge) GetComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) (vcs.PostedComment, error) {
	note, resp, err := f.api.Notes.GetMergeRequestNote(pr.Repo.ID, int64(pr.Number), int64(id), gl.WithContext(ctx))
	if err == nil && note.System {
		err = vcs.ErrNotFound
	}
	if err != nil {
		return vcs.PostedComment{}, fmt.Errorf("read comment %d: %w", id, err)
	}
	createdAt := derefOrZero(note.CreatedAt)
	comment := vcs.PostedComment{
		ID: id, Author: vcs.User{ID: note.Author.ID, Login: note.Author.Username}, Body: note.Body,
		MinAge: adapt.ComputeMinAge(resp.Header, createdAt),
	}
	// A reaction, such as Terrace's own, also changes the update time.
	if derefOrZero(note.UpdatedAt).After(createdAt) {
		comment.IsEdited, err = f.hasEditor(ctx, id)
	}
	return comment, adapt.WrapError(fmt.Sprintf("read the editor of comment %d", id), err)
}

func (f *Forge) hasEditor(ctx context.Context, id vcs.CommentID) (bool, error) {
	const query = `query($id: NoteID!) { note(id: $id) { lastEditedBy { id } } }`
	data, err := queryGraphQL[struct {
		Note *struct {
			Editor *graphQLUser `json:"lastEditedBy"`
		} `json:"note"`
	}](ctx, f.api, query, map[string]any{"id": fmt.Sprint("gid://gitlab/Note/", id)})
	if err != nil || data.Note == nil {
		return false, cmp.Or(err, vcs.ErrNotFound)
	}
	return data.Note.Editor != nil, nil
}
