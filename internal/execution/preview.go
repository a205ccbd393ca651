package execution

import (
	"context"
	"slices"

	"terrace/internal/outputs"
	"terrace/runner"
)

// describePreview returns the placeholders that the run will receive, or nil if it reads no pending output. It ignores
// the edges that the run may not use, since the plan could then be exact.
func (s *planServer) describePreview(ctx context.Context) (*runner.Preview, error) {
	var preview *runner.Preview
	for _, dependency := range s.affected.Dependencies {
		_, isPlanned := s.task.Request.UpstreamPlans[dependency.ID]
		plan := s.task.State.Records[dependency.ID].Plan
		if !isPlanned || plan == nil || dependency.Speculative || dependency.Observed ||
			!slices.ContainsFunc(plan.ChangedOutputs, dependency.MayRead) {
			continue
		}
		upstream, err := s.loadUpstream(ctx, dependency.ID, nil)
		if err != nil {
			return nil, err
		}
		for name, provisional := range outputs.Resolve(s.affected.Spec, upstream, s.coordinator.key).Provisional {
			if !dependency.MayRead(name) {
				continue
			}
			if preview == nil {
				preview = &runner.Preview{}
			}
			preview.Placeholders = append(preview.Placeholders, provisional.ListPlaceholders()...)
		}
	}
	return preview, nil
}
