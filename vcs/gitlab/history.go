package gitlab

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// pushNotePattern matches the system note of a push, and captures the ID of its diff version. The link is at the end,
// after the commit titles, which users control.
var pushNotePattern = regexp.MustCompile(`(?s)^added \d+ commits?\n.*[?&]diff_id=(\d+)[^\s]*\s*$`)

// GetHistory implements vcs.Reader.
func (f *Forge) GetHistory(ctx context.Context, pr vcs.PullRequest) (vcs.History, error) {
	mr, err := f.getMergeRequest(ctx, pr, hasHead)
	if err != nil {
		return vcs.History{}, err
	}
	activityLog, err := f.listBranchPushes(ctx, mr.SourceProjectID, mr.SourceBranch)
	if err != nil && (!pr.Fork || !adapt.IsInaccessible(err)) {
		return vcs.History{}, err
	}
	timeline, err := f.listTimelinePushes(ctx, pr)
	if err != nil {
		return vcs.History{}, err
	}
	commits, err := f.listCommits(ctx, pr)
	return vcs.History{Pushes: adapt.MergePushes(activityLog, timeline), Commits: commits}, err
}

// listBranchPushes returns the pushes to branch since its creation, oldest first.
func (f *Forge) listBranchPushes(ctx context.Context, projectID int64, branch string) ([]adapt.TimedPush, error) {
	pushes, err := adapt.ListAll(func(page int) (pushes []adapt.TimedPush, nextPage int, err error) {
		options := &gl.ListProjectVisibleEventsOptions{Page: int64(page), PerPage: pageSize, Action: new(gl.PushedEventType)}
		events, resp, err := f.api.Events.ListProjectVisibleEvents(projectID, options, gl.WithContext(ctx))
		if err != nil {
			return nil, 0, fmt.Errorf("list the pushes to %s: %w", branch, err)
		}
		for _, event := range events {
			data := event.PushData
			if data.RefType != "branch" || data.Ref != branch || data.CommitTo == "" {
				continue
			}
			pushedAt, err := time.Parse(time.RFC3339, event.CreatedAt)
			if err != nil {
				return nil, 0, fmt.Errorf("parse the time of event %d: %w", event.ID, err)
			}
			pushes = append(pushes, adapt.TimedPush{Pusher: toUser(&event.Author), Head: gitid.Commit(data.CommitTo), Time: pushedAt})
			if data.Action == "created" {
				return pushes, 0, nil
			}
		}
		if page*pageSize >= adapt.MaxActivityEvents {
			return pushes, 0, nil
		}
		return pushes, int(resp.NextPage), nil
	})
	slices.Reverse(pushes)
	return pushes, err
}

// listTimelinePushes returns the diff versions of pr whose pusher a system note names, oldest first. The first version
// is attributed to the author.
func (f *Forge) listTimelinePushes(ctx context.Context, pr vcs.PullRequest) ([]adapt.TimedPush, error) {
	versions, err := f.listVersions(ctx, pr)
	if err != nil || len(versions) == 0 {
		return nil, err
	}
	notes, err := f.listNotes(ctx, pr)
	pushers := map[string]vcs.User{strconv.FormatInt(versions[0].ID, 10): pr.Author}
	for _, note := range notes {
		if match := pushNotePattern.FindStringSubmatch(note.Body); note.System && match != nil {
			pushers[match[1]] = vcs.User{ID: note.Author.ID, Login: note.Author.Username}
		}
	}
	var pushes []adapt.TimedPush
	for _, version := range versions {
		if pusher, found := pushers[strconv.FormatInt(version.ID, 10)]; found && version.HeadCommitSHA != "" {
			pushes = append(pushes, adapt.TimedPush{Pusher: pusher, Head: gitid.Commit(version.HeadCommitSHA), Time: derefOrZero(version.CreatedAt)})
		}
	}
	return pushes, err
}

const commitsQuery = `query($project: ID!, $iid: String!, $cursor: String) {
  project(fullPath: $project) {
    mergeRequest(iid: $iid) {
      commits(after: $cursor) { nodes { sha author { id username } } pageInfo { hasNextPage endCursor } }
    }
  }
}`

type commitsResponse struct {
	Project struct {
		MergeRequest struct {
			Commits struct {
				Nodes []struct {
					SHA    gitid.Commit `json:"sha"`
					Author graphQLUser  `json:"author"`
				} `json:"nodes"`
				PageInfo gl.PageInfo `json:"pageInfo"`
			} `json:"commits"`
		} `json:"mergeRequest"`
	} `json:"project"`
}

// listCommits uses GraphQL, because the REST API does not link a commit to an account.
func (f *Forge) listCommits(ctx context.Context, pr vcs.PullRequest) ([]vcs.AuthoredCommit, error) {
	variables := map[string]any{"project": pr.Repo.Name, "iid": strconv.Itoa(pr.Number)}
	var commits []vcs.AuthoredCommit
	for {
		response, err := queryGraphQL[commitsResponse](ctx, f.api, commitsQuery, variables)
		if err != nil {
			return nil, fmt.Errorf("list commits: %w", err)
		}
		page := response.Project.MergeRequest.Commits
		for _, node := range page.Nodes {
			commits = append(commits, vcs.AuthoredCommit{Author: node.Author.toUser(), Commit: node.SHA})
		}
		if !page.PageInfo.HasNextPage {
			return commits, nil
		}
		variables["cursor"] = page.PageInfo.EndCursor
	}
}
