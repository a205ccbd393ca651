package gitlab

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

const maxFieldRunes = 255

// pipeline is the target of a status. If ID is zero, GitLab finds or creates a pipeline for the commit and ref.
type pipeline struct {
	ID        int64
	ProjectID int64
	SHA       gitid.Commit
	Ref       string
}

// job is an external status or a GitLab CI job.
type job = gl.CommitStatus

func (p pipeline) hasJob(j *job) bool {
	if p.ID != 0 && j.PipelineID != 0 {
		return p.ID == j.PipelineID
	}
	return p.Ref == j.Ref
}

func isUnfinished(j *job) bool {
	return j.Status == string(gl.Pending) || j.Status == string(gl.Running)
}

// SetStatus implements vcs.Writer. GitLab cannot update the description of a status that remains pending.
func (f *Forge) SetStatus(ctx context.Context, pr vcs.PullRequest, commit gitid.Commit, status vcs.Status) error {
	desired := &job{Name: status.Name, Status: string(status.State), Description: adapt.Truncate(status.Description, maxFieldRunes)}
	if status.State == vcs.Failure {
		desired.Status = string(gl.Failed)
	}
	if len(status.URL) <= maxFieldRunes {
		desired.TargetURL = status.URL
	}
	err := f.setStatus(ctx, pr, commit, desired)
	if adapt.HasStatus(err, http.StatusConflict) {
		return &vcs.RateLimitError{RetryAfter: time.Second} // Another status update holds the commit's lock.
	}
	return adapt.WrapError("set status "+status.Name, err)
}

func (f *Forge) setStatus(ctx context.Context, pr vcs.PullRequest, commit gitid.Commit, desired *job) error {
	if pr.Number == 0 {
		return f.syncStatus(ctx, pipeline{ProjectID: pr.Repo.ID, SHA: commit}, desired, true)
	}
	mr, err := f.getMergeRequest(ctx, pr, hasHead)
	if err != nil {
		return err
	}
	source := pipeline{ProjectID: mr.SourceProjectID, SHA: commit, Ref: mr.SourceBranch}
	head, err := f.getHeadPipeline(ctx, mr, commit)
	if err == nil {
		head = cmp.Or(head, source)
		err = f.syncStatus(ctx, head, desired, true)
	}
	isFork := mr.SourceProjectID != pr.Repo.ID
	switch {
	case isFork && (errors.Is(err, vcs.ErrForbidden) || errors.Is(err, vcs.ErrNotFound)):
		// The bot has no write access to the fork, so set the status on the commit in the target project.
		return f.syncStatus(ctx, pipeline{ProjectID: pr.Repo.ID, SHA: commit, Ref: pr.HeadRef}, desired, true)
	case err == nil && !isFork && head.SHA != commit:
		return f.syncStatus(ctx, source, desired, false)
	default:
		return err
	}
}

// getHeadPipeline returns the head pipeline of mr, or the zero value if that pipeline is not for commit.
func (f *Forge) getHeadPipeline(ctx context.Context, mr *gl.MergeRequest, commit gitid.Commit) (pipeline, error) {
	reported := derefOrZero(mr.HeadPipeline) // It may belong to an earlier push.
	head := pipeline{ID: reported.ID, ProjectID: reported.ProjectID, SHA: gitid.Commit(reported.SHA), Ref: reported.Ref}
	if head.SHA == commit {
		return head, nil
	}
	if !strings.HasPrefix(head.Ref, "refs/merge-requests/") || strings.HasSuffix(head.Ref, "/head") {
		return pipeline{}, nil
	}
	// A merged-results pipeline runs on a merge of the head into the target branch.
	mergeCommit, _, err := f.api.Commits.GetCommit(head.ProjectID, string(head.SHA), nil, gl.WithContext(ctx))
	if err != nil || !slices.Contains(mergeCommit.ParentIDs, string(commit)) {
		return pipeline{}, adapt.WrapError("read the pipeline's commit", err)
	}
	return head, nil
}

// listJobs returns the latest jobs of every pipeline on target.SHA, oldest first.
func (f *Forge) listJobs(ctx context.Context, target pipeline, name string) ([]*job, error) {
	jobs, err := listAll(func(page gl.ListOptions) ([]*job, *gl.Response, error) {
		options := &gl.GetCommitStatusesOptions{ListOptions: page, Name: ptrIfNonZero(name)}
		return f.api.Commits.GetCommitStatuses(target.ProjectID, string(target.SHA), options, gl.WithContext(ctx))
	})
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.ID, b.ID) })
	return jobs, adapt.WrapError("list statuses", err)
}

// syncStatus completes Terrace's pending statuses on the commit in every pipeline, because one created before the CI
// pipeline existed would stay pending forever. If setInTarget is true, it also sets desired in target.
func (f *Forge) syncStatus(ctx context.Context, target pipeline, desired *job, setInTarget bool) error {
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return err
	}
	jobs, err := f.listJobs(ctx, target, desired.Name)
	if err != nil {
		return err
	}
	current := &job{}
	for _, existing := range jobs {
		if existing.Author.ID != currentUser.ID {
			continue
		}
		if isUnfinished(existing) && !isUnfinished(desired) {
			pendingPipeline := pipeline{ID: existing.PipelineID, ProjectID: target.ProjectID, SHA: target.SHA, Ref: existing.Ref}
			if err := f.createStatus(ctx, pendingPipeline, desired); err != nil {
				return err
			}
			existing.Status, existing.Description, existing.TargetURL = desired.Status, desired.Description, desired.TargetURL
		}
		if target.hasJob(existing) || target.Ref == "" {
			current = existing
		}
	}
	isUnchanged := current.Status == desired.Status && current.Description == desired.Description && current.TargetURL == desired.TargetURL
	if !setInTarget || isUnchanged || (isUnfinished(current) && isUnfinished(desired)) {
		return nil
	}
	return f.createStatus(ctx, target, desired)
}

func (f *Forge) createStatus(ctx context.Context, target pipeline, desired *job) error {
	options := &gl.SetCommitStatusOptions{
		Name: &desired.Name, State: gl.BuildStateValue(desired.Status), Description: &desired.Description,
		TargetURL: ptrIfNonZero(desired.TargetURL), Ref: ptrIfNonZero(target.Ref), PipelineID: ptrIfNonZero(target.ID),
	}
	_, _, err := f.api.Commits.SetCommitStatus(target.ProjectID, string(target.SHA), options, gl.WithContext(ctx))
	return adapt.WrapError("create commit status", err)
}

func ptrIfNonZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
