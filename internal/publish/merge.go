package publish

import (
	"context"
	"crypto/rand"
	"errors"

	"terrace/internal/render"
	"terrace/internal/store"
	"terrace/vcs"
)

// maxMergeAttempts allows for a forge that is slow to register the last status.
const maxMergeAttempts = 4

// mergeIfApplied merges the pull request if automerge is on, every unit is applied, and the head is still the applied
// commit.
func (p *publishPass) mergeIfApplied(ctx context.Context, failureCount int) error {
	state := p.state
	if state.Analysis == nil || !state.Analysis.Rules.Automerge || !state.IsOpen() || !state.IsIdle() ||
		p.published.MergeAttemptHead == p.pullRequest.Head {
		return nil
	}
	_, applyStatus := render.BuildStatuses(p.view)
	if applyStatus.State != render.StatusSuccess || state.Workflow.AppliedHead != p.pullRequest.Head {
		return nil
	}
	err := p.forge.MergePullRequest(ctx, p.pullRequest)
	isRejected := errors.Is(err, vcs.ErrNotMergeable) || errors.Is(err, vcs.ErrForbidden)
	if err != nil && (!isRejected || failureCount+1 < maxMergeAttempts) {
		return err
	}
	p.published.MergeAttemptHead = p.pullRequest.Head
	if !isRejected {
		return nil
	}
	return p.Store.PullRequests.Update(ctx, state.ID, func(tx *store.Tx) error {
		body := render.FormatReply("All units are applied, but Terrace could not merge this pull request: %v. Merge it manually.", err)
		return tx.AddReply(ctx, render.FormatReplyMarker(rand.Text()), body)
	})
}
