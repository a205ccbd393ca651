package publish

import (
	"bytes"
	"cmp"
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// sampleApplyProgress updates the progress of the current apply if a sample is due, and clears it after the apply.
func (p *publishPass) sampleApplyProgress(ctx context.Context) {
	progress := &p.published.ApplyProgress
	switch {
	case p.state.Workflow.ApplyRequest == nil:
		p.hasNewProgress, *progress = !progress.StartedAt.IsZero(), pullrequest.ApplyProgress{}
	case !p.state.Now.Before(progress.GetNextSampleTime()):
		p.hasNewProgress, *progress = true, pullrequest.ApplyProgress{
			StartedAt: cmp.Or(progress.StartedAt, p.state.Now), SampledAt: p.state.Now, CompletedCounts: p.readCompletedCounts(ctx),
		}
	}
	p.view.ApplyProgress = *progress
}

// readCompletedCounts counts the finished resources in the log of each started apply. It omits a unit whose log is
// redacted or unreadable.
func (p *publishPass) readCompletedCounts(ctx context.Context) map[unit.ID]int {
	counts := map[unit.ID]int{}
	for i := range p.view.Units {
		u := &p.view.Units[i]
		run := p.state.Runs[u.ID]
		if !run.ApplyStarted || u.IsRedacted() {
			continue
		}
		if log, _, err := p.Store.Logs.Read(ctx, run.ID, 0); err != nil {
			p.Log.WarnContext(ctx, "could not read an apply's log", "run", run.ID, "error", err)
		} else {
			counts[u.ID] = countCompletedResources(log, u.GetPlanSummary().Counts)
		}
	}
	return counts
}

// countCompletedResources returns how many of the planned changes log reports as complete. A replacement counts once,
// when its new object exists.
func countCompletedResources(log []byte, planned tfplan.Counts) int {
	countLines := func(operation string) int { return bytes.Count(log, []byte(": "+operation+" complete after ")) }
	return min(countLines("Creation"), planned.Add+planned.Replace) + min(countLines("Modifications"), planned.Change) +
		min(max(countLines("Destruction")-planned.Replace, 0), planned.Destroy)
}

// scheduleProgressSample enqueues a publish for the next sample, since a long apply causes no other.
func (p *publishPass) scheduleProgressSample(ctx context.Context) error {
	nextTime := p.published.ApplyProgress.GetNextSampleTime()
	if nextTime.IsZero() {
		return nil
	}
	return p.Store.Tasks.EnqueueAfter(ctx, store.TaskPublish, p.state.ID, nextTime.Sub(p.state.Now))
}
