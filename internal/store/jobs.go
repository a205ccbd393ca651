package store

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"terrace/internal/gitid"
	"terrace/internal/notification"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// Jobs is the River job queue.
type Jobs struct{ *database }

// Queue names. A job only notifies a worker: Terrace's own tables record whether there is work, and who holds it.
const (
	QueueReconcile = "reconcile"
	QueuePublish   = "publish"
	QueueRuns      = "runs"
	// QueueExpress has a duplicate job for each run of a small pull request, so that a large one that occupies the other
	// workers does not delay it.
	QueueExpress = "express"
)

// TaskJob notifies a worker of a task.
type TaskJob struct {
	PullRequestID pullrequest.ID `json:"pull"`
	Task          TaskKind       `json:"chore"`
}

// Kind implements river.JobArgs.
func (TaskJob) Kind() string { return "chore" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (j TaskJob) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: string(j.Task), MaxAttempts: 1}
}

// RunJob notifies a worker of a run.
type RunJob struct {
	Run rollout.RunID `json:"run"`
}

// Kind implements river.JobArgs.
func (RunJob) Kind() string { return "run" }

// BootstrapJob reports the bootstrap that a pull request applied to the other pull requests of its repository.
type BootstrapJob struct {
	Repo          int64          `json:"repo"`
	PullRequestID pullrequest.ID `json:"pull"`
}

// Kind implements river.JobArgs.
func (BootstrapJob) Kind() string { return "bootstrap" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (BootstrapJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: QueueReconcile} }

// ApplyEndedJob reports the end of a pull request's apply of Unit to the other pull requests of its repository.
type ApplyEndedJob struct {
	Repo          int64          `json:"repo"`
	PullRequestID pullrequest.ID `json:"pull"`
	Unit          unit.ID        `json:"unit"`
}

// Kind implements river.JobArgs.
func (ApplyEndedJob) Kind() string { return "apply-ended" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (ApplyEndedJob) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: QueueReconcile} }

// NotifyJob sends Event to one of a repository's notification targets.
type NotifyJob struct {
	Repo  int64              `json:"repo"`
	Event notification.Event `json:"event"`
	// Target is the target's index, or nil to enqueue one job per target.
	Target *int `json:"target,omitempty"`
}

// Kind implements river.JobArgs.
func (NotifyJob) Kind() string { return "notify" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (NotifyJob) InsertOpts() river.InsertOpts { return externalJobOpts }

// MergeQueueJob sets the statuses of a merge queue's commit.
type MergeQueueJob struct {
	Repo   int64        `json:"repo"`
	Commit gitid.Commit `json:"commit"`
}

// Kind implements river.JobArgs.
func (MergeQueueJob) Kind() string { return "merge_queue" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (MergeQueueJob) InsertOpts() river.InsertOpts { return externalJobOpts }

var externalJobOpts = river.InsertOpts{Queue: QueuePublish, MaxAttempts: 8}

// Enqueue inserts jobs atomically.
func (s Jobs) Enqueue(ctx context.Context, jobs ...river.JobArgs) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.enqueueJobs(ctx, tx, jobs...) })
}

func (s *database) enqueueJobs(ctx context.Context, tx pgx.Tx, jobs ...river.JobArgs) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		params[i].Args = job
	}
	if _, err := s.jobs.InsertManyTx(ctx, tx, params); err != nil {
		return fmt.Errorf("enqueue %d jobs of kind %q: %w", len(jobs), jobs[0].Kind(), err)
	}
	return nil
}

// NewClient returns a River client that processes jobs as config specifies.
func (s Jobs) NewClient(config *river.Config) (*river.Client[pgx.Tx], error) {
	client, err := river.NewClient(riverpgxv5.New(s.pool), config)
	if err != nil {
		return nil, fmt.Errorf("create the job queue client: %w", err)
	}
	return client, nil
}
