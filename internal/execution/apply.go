package execution

import (
	"context"
	"errors"
	"fmt"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/runner"
)

// ApplyResult is the result of an apply run.
type ApplyResult struct {
	Outcome rollout.ApplyResult
	Output  pullrequest.RunOutput
	// ErroredState is the only copy of a state that OpenTofu or Terraform failed to write. It may be set even if Apply
	// returns an error.
	ErroredState []byte
	// IsStateUnsaved and BackendSerial are as in [runner.ApplyResult].
	IsStateUnsaved bool
	BackendSerial  *int64
}

// Apply applies the task's stored plan if the upstreams' actual outputs still match the plan's inputs, and task.Server
// permits it. An OpenTofu or Terraform failure is reported in the result, not as an error.
func (c *Coordinator) Apply(ctx context.Context, task Task, affected unit.Affected) (ApplyResult, error) {
	artifact, err := c.loadArtifact(ctx, task.Request.PlanID)
	if err != nil {
		return ApplyResult{}, err
	}
	log := &redactingLog{forward: task.Server.WriteLog}
	log.flush(artifact.Secrets, artifact.Record.Redacted)
	server := &applyServer{Server: task.Server, key: c.key, affected: affected, planInputs: artifact.Record.Upstreams, log: log}
	spec := task.buildRunSpec(runner.ApplyRun, affected.Spec)
	spec.Manifest = artifact.Manifest
	spec.RewriteState = task.State.Records[affected.ID].Plan.Counts.StateRewrites > 0

	runResult, err := c.executor.Execute(ctx, spec, server)
	defer runResult.Close() //nolint:staticcheck // Execute returns a valid result with an error too.
	result := ApplyResult{
		Output:       pullrequest.RunOutput{Hooks: task.selectHookOutputs(runner.ApplyRun, runResult.Hooks)},
		ErroredState: runResult.Apply.ErroredState, IsStateUnsaved: runResult.Apply.IsStateUnsaved, BackendSerial: runResult.Apply.BackendSerial,
	}
	result.Output.FailedChecks = runResult.FailedChecks
	staleErr, isStale := errors.AsType[*staleOutputsError](err)
	failure, isFailure := errors.AsType[*runner.Failure](err)
	switch {
	case err == nil:
		result.Outcome = rollout.ApplyResult{Status: rollout.PlanApplied, Outputs: runResult.Apply.Outputs.HashValues(c.key)}
	case isStale:
		result.Outcome, err = newStaleResult(task, staleErr.upstream), nil
	case isFailure && ctx.Err() == nil:
		result.Outcome = rollout.ApplyResult{Status: rollout.PlanApplyFailed, MissingBackend: failure.MissingBackend}
		result.Output.Failure, err = convertFailure(failure), nil
	}
	redactOutput(&result.Output, artifact.Secrets, artifact.Record.Redacted)
	if runResult.Apply.IsComplete && result.Output.Failure != nil {
		result.Output.Failure.Summary = "The plan was fully applied, but then: " + result.Output.Failure.Summary
	}
	return result, err
}

// newStaleResult returns a result that triggers a replan, or a failure if the unit was already replanned for this apply
// request.
func newStaleResult(task Task, upstream unit.ID) rollout.ApplyResult {
	if task.State.Records[task.Request.Unit].Plan.CreatedFor != task.Request.ApplyRequestID {
		return rollout.ApplyResult{Status: rollout.PlanStale}
	}
	const format = "Nothing was applied: the outputs of %s changed again between the new plan and its apply, or only the apply reads them."
	return rollout.ApplyResult{Status: rollout.PlanApplyFailed, Cause: fmt.Sprintf(format, view.QuoteCode(string(upstream)))}
}
