package execution

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

// PlanResult is the result of a plan run, including one that failed because of the repository's code.
type PlanResult struct {
	Plan   rollout.Plan
	Output pullrequest.RunOutput
	// Artifact contains secrets. It is nil if planning failed.
	Artifact []byte

	startsFromEmptyState bool
}

// Plan plans the task's unit. It calls saveBundle if the plan can be applied without a replan.
func (c *Coordinator) Plan(ctx context.Context, task Task, affected unit.Affected, saveBundle func(bundle.Bundle) error,
) (PlanResult, error) {
	server := c.newPlanServer(task, affected)
	spec := task.buildRunSpec(runner.PlanRun, affected.Spec)
	spec.Destroy, spec.PlanFlags = task.Request.Options.Destroy || affected.Change == unit.Removed, task.Request.Options.Flags
	for _, upstream := range server.upstreams { // Terragrunt evaluates their files too.
		spec.Unit.Secrets.IsRead = spec.Unit.Secrets.IsRead || upstream.Secrets.IsRead
	}
	spec.SensitivityProbes, spec.ReportBlocks = server.prepareSensitivityProbes(ctx), affected.IsIncomplete()
	var err error
	if spec.Preview, err = server.describePreview(ctx); err != nil {
		return PlanResult{}, err
	}
	spec.RewriteState = task.State.Records[affected.ID].HasOutdatedStorage(affected)

	runResult, err := c.executor.Execute(ctx, spec, server)
	defer runResult.Close() //nolint:staticcheck // Execute returns a valid result with an error too.
	plan, artifact, err := server.evaluateRun(runResult, err)
	failure, isFailure := errors.AsType[*runner.Failure](err)
	if err != nil && (!isFailure || ctx.Err() != nil) {
		return PlanResult{}, err
	}
	if err := server.checkMissedDependencies(); err != nil {
		return PlanResult{}, err
	}
	result := PlanResult{
		Plan: rollout.Plan{
			Status: rollout.PlanFailed, Head: task.State.Snapshot.PullRequest.Head, OutputsRecord: artifact.Record, Lineage: runResult.Lineage,
			StateLocation: runResult.StateLocation,
			StorageHash:   &affected.StorageHash,
		},
		Output: pullrequest.RunOutput{
			Text: labelPlaceholders(runResult.Text, artifact.Record), Failure: convertFailure(failure), Warnings: runResult.Warnings,
			Hooks: task.selectHookOutputs(runner.PlanRun, runResult.Hooks),
		},
	}
	if isFailure {
		result.Plan.MissingBackend = failure.MissingBackend
		// The run can rule out only the placeholders that its spec lists.
		result.Plan.HasIndependentError = failure.IsIndependent && (spec.Preview != nil || len(artifact.Record.Pending) == 0)
	} else {
		if err := c.summarizePlan(ctx, task, plan, artifact, runResult, &result); err != nil {
			return PlanResult{}, err
		}
		if result.Artifact, err = json.Marshal(artifact); err != nil {
			return PlanResult{}, fmt.Errorf("encode the plan artifact of %s: %w", affected.ID, err)
		}
	}
	redactOutput(&result.Output, artifact.Secrets, artifact.Record.Redacted)

	isExact := len(artifact.Record.Pending)+len(artifact.Record.Blockers)+len(task.Request.Inputs.UnappliedUpstreams) == 0
	if !isFailure && isExact && (plan.HasChanges() || runResult.Plan.RewritesState) {
		return result, saveBundle(runResult.Plan.Bundle)
	}
	return result, nil
}

// evaluateRun determines the inputs and secrets of a run that ended with runErr, and flushes its log. It returns runErr,
// or a Failure if the plan JSON is invalid. The artifact is valid even then. The plan is nil if it is empty or failed.
func (s *planServer) evaluateRun(result runner.Result, runErr error) (*tfplan.Plan, planArtifact, error) {
	s.secretReport = result.Secrets
	s.addDeclaredMocks(result.DeclaredMocks)
	if result.DependencyBlocks != nil {
		s.completeSpec(result.DependencyBlocks)
	}
	var plan, evaluatedPlan *tfplan.Plan
	if runErr == nil {
		var err error
		if plan, err = parsePlan(result.Plan.JSON); err != nil {
			runErr = &runner.Failure{Summary: err.Error()}
		} else {
			evaluatedPlan = cmp.Or(plan, &tfplan.Plan{})
		}
	}
	artifact := planArtifact{
		JSON: result.Plan.JSON, Inputs: s.inputs, Manifest: result.Plan.Bundle.Manifest, Record: s.evaluateInputs(evaluatedPlan),
		Secrets: slices.Concat(result.Plan.Secrets, outputs.ListSecrets(s.listKnownOutputs()), plan.ListSecrets()),
	}
	artifact.Secrets = append(artifact.Secrets, plan.ListPreviousSecrets(artifact.Secrets)...)
	s.log.flush(artifact.Secrets, artifact.Record.Redacted)
	return plan, artifact, runErr
}

