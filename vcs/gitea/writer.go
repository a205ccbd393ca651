package gitea

import (
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// maxLineRunes is Gitea's limit for a title. It is also used for status descriptions.
const maxLineRunes = 255

// FindComment implements vcs.Reader.
func (f *Forge) FindComment(ctx context.Context, pr vcs.PullRequest, marker string) (vcs.CommentID, error) {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return 0, err
	}
	owner, name := splitRepoName(pr.Repo)
	// This endpoint ignores pagination and returns all comments.
	comments, _, err := f.newClient(ctx).ListIssueComments(owner, name, int64(pr.Number), sdk.ListIssueCommentOptions{})
	if err != nil {
		return 0, fmt.Errorf("list comments: %w", err)
	}
	for _, comment := range comments {
		if toUser(comment.Poster).ID == currentUser.ID && strings.HasPrefix(comment.Body, marker) {
			return vcs.CommentID(comment.ID), nil
		}
	}
	return 0, vcs.ErrNotFound
}

// CreateComment implements vcs.Writer.
func (f *Forge) CreateComment(ctx context.Context, pr vcs.PullRequest, body string) (vcs.CommentID, error) {
	owner, name := splitRepoName(pr.Repo)
	comment, _, err := f.newClient(ctx).CreateIssueComment(owner, name, int64(pr.Number), sdk.CreateIssueCommentOption{Body: body})
	if err != nil {
		return 0, fmt.Errorf("create comment: %w", err)
	}
	return vcs.CommentID(comment.ID), nil
}

// EditComment implements vcs.Writer.
func (f *Forge) EditComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID, body string) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newClient(ctx).EditIssueComment(owner, name, int64(id), sdk.EditIssueCommentOption{Body: body})
	return adapt.WrapError("edit comment", err)
}

// AddReaction implements vcs.Writer.
func (f *Forge) AddReaction(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newClient(ctx).PostIssueCommentReaction(owner, name, int64(id), "eyes")
	return adapt.WrapError("add reaction", err)
}

// SetStatus implements vcs.Writer.
func (f *Forge) SetStatus(ctx context.Context, pr vcs.PullRequest, commit gitid.Commit, status vcs.Status) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newClient(ctx).CreateStatus(owner, name, string(commit), sdk.CreateStatusOption{
		Context: status.Name, State: sdk.StatusState(status.State),
		Description: adapt.Truncate(status.Description, maxLineRunes), TargetURL: status.URL,
	})
	return adapt.WrapError("set status "+status.Name, err)
}

// UpsertIssue implements vcs.Writer.
func (f *Forge) UpsertIssue(ctx context.Context, repo vcs.Repo, issue vcs.Issue) error {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return err
	}
	issues, err := f.listBotIssues(ctx, repo)
	if err != nil {
		return err
	}
	owner, name := splitRepoName(repo)
	title, state := adapt.Truncate(issue.Title, maxLineRunes), sdk.StateClosed
	if issue.Open {
		state = sdk.StateOpen
	}
	i := slices.IndexFunc(issues, func(existing *sdk.Issue) bool { return strings.HasPrefix(existing.Body, issue.Marker) })
	switch {
	case i < 0 && issue.Open:
		_, _, err = f.newClient(ctx).CreateIssue(owner, name, sdk.CreateIssueOption{Title: title, Body: issue.Body})
	case i >= 0 && (issues[i].Title != title || issues[i].Body != issue.Body || issues[i].State != state):
		_, _, err = f.newClient(ctx).EditIssue(owner, name, issues[i].Index, sdk.EditIssueOption{Title: title, Body: &issue.Body, State: &state})
	}
	return adapt.WrapError("create or update issue", err)
}

func (f *Forge) listBotIssues(ctx context.Context, repo vcs.Repo) ([]*sdk.Issue, error) {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return nil, err
	}
	owner, name := splitRepoName(repo)
	issues, err := listAll(func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return f.newClient(ctx).ListRepoIssues(owner, name,
			sdk.ListIssueOption{ListOptions: page, State: sdk.StateAll, Type: sdk.IssueTypeIssue, CreatedBy: currentUser.Login})
	})
	return issues, adapt.WrapError("list issues", err)
}
