package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetHistory implements vcs.Reader.
func (f *Forge) GetHistory(ctx context.Context, pr vcs.PullRequest) (vcs.History, error) {
	owner, name := splitRepoName(pr.Repo)
	apiPR, _, err := f.newClient(ctx).GetPullRequest(owner, name, int64(pr.Number))
	if err != nil {
		return vcs.History{}, fmt.Errorf("read pull request %d: %w", pr.Number, err)
	}
	var activityLog []adapt.TimedPush
	if head := apiPR.Head; head != nil && head.Repository != nil && head.Name != "" {
		activityLog, err = f.listBranchPushes(ctx, vcs.Repo{Name: head.Repository.FullName}, head.Name)
		if err != nil && (!pr.Fork || !adapt.IsInaccessible(err)) {
			return vcs.History{}, err
		}
	}
	timeline, err := f.listTimelinePushes(ctx, pr)
	if err != nil {
		return vcs.History{}, err
	}
	history := vcs.History{Pushes: adapt.MergePushes(activityLog, timeline)}
	commits, err := listAll(func(page sdk.ListOptions) ([]commitResponse, *sdk.Response, error) {
		return getPage[commitResponse](ctx, f, pr.Repo, fmt.Sprintf("pulls/%d/commits?files=false&verification=false&", pr.Number), page.Page)
	})
	for _, commit := range commits {
		history.Commits = append(history.Commits, vcs.AuthoredCommit(commit))
	}
	return history, adapt.WrapError("list commits", err)
}

type commitResponse struct {
	Author vcs.User     `json:"author"`
	Commit gitid.Commit `json:"sha"`
}

// activity is an entry of a repository's activity feed.
type activity struct {
	ID        int64    `json:"id"`
	Operation string   `json:"op_type"`
	User      vcs.User `json:"act_user"`
	Ref       string   `json:"ref_name"`
	// Content is JSON for a push, and empty for the creation of a branch, which precedes its first push.
	Content   string    `json:"content"`
	CreatedAt time.Time `json:"created"`
}

// listBranchPushes returns the pushes to branch since its creation, oldest first.
func (f *Forge) listBranchPushes(ctx context.Context, repo vcs.Repo, branch string) ([]adapt.TimedPush, error) {
	var creation activity
	activities, err := adapt.ListAll(func(page int) ([]activity, int, error) {
		items, _, err := getPage[activity](ctx, f, repo, "activities/feeds?", page)
		if err != nil || len(items) == 0 {
			return nil, 0, err
		}
		oldestTime := items[len(items)-1].CreatedAt
		items = slices.DeleteFunc(items, func(item activity) bool { return item.Operation != "commit_repo" || item.Ref != "refs/heads/"+branch })
		for _, item := range items {
			if item.Content == "" && item.ID > creation.ID {
				creation = item
			}
		}
		// The feed is sorted newest first, but in no fixed order within a second.
		if oldestTime.Before(creation.CreatedAt) || page*pageSize >= adapt.MaxActivityEvents {
			return items, 0, nil
		}
		return items, page + 1, nil
	})
	slices.SortFunc(activities, func(a, b activity) int { return cmp.Compare(a.ID, b.ID) })
	var pushes []adapt.TimedPush
	for _, item := range activities {
		var content struct {
			HeadCommit struct {
				SHA gitid.Commit `json:"Sha1"`
			} `json:"HeadCommit"`
		}
		// Gitea truncates long content. The timeline then supplies the push.
		if item.ID > creation.ID && json.Unmarshal([]byte(item.Content), &content) == nil && content.HeadCommit.SHA != "" {
			pushes = append(pushes, adapt.TimedPush{Pusher: item.User, Head: content.HeadCommit.SHA, Time: item.CreatedAt})
		}
	}
	return pushes, adapt.WrapError("list the pushes to "+branch, err)
}

// listTimelinePushes returns the pushes in the timeline of pr, oldest first. A change of the base branch replaces them.
func (f *Forge) listTimelinePushes(ctx context.Context, pr vcs.PullRequest) ([]adapt.TimedPush, error) {
	type timelineEvent struct {
		Type      string    `json:"type"`
		User      vcs.User  `json:"user"`
		Body      string    `json:"body"`
		CreatedAt time.Time `json:"created_at"`
	}
	// The total count of this endpoint is that of the page.
	events, err := adapt.ListAll(func(page int) ([]timelineEvent, int, error) {
		items, _, err := getPage[timelineEvent](ctx, f, pr.Repo, fmt.Sprintf("issues/%d/timeline?", pr.Number), page)
		if len(items) == 0 {
			return nil, 0, err
		}
		return items, page + 1, err
	})
	var pushes []adapt.TimedPush
	for _, event := range events {
		// The last commit is the new head, also for a force push.
		var body struct {
			Commits []gitid.Commit `json:"commit_ids"`
		}
		if event.Type == "pull_push" && json.Unmarshal([]byte(event.Body), &body) == nil && len(body.Commits) > 0 {
			pushes = append(pushes, adapt.TimedPush{Pusher: event.User, Head: body.Commits[len(body.Commits)-1], Time: event.CreatedAt})
		}
	}
	return pushes, adapt.WrapError("read the timeline", err)
}

// getPage reads one page of a list under repo, for endpoints whose SDK method lacks an option or cannot decode the
// response. pathAndQuery ends with "?" or "&".
func getPage[T any](ctx context.Context, f *Forge, repo vcs.Repo, pathAndQuery string, page int) ([]T, *sdk.Response, error) {
	owner, name := splitRepoName(repo)
	address := fmt.Sprintf("%s/api/v1/repos/%s/%s/%spage=%d&limit=%d",
		f.info.URL, url.PathEscape(owner), url.PathEscape(name), pathAndQuery, page, pageSize)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("create the request: %w", err)
	}
	req.Header = http.Header{"Authorization": {"token " + f.config.Token}, "User-Agent": {"terrace"}}
	resp, err := f.httpClient.Do(req)
	if err != nil {
		return nil, nil, fmt.Errorf("read page %d: %w", page, err)
	}
	defer resp.Body.Close()
	var items []T
	err = json.NewDecoder(resp.Body).Decode(&items)
	return items, &sdk.Response{Response: resp}, adapt.WrapError("decode the response", err)
}
