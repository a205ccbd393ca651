package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Runs stores plan and apply runs, and their leases.
type Runs struct{ *database }

// RunState is the lifecycle state of a run.
type RunState string

// Run states.
const (
	Queued      RunState = "queued"
	Running     RunState = "running"
	Succeeded   RunState = "succeeded"
	Failed      RunState = "failed"
	Cancelled   RunState = "cancelled"
	Interrupted RunState = "interrupted"
)

// Lease is a claim on a run.
type Lease struct {
	Run           rollout.RunID
	PullRequestID pullrequest.ID
	Request       rollout.RunRequest
	// Attempt starts at 1.
	Attempt int
	// QueueDuration is the time since the run was queued.
	QueueDuration time.Duration

	holder string
}

// QueuedRun is a run that no worker has claimed.
type QueuedRun struct {
	Unit unit.ID
	Kind rollout.RunKind
	// Forge and ForgeID identify the repository.
	Forge   vcs.Kind
	ForgeID int64
	// IsApplyQueued means that an apply of Unit is queued in any pull request of the repository.
	IsApplyQueued bool
}

// GetQueued returns the run, or nil if it is not queued.
func (s Runs) GetQueued(ctx context.Context, id rollout.RunID) (*QueuedRun, error) {
	row, err := s.queries.GetQueuedRun(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return new(QueuedRun(row)), nil
}

// Claim leases the run for leaseDuration, or returns nil if it is not queued. Cancelling the run then cancels the
// job jobID.
func (s Runs) Claim(ctx context.Context, id rollout.RunID, jobID int64, leaseDuration time.Duration) (*Lease, error) {
	holder := rand.Text()
	row, err := s.queries.ClaimRun(ctx, query.ClaimRunParams{ID: id, JobID: jobID, Holder: holder, LeaseSeconds: leaseDuration.Seconds()})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &Lease{
		Run: id, PullRequestID: row.PullRequestID, Request: row.Request, Attempt: int(row.Attempts),
		QueueDuration: convertSeconds(row.QueuedSeconds), holder: holder,
	}, nil
}

// Renew extends lease by leaseDuration, and reports whether the run has been cancelled.
func (s Runs) Renew(ctx context.Context, lease *Lease, leaseDuration time.Duration) (cancelled bool, err error) {
	cancelled, err = s.queries.RenewRun(ctx, query.RenewRunParams{ID: lease.Run, Holder: lease.holder, LeaseSeconds: leaseDuration.Seconds()})
	if errors.Is(err, pgx.ErrNoRows) {
		return false, ErrLeaseLost
	}
	return cancelled, err
}

// ClaimExpired claims the runs whose lease has expired, after gracePeriod as well if they had begun to apply. The
// caller gets a new lease under which to finish each.
func (s Runs) ClaimExpired(ctx context.Context, leaseDuration, gracePeriod time.Duration) ([]*Lease, error) {
	holder := rand.Text()
	rows, err := s.queries.ClaimExpiredRuns(ctx, query.ClaimExpiredRunsParams{
		Holder: holder, LeaseSeconds: leaseDuration.Seconds(), GraceSeconds: gracePeriod.Seconds(),
	})
	leases := make([]*Lease, len(rows))
	for i, row := range rows {
		leases[i] = &Lease{Run: row.ID, PullRequestID: row.PullRequestID, Request: row.Request, Attempt: int(row.Attempts), holder: holder}
	}
	return leases, err
}

// StartRuns creates and enqueues a run for each of requests.
func (t *Tx) StartRuns(ctx context.Context, requests []rollout.RunRequest) error {
	state := t.State
	runs := make([]rollout.Run, len(requests))
	for i, request := range requests {
		id, err := t.queries.AddRun(ctx, query.AddRunParams{
			RepoID: state.Repo.Key, PullRequestID: state.ID, Unit: request.Unit, Kind: request.Kind, Head: state.Snapshot.PullRequest.Head,
			Request: request,
		})
		if err != nil {
			return err
		}
		runs[i] = rollout.Run{ID: id, Request: request}
		state.Runs[request.Unit] = runs[i]
	}
	return t.enqueueRuns(ctx, runs, 0)
}

func (t *Tx) enqueueRuns(ctx context.Context, runs []rollout.Run, delay time.Duration) error {
	if len(runs) == 0 {
		return nil
	}
	isExpress := t.State.IsExpress()
	var jobs, expressJobs []river.InsertManyParams
	ids := make([]int64, len(runs))
	for i, run := range runs {
		ids[i] = int64(run.ID)
		options := newRunJobOptions(pullrequest.GetRunPriority(run.Request.Kind, isExpress, t.State.Mode == pullrequest.ModeDrift))
		if delay > 0 {
			options.ScheduledAt = t.State.Now.Add(delay)
		}
		jobs = append(jobs, river.InsertManyParams{Args: RunJob{Run: run.ID}, InsertOpts: &options})
		if expressOptions := options; isExpress {
			expressOptions.Queue = QueueExpress
			expressJobs = append(expressJobs, river.InsertManyParams{Args: RunJob{Run: run.ID}, InsertOpts: &expressOptions})
		}
	}
	results, err := t.db.jobs.InsertManyTx(ctx, t.tx, append(jobs, expressJobs...))
	if err != nil {
		return fmt.Errorf("enqueue runs %v: %w", ids, err)
	}
	jobIDs := make([]int64, len(runs))
	for i := range runs {
		jobIDs[i] = results[i].Job.ID
	}
	return t.queries.SetRunJobs(ctx, query.SetRunJobsParams{RunIDs: ids, JobIDs: jobIDs})
}

// CancelRun ends the unit's run immediately if it is queued, and requests its interruption if it is running.
func (t *Tx) CancelRun(ctx context.Context, unitID unit.ID) error {
	run := t.State.Runs[unitID]
	row, err := t.queries.CancelRun(ctx, run.ID)
	if err != nil {
		return err
	}
	if row.Finished {
		delete(t.State.Runs, unitID)
		return nil
	}
	run.Cancelled = true
	t.State.Runs[unitID] = run
	if _, err := t.db.jobs.JobCancelTx(ctx, t.tx, row.JobID); err != nil && !errors.Is(err, river.ErrNotFound) {
		return fmt.Errorf("cancel job %d of run %d: %w", row.JobID, run.ID, err)
	}
	return nil
}

// GetLeasedRun returns the leased run, or ErrLeaseLost if it has ended.
func (t *Tx) GetLeasedRun(lease *Lease) (rollout.Run, error) {
	run, isActive := t.State.Runs[lease.Request.Unit]
	if !isActive || run.ID != lease.Run {
		return run, ErrLeaseLost
	}
	return run, nil
}

// BeginApply records that the leased run is applying its plan. It succeeds at most once per plan.
func (t *Tx) BeginApply(ctx context.Context, lease *Lease) error {
	return checkLease(t.queries.BeginApply(ctx, query.BeginApplyParams{
		ID: lease.Run, Holder: lease.holder, PlanID: int64(lease.Request.PlanID),
	}))
}

// FinishRun ends the leased run with state.
func (t *Tx) FinishRun(ctx context.Context, lease *Lease, state RunState) error {
	return checkLease(t.queries.FinishRun(ctx, query.FinishRunParams{ID: lease.Run, Holder: lease.holder, State: string(state)}))
}

// RequeueRun makes the leased run available to any replica after delay. The run must not have begun to apply. attempts
// is the number of attempts that count as used.
func (t *Tx) RequeueRun(ctx context.Context, lease *Lease, attempts int, delay time.Duration) error {
	if err := checkLease(
		t.queries.RequeueRun(ctx, query.RequeueRunParams{ID: lease.Run, Holder: lease.holder, Attempts: int32(attempts)}),
	); err != nil {
		return err
	}
	run := t.State.Runs[lease.Request.Unit]
	run.Running = false
	t.State.Runs[lease.Request.Unit] = run
	return t.enqueueRuns(ctx, []rollout.Run{run}, delay)
}

// RequeueOrphaned enqueues a new job for each run whose job was taken by a replica that exited before claiming the
// run.
func (s Runs) RequeueOrphaned(ctx context.Context, tolerance time.Duration) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		runs, err := queries.ListOverdueRuns(ctx, tolerance.Seconds())
		if err != nil || len(runs) == 0 {
			return err
		}
		var params query.SetRunJobsParams
		for _, run := range runs {
			job, err := s.jobs.JobGetTx(ctx, tx, run.JobID)
			if err != nil && !errors.Is(err, river.ErrNotFound) {
				return fmt.Errorf("get job %d of run %d: %w", run.JobID, run.ID, err)
			}
			if err != nil || (job.State != rivertype.JobStateAvailable && job.State != rivertype.JobStateScheduled) {
				options := newRunJobOptions(pullrequest.GetRunPriority(run.Kind, false, run.PullRequestNumber == pullrequest.DriftNumber))
				result, err := s.jobs.InsertTx(ctx, tx, RunJob{Run: run.ID}, &options)
				if err != nil {
					return fmt.Errorf("requeue run %d: %w", run.ID, err)
				}
				job = result.Job
			}
			params.RunIDs, params.JobIDs = append(params.RunIDs, int64(run.ID)), append(params.JobIDs, job.ID)
		}
		return queries.SetRunJobs(ctx, params)
	})
}

func newRunJobOptions(priority int) river.InsertOpts {
	return river.InsertOpts{Queue: QueueRuns, MaxAttempts: 1, Priority: priority}
}
