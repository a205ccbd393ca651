package service

import (
	"context"
	"errors"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
)

// PropagateBootstrap records the bootstrap of job in the repository's other open pull requests, which then replan
// their units that failed on a missing backend. A retry at most repeats those plans.
func (s *Service) PropagateBootstrap(ctx context.Context, job store.BootstrapJob) error {
	return s.forEachOtherPullRequest(ctx, job.Repo, job.PullRequestID, func(id pullrequest.ID) error {
		return s.UpdatePullRequest(ctx, id, func(tx *store.Tx) error {
			tx.State.RecordBootstrap()
			return nil
		})
	})
}

// PropagateApply records the apply of job in the repository's other open pull requests that read the unit's state,
// which then replan the units that depend on it. A retry at most repeats those plans.
func (s *Service) PropagateApply(ctx context.Context, job store.ApplyEndedJob) error {
	return s.forEachOtherPullRequest(ctx, job.Repo, job.PullRequestID, func(id pullrequest.ID) error {
		// A pull request that reads the state only after a later analysis loads the outputs again anyway.
		state, err := s.store.PullRequests.Load(ctx, id)
		if err != nil || !state.ReadsStateOf(job.Unit) {
			return err
		}
		return s.UpdatePullRequest(ctx, id, func(tx *store.Tx) error {
			tx.State.RecordExternalApply(job.Unit)
			return nil
		})
	})
}

// forEachOtherPullRequest calls visit for each open pull request of the repository repoKey except excludedID, and joins
// the errors.
func (s *Service) forEachOtherPullRequest(ctx context.Context, repoKey int64, excludedID pullrequest.ID, visit func(pullrequest.ID) error,
) error {
	summaries, err := s.store.PullRequests.ListForResync(ctx, repoKey)
	if err != nil {
		return err
	}
	var failures []error
	for _, other := range summaries {
		if other.ID != excludedID && !other.Ended && other.Number != pullrequest.DriftNumber {
			failures = append(failures, visit(other.ID))
		}
	}
	return errors.Join(failures...)
}
