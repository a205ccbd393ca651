package execution

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// staleOutputsError means that the actual outputs of upstream are not known to be the plan's inputs.
type staleOutputsError struct{ upstream unit.ID }

func (e *staleOutputsError) Error() string {
	return fmt.Sprintf("the outputs of %s differ from the plan's inputs", e.upstream)
}

// applyServer is the runner.Server of an apply. It permits the apply only if each upstream's actual outputs match the
// plan's inputs.
type applyServer struct {
	runner.Server

	key        tfplan.HashKey
	affected   unit.Affected
	planInputs map[unit.ID]outputs.UpstreamRecord
	log        *redactingLog

	mu          sync.Mutex
	verifiedIDs []unit.ID
}

func (s *applyServer) WriteLog(lines string) { s.log.write(lines) }

func (s *applyServer) ResolveOutputs(ctx context.Context, request runner.OutputsRequest, read runner.OutputReader,
) (runner.OutputsResponse, error) {
	actual, err := read(ctx)
	if err != nil {
		return runner.OutputsResponse{}, err
	}
	if s.isStale(request.Upstream, actual) {
		return runner.OutputsResponse{}, &staleOutputsError{request.Upstream}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.verifiedIDs = append(s.verifiedIDs, request.Upstream)
	return runner.OutputsResponse{Outputs: actual}, nil
}

func (s *applyServer) isStale(upstream unit.ID, actual tfplan.Outputs) bool {
	if record, wasInput := s.planInputs[upstream]; wasInput {
		return !outputs.MatchesActual(record, actual, s.key)
	}
	// If the unit requests these outputs only now, its plan used mocks.
	return mayReadDirectly(s.affected, upstream)
}

func (s *applyServer) BeginApply(ctx context.Context) error {
	if err := s.checkAllVerified(); err != nil {
		return err
	}
	return s.Server.BeginApply(ctx)
}

// checkAllVerified returns a staleOutputsError if the run did not request outputs on which the plan depends.
func (s *applyServer) checkAllVerified() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, upstream := range slices.Sorted(maps.Keys(s.planInputs)) {
		record := s.planInputs[upstream]
		isProvisional := record.IsProvisional || len(record.PlannedChanges) > 0
		if !slices.Contains(s.verifiedIDs, upstream) && (readsDirectly(s.affected, upstream) || isProvisional) {
			return &staleOutputsError{upstream}
		}
	}
	return nil
}

// readsDirectly reports whether affected has a dependency that requests the outputs of upstream. Terragrunt may or may not
// request those of transitive dependencies.
func readsDirectly(affected unit.Affected, upstream unit.ID) bool {
	return slices.ContainsFunc(affected.Dependencies, func(dependency unit.Dependency) bool {
		return dependency.ID == upstream && dependency.RequestsOutputs()
	})
}

// mayReadDirectly is readsDirectly, except that any upstream may be a dependency of an incomplete spec.
func mayReadDirectly(affected unit.Affected, upstream unit.ID) bool {
	return affected.IsIncomplete() || readsDirectly(affected, upstream)
}
