package web

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/service"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// pullRequestView is the pull request that a page shows.
type pullRequestView struct {
	service.PullRequest

	Cancel, Unlock *actionForm
}

// IsDrift reports whether the page shows a drift check.
func (v *pullRequestView) IsDrift() bool { return v.Mode == pullrequest.ModeDrift }

// Name returns the pull request's title.
func (v *pullRequestView) Name() string {
	if v.Mode == pullrequest.ModeDrift {
		return "Drift check"
	}
	return cmp.Or(v.Snapshot.PullRequest.Title, fmt.Sprint(v.Repo.ReferencePrefix(), v.Number))
}

func (s *server) loadPullRequest(req *request) (*pullRequestView, error) {
	id := pullrequest.ID(req.parseID())
	pr, err := s.Service.GetPullRequest(req.Context(), req.viewer.getActor(), id)
	if err != nil {
		return nil, err
	}
	prView := &pullRequestView{PullRequest: pr}
	if pr.Repo.Writable && pr.Mode != pullrequest.ModeDrift && !pr.Ended {
		if len(pr.Runs) > 0 || pr.Workflow.ApplyRequest != nil {
			prView.Cancel = &actionForm{PullRequestID: id, ReturnURL: req.URL.RequestURI()}
		}
		if len(pr.Workflow.Locks.Held) > 0 || pr.Workflow.Locks.Waiting {
			prView.Unlock = &actionForm{PullRequestID: id, ReturnURL: req.URL.RequestURI()}
		}
	}
	return prView, nil
}

func (v *pullRequestView) newPage(req *request, templateName, title string, body any) page {
	p := page{View: templateName, Tab: selectTab(v.Number), Title: title + " · " + v.Repo.Name, FreezeReason: v.Freeze, Body: body}
	switch {
	case v.Ended:
	case v.IsIdle():
		p.Polling = pollConfig{URL: req.URL.RequestURI(), Interval: idlePollInterval}
	default:
		p.Polling = pollConfig{URL: req.URL.RequestURI(), Interval: activePollInterval}
	}
	return p
}

func (s *server) loadRollout(req *request, pr *pullRequestView, runs []rollout.RunID) (view.Rollout, error) {
	runOutputs, err := s.Service.LoadRunOutputs(req.Context(), pr.PullRequest, runs)
	return view.Build(pr.State, runOutputs), err
}

// unitRow is a unit in the table and the graph.
type unitRow struct {
	ID                          unit.ID
	URL, Stage, State, CSSClass string
	Changes, Reason             render.Text
	HasDestroys                 bool
}

func (s *server) newUnitRow(pr *pullRequestView, rolloutView *view.Rollout, u *view.Unit) unitRow {
	tableRow := render.BuildRow(*rolloutView, u)
	row := unitRow{
		ID: u.ID, URL: s.publicURL.Path + view.FormatUnitPagePath(pr.ID, u.ID), Stage: u.Stage,
		CSSClass: getCSSClass(u, tableRow.Severity),
		Changes:  tableRow.Changes, Reason: tableRow.Reason, State: tableRow.State.String(), HasDestroys: u.HasDestroys(),
	}
	if pr.Mode == pullrequest.ModeDrift && render.HasDrifted(u) {
		row.State, row.CSSClass = "drifted", string(render.SeverityWarning)
	}
	return row
}

// getCSSClass returns the class of a unit's badge, which distinguishes more states than severity does.
func getCSSClass(u *view.Unit, severity render.Severity) string {
	switch {
	case severity == render.SeverityError, severity == render.SeverityWarning:
		return string(severity)
	case u.State == rollout.Planned, u.State == rollout.Preview, u.State == rollout.Queued:
		return string(u.State)
	case u.State == rollout.Waiting:
		return string(rollout.Queued)
	case u.State == rollout.NoChanges:
		return string(render.SeverityNeutral)
	default:
		return string(severity)
	}
}

// stateCount is the number of units in one state.
type stateCount struct {
	Label, CSSClass string
	Count           int
}

type rolloutBody struct {
	*pullRequestView

	Overview  render.Overview
	UnitCount int
	// OmittedCount is the number of failed or destroying units whose details are only on the plans page.
	OmittedCount int
	Units        []unitRow
	StateCounts  []stateCount
	DestroyCount int
	Graph        template.HTML
}

func (s *server) serveRollout(req *request) error {
	pr, err := s.loadPullRequest(req)
	if err != nil {
		return err
	}
	evaluation := pr.Evaluate()
	runs, omittedCount := selectPlansToLoad(evaluation.Units)
	rolloutView, err := s.loadRollout(req, pr, runs)
	if err != nil {
		return err
	}
	body := &rolloutBody{
		pullRequestView: pr, Overview: render.BuildOutline(rolloutView), OmittedCount: omittedCount, UnitCount: len(rolloutView.Units),
	}
	statuses := make([]*rollout.UnitStatus, len(rolloutView.Units))
	for i := range rolloutView.Units {
		statuses[i] = evaluation.GetStatus(rolloutView.Units[i].ID)
		row := s.newUnitRow(pr, &rolloutView, &rolloutView.Units[i])
		body.Units = append(body.Units, row)
		body.addStateCount(row.State, row.CSSClass)
		if row.HasDestroys {
			body.DestroyCount++
		}
	}
	body.Graph = drawGraph(statuses, body.Units)
	if pr.Mode == pullrequest.ModeDrift {
		// A drift check has no apply order, so the unchanged units, usually the majority, go last.
		isUnchanged := func(row unitRow) bool { return row.CSSClass == string(render.SeverityNeutral) }
		body.Units = slices.Concat(
			slices.DeleteFunc(slices.Clone(body.Units), isUnchanged),
			slices.DeleteFunc(body.Units, func(row unitRow) bool { return !isUnchanged(row) }),
		)
	}
	return s.renderPage(req, pr.newPage(req, "rollout", pr.Name(), body))
}

