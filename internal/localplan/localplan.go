// Package localplan plans a rollout in a checkout, without a server, database or locks. It uses the same scheduling and
// execution code as the server.
package localplan

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"terrace/internal/analysis"
	"terrace/internal/execution"
	"terrace/internal/executor/local"
	"terrace/internal/git"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/planner"
	"terrace/runner"
	"terrace/runner/bundle"
	"terrace/vcs"
)

// Change is a change in a checkout. Query selects its affected units.
type Change struct {
	Repo   git.Repo
	Source rollout.Source
	Query  planner.Query
}

// Options configure Plan.
type Options struct {
	Change

	// Origin is the URL of the repository's remote, if it has one.
	Origin string

	Planner     *planner.Planner
	Runner      *runner.Runner
	Parallelism int
	// MachineReadable sorts the result in byte order instead of natural order.
	MachineReadable bool
	// OnProgress is called whenever a plan starts or ends.
	OnProgress func(view.Rollout)
}

// repositoryID is constant, so that a unit has the same path in successive commands. It is never the server's path.
const repositoryID = "local"

type session struct {
	Options

	state       *pullrequest.State
	coordinator *execution.Coordinator
	runOutputs  pullrequest.RunOutputs
	// artifacts maps a rollout.RunID to its encoded plan artifact.
	artifacts sync.Map
	lastRunID rollout.RunID
}

type runResult struct {
	run        rollout.Run
	planResult execution.PlanResult
	err        error
}

// Plan plans every affected unit, and applies nothing.
func Plan(ctx context.Context, options Options) (view.Rollout, error) {
	s := &session{Options: options, runOutputs: pullrequest.RunOutputs{}, state: &pullrequest.State{
		Mode:     pullrequest.ModeLocal,
		Snapshot: pullrequest.ForgeSnapshot{PullRequest: vcs.PullRequest{State: vcs.Open, Head: options.Source.Head}},
		Records:  rollout.Records{}, Runs: map[unit.ID]rollout.Run{}, Now: time.Now(),
	}}
	var err error
	s.coordinator, err = execution.NewCoordinator(local.Executor{Runner: options.Runner}, tfplan.HashKey(rand.Text()), s.loadArtifact)
	if err != nil {
		return view.Rollout{}, err
	}

	var runGroup sync.WaitGroup
	defer runGroup.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan runResult, options.Parallelism)
	for {
		if err := s.updateAnalysis(ctx); err != nil {
			return view.Rollout{}, err
		}
		for _, request := range s.state.Evaluate().ScheduleRuns(rollout.Limits{MaxRuns: options.Parallelism}, nil).Start {
			runGroup.Go(s.prepareRun(ctx, request, results))
		}
		if len(s.state.Runs) == 0 {
			if options.MachineReadable {
				return view.BuildForJSON(s.state, s.runOutputs), nil
			}
			return view.Build(s.state, s.runOutputs), nil
		}
		options.OnProgress(view.Build(s.state, nil))
		if err := s.recordResult(<-results); err != nil {
			return view.Rollout{}, err
		}
	}
}

// updateAnalysis computes the affected units at the start, and again after a run extends the scope.
func (s *session) updateAnalysis(ctx context.Context) error {
	if s.state.HasCurrentAnalysis() {
		return nil
	}
	next := &pullrequest.Analysis{Source: s.Source, Commit: s.Query.Head, ScopeGeneration: s.state.Workflow.Scope.Generation}
	builder := analysis.Builder{Planner: s.Planner, Repo: s.Repo}
	query := s.Query
	query.Include = slices.Concat(query.Include, s.state.ListIncludedUnits())
	if err := builder.AddUnits(ctx, s.state, query, next); err != nil {
		return err
	}
	s.state.Analysis = next
	return nil
}

func (s *session) prepareRun(ctx context.Context, request rollout.RunRequest, results chan<- runResult) func() {
	s.lastRunID++
	run := rollout.Run{ID: s.lastRunID, Request: request, Running: true}
	s.state.Runs[request.Unit] = run

	task := execution.Task{State: s.state.Clone(), Request: request, Server: execution.StandaloneServer{Source: s.Repo}}
	task.BaseSpec = runner.RunSpec{Repository: repositoryID, Commit: s.state.Analysis.Commit, Origin: s.Origin}
	affected, _ := task.FindAffectedUnit()
	if affected.Change == unit.Removed {
		task.BaseSpec.Commit = s.Source.Base
	}
	return func() {
		planResult, err := s.coordinator.Plan(ctx, task, affected, func(bundle.Bundle) error { return nil })
		results <- runResult{run: run, planResult: planResult, err: err}
	}
}

func (s *session) recordResult(result runResult) error {
	unitID := result.run.Request.Unit
	missedErr, isMissedDependency := errors.AsType[*execution.MissedDependencyError](result.err)
	if isMissedDependency && s.state.AddEdge(unitID, missedErr.Upstream) {
		s.state.DiscardRun(result.run)
		return nil
	}
	if result.err != nil {
		return fmt.Errorf("plan %s: %w", unitID, result.err)
	}
	s.artifacts.Store(result.run.ID, result.planResult.Artifact)
	s.runOutputs[result.run.ID] = result.planResult.Output
	s.state.RecordPlan(result.run, result.planResult.Plan)
	return nil
}

func (s *session) loadArtifact(_ context.Context, id rollout.RunID) ([]byte, error) {
	value, _ := s.artifacts.Load(id)
	artifact, found := value.([]byte)
	if !found {
		return nil, fmt.Errorf("plan %d not found", id)
	}
	return artifact, nil
}
