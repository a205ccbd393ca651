package github

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	gh "github.com/google/go-github/v93/github"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const (
	maxDescriptionRunes = 140
	maxTitleRunes       = 256
)

// FindComment implements vcs.Reader.
func (f *Forge) FindComment(ctx context.Context, pr vcs.PullRequest, marker string) (vcs.CommentID, error) {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return 0, err
	}
	owner, name := splitRepoName(pr.Repo)
	comments, err := listAll(func(page gh.ListOptions) ([]*gh.IssueComment, *gh.Response, error) {
		return f.newRepoClient(pr.Repo).Issues.ListComments(ctx, owner, name, pr.Number, &gh.IssueListCommentsOptions{ListOptions: page})
	})
	if err != nil {
		return 0, fmt.Errorf("list comments: %w", err)
	}
	for _, comment := range comments {
		if comment.GetUser().GetID() == currentUser.ID && strings.HasPrefix(comment.GetBody(), marker) {
			return vcs.CommentID(comment.GetID()), nil
		}
	}
	return 0, vcs.ErrNotFound
}

// CreateComment implements vcs.Writer.
func (f *Forge) CreateComment(ctx context.Context, pr vcs.PullRequest, body string) (vcs.CommentID, error) {
	owner, name := splitRepoName(pr.Repo)
	comment, _, err := f.newRepoClient(pr.Repo).Issues.CreateComment(ctx, owner, name, pr.Number, gh.IssueCommentRequest{Body: body})
	return vcs.CommentID(comment.GetID()), adapt.WrapError("create comment", err)
}

// EditComment implements vcs.Writer.
func (f *Forge) EditComment(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID, body string) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newRepoClient(pr.Repo).Issues.UpdateComment(ctx, owner, name, int64(id), gh.IssueCommentRequest{Body: body})
	return adapt.WrapError("edit comment", err)
}

// AddReaction implements vcs.Writer.
func (f *Forge) AddReaction(ctx context.Context, pr vcs.PullRequest, id vcs.CommentID) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newRepoClient(pr.Repo).Reactions.CreateIssueCommentReaction(ctx, owner, name, int64(id), "eyes")
	return adapt.WrapError("add reaction", err)
}

// SetStatus implements vcs.Writer.
func (f *Forge) SetStatus(ctx context.Context, pr vcs.PullRequest, commit gitid.Commit, status vcs.Status) error {
	// GitHub rejects a description that contains a four-byte character, such as most emoji.
	description := strings.Map(func(r rune) rune {
		if utf8.RuneLen(r) == utf8.UTFMax {
			return utf8.RuneError
		}
		return r
	}, adapt.Truncate(status.Description, maxDescriptionRunes))
	request := gh.RepoStatus{Context: &status.Name, State: new(string(status.State)), Description: &description}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newRepoClient(pr.Repo).Repositories.CreateStatus(ctx, owner, name, string(commit), request)
	return adapt.WrapError("set status "+status.Name, err)
}

// UpsertIssue implements vcs.Writer.
func (f *Forge) UpsertIssue(ctx context.Context, repo vcs.Repo, issue vcs.Issue) error {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return err
	}
	if repo, err = f.GetRepo(ctx, repo); err != nil {
		return err
	}
	owner, name := splitRepoName(repo)
	issues, err := listAll(func(page gh.ListOptions) ([]*gh.Issue, *gh.Response, error) {
		options := &gh.IssueListByRepoOptions{Creator: currentUser.Login, State: "all", ListOptions: page}
		return f.newRepoClient(repo).Issues.ListByRepo(ctx, owner, name, options)
	})
	if err != nil {
		return fmt.Errorf("list issues: %w", err)
	}
	title, state := adapt.Truncate(issue.Title, maxTitleRunes), "closed"
	if issue.Open {
		state = "open"
	}
	i := slices.IndexFunc(issues, func(existing *gh.Issue) bool {
		return !existing.IsPullRequest() && existing.GetUser().GetID() == currentUser.ID && strings.HasPrefix(existing.GetBody(), issue.Marker)
	})
	switch {
	case i < 0 && issue.Open:
		_, _, err = f.newRepoClient(repo).Issues.Create(ctx, owner, name, gh.CreateIssueRequest{Title: title, Body: &issue.Body})
	case i >= 0 && (issues[i].GetTitle() != title || issues[i].GetBody() != issue.Body || issues[i].GetState() != state):
		request := gh.UpdateIssueRequest{Title: &title, Body: &issue.Body, State: &state}
		_, _, err = f.newRepoClient(repo).Issues.Update(ctx, owner, name, issues[i].GetNumber(), request)
	}
	return adapt.WrapError("create or update issue", err)
}
