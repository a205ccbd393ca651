package publish

import (
	"context"
	"fmt"
	"slices"

	"terrace/internal/notification"
	"terrace/internal/render"
	"terrace/internal/store"
	"terrace/internal/unit"
	"terrace/vcs"
)

// upsertDriftIssue updates the repository's drift issue once the drift check has finished.
func (p *publishPass) upsertDriftIssue(ctx context.Context) error {
	if !p.state.IsIdle() {
		return nil
	}
	// Notify first, since the repository may have issues disabled.
	if err := p.notifyDrift(ctx); err != nil {
		return err
	}
	issue := render.FormatDriftIssue(p.view)
	if hashText(issue.Body) == p.published.BodyHash {
		return nil
	}
	err := p.forge.UpsertIssue(ctx, p.pullRequest.Repo, vcs.Issue{
		Marker: render.DriftMarker, Title: issue.Title, Body: issue.Body, Open: issue.Open,
	})
	if err == nil {
		p.published.BodyHash = hashText(issue.Body)
	}
	return err
}

// notifyDrift enqueues a notification if a unit has newly drifted.
func (p *publishPass) notifyDrift(ctx context.Context) error {
	driftedUnits := p.state.ListDriftedUnits()
	if slices.ContainsFunc(driftedUnits, func(unitID unit.ID) bool { return !slices.Contains(p.published.Drifted, unitID) }) {
		err := p.Store.Jobs.Enqueue(ctx, store.NotifyJob{Repo: p.state.Repo.Key, Event: notification.Event{
			ID: fmt.Sprintf("drifted-%d-%d", p.state.ID, p.state.Workflow.OutputsGeneration), Kind: notification.Drifted, Timestamp: p.state.Now,
			Repo: p.state.Repo.FullName(), URL: p.view.URL, Commit: string(p.pullRequest.Head), Units: driftedUnits,
		}})
		if err != nil {
			return err
		}
	}
	p.published.Drifted = driftedUnits
	return nil
}
