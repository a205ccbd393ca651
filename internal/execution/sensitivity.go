package execution

import (
	"context"
	"errors"
	"slices"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// prepareSensitivityProbes returns the directories of the upstreams that the run must read to determine which of their
// outputs are sensitive: the plan will not request them, and the repository does not declare it. All outputs of an
// unreadable upstream count as sensitive.
func (s *planServer) prepareSensitivityProbes(ctx context.Context) []unit.Dir {
	isEvaluated := func(unitID unit.ID) bool {
		_, isPlanned := s.task.Request.UpstreamPlans[unitID]
		return isPlanned || s.getSensitivityRecord(unitID) != nil
	}
	unknownIDs := slices.Concat(
		outputs.ListUnknownSensitivity(s.affected.Spec, s.affected.Spec, s.upstreams, isEvaluated),
		outputs.ListUnknownSensitivity(s.affected.Spec, getBaseSpec(&s.affected), s.baseUpstreams, isEvaluated),
	)
	slices.Sort(unknownIDs)

	s.probedOutputs = map[unit.ID]outputs.ResolvedOutputs{}
	var dirs []unit.Dir
	for _, unitID := range slices.Compact(unknownIDs) {
		s.probedOutputs[unitID] = outputs.ResolvedOutputs{Upstream: unitID, HasUpstreamRecord: true, AllSecret: true}
		// Another run of this generation may already have read the outputs.
		if _, err := s.resolveProbe(ctx, unitID, rejectRead); err != nil && !s.isRemoved(unitID) {
			dirs = append(dirs, unitID.DefaultDir())
		}
	}
	return dirs
}

// resolveProbe responds to a sensitivity probe, which may also request the upstreams of the probed units.
func (s *planServer) resolveProbe(ctx context.Context, unitID unit.ID, read runner.OutputReader) (runner.OutputsResponse, error) {
	upstream, err := s.loadUpstream(ctx, unitID, read)
	if err != nil {
		return runner.OutputsResponse{}, err
	}
	resolved := outputs.Resolve(unit.Spec{}, upstream, s.coordinator.key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, isProbed := s.probedOutputs[unitID]; isProbed {
		s.probedOutputs[unitID] = resolved
	}
	return runner.OutputsResponse{Outputs: resolved.Outputs}, nil
}

func (s *planServer) BeginEvaluation(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isEvaluating = true
	s.bufferLogIfSensitive()
	return nil
}

var errOutputsNotCached = errors.New("no run has read the outputs yet")

func rejectRead(context.Context) (tfplan.Outputs, error) { return nil, errOutputsNotCached }

// isRemoved reports whether the upstream unitID is absent from the run's commit.
func (s *planServer) isRemoved(unitID unit.ID) bool {
	_, hasOwnSource := s.task.State.Analysis.Sources[unitID]
	return hasOwnSource && s.affected.Change != unit.Removed
}

// listKnownOutputs returns the outputs given to the plan, followed by those read only for their sensitivity.
func (s *planServer) listKnownOutputs() []outputs.ResolvedOutputs {
	known := slices.Clone(s.inputs)
	if !s.isEvaluating {
		return known
	}
	for unitID, resolved := range s.probedOutputs {
		if !slices.ContainsFunc(s.inputs, func(input outputs.ResolvedOutputs) bool { return input.Upstream == unitID }) {
			resolved.SensitivityOnly = true
			known = append(known, resolved)
		}
	}
	return known
}

// mayHaveDeletedSecret reports whether the unit's last plan may have been redacted because of a remote module's
// sensitive output that the pull request has since deleted from the state.
func (s *planServer) mayHaveDeletedSecret() bool {
	records := s.task.State.Records
	if latestPlan := records[s.affected.ID].Plan; s.affected.BaseSpec == nil || latestPlan == nil || !latestPlan.OutputsRecord.Redacted {
		return false
	}
	return slices.ContainsFunc(s.affected.BaseSpec.Dependencies, func(dependency unit.Dependency) bool {
		upstream := records[dependency.ID]
		isDeleted := func(output string) bool {
			return dependency.MayRead(output) && (upstream.AppliedOutputs == nil || upstream.AppliedOutputs.ActualOutputs[output] == "")
		}
		return s.baseUpstreams[dependency.ID].Module == nil && slices.ContainsFunc(upstream.ModifiedOutputs, isDeleted)
	})
}
