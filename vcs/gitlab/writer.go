package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const reactionEmoji = "eyes"

// escapeQuickActions ensures that no line of body starts with a slash, which GitLab would execute as the bot's quick
// action, such as /approve or /merge. Code fences do not prevent this on all versions.
func escapeQuickActions(body string) string {
	// GitLab removes carriage returns and trims the text before parsing it.
	body = strings.TrimSpace(strings.NewReplacer("\r", "", "\x00", "").Replace(body))
	if strings.HasPrefix(body, "/") {
		body = `\` + body
	}
	return strings.ReplaceAll(body, "\n/", "\n /")
}

// listNotes returns the comments and system notes of pr, oldest first.
func (f *Forge) listNotes(ctx context.Context, pr vcs.PullRequest) ([]*gl.Note, error) {
	notes, err := listAll(func(page gl.ListOptions) ([]*gl.Note, *gl.Response, error) {
		options := &gl.ListMergeRequestNotesOptions{ListOptions: page, Sort: new("asc")}
		return f.api.Notes.ListMergeRequestNotes(pr.Repo.ID, int64(pr.Number), options, gl.WithContext(ctx))
	})
	slices.SortFunc(notes, func(a, b *gl.Note) int { return cmp.Compare(a.ID, b.ID) })
	return notes, adapt.WrapError("list comments", err)
}

// FindComment implements vcs.Reader.
func (f *Forge) FindComment(ctx context.Context, pr vcs.PullRequest, marker string) (vcs.CommentID, error) {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return 0, err
	}
	notes, err := f.listNotes(ctx, pr)
	if err != nil {
		return 0, err
	}
	for _, note := range notes {
		if note.Author.ID == currentUser.ID && !note.System && strings.HasPrefix(note.Body, marker) {
			return vcs.CommentID(note.ID), nil
		}
	}
	return 0, vcs.ErrNotFound
}

// CreateComment implements vcs.Writer.
func (f *Forge) CreateComment(ctx context.Context, pr vcs.PullRequest, body string) (vcs.CommentID, error) {
	note, _, err := f.api.Notes.CreateMergeRequestNote(pr.Repo.ID, int64(pr.Number),
		&gl.CreateMergeRequestNoteOptions{Body: new(escapeQuickActions(body))}, gl.WithContext(ctx))
	if err != nil {
		return 0, fmt.Errorf("create comment: %w", err)
	}
	return vcs.CommentID(note.ID), nil
}

// EditComment implements vcs.Writer.
func (f *Forge) EditComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID, body string) error {
	_, _, err := f.api.Notes.UpdateMergeRequestNote(pr.Repo.ID, int64(pr.Number), int64(id),
		&gl.UpdateMergeRequestNoteOptions{Body: new(escapeQuickActions(body))}, gl.WithContext(ctx))
	return adapt.WrapError("edit comment", err)
}

// AddReaction implements vcs.Writer.
func (f *Forge) AddReaction(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) error {
	_, _, err := f.api.AwardEmoji.CreateMergeRequestAwardEmojiOnNote(pr.Repo.ID, int64(pr.Number), int64(id),
		&gl.CreateAwardEmojiOptions{Name: reactionEmoji}, gl.WithContext(ctx))
	if errors.Is(err, vcs.ErrNotFound) {
		// GitLab also returns 404 if the reaction already exists. In that case the note is readable.
		_, _, err = f.api.Notes.GetMergeRequestNote(pr.Repo.ID, int64(pr.Number), int64(id), gl.WithContext(ctx))
	}
	return adapt.WrapError("add reaction", err)
}

// UpsertIssue implements vcs.Writer.
func (f *Forge) UpsertIssue(ctx context.Context, repo vcs.Repo, issue vcs.Issue) error {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return err
	}
	issues, err := listAll(func(page gl.ListOptions) ([]*gl.Issue, *gl.Response, error) {
		options := &gl.ListProjectIssuesOptions{ListOptions: page, AuthorID: &currentUser.ID}
		return f.api.Issues.ListProjectIssues(repo.ID, options, gl.WithContext(ctx))
	})
	if err != nil {
		return fmt.Errorf("list issues: %w", err)
	}
	title, body := adapt.Truncate(issue.Title, maxFieldRunes), escapeQuickActions(issue.Body)
	i := slices.IndexFunc(issues, func(existing *gl.Issue) bool { return strings.HasPrefix(existing.Description, issue.Marker) })
	if i < 0 {
		if issue.Open {
			_, _, err = f.api.Issues.CreateIssue(repo.ID, &gl.CreateIssueOptions{Title: &title, Description: &body}, gl.WithContext(ctx))
		}
		return adapt.WrapError("create issue", err)
	}
	options := &gl.UpdateIssueOptions{Title: &title, Description: &body}
	switch isOpen := issues[i].State == "opened"; {
	case issue.Open && !isOpen:
		options.StateEvent = new("reopen")
	case !issue.Open && isOpen:
		options.StateEvent = new("close")
	case issues[i].Title == title && issues[i].Description == body:
		return nil
	}
	_, _, err = f.api.Issues.UpdateIssue(repo.ID, issues[i].IID, options, gl.WithContext(ctx))
	return adapt.WrapError("update issue", err)
}
