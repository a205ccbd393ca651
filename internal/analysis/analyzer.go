package analysis

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/serverrules"
	"terrace/internal/git/mirror"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
	"terrace/planner"
	"terrace/vcs"
)

// Analyzer analyzes the server's pull requests and drift checks. It is safe for concurrent use.
type Analyzer struct {
	planner *planner.Planner
	// untrustedPlanner has no environment variables. The set of affected units can depend on one, so the comment on an
	// unreviewed fork could otherwise leak a credential.
	untrustedPlanner *planner.Planner
	rules            *serverrules.Config
	locks            store.Locks
}

// NewAnalyzer returns an Analyzer that uses trustedPlanner for everything except unreviewed forks.
func NewAnalyzer(trustedPlanner *planner.Planner, serverRules *serverrules.Config, unitLocks store.Locks) *Analyzer {
	return &Analyzer{planner: trustedPlanner, untrustedPlanner: planner.New(planner.Options{}), rules: serverRules, locks: unitLocks}
}

// Analyze computes the affected units of source and the rules that apply to them. pr is the current state of the pull
// request on the forge. It returns nil if state.Analysis is still current.
func (a *Analyzer) Analyze(
	ctx context.Context, repo *repository.Repository, state *pullrequest.State, pr vcs.PullRequest, source rollout.Source,
) (*pullrequest.Analysis, error) {
	serverRules := a.rules.ResolveRules(state.Repo.Host, state.Repo.Name, repoconfig.File{})
	next := &pullrequest.Analysis{
		Source: source, LastUnmergedBase: source.Base, ScopeGeneration: state.Workflow.Scope.Generation,
		ServerRulesHash: hashJSON(serverRules), Rules: serverRules,
	}
	if previous := state.Analysis; previous != nil && state.Mode != pullrequest.ModeDrift &&
		previous.Source == source && previous.ScopeGeneration == next.ScopeGeneration && previous.ServerRulesHash == next.ServerRulesHash {
		return nil, nil
	}

	builder := Builder{Planner: a.planner, Repo: repo.Repo(), MergeSource: repo.MergeSource}
	if state.Workflow.IsUntrustedFork(pr) {
		builder.Planner = a.untrustedPlanner
	}
	var err error
	if next.Commit, err = repo.MergeSource(ctx, source); err == nil {
		err = a.analyzeMerge(ctx, repo, builder, state, next)
	} else if next.Problems = listMergeProblems(err); len(next.Problems) > 0 {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	if pr.State != vcs.Open || state.Mode == pullrequest.ModeDrift {
		return next, nil
	}
	return next, builder.findChangedUpstreams(ctx, state, next)
}

// analyzeMerge completes next, whose Commit is the merge of its Source.
func (a *Analyzer) analyzeMerge(
	ctx context.Context, repo *repository.Repository, builder Builder, state *pullrequest.State, next *pullrequest.Analysis,
) error {
	var diffGroup errgroup.Group
	if state.Mode != pullrequest.ModeDrift {
		diffGroup.Go(func() (err error) {
			next.Diff, err = mirror.ComputeDiffID(ctx, repo.Repo(), next.Source.Base, next.Source.Head)
			return err
		})
	}
	query := planner.Query{
		Base: next.Source.Base, Head: next.Commit, Include: state.ListIncludedUnits(), All: state.Mode == pullrequest.ModeDrift,
	}
	if err := errors.Join(builder.AddUnits(ctx, state, query, next), diffGroup.Wait()); err != nil {
		return err
	}
	if err := preserveUnmergedBase(ctx, repo, state.Analysis, next); err != nil {
		return err
	}
	if err := a.excludeLockedUnits(ctx, state, next); err != nil {
		return err
	}
	return a.addRules(ctx, repo, state.Repo, next)
}

func listMergeProblems(err error) []unit.Problem {
	if _, isUnrelated := errors.AsType[*mirror.UnrelatedError](err); isUnrelated {
		return []unit.Problem{{Cause: "The branch shares no history with the base branch. Rebase it."}}
	}
	conflict, isConflict := errors.AsType[*mirror.ConflictError](err)
	if !isConflict {
		return nil
	}
	const cause = "Merge conflict with the base branch. Merge or rebase, and push again."
	if len(conflict.Files) == 0 {
		return []unit.Problem{{Cause: cause}}
	}
	var problems []unit.Problem
	for _, file := range conflict.Files {
		problems = append(problems, unit.Problem{File: file, Cause: cause})
	}
	return problems
}

// preserveUnmergedBase carries previous.LastUnmergedBase over if the base already contains the pull request's changes, which
// happens before the forge reports the merge.
func preserveUnmergedBase(ctx context.Context, repo *repository.Repository, previous, analysis *pullrequest.Analysis) error {
	if previous == nil || previous.Source.Head != analysis.Source.Head {
		return nil
	}
	changedFiles, err := repo.Repo().Run(ctx, "diff-tree", "--name-only", string(analysis.Source.Base), string(analysis.Commit))
	if len(changedFiles) == 0 {
		analysis.LastUnmergedBase = previous.LastUnmergedBase
	}
	return err
}

// excludeLockedUnits excludes from a drift check the units that a pull request has locked.
func (a *Analyzer) excludeLockedUnits(ctx context.Context, state *pullrequest.State, analysis *pullrequest.Analysis) error {
	if state.Mode != pullrequest.ModeDrift {
		return nil
	}
	unitLocks, err := a.locks.List(ctx, state.Repo.Key)
	lockedUnits := map[unit.ID]bool{}
	for _, lock := range unitLocks {
		lockedUnits[lock.Unit] = lock.Holder != 0
	}
	analysis.ExcludeUnits(lockedUnits)
	return err
}