// labelPlaceholders returns text with each placeholder labelled. If it cannot label them all it returns "", so that the
// summary is shown instead: a reviewer must not mistake a placeholder for the actual value.
func labelPlaceholders(text string, record outputs.Record) string {
	if text, isComplete := tfplan.LabelPlaceholders(text, record.Placeholders); isComplete {
		return text
	}
	return ""
}

// summarizePlan sets in result the changes of a successful plan, its comparison with the reviewed plan, and its policy
// results.
func (c *Coordinator) summarizePlan(ctx context.Context, task Task, plan *tfplan.Plan, artifact planArtifact,
	runResult runner.Result, result *PlanResult,
) error {
	result.Plan.Status = rollout.PlanCreated
	if options := task.Request.Options; options.Operation != "" {
		mac := hmac.New(sha256.New, c.key)
		fmt.Fprintf(mac, "%q %q %q", options.Operation, options.Args, result.Output.Text)
		result.Plan.Digest = tfplan.Digest(hex.EncodeToString(mac.Sum(nil)))
		return nil
	}

	var volatile []tfplan.VolatilePattern
	for _, pattern := range task.State.Analysis.Rules.VolatileAttributes {
		attribute, err := tfplan.ParseVolatilePattern(pattern)
		if err != nil {
			return err
		}
		volatile = append(volatile, attribute)
	}
	summary := plan.Summarize(tfplan.SummaryOptions{
		Key: c.key, RedactAll: artifact.Record.Redacted, Secrets: artifact.Secrets, Placeholders: artifact.Record.Placeholders,
		HidePaths:            runResult.Plan.Paths.Strip,
		PublicTexts:          plan.ListPublicTexts(artifact.Record.Exposure.Inputs, artifact.Record.Exposure.OutsideInputs),
		IncludeRevertedDrift: task.State.Mode == pullrequest.ModeDrift,
	})
	if runResult.Plan.RewritesState {
		summary.Counts.StateRewrites = 1
	}
	if len(artifact.Record.Pending) == 0 { // A check may fail only because of a placeholder.
		result.Output.FailedChecks = runResult.FailedChecks
	}
	result.Output.Summary, result.startsFromEmptyState = &summary, plan.StartsFromEmptyState()
	result.Output.IgnoredAttributes = plan.ListIgnoredAttributes(tfplan.CompareOptions{
		Ignore: volatile, RedactAll: artifact.Record.Redacted, Secrets: artifact.Secrets,
	})
	result.Plan.Empty = !plan.HasChanges() && !runResult.Plan.RewritesState
	result.Plan.Counts, result.Plan.Digest = summary.Counts, plan.ComputeDigest(c.key, volatile)
	if len(artifact.Record.Pending) > 0 {
		result.Plan.Digest = plan.ComputePreviewDigest(c.key, volatile)
	}
	result.Plan.PlannedOutputs, result.Plan.ChangedOutputs = plan.HashPlannedOutputs(c.key), plan.ListChangedOutputs()
	result.Plan.ProviderUsesDataSource = plan.ProviderUsesDataSource()

	if err := c.compareWithReviewed(ctx, task, plan, artifact, volatile, runResult.Plan.Paths, result); err != nil {
		return err
	}
	if !result.Plan.Empty {
		c.checkPolicies(ctx, task.Policies, artifact.JSON, result)
	}
	return ctx.Err()
}

func (c *Coordinator) compareWithReviewed(
	ctx context.Context,
	task Task,
	plan *tfplan.Plan,
	artifact planArtifact,
	volatile []tfplan.VolatilePattern,
	paths runner.RunPaths,
	result *PlanResult,
) error {
	reviewedRunID := task.State.Records[task.Request.Unit].Changeset.LatestPlanID
	// Until an apply has begun, an approval carries over only to an identical digest.
	if reviewedRunID == 0 || (!task.Request.IsReplan && len(task.State.ListStartedUnits()) == 0) {
		return nil
	}
	reviewedArtifact, err := c.loadArtifact(ctx, reviewedRunID)
	if err != nil {
		return err
	}
	reviewedPlan, err := parsePlan(reviewedArtifact.JSON)
	if err != nil {
		return err
	}
	secrets := slices.Concat(reviewedArtifact.Secrets, artifact.Secrets)
	mask := runner.NewMaskFunc(secrets)
	comparison := tfplan.Compare(reviewedPlan, plan, tfplan.CompareOptions{
		Substitutions: outputs.BuildSubstitutions(reviewedArtifact.Inputs, artifact.Inputs), Ignore: volatile,
		RedactAll: reviewedArtifact.Record.Redacted || artifact.Record.Redacted,
		Secrets:   secrets, Placeholders: artifact.Record.Placeholders,
		Sanitize: func(text string) string { return paths.Strip(mask(text)) },
	})
	result.Plan.DiffersFromReviewed = len(comparison.Differences) > 0
	result.Plan.WithinReviewed = !result.Plan.DiffersFromReviewed
	result.Output.Differences = comparison.Differences
	return nil
}
