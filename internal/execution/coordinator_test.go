package execution_test

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/execution"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

const planJSON = `{"format_version": "1.2", "resource_changes": [{"address": "terraform_data.x", "mode": "managed",
	"type": "terraform_data", "name": "x", "change": {"actions": ["create"], "after": {"input": "a"}}}]}`

// fakeExecutor makes the requests of a run of the unit "app", which reads the output "id" of the unit "network".
type fakeExecutor struct {
	execution.Executor

	// upstreamValue is the actual value of the output. If it is empty, the run does not request it.
	upstreamValue string
	isSensitive   bool
	// runErr ends the run after it has logged the value.
	runErr error
}

func (e *fakeExecutor) Execute(ctx context.Context, spec runner.RunSpec, server runner.Server) (runner.Result, error) {
	read := func(context.Context) (tfplan.Outputs, error) {
		value := json.RawMessage(strconv.Quote(e.upstreamValue))
		return tfplan.Outputs{"id": {Type: json.RawMessage(`"string"`), Value: value, Sensitive: e.isSensitive}}, nil
	}
	if e.upstreamValue != "" {
		if _, err := server.ResolveOutputs(ctx, runner.OutputsRequest{Upstream: "network"}, read); err != nil {
			return runner.Result{}, err
		}
	}
	server.WriteLog("id = " + e.upstreamValue + "\n")
	switch {
	case e.runErr != nil:
		return runner.Result{}, e.runErr
	case spec.Kind == runner.ApplyRun:
		return runner.Result{}, server.BeginApply(ctx)
	default:
		return runner.Result{Plan: runner.PlanResult{JSON: json.RawMessage(planJSON)}}, nil
	}
}

// fixture is a pull request that affects "app". It is also the server of that unit's runs.
type fixture struct {
	execution.StandaloneServer

	t           *testing.T
	executor    *fakeExecutor
	coordinator *execution.Coordinator
	state       *pullrequest.State
	artifact    []byte

	log                     strings.Builder
	beginErr                error
	beginCount, bundleCount int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	app := unit.Spec{ID: "app", Dependencies: []unit.Dependency{{Name: "network", ID: "network", UsesAll: true}}}
	f := &fixture{t: t, executor: &fakeExecutor{upstreamValue: "vpc-1"}, state: &pullrequest.State{
		Analysis: &pullrequest.Analysis{Units: []unit.Affected{{Spec: app}}, Upstream: map[unit.ID]unit.Spec{"network": {ID: "network"}}},
	}}
	var err error
	f.coordinator, err = execution.NewCoordinator(f.executor, tfplan.HashKey("key"), func(context.Context, rollout.RunID) ([]byte, error) {
		return f.artifact, nil
	})
	require.NoError(t, err)
	return f
}

func (f *fixture) WriteLog(lines string) { f.log.WriteString(lines) }

func (f *fixture) BeginApply(context.Context) error {
	f.beginCount++
	return f.beginErr
}

func (f *fixture) plan() (execution.PlanResult, error) {
	task := execution.Task{State: f.state, Request: rollout.RunRequest{Kind: rollout.PlanRun, Unit: "app"}, Server: f}
	result, err := f.coordinator.Plan(f.t.Context(), task, f.state.Analysis.Units[0], func(bundle.Bundle) error {
		f.bundleCount++
		return nil
	})
	f.artifact, f.state.Records = result.Artifact, rollout.Records{"app": {Plan: &result.Plan}}
	return result, err
}

func (f *fixture) apply() (execution.ApplyResult, error) {
	task := execution.Task{State: f.state, Request: rollout.RunRequest{Kind: rollout.ApplyRun, Unit: "app", ApplyRequestID: 1}, Server: f}
	return f.coordinator.Apply(f.t.Context(), task, f.state.Analysis.Units[0])
}

func TestApply_Outcome(t *testing.T) {
	t.Parallel()
	errRejected := errors.New("the approval was dismissed")
	for name, test := range map[string]struct {
		mutate             func(*fixture)
		expectedStatus     rollout.PlanStatus
		expectedCause      string
		expectedErr        error
		expectedBeginCount int
	}{
		"unchanged outputs":   {mutate: func(*fixture) {}, expectedStatus: rollout.PlanApplied, expectedBeginCount: 1},
		"changed outputs":     {mutate: func(f *fixture) { f.executor.upstreamValue = "vpc-2" }, expectedStatus: rollout.PlanStale},
		"unrequested outputs": {mutate: func(f *fixture) { f.executor.upstreamValue = "" }, expectedStatus: rollout.PlanStale},
		"changed outputs after a replan": {
			mutate:         func(f *fixture) { f.executor.upstreamValue, f.state.Records["app"].Plan.CreatedFor = "vpc-2", 1 },
			expectedStatus: rollout.PlanApplyFailed, expectedCause: "the outputs of `network` changed again",
		},
		"rejected start": {mutate: func(f *fixture) { f.beginErr = errRejected }, expectedErr: errRejected, expectedBeginCount: 1},
		"failure":        {mutate: func(f *fixture) { f.executor.runErr = &runner.Failure{} }, expectedStatus: rollout.PlanApplyFailed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			planResult, err := f.plan()
			require.NoError(t, err)
			require.Equal(t, rollout.PlanCreated, planResult.Plan.Status)
			require.Equal(t, 1, f.bundleCount)

			test.mutate(f)
			actual, err := f.apply()
			require.ErrorIs(t, err, test.expectedErr)
			assert.Equal(t, test.expectedStatus, actual.Outcome.Status)
			assert.Contains(t, actual.Outcome.Cause, test.expectedCause)
			assert.Equal(t, test.expectedBeginCount, f.beginCount)
		})
	}
}

func TestPlan_FailureIsResultWithoutSecrets(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.executor.isSensitive = true
	f.executor.runErr = &runner.Failure{Summary: "Invalid value", File: "app/main.tf", Detail: "vpc-1 is invalid", MissingBackend: "app"}

	actual, err := f.plan()
	require.NoError(t, err)
	assert.Equal(t, rollout.PlanFailed, actual.Plan.Status)
	assert.Equal(t, unit.ID("app"), actual.Plan.MissingBackend)
	assert.Equal(t, "app/main.tf", actual.Output.Failure.File)
	assert.NotContains(t, actual.Output.Failure.Detail+f.log.String(), "vpc-1")
	assert.Nil(t, actual.Artifact)
	assert.Zero(t, f.bundleCount)
}

func TestPlan_InternalErrorIsReturned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.executor.runErr = errors.New("the disk is full")
	_, err := f.plan()
	require.ErrorIs(t, err, f.executor.runErr)
}

func TestPlan_UndeclaredUpstreamIsMissedDependency(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.state.Analysis.Units[0].Dependencies = nil
	_, err := f.plan()
	assert.Equal(t, &execution.MissedDependencyError{Upstream: "network"}, err)
}
