package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
)

// Tasks stores the requests for reconciles and publishes, and their leases.
type Tasks struct{ *database }

// ErrLeaseLost means that the lease has expired or another worker has claimed it.
var ErrLeaseLost = errors.New("the lease has expired")

// TaskKind is a kind of work on a pull request that only one replica performs at a time.
type TaskKind string

// Task kinds.
const (
	TaskReconcile TaskKind = QueueReconcile
	TaskPublish   TaskKind = QueuePublish
)

// Task is a claimed task.
type Task struct {
	PullRequestID pullrequest.ID
	Kind          TaskKind
	// FailureCount is the number of consecutive failed attempts.
	FailureCount int

	holder     string
	generation int64
}

// TaskGeneration identifies one request for a task, so that Tasks.GetProgress can tell whether the task has run since.
type TaskGeneration struct {
	pullRequestID pullrequest.ID
	kind          TaskKind
	generation    int64
}

// Enqueue requests one more execution of the task for each pull request in ids, starting after this call.
func (s Tasks) Enqueue(ctx context.Context, kind TaskKind, ids ...pullrequest.ID) error {
	return s.withTx(ctx, func(tx pgx.Tx, _ *query.Queries) error { return s.enqueueTasks(ctx, tx, kind, 0, ids...) })
}

// EnqueueAfter is Enqueue with a delay.
func (s Tasks) EnqueueAfter(ctx context.Context, kind TaskKind, id pullrequest.ID, delay time.Duration) error {
	return s.withTx(ctx, func(tx pgx.Tx, _ *query.Queries) error { return s.enqueueTasks(ctx, tx, kind, delay, id) })
}

// Request is Enqueue without a job, for a caller that runs the task itself or waits for it.
func (s Tasks) Request(ctx context.Context, kind TaskKind, id pullrequest.ID) (TaskGeneration, error) {
	rows, err := s.queries.RequestTasks(ctx, query.RequestTasksParams{Kind: string(kind), PullRequestIDs: []int64{int64(id)}})
	if err != nil {
		return TaskGeneration{}, err
	}
	return TaskGeneration{pullRequestID: id, kind: kind, generation: rows[0].Generation}, nil
}

// TaskProgress is the status of a task relative to a TaskGeneration.
type TaskProgress struct {
	Done bool
	// RetryDelay is the time until the task can be claimed, after a failure or, if Failed is false, a rate limit.
	RetryDelay time.Duration
	Failed     bool
}

// GetProgress returns the status of the task that request identifies.
func (s Tasks) GetProgress(ctx context.Context, request TaskGeneration) (TaskProgress, error) {
	row, err := s.queries.GetTaskProgress(ctx, query.GetTaskProgressParams{PullRequestID: request.pullRequestID, Kind: string(request.kind)})
	return TaskProgress{
		Done: row.DoneGeneration >= request.generation, RetryDelay: convertSeconds(row.RetryDelaySeconds), Failed: row.FailureCount > 0,
	}, err
}

// enqueueTasks inserts a job only for a task that has none. EnqueueDue picks up a delayed or deferred task, and
// the holder of a running task repeats it.
func (s *database) enqueueTasks(ctx context.Context, tx pgx.Tx, kind TaskKind, delay time.Duration, ids ...pullrequest.ID) error {
	if len(ids) == 0 {
		return nil
	}
	rows, err := s.queries.WithTx(tx).RequestTasks(ctx, query.RequestTasksParams{
		Kind: string(kind), DelaySeconds: delay.Seconds(), Enqueue: delay == 0, PullRequestIDs: convertIDs(ids),
	})
	if err != nil {
		return err
	}
	var jobs []river.JobArgs
	for _, row := range rows {
		if row.NeedsJob {
			jobs = append(jobs, TaskJob{PullRequestID: row.PullRequestID, Task: kind})
		}
	}
	return s.enqueueJobs(ctx, tx, jobs...)
}

// EnqueueDue inserts a job for each task whose delay has passed, whose lease has expired, or whose last job has
// not claimed it within tolerance.
func (s Tasks) EnqueueDue(ctx context.Context, tolerance time.Duration) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		rows, err := queries.MarkDueTasksEnqueued(ctx, tolerance.Seconds())
		if err != nil {
			return err
		}
		jobs := make([]river.JobArgs, len(rows))
		for i, row := range rows {
			jobs[i] = TaskJob{PullRequestID: row.PullRequestID, Task: TaskKind(row.Kind)}
		}
		return s.enqueueJobs(ctx, tx, jobs...)
	})
}

// Claim leases the task for leaseDuration. It returns nil if the task is not due or another worker holds it.
func (s Tasks) Claim(ctx context.Context, kind TaskKind, id pullrequest.ID, leaseDuration time.Duration) (*Task, error) {
	holder := rand.Text()
	row, err := s.queries.ClaimTask(ctx, query.ClaimTaskParams{
		PullRequestID: id, Kind: string(kind), Holder: holder, LeaseSeconds: leaseDuration.Seconds(),
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &Task{PullRequestID: id, Kind: kind, FailureCount: int(row.FailureCount), holder: holder, generation: row.Generation}, nil
}

// Renew extends the lease on task, or returns ErrLeaseLost.
func (s Tasks) Renew(ctx context.Context, task *Task, leaseDuration time.Duration) error {
	return checkLease(s.queries.RenewTask(ctx, query.RenewTaskParams{
		PullRequestID: task.PullRequestID, Kind: string(task.Kind), Holder: task.holder, LeaseSeconds: leaseDuration.Seconds(),
	}))
}

// Finish releases task and marks its generation as done.
func (s Tasks) Finish(ctx context.Context, task *Task) error {
	return s.queries.FinishTask(ctx, query.FinishTaskParams{
		PullRequestID: task.PullRequestID, Kind: string(task.Kind), Holder: task.holder, DoneGeneration: task.generation,
	})
}

// Defer releases task and prevents it from being claimed for delay.
func (s Tasks) Defer(ctx context.Context, task *Task, delay time.Duration) error {
	return s.queries.DeferTask(ctx, query.DeferTaskParams{
		PullRequestID: task.PullRequestID, Kind: string(task.Kind), Holder: task.holder, DelaySeconds: delay.Seconds(),
		FailureCount: int32(task.FailureCount),
	})
}

// CheckTaskLease returns ErrLeaseLost if task now belongs to another worker, whose forge data may be newer.
func (t *Tx) CheckTaskLease(ctx context.Context, task *Task) error {
	isHolder, err := t.queries.IsTaskHolder(ctx, query.IsTaskHolderParams{
		PullRequestID: task.PullRequestID, Kind: string(task.Kind), Holder: task.holder,
	})
	if err == nil && !isHolder {
		return ErrLeaseLost
	}
	return err
}

func checkLease(rowCount int64, err error) error {
	if err == nil && rowCount == 0 {
		return ErrLeaseLost
	}
	return err
}
