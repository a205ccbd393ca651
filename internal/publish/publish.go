// Package publish performs all writes to the forges. It makes a pull request's comment, replies and statuses match its
// state, and is idempotent.
package publish

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/view"
	"terrace/vcs"
)

// Publisher writes to the configured forges.
type Publisher struct {
	Store  *store.Store
	Forges vcs.Forges
	Log    *slog.Logger
}

// publishPass is the state of one Publish call.
type publishPass struct {
	*Publisher

	forge       vcs.Forge
	state       *pullrequest.State
	pullRequest vcs.PullRequest
	view        view.Rollout
	// published is saved whenever the forge's content may have changed.
	published *pullrequest.Publication
	// hasNewProgress is true if this pass has sampled an apply's progress, or seen the apply end.
	hasNewProgress bool
}

// Publish updates the forge to match the pull request's state. The caller must hold the lease on task.
func (p *Publisher) Publish(ctx context.Context, task *store.Task) error {
	state, replies, err := p.Store.PullRequests.LoadWithReplies(ctx, task.PullRequestID)
	if err != nil {
		return err
	}
	forge, err := p.Forges.Get(state.Repo.Forge)
	if err != nil {
		return err
	}
	runOutputs, err := p.Store.Artifacts.LoadRunOutputs(ctx, state.ListVisibleRuns())
	if err != nil {
		return err
	}
	pass := &publishPass{
		Publisher: p, forge: forge, state: state, pullRequest: state.Snapshot.PullRequest, view: view.Build(state, runOutputs),
		published: &state.Published,
	}
	pass.pullRequest.Repo, pass.pullRequest.Number = state.Repo.Repo, state.Number
	pass.sampleApplyProgress(ctx)
	pass.updateSummary()

	if state.Mode == pullrequest.ModeDrift {
		err = pass.upsertDriftIssue(ctx)
	} else {
		err = pass.runPhases(ctx, replies, task.FailureCount)
	}
	return errors.Join(err, pass.savePublication(ctx))
}

// runPhases runs the phases in an order such that a status is pending before a reply announces work, and becomes final
// only after the comment and replies that it summarizes.
func (p *publishPass) runPhases(ctx context.Context, replies []store.Reply, failureCount int) error {
	for _, phase := range []func(context.Context) error{
		p.addReactions,
		func(ctx context.Context) error { return p.upsertOrDeferComment(ctx, len(replies) > 0) },
		p.publishRevision,
		func(ctx context.Context) error { return p.setStatuses(ctx, true) },
		func(ctx context.Context) error { return p.postReplies(ctx, replies) },
		func(ctx context.Context) error { return p.setStatuses(ctx, false) },
		p.failSupersededStatuses,
		p.scheduleProgressSample,
		func(ctx context.Context) error { return p.mergeIfApplied(ctx, failureCount) },
	} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

// upsertOrDeferComment writes the comment, or defers it during the debounce delay. If the write fails it still sets the
// pending statuses, so that a stale success does not remain.
func (p *publishPass) upsertOrDeferComment(ctx context.Context, hasReplies bool) error {
	if delay := p.getDebounceDelay(); delay > 0 && !hasReplies {
		return p.Store.Tasks.EnqueueAfter(ctx, store.TaskPublish, p.state.ID, delay)
	}
	err := p.upsertComment(ctx)
	if _, isRateLimited := errors.AsType[*vcs.RateLimitError](err); err == nil || isRateLimited {
		return err
	}
	return errors.Join(err, p.setStatuses(ctx, true))
}

// getDebounceDelay returns how much longer newly started plans may run before the comment shows them in progress. A
// typical push thus writes the comment once, and the forge's notification includes the plans.
func (p *publishPass) getDebounceDelay() time.Duration {
	const debounceDelay = 2 * time.Second
	planStatus, applyStatus := render.BuildStatuses(p.view)
	if !p.state.HasActiveRun(rollout.PlanRun) || planStatus.State != render.StatusPending || applyStatus.State != render.StatusPending {
		return 0
	}
	return debounceDelay - p.state.Now.Sub(p.published.BusySince)
}

func (p *publishPass) updateSummary() {
	summary := render.Summarize(p.view)
	p.published.Headline, p.published.Severity, p.published.Next = summary.Headline.String(), string(summary.Severity), nil
	if !summary.NextStep.IsZero() {
		for _, line := range append([]render.Text{summary.NextStep}, summary.Details...) {
			p.published.Next = append(p.published.Next, line.String())
		}
	}
	switch {
	case p.state.IsIdle():
		p.published.BusySince = time.Time{}
	case p.published.BusySince.IsZero() && p.state.Analysis != nil:
		p.published.BusySince = p.state.Now
	}
}

func (p *publishPass) savePublication(ctx context.Context) error {
	return p.Store.Outbox.SavePublication(ctx, p.state.ID, *p.published)
}

// publishRevision marks the revision as published. It first records the reviews that exist after the comment was
// written, so that none of them covers changes that this comment is the first to show.
func (p *publishPass) publishRevision(ctx context.Context) error {
	changes, hasChanges := p.state.GetPendingRevision()
	if !hasChanges {
		return nil
	}
	reviews, err := p.forge.ListReviews(ctx, p.pullRequest)
	if err != nil {
		return err
	}
	return p.Store.PullRequests.Update(ctx, p.state.ID, func(tx *store.Tx) error {
		for _, review := range reviews {
			if _, err := tx.RecordReview(ctx, review); err != nil {
				return err
			}
		}
		tx.State.PublishRevision(changes)
		return nil
	})
}

func hashText(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
