package reconcile

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/rollout"
	"terrace/vcs"
)

// errPullRequestNotFound distinguishes a missing pull request from other missing forge objects, such as a reviewer.
var errPullRequestNotFound = errors.New("the pull request is deleted, or not visible to Terrace")

// fetchPullRequestState reads the pull request from the forge, fetches its branches and analyzes them. The analysis is
// nil if state.Analysis is still current.
func (r *Reconciler) fetchPullRequestState(
	ctx context.Context, repo *repository.Repository, state *pullrequest.State,
) (vcs.PullRequest, *pullrequest.Analysis, error) {
	// The branches rarely change between reconciles, so they are fetched concurrently with the API request.
	previousPR := state.Snapshot.PullRequest
	var baseTip gitid.Commit
	var fetchGroup sync.WaitGroup
	if previousPR.State == vcs.Open {
		// On failure baseTip stays empty, and the fetch below reports the error.
		fetchGroup.Go(func() { baseTip, _ = repo.FetchBranches(ctx, previousPR) })
	}
	pr, err := getPullRequest(ctx, repo.Forge, state)
	fetchGroup.Wait()
	if errors.Is(err, vcs.ErrNotFound) {
		return pr, nil, fmt.Errorf("%w: %w", errPullRequestNotFound, err)
	} else if err != nil {
		return pr, nil, err
	}
	if err := r.Store.Repos.Update(ctx, state.Repo, pr.Repo); err != nil {
		return pr, nil, err
	}
	// The repository may have been renamed to a name that is not on the allowlist.
	state.Repo.Name = pr.Repo.Name
	if repo, err = r.Repositories.Open(ctx, state.Repo); err != nil {
		return pr, nil, err
	}

	source := rollout.Source{Head: pr.Head}
	switch previous := state.Analysis; {
	case pr.State == vcs.Open && baseTip != "" && pr.BaseBranch == previousPR.BaseBranch:
		source.Base = baseTip
	case pr.State == vcs.Open:
		if source.Base, err = repo.FetchBranches(ctx, pr); err != nil {
			return pr, nil, err
		}
	case pr.State == vcs.Merged && previous != nil && previous.Source != (rollout.Source{Base: previous.LastUnmergedBase, Head: pr.Head}):
		// The previous analysis does not cover what was merged. The base branch now contains the merge, so use an earlier
		// base.
		source.Base = previous.LastUnmergedBase
	default:
		return pr, nil, nil
	}
	analysis, err := r.Analyzer.Analyze(ctx, repo, state, pr, source)
	if err != nil {
		repo.RepairMirror(ctx)
	}
	if state.Mode == pullrequest.ModeDrift {
		pr.Head = source.Base
	}
	return pr, analysis, err
}

func getPullRequest(ctx context.Context, forge vcs.Forge, state *pullrequest.State) (vcs.PullRequest, error) {
	if state.Mode != pullrequest.ModeDrift {
		return forge.GetPullRequest(ctx, state.Repo.Repo, state.Number)
	}
	repo, err := forge.GetRepo(ctx, state.Repo.Repo)
	return vcs.PullRequest{Repo: repo, Title: "Drift check", State: vcs.Open, BaseBranch: repo.DefaultBranch}, err
}
