package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/riverqueue/river"

	"terrace/internal/notify"
	"terrace/internal/store"
)

// sendNotification sends an event to one target. A job without a target enqueues one job per target, so that retries
// for one do not cause duplicates at the others.
func (w *Worker) sendNotification(ctx context.Context, riverJob *river.Job[store.NotifyJob]) error {
	job := riverJob.Args
	targets, err := w.listTargets(ctx, job)
	if err != nil {
		return err
	}
	if job.Target == nil {
		jobs := make([]river.JobArgs, len(targets))
		for i := range targets {
			jobs[i] = store.NotifyJob{Repo: job.Repo, Event: job.Event, Target: &i}
		}
		return w.Store.Jobs.Enqueue(ctx, jobs...)
	}
	if *job.Target >= len(targets) {
		return nil
	}

	target := targets[*job.Target]
	err = target.Send(ctx, job.Event)
	if err != nil {
		w.Log.WarnContext(ctx, "could not send a notification", "target", target.String(), "event", job.Event.Kind, "error", err)
	}
	busyErr, isBusy := errors.AsType[*notify.RetryAfterError](err)
	switch attempts := riverJob.Attempt + countSnoozes(riverJob.JobRow); {
	case err == nil:
		return nil
	case errors.Is(err, notify.ErrRejected), attempts >= riverJob.MaxAttempts:
		return river.JobCancel(err)
	case isBusy:
		return river.JobSnooze(busyErr.Delay)
	default:
		return err
	}
}

func (w *Worker) listTargets(ctx context.Context, job store.NotifyJob) ([]notify.Target, error) {
	repos, err := w.Store.Repos.List(ctx)
	if err != nil {
		return nil, err
	}
	var uniqueTargets []notify.Target
	for _, repo := range repos {
		if job.Repo != store.AllRepos && job.Repo != repo.Key {
			continue
		}
		targets, err := w.Rules.ListNotificationTargets(repo.Host, repo.Name, job.Event.Kind)
		if err != nil {
			return nil, err
		}
		for _, target := range targets {
			if !slices.Contains(uniqueTargets, target) {
				uniqueTargets = append(uniqueTargets, target)
			}
		}
	}
	return uniqueTargets, nil
}
