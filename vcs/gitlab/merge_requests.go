package gitlab

import (
	"context"
	"fmt"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

func toPullRequest(m *gl.BasicMergeRequest, repo vcs.Repo) vcs.PullRequest {
	// A merge request is "locked" while it is being merged, and counts as open until the merge succeeds.
	state := vcs.Open
	if m.State == string(vcs.Merged) || m.State == string(vcs.Closed) {
		state = vcs.PullRequestState(m.State)
	}
	return vcs.PullRequest{
		Repo: repo, Number: int(m.IID), Title: m.Title, URL: m.WebURL, Author: toUser(m.Author),
		State: state, Draft: m.Draft, Fork: m.SourceProjectID != repo.ID,
		Head: gitid.Commit(m.SHA), HeadRef: fmt.Sprintf("refs/merge-requests/%d/head", m.IID), BaseBranch: m.TargetBranch,
	}
}

// getMergeRequest fetches a merge request, retrying briefly while it is open and isReady returns false.
func (f *Forge) getMergeRequest(ctx context.Context, pr vcs.PullRequest, isReady func(*gl.MergeRequest) bool) (*gl.MergeRequest, error) {
	var mr *gl.MergeRequest
	err := adapt.RetryUntilReady(ctx, func() (done bool, err error) {
		mr, _, err = f.api.MergeRequests.GetMergeRequest(pr.Repo.ID, int64(pr.Number), nil, gl.WithContext(ctx))
		return err != nil || mr.State != "opened" || isReady(mr), err //nolint:wrapcheck // It is wrapped below.
	})
	return mr, adapt.WrapError(fmt.Sprintf("read merge request %d", pr.Number), err)
}

func hasHead(mr *gl.MergeRequest) bool { return mr.SHA != "" }

// GetPullRequest implements vcs.Reader.
func (f *Forge) GetPullRequest(ctx context.Context, repo vcs.Repo, number int) (vcs.PullRequest, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return vcs.PullRequest{}, err
	}
	mr, err := f.getMergeRequest(ctx, vcs.PullRequest{Repo: repo, Number: number}, hasHead)
	if err != nil {
		return vcs.PullRequest{}, err
	}
	pr := toPullRequest(&mr.BasicMergeRequest, repo)
	if pr.State == vcs.Open && !hasHead(mr) {
		return vcs.PullRequest{}, fmt.Errorf("read merge request %d: GitLab has not set its head commit yet", number)
	}
	return pr, nil
}

// ListOpenPullRequests implements vcs.Reader.
func (f *Forge) ListOpenPullRequests(ctx context.Context, repo vcs.Repo) ([]vcs.PullRequest, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return nil, err
	}
	mrs, err := listAll(func(page gl.ListOptions) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		options := &gl.ListProjectMergeRequestsOptions{ListOptions: page, State: new("opened"), Sort: new("asc")}
		return f.api.MergeRequests.ListProjectMergeRequests(repo.ID, options, gl.WithContext(ctx))
	})
	prs := make([]vcs.PullRequest, len(mrs))
	for i, mr := range mrs {
		prs[i] = toPullRequest(mr, repo)
	}
	return prs, adapt.WrapError("list open merge requests", err)
}

// MergePullRequest implements vcs.Writer.
func (f *Forge) MergePullRequest(ctx context.Context, pr vcs.PullRequest) error {
	if pr.Head == "" {
		return adapt.ErrNoHead
	}
	_, _, err := f.api.MergeRequests.AcceptMergeRequest(pr.Repo.ID, int64(pr.Number),
		&gl.AcceptMergeRequestOptions{SHA: new(string(pr.Head))}, gl.WithContext(ctx))
	return adapt.WrapMergeError(err)
}

// ListMergeBlockers implements vcs.Reader. GitLab reports one reason at a time, and the pipeline last.
func (f *Forge) ListMergeBlockers(ctx context.Context, pr vcs.PullRequest, ownStatuses []string) ([]string, error) {
	isChecked := func(mr *gl.MergeRequest) bool {
		return !slices.Contains([]string{"preparing", "unchecked", "checking", "approvals_syncing"}, mr.DetailedMergeStatus)
	}
	mr, err := f.getMergeRequest(ctx, pr, isChecked)
	if err != nil {
		return nil, err
	}
	blockersByStatus := map[string]string{
		"draft_status": adapt.BlockerDraft, "conflict": adapt.BlockerConflicts, "need_rebase": adapt.BlockerBehindBase,
		"not_approved": adapt.BlockerApproval, "requested_changes": adapt.BlockerChangesRequested,
		"discussions_not_resolved": adapt.BlockerOpenThreads,
	}
	switch status := mr.DetailedMergeStatus; {
	case status == "mergeable":
		return nil, nil
	case status == "ci_must_pass" || status == "ci_still_running":
		return f.listPipelineBlockers(ctx, mr, ownStatuses)
	case !isChecked(mr):
		return []string{"GitLab is still checking whether it can be merged"}, nil
	case blockersByStatus[status] != "":
		return []string{blockersByStatus[status]}, nil
	default:
		return []string{fmt.Sprintf("GitLab gives its merge status as %q", status)}, nil
	}
}

func (f *Forge) listPipelineBlockers(ctx context.Context, mr *gl.MergeRequest, ownStatuses []string) ([]string, error) {
	head, err := f.getHeadPipeline(ctx, mr, gitid.Commit(mr.SHA))
	if err != nil {
		return nil, err
	}
	if head.ID == 0 {
		return []string{"it has no pipeline for its head commit"}, nil
	}
	jobs, err := f.listJobs(ctx, head, "")
	if err != nil {
		return nil, err
	}
	var blockers []string
	for _, job := range jobs {
		passed := job.Status == string(gl.Success) || job.Status == string(gl.Skipped) || job.AllowFailure
		if head.hasJob(job) && !passed && !slices.Contains(ownStatuses, job.Name) {
			blockers = append(blockers, adapt.FormatCheckBlocker(job.Name))
		}
	}
	// A pipeline whose configuration is broken fails with no job at all.
	if !slices.ContainsFunc(jobs, head.hasJob) {
		return []string{"its pipeline has not passed"}, nil
	}
	return blockers, nil
}

// IsMergeQueueCommit implements vcs.Reader. Terrace does not set statuses on merge trains.
func (*Forge) IsMergeQueueCommit(context.Context, vcs.Repo, gitid.Commit) (bool, error) {
	return false, nil
}
