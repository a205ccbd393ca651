package execution

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// planServer is the runner.Server of a plan. It resolves the requests for upstream outputs, and records the responses.
type planServer struct {
	runner.Server

	coordinator *Coordinator
	task        Task
	affected    unit.Affected
	log         *redactingLog
	// upstreams are the specs in the run's tree, and baseUpstreams those in the base tree.
	upstreams, baseUpstreams map[unit.ID]unit.Spec

	mu     sync.Mutex
	inputs []outputs.ResolvedOutputs
	// probedOutputs holds the upstreams that are read only to determine which outputs are sensitive. They affect the
	// unit only once isEvaluating is set.
	probedOutputs map[unit.ID]outputs.ResolvedOutputs
	isEvaluating  bool
	// completedSpec is an incomplete spec extended with the dependency blocks that the run reported.
	completedSpec *unit.Spec
	// secretReport is set once the run has ended.
	secretReport runner.SecretReport
}

func (c *Coordinator) newPlanServer(task Task, affected unit.Affected) *planServer {
	s := &planServer{
		Server: task.Server, coordinator: c, task: task, affected: affected, log: &redactingLog{forward: task.Server.WriteLog},
		upstreams:     collectUpstreamSpecs(task.State.Analysis, &affected, getCurrentSpec),
		baseUpstreams: collectUpstreamSpecs(task.State.Analysis, &affected, getBaseSpec),
	}
	s.bufferLogIfSensitive()
	return s
}

func (s *planServer) WriteLog(lines string) { s.log.write(lines) }

func (s *planServer) BufferLog() { s.log.startBuffering("") }

func getCurrentSpec(affected *unit.Affected) unit.Spec { return affected.Spec }

func getBaseSpec(affected *unit.Affected) unit.Spec {
	return *cmp.Or(affected.BaseSpec, &affected.Spec)
}

// collectUpstreamSpecs returns the spec of every unit whose outputs root reads, directly or transitively.
func collectUpstreamSpecs(analysis *pullrequest.Analysis, root *unit.Affected, getSpec func(*unit.Affected) unit.Spec,
) map[unit.ID]unit.Spec {
	indexByID := make(map[unit.ID]int, len(analysis.Units))
	for i := range analysis.Units {
		indexByID[analysis.Units[i].ID] = i
	}
	specs := map[unit.ID]unit.Spec{}
	for queue := []unit.Spec{getSpec(root)}; len(queue) > 0; queue = queue[1:] {
		for _, dependency := range queue[0].Dependencies {
			if _, seen := specs[dependency.ID]; seen || !dependency.RequestsOutputs() {
				continue
			}
			spec := analysis.Upstream[dependency.ID]
			if i, found := indexByID[dependency.ID]; found {
				spec = getSpec(&analysis.Units[i])
			}
			specs[dependency.ID] = spec
			queue = append(queue, spec)
		}
	}
	return specs
}

func (s *planServer) ResolveOutputs(ctx context.Context, request runner.OutputsRequest, read runner.OutputReader,
) (runner.OutputsResponse, error) {
	unitID := request.Upstream
	if request.IsSensitivityProbe {
		return s.resolveProbe(ctx, unitID, read)
	}
	if _, isKnown := s.upstreams[unitID]; !isKnown && s.needsOrdering(unitID) {
		return runner.OutputsResponse{}, &MissedDependencyError{Upstream: unitID}
	}
	upstream, err := s.loadUpstream(ctx, unitID, read)
	if err != nil {
		return runner.OutputsResponse{}, err
	}
	resolved := outputs.Resolve(s.affected.Spec, upstream, s.coordinator.key)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputs = append(s.inputs, resolved)
	slices.SortFunc(s.inputs, func(a, b outputs.ResolvedOutputs) int { return cmp.Compare(a.Upstream, b.Upstream) })
	s.bufferLogIfSensitive()
	return runner.OutputsResponse{
		Outputs: resolved.Outputs, ProbeMocks: s.needsMockProbe(unitID),
		HasSecrets: outputs.ReadsSecretOutput(s.getSpec(), unitID, s.listKnownOutputs(), s.upstreams),
	}, nil
}

