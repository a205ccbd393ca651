package execution

import (
	"context"
	"log/slog"
	"time"

	"terrace/internal/config/serverrules"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
	"terrace/planner"
	"terrace/runner/bundle"
)

// Dispatcher prepares the server's leased runs and passes them to its Coordinator. It is safe for concurrent use.
type Dispatcher struct {
	Store        *store.Store
	Repositories *repository.Opener
	Planner      *planner.Planner
	Rules        *serverrules.Config
	Coordinator  *Coordinator
	// LogWriteTimeout limits each write of a run's log to the store.
	LogWriteTimeout time.Duration
}

// Attempt is one attempt to execute a run.
type Attempt struct {
	Lease *store.Lease
	// LeaseRemaining is passed to the run's launchers, which must stop their child processes even if this process is
	// suspended.
	LeaseRemaining func() time.Duration
	// BeginApply is the last check before an apply. If it returns an error, nothing is applied.
	BeginApply func(context.Context) error
	Log        *slog.Logger
}

// runAttempt is an Attempt in progress.
type runAttempt struct {
	Attempt

	dispatcher *Dispatcher
	state      *pullrequest.State
	repo       *repository.Repository
	result     Result
}

// Execute executes attempt on the pull request in state. It returns pullrequest.ErrSuperseded if the run is obsolete.
// The result is meaningful even with an error: it may contain an errored state.
func (d *Dispatcher) Execute(ctx context.Context, state *pullrequest.State, attempt Attempt) (Result, error) {
	r := &runAttempt{Attempt: attempt, dispatcher: d, state: state}
	err := r.prepareAndExecute(ctx)
	return r.result, err
}

func (r *runAttempt) prepareAndExecute(ctx context.Context) (err error) {
	task := Task{State: r.state, Request: r.Lease.Request}
	affected, isCurrent := task.FindAffectedUnit()
	// A run uses the current commit, and a fork's head may no longer be the commit that was authorized.
	if !isCurrent || r.state.Runs[affected.ID].Cancelled || r.state.IsPaused() {
		return pullrequest.ErrSuperseded
	}
	if r.repo, err = r.dispatcher.Repositories.Open(ctx, r.state.Repo); err != nil {
		return err
	}
	log := r.dispatcher.newRunLog(ctx, r.Lease.Run)
	defer log.close()
	task.Server = r.newServer(log)

	if err = r.prepareTask(ctx, &task, affected.Dir()); err == nil {
		err = r.executeRun(ctx, task, affected)
	}
	if err != nil && r.Lease.Attempt > 1 {
		r.repo.RepairMirror(ctx)
	}
	return err
}

func (r *runAttempt) executeRun(ctx context.Context, task Task, affected unit.Affected) (err error) {
	r.Log.InfoContext(ctx, "run started", "attempt", r.Lease.Attempt)
	// This also runs before the apply, since the state may have been copied after the plan.
	if affected.Change == unit.Removed {
		if err := r.findMoveTargets(ctx, task); err != nil {
			return err
		}
	}
	if task.Request.Kind == rollout.ApplyRun {
		r.result.Apply, err = r.dispatcher.Coordinator.Apply(ctx, task, affected)
		return err
	}
	r.result.Plan, err = r.dispatcher.Coordinator.Plan(ctx, task, affected, func(planBundle bundle.Bundle) error {
		// A plan created without the lock cannot be applied, so its bundle is not stored.
		if task.Request.Inputs.Lock == 0 {
			return nil
		}
		return r.dispatcher.Store.Artifacts.SaveBundle(ctx, r.Lease.Run, planBundle)
	})
	if err == nil && r.result.Plan.startsFromEmptyState {
		return r.rejectRelocatedState(ctx, task, affected)
	}
	return err
}
