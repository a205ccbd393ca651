package publish

import (
	"context"
	"errors"
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/vcs"
)

// supersedeHead fails the plan status that a push left pending on the previous head. The apply status is pending after
// nearly every push, so failSupersededStatuses handles it later, off the critical path.
func (p *publishPass) supersedeHead(ctx context.Context) error {
	published := p.published
	if published.Statuses[PlanStatus].State == vcs.Pending {
		if err := p.failStatus(ctx, published.StatusHead, PlanStatus, "Not planned"); err != nil {
			return err
		}
	}
	// A force push may have restored an earlier head.
	published.SupersededHeads = slices.DeleteFunc(published.SupersededHeads, func(head gitid.Commit) bool {
		return head == p.pullRequest.Head
	})
	if published.Statuses[ApplyStatus].State == vcs.Pending {
		published.SupersededHeads = append(published.SupersededHeads, published.StatusHead)
	}
	return nil
}

// failSupersededStatuses fails the apply statuses of earlier heads, once the current plan status is final or the pull
// request is idle.
func (p *publishPass) failSupersededStatuses(ctx context.Context) error {
	published := p.published
	if published.Statuses[PlanStatus].State == vcs.Pending && !p.state.IsIdle() {
		return nil
	}
	for ; len(published.SupersededHeads) > 0; published.SupersededHeads = published.SupersededHeads[1:] {
		if err := p.failStatus(ctx, published.SupersededHeads[0], ApplyStatus, "Not applied"); err != nil {
			return err
		}
	}
	return nil
}

// failStatus fails the status name of an earlier head, unless another pull request now has that head. The commit may no
// longer exist, so it logs every forge error except a rate limit, which it returns.
func (p *publishPass) failStatus(ctx context.Context, head gitid.Commit, name, outcome string) error {
	idsAtHead, err := p.Store.PullRequests.ListAtHead(ctx, p.state.Repo.Key, head)
	if err != nil {
		return err
	}
	if otherIDs := slices.DeleteFunc(idsAtHead, func(id pullrequest.ID) bool { return id == p.state.ID }); len(otherIDs) > 0 {
		return p.Store.Tasks.Enqueue(ctx, store.TaskPublish, otherIDs...)
	}
	status := vcs.Status{
		Name: name, State: vcs.Failure, Description: outcome + ": superseded by " + p.pullRequest.Head.Short(), URL: p.view.URL,
	}
	err = p.forge.SetStatus(ctx, p.pullRequest, head, status)
	if _, isRateLimited := errors.AsType[*vcs.RateLimitError](err); isRateLimited {
		return err
	} else if err != nil {
		p.Log.WarnContext(ctx, "could not update the status of a superseded head",
			"repo", p.state.Repo.FullName(), "pull", p.state.Number, "error", err)
	}
	return nil
}
