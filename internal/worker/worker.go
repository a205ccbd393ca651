// Package worker runs a replica's background jobs. It claims tasks and runs, renews their leases, retries failures and
// collects garbage.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/tidwall/gjson"

	"terrace/internal/config/serverrules"
	"terrace/internal/execution"
	"terrace/internal/metrics"
	"terrace/internal/publish"
	"terrace/internal/reconcile"
	"terrace/internal/repository"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/runner"
	"terrace/vcs"
)

const (
	taskWorkers = 8
	// One in expressDivisor run workers is reserved for small pull requests.
	expressDivisor = 4
	// maxReconcileSnoozes is how many times a reconcile is requeued because a replica's disk is full.
	maxReconcileSnoozes = 3
)

// Dependencies are the components that a Worker uses.
type Dependencies struct {
	Store        *store.Store
	Service      *service.Service
	Reconciler   *reconcile.Reconciler
	Resyncer     *reconcile.Resyncer
	Publisher    *publish.Publisher
	Execution    *execution.Dispatcher
	Repositories *repository.Opener
	Runner       *runner.Runner
	Rules        *serverrules.Config
	Metrics      *metrics.Metrics
	Log          *slog.Logger
}

// Settings are the operator's configuration of a Worker.
type Settings struct {
	// DataDir is monitored for free space, and its path is removed from user-visible errors.
	DataDir     string
	Parallelism int

	PlanTimeout, ApplyTimeout  time.Duration
	LeaseDuration, GracePeriod time.Duration
	ResyncInterval, Retention  time.Duration
}

// Worker processes the jobs of one replica.
type Worker struct {
	Dependencies

	settings Settings
	// diskFull is the latest result of checkDisk.
	diskFull atomic.Bool
	// draining is closed when the replica starts to shut down.
	draining chan struct{}
	paths    pathReservations
	// prunedEndTime is the latest end of a pull request for which pruneEndedBundles has run.
	prunedEndTime time.Time
}

// New returns a Worker that is idle until Work is called.
func New(deps Dependencies, settings Settings) *Worker {
	return &Worker{Dependencies: deps, settings: settings, draining: make(chan struct{})}
}

// Work processes jobs until ctx is cancelled. It then requeues its running plans for other replicas, and returns once
// its applies have finished.
func (w *Worker) Work(ctx context.Context) error {
	client, err := w.Store.Jobs.NewClient(w.buildQueueConfig())
	if err != nil {
		return err
	}
	clientCtx := context.WithoutCancel(ctx)
	if err := client.Start(clientCtx); err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	var loops sync.WaitGroup
	loops.Go(func() { w.runPeriodically(ctx, time.Second, w.recoverLostRuns) })
	loops.Go(func() { w.runPeriodically(ctx, time.Second, w.enqueueDueWork) })
	loops.Go(func() { w.runPeriodically(ctx, time.Second, w.checkDisk) })
	loops.Go(func() { w.runPeriodically(ctx, w.settings.ResyncInterval, w.Resyncer.ResyncRepositories) })
	loops.Go(func() { w.runPeriodically(ctx, min(w.settings.ResyncInterval, time.Minute), w.cleanCheckouts) })
	loops.Go(func() { w.runPeriodically(ctx, min(w.settings.ResyncInterval, time.Minute), w.pruneEndedBundles) })
	loops.Go(func() { w.runPeriodically(ctx, min(w.settings.Retention, time.Hour), w.pruneExpired) })

	<-ctx.Done()
	close(w.draining)
	defer loops.Wait()
	if err := client.Stop(clientCtx); err != nil {
		return fmt.Errorf("stop the job queue: %w", err)
	}
	return nil
}

func (w *Worker) buildQueueConfig() *river.Config {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[store.TaskJob]) error {
		// A reconcile needs disk space too. If no other replica claims it, it runs here, so that the comment reports the
		// error.
		if job.Args.Task == store.TaskReconcile && countSnoozes(job.JobRow) < maxReconcileSnoozes {
			if err := w.snoozeIfDiskFull(ctx); err != nil {
				return err
			}
		}
		return w.runTask(ctx, job.Args.Task, job.Args.PullRequestID)
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[store.RunJob]) error {
		// A replica with one worker has no express capacity, so it discards the duplicate job.
		if job.Queue == store.QueueExpress && w.settings.Parallelism == 1 {
			return nil
		}
		if err := w.snoozeIfDiskFull(ctx); err != nil {
			return err
		}
		return w.processRun(ctx, job.Args.Run, job.ID)
	}))
	river.AddWorker(workers, river.WorkFunc(w.sendNotification))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[store.BootstrapJob]) error {
		return w.Service.PropagateBootstrap(ctx, job.Args)
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[store.ApplyEndedJob]) error {
		return w.Service.PropagateApply(ctx, job.Args)
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[store.MergeQueueJob]) error {
		err := w.Publisher.PassMergeQueueCommit(ctx, job.Args.Repo, job.Args.Commit)
		if rateLimit, isRateLimited := errors.AsType[*vcs.RateLimitError](err); isRateLimited {
			return river.JobSnooze(rateLimit.RetryAfter)
		}
		return err
	}))

	expressWorkers := max(1, w.settings.Parallelism/expressDivisor)
	queues := map[string]river.QueueConfig{
		store.QueueReconcile: {MaxWorkers: taskWorkers},
		store.QueuePublish:   {MaxWorkers: taskWorkers},
		store.QueueRuns:      {MaxWorkers: max(1, w.settings.Parallelism-expressWorkers)},
		store.QueueExpress:   {MaxWorkers: expressWorkers},
	}
	// Runs have their own timeouts. River's is only a fallback.
	jobTimeout := max(w.settings.PlanTimeout, w.settings.ApplyTimeout) + 2*w.settings.GracePeriod + time.Hour
	return &river.Config{
		Workers: workers, Queues: queues, Logger: slog.New(warnLevelHandler{w.Log.Handler()}),
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: time.Second,
		JobTimeout: jobTimeout, RescueStuckJobsAfter: jobTimeout + time.Hour,
		CompletedJobRetentionPeriod: 10 * time.Minute, CancelledJobRetentionPeriod: time.Hour,
	}
}

// countSnoozes returns the number of times that job was snoozed, which River does not count as attempts.
func countSnoozes(job *rivertype.JobRow) int {
	return int(gjson.GetBytes(job.Metadata, "snoozes").Int())
}

// warnLevelHandler drops River's log records below the warning level.
type warnLevelHandler struct{ slog.Handler }

func (warnLevelHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (w *Worker) runPeriodically(ctx context.Context, interval time.Duration, operation func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		if err := operation(ctx); err != nil && ctx.Err() == nil {
			w.Log.WarnContext(ctx, "maintenance failed, and will be retried", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