// bufferLogIfSensitive starts buffering the log if the unit has or had a secret, whether or not it is marked sensitive:
// OpenTofu and Terraform print an old value wherever a provider has copied it. Code that the pull request has already
// applied may be in neither tree.
func (s *planServer) bufferLogIfSensitive() {
	known := s.listKnownOutputs()
	hasSecret := func(spec unit.Spec, upstreams map[unit.ID]unit.Spec) bool {
		module := spec.Module
		spec.Module = nil
		return (module != nil && len(module.SensitiveOutputs) > 0) || outputs.MustRedactLog(spec, known, upstreams)
	}
	if len(outputs.ListSecrets(s.inputs)) > 0 || s.task.State.Records[s.affected.ID].HasStartedApply() || s.mayHaveDeletedSecret() ||
		outputs.RemovesRemoteStateOutput(getBaseSpec(&s.affected), s.affected.Spec) ||
		hasSecret(s.getSpec(), s.upstreams) || hasSecret(getBaseSpec(&s.affected), s.baseUpstreams) {
		s.log.startBuffering("This unit may contain secrets, so the rest of this log appears when the plan is done.\n")
	}
}

// listPriorExposures returns how previously applied code has put secrets into the state.
func (s *planServer) listPriorExposures(plan *tfplan.Plan) []outputs.Exposure {
	known := s.listKnownOutputs()
	baseExposure := outputs.FindExposure(getBaseSpec(&s.affected), known, s.baseUpstreams)
	currentExposure := outputs.FindExposure(s.getSpec(), known, s.upstreams)
	baseExposure.OutsideInputs = baseExposure.OutsideInputs || s.mayHaveDeletedSecret() ||
		outputs.RemovesRemoteStateOutput(getBaseSpec(&s.affected), s.affected.Spec)
	appliedExposure := s.task.State.Records[s.affected.ID].Exposure
	if (baseExposure.IsExposed() || appliedExposure.IsExposed()) && plan.ChangesUnmarkedSecret() {
		baseExposure.OutsideInputs = true
	}
	// If an input still receives a secret, the plan itself shows whether the variable is declared and marked sensitive.
	baseExposure.Inputs = slices.DeleteFunc(baseExposure.Inputs, func(input string) bool {
		return slices.Contains(currentExposure.Inputs, input)
	})
	return []outputs.Exposure{baseExposure, appliedExposure}
}

// evaluateInputs returns the record that follows from the resolved outputs. plan is nil if planning failed.
func (s *planServer) evaluateInputs(plan *tfplan.Plan) outputs.Record {
	spec := s.getSpec()
	spec.SecretInputs = slices.Concat(spec.SecretInputs, s.secretReport.Inputs)
	spec.Secrets.OutsideInputs = spec.Secrets.OutsideInputs || s.secretReport.OutsideInputs
	record := outputs.Evaluate(spec, s.listKnownOutputs(), s.upstreams, plan)
	for _, exposure := range s.listPriorExposures(plan) {
		record.RedactForPriorExposure(exposure, plan)
	}
	return record
}

func (s *planServer) loadUpstream(ctx context.Context, unitID unit.ID, read runner.OutputReader) (upstream outputs.Upstream, err error) {
	state := s.task.State
	upstream.ID = unitID
	planID, isPlanned := s.task.Request.UpstreamPlans[unitID]
	if !isPlanned {
		upstream.Record = s.getSensitivityRecord(unitID)
		key := outputCacheKey{state.ID, state.Workflow.OutputsGeneration, unitID, s.task.BaseSpec.Commit, s.task.Request.Inputs.Lock != 0}
		upstream.ActualOutputs, err = s.coordinator.readCachedOutputs(ctx, key, read)
		upstream.IsApplied = upstream.ActualOutputs != nil || s.matchesCode(unitID)
		return upstream, err
	}
	artifact, err := s.coordinator.loadArtifact(ctx, planID)
	if err != nil {
		return upstream, err
	}
	upstream.Record = &artifact.Record
	upstream.Plan, err = parsePlan(artifact.JSON)
	return upstream, err
}

// matchesCode reports whether the rollout has applied the upstream unitID, or found that it has nothing to apply.
func (s *planServer) matchesCode(unitID unit.ID) bool {
	status := s.task.State.Evaluate().GetStatus(unitID)
	return status != nil && status.State.IsOneOf(rollout.Applied, rollout.NoChanges) &&
		!status.IsDestroy() && !status.Record.Options.IsPartial()
}

// getSensitivityRecord returns the record for an upstream's actual outputs, or nil if there is none. Only its
// sensitivity fields are set, and an unapplied plan cannot prove that the outputs are not sensitive.
func (s *planServer) getSensitivityRecord(unitID unit.ID) *outputs.Record {
	latestPlan := s.task.State.Records[unitID].Plan
	if latestPlan == nil || (latestPlan.Status != rollout.PlanApplied && (!latestPlan.OutputsRecord.SecretOutputs || latestPlan.Empty)) {
		return nil
	}
	return &outputs.Record{Redacted: latestPlan.OutputsRecord.Redacted, SecretOutputs: latestPlan.OutputsRecord.SecretOutputs}
}
