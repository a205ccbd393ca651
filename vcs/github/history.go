package github

import (
	"context"
	"fmt"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetHistory implements vcs.Reader. It has no pushes if the head is in a fork that Terrace cannot read.
func (f *Forge) GetHistory(ctx context.Context, pr vcs.PullRequest) (vcs.History, error) {
	apiPR, err := f.getPullRequestByName(ctx, pr.Repo, pr.Number)
	if err != nil {
		return vcs.History{}, err
	}
	var history vcs.History
	if head := apiPR.GetHead(); head.GetRepo() != nil {
		history.Pushes, err = listPushes(ctx, f.newRepoClient(pr.Repo), toRepo(head.GetRepo(), 0), head.GetRef())
		if err != nil && (!pr.Fork || !adapt.IsInaccessible(err)) {
			return vcs.History{}, err
		}
	}
	owner, name := splitRepoName(pr.Repo)
	commits, err := listAll(func(page gh.ListOptions) ([]*gh.RepositoryCommit, *gh.Response, error) {
		return f.newRepoClient(pr.Repo).PullRequests.ListCommits(ctx, owner, name, pr.Number, &page)
	})
	for _, commit := range commits {
		history.Commits = append(history.Commits, vcs.AuthoredCommit{Author: toUser(commit.Author), Commit: gitid.Commit(commit.GetSHA())})
	}
	return history, adapt.WrapError("list commits", err)
}

// listPushes returns the pushes to branch, oldest first. It omits those to an earlier branch of the same name, unless
// that branch was restored.
func listPushes(ctx context.Context, client *gh.Client, repo vcs.Repo, branch string) ([]vcs.Push, error) {
	owner, name := splitRepoName(repo)
	options := &gh.ListRepositoryActivityOptions{Ref: "refs/heads/" + branch, PerPage: pageSize}
	var pushes []vcs.Push
	var createdHead string
	for activity, err := range client.Repositories.ListRepositoryActivitiesIter(ctx, owner, name, options) {
		if err != nil {
			return nil, fmt.Errorf("list the pushes to %s: %w", branch, err)
		}
		if activity.ActivityType == "branch_deletion" {
			continue
		}
		if createdHead != "" && activity.After != createdHead {
			break
		}
		pusher := vcs.User{ID: activity.GetActor().GetID(), Login: activity.GetActor().GetLogin()}
		pushes, createdHead = append(pushes, vcs.Push{Pusher: pusher, Head: gitid.Commit(activity.After)}), ""
		if activity.ActivityType == "branch_creation" {
			createdHead = activity.After
		}
	}
	slices.Reverse(pushes)
	return pushes, nil
}
