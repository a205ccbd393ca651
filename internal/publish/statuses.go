package publish

import (
	"context"
	"errors"
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/store"
	"terrace/vcs"
)

// Names of the commit statuses.
const (
	PlanStatus  = "terrace/plan"
	ApplyStatus = "terrace/apply"
)

// setStatuses sets the pending statuses if isPending is true, and the final ones otherwise.
func (p *publishPass) setStatuses(ctx context.Context, isPending bool) error {
	if p.pullRequest.Head == "" || (p.state.Ended && p.published.StatusHead == "") {
		return nil
	}
	if p.published.StatusHead != p.pullRequest.Head {
		if err := p.supersedeHead(ctx); err != nil {
			return err
		}
		p.published.StatusHead, p.published.Statuses = p.pullRequest.Head, nil
	}
	if isOwner, err := p.checkHeadOwnership(ctx); !isOwner || err != nil {
		return err
	}
	if p.published.Statuses == nil {
		p.published.Statuses = map[string]vcs.Status{}
	}
	planStatus, applyStatus := render.BuildStatuses(p.view)
	// The plan status is set last, so that a client that waits for it also sees the apply status.
	for _, status := range []vcs.Status{p.newStatus(ApplyStatus, applyStatus), p.newStatus(PlanStatus, planStatus)} {
		if (status.State == vcs.Pending) != isPending {
			continue
		}
		if err := p.setStatus(ctx, status); err != nil {
			return err
		}
	}
	return nil
}

// checkHeadOwnership reports whether this pull request may set the head's statuses. Statuses belong to the commit, so a
// second pull request from the same branch could otherwise pass them for one that is not applied.
func (p *publishPass) checkHeadOwnership(ctx context.Context) (bool, error) {
	idsAtHead, err := p.Store.PullRequests.ListAtHead(ctx, p.state.Repo.Key, p.pullRequest.Head)
	if err != nil {
		return false, err
	}
	isOwner, wasOwner := len(idsAtHead) == 0 || idsAtHead[0] == p.state.ID, len(p.published.Statuses) > 0
	otherIDs := slices.DeleteFunc(idsAtHead, func(id pullrequest.ID) bool { return id == p.state.ID })
	if isOwner != wasOwner && len(otherIDs) > 0 {
		if err := p.Store.Tasks.Enqueue(ctx, store.TaskPublish, otherIDs...); err != nil {
			return false, err
		}
	}
	if !isOwner {
		p.published.Statuses = nil
	}
	return isOwner, nil
}

func (p *publishPass) setStatus(ctx context.Context, status vcs.Status) error {
	previous := p.published.Statuses[status.Name]
	// A change of description alone is deferred until the pull request is idle, or until the next sample of an apply.
	isDue := p.state.IsIdle() || (p.hasNewProgress && status.Name == ApplyStatus)
	if status == previous || (status.State == previous.State && !isDue) {
		if !p.forge.Info().StatusPerPipeline || !p.state.IsOpen() {
			return nil
		}
		return p.forge.SetStatus(ctx, p.pullRequest, p.pullRequest.Head, previous)
	}
	delete(p.published.Statuses, status.Name)
	if err := p.savePublication(ctx); err != nil {
		return err
	}
	if err := p.forge.SetStatus(ctx, p.pullRequest, p.pullRequest.Head, status); err != nil {
		return err
	}
	p.published.Statuses[status.Name] = status
	return nil
}

func (p *publishPass) newStatus(name string, status render.Status) vcs.Status {
	return vcs.Status{Name: name, State: vcs.StatusState(status.State), Description: status.Description, URL: p.view.URL}
}

// PassMergeQueueCommit sets both statuses of a merge queue's commit to success. A pull request enters the queue only
// after its own statuses have passed. It does nothing unless the forge confirms that commit is queued.
func (p *Publisher) PassMergeQueueCommit(ctx context.Context, repoKey int64, commit gitid.Commit) error {
	repo, err := p.Store.Repos.Get(ctx, repoKey)
	if err != nil {
		return err
	}
	forge, err := p.Forges.Get(repo.Forge)
	if err != nil {
		return err
	}
	isQueued, err := forge.IsMergeQueueCommit(ctx, repo.Repo, commit)
	if err != nil || !isQueued {
		return err
	}
	for _, name := range []string{PlanStatus, ApplyStatus} {
		status := vcs.Status{Name: name, State: vcs.Success, Description: "Checked on the pull request, before it was queued"}
		err = errors.Join(err, forge.SetStatus(ctx, vcs.PullRequest{Repo: repo.Repo}, commit, status))
	}
	return err
}
