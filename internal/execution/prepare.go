package execution

import (
	"context"
	"errors"
	"fmt"

	"terrace/internal/analysis"
	"terrace/internal/config/serverrules"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/modules"
	"terrace/vcs"
)

// FormatRepositoryID returns the runner.RunSpec.Repository of the repository with forgeID on forge. It determines the
// units' paths, so it is the same after a rename or with a new database.
func FormatRepositoryID(forge vcs.Kind, forgeID int64) string {
	return fmt.Sprintf("%s/%d", forge, forgeID)
}

// prepareTask sets the BaseSpec and Policies of task, whose unit is in dir.
func (r *runAttempt) prepareTask(ctx context.Context, task *Task, dir unit.Dir) error {
	commit, err := r.resolveUnitCommit(ctx, task.Request.Unit)
	if err != nil {
		return err
	}
	originURL, err := r.repo.GetOriginURL(ctx)
	if err != nil {
		return err
	}
	login, err := r.repo.Forge.GetModuleLogin(ctx, r.state.Repo.Repo)
	if err != nil {
		return err
	}
	task.BaseSpec = runner.RunSpec{
		ID: fmt.Sprint(r.Lease.Run), Repository: FormatRepositoryID(r.state.Repo.Forge, r.state.Repo.ID), Commit: commit, Origin: originURL,
	}
	if login.Token != "" {
		task.BaseSpec.ModuleCredentials = modules.Credentials{URL: originURL, User: login.User, Token: login.Token}
	}

	if task.BaseSpec.Recovery, err = r.loadRecovery(ctx, task.Request); err != nil {
		return err
	}
	pr := r.state.Snapshot.PullRequest
	task.BaseSpec.RequirePersistentState = r.state.Mode == pullrequest.ModePullRequest &&
		r.state.Analysis.Rules.AllowsApply(pr.BaseBranch, pr.Repo.DefaultBranch)

	phase := serverrules.ApplyPhase
	if task.Request.Kind == rollout.PlanRun {
		phase = serverrules.PlanPhase
	}
	// Policies only gate an apply, and a drift check never applies.
	if phase == serverrules.PlanPhase && r.state.Mode != pullrequest.ModeDrift {
		if task.Policies, err = analysis.LoadPolicies(ctx, r.repo, r.dispatcher.Rules, r.state.Analysis); err != nil {
			return err
		}
	}
	task.BaseSpec.Credentials, err = r.loadCredentials(ctx, dir, phase)
	return err
}

func (r *runAttempt) loadCredentials(ctx context.Context, dir unit.Dir, phase serverrules.Phase) (runner.Credentials, error) {
	env, hasEntry, err := r.dispatcher.Rules.ResolveCredentials(ctx, r.state.Repo.Host, r.state.Repo.Name, dir, phase)
	if commandErr, isCommandError := errors.AsType[*serverrules.CommandError](err); isCommandError {
		r.Log.WarnContext(ctx, "a credentials command failed", "error", commandErr, "stderr", commandErr.Stderr)
	}
	return runner.Credentials{Env: env, IsExclusive: hasEntry}, err
}

// resolveUnitCommit returns the commit in which the unit unitID runs. It recreates the merge commit if this replica's
// mirror lacks it.
func (r *runAttempt) resolveUnitCommit(ctx context.Context, unitID unit.ID) (gitid.Commit, error) {
	source, commit := r.state.Analysis.GetSource(unitID), r.state.Analysis.Commit
	if source == r.state.Analysis.Source {
		if _, err := r.repo.Repo().Run(ctx, "cat-file", "-e", string(commit)); err == nil {
			return commit, nil
		}
	}
	return r.repo.MergeSource(ctx, source)
}