func (b *rolloutBody) addStateCount(label, cssClass string) {
	index := slices.IndexFunc(b.StateCounts, func(c stateCount) bool { return c.Label == label && c.CSSClass == cssClass })
	if index < 0 {
		index, b.StateCounts = len(b.StateCounts), append(b.StateCounts, stateCount{Label: label, CSSClass: cssClass})
	}
	b.StateCounts[index].Count++
}

// IsPartial reports whether only some of the plans were loaded.
func (b *rolloutBody) IsPartial() bool { return b.UnitCount > maxLoadedPlans }

// maxLoadedPlans limits the plans loaded for a rollout's page. The other units show only their counts.
const maxLoadedPlans = 100

// selectPlansToLoad returns the runs of up to maxLoadedPlans units: first the failed or blocked ones, then those that
// destroy. omittedCount is how many of those exceed the limit.
func selectPlansToLoad(statuses []*rollout.UnitStatus) (runs []rollout.RunID, omittedCount int) {
	var failedUnits, destroyingUnits, otherUnits []*rollout.UnitStatus
	for _, status := range statuses {
		switch plan, severity := status.Plan, render.GetStateSeverity(status.State); {
		case plan == nil:
		case severity == render.SeverityError, severity == render.SeverityWarning, plan.Policy != requirements.PolicyPassed:
			failedUnits = append(failedUnits, status)
		case plan.HasDestroys() && status.HasChanges():
			destroyingUnits = append(destroyingUnits, status)
		default:
			otherUnits = append(otherUnits, status)
		}
	}
	selected := slices.Concat(failedUnits, destroyingUnits)
	omittedCount = max(len(selected)-maxLoadedPlans, 0)
	// Notes from a subset of otherUnits would appear to apply only to that subset.
	if len(statuses) <= maxLoadedPlans {
		selected = append(selected, otherUnits...)
	}
	for _, status := range selected[:len(selected)-omittedCount] {
		runs = append(runs, status.Record.ListVisibleRuns()...)
	}
	return runs, omittedCount
}

// servePlans renders all plans, including those that the comment truncates.
func (s *server) servePlans(req *request) error {
	pr, err := s.loadPullRequest(req)
	if err != nil {
		return err
	}
	rolloutView, err := s.loadRollout(req, pr, pr.ListVisibleRuns())
	if err != nil {
		return err
	}
	body := &rolloutBody{pullRequestView: pr, Overview: render.BuildOverview(rolloutView), UnitCount: len(rolloutView.Units)}
	p := pr.newPage(req, "plans", "Plans for "+pr.Name(), body)
	p.Polling = pollConfig{}
	return s.renderPage(req, p)
}

type unitBody struct {
	*pullRequestView

	Row      unitRow
	Unit     *view.Unit
	Commit   gitid.Commit
	Overview render.Overview
	Plan     render.PlanText
	// Upstreams and Downstreams are the units that are applied directly before and after this one.
	Upstreams, Downstreams []unitRow
	RunRows                []runRow
}

func (s *server) serveUnit(req *request) error {
	const maxRuns = 20
	pr, err := s.loadPullRequest(req)
	if err != nil {
		return err
	}
	unitID := unit.ID(req.FormValue("path"))
	evaluation := pr.Evaluate()
	status := evaluation.GetStatus(unitID)
	if status == nil {
		// A link in an old comment may name a unit that a later push removed from the rollout.
		return s.redirect(req, view.FormatPagePath(pr.ID))
	}
	rolloutView, err := s.loadRollout(req, pr, pr.Records[unitID].ListVisibleRuns())
	if err != nil {
		return err
	}
	index := slices.IndexFunc(rolloutView.Units, func(u view.Unit) bool { return u.ID == unitID })
	u := &rolloutView.Units[index]
	body := unitBody{
		pullRequestView: pr, Row: s.newUnitRow(pr, &rolloutView, u), Unit: u, Commit: gitid.Commit(u.Commit), Plan: render.FormatPlan(u),
	}
	for i := range rolloutView.Units {
		if other := evaluation.GetStatus(rolloutView.Units[i].ID); slices.Contains(status.Predecessors(), other) {
			body.Upstreams = append(body.Upstreams, s.newUnitRow(pr, &rolloutView, &rolloutView.Units[i]))
		} else if slices.Contains(other.Predecessors(), status) {
			body.Downstreams = append(body.Downstreams, s.newUnitRow(pr, &rolloutView, &rolloutView.Units[i]))
		}
	}
	rolloutView.Units = rolloutView.Units[index : index+1]
	body.Overview = render.BuildOverview(rolloutView)

	runs, err := s.Service.ListUnitRuns(req.Context(), pr.PullRequest, unitID, maxRuns)
	if err != nil {
		return err
	}
	for _, run := range runs {
		body.RunRows = append(body.RunRows, runRow{RunRow: run, Repo: pr.Repo})
	}
	return s.renderPage(req, pr.newPage(req, "unit", string(unitID), body))
}
