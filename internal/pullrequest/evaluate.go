package pullrequest

import (
	"slices"

	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// Evaluate computes the status of each unit.
func (s *State) Evaluate() *rollout.Evaluation {
	input := rollout.Rollout{
		Records: s.Records, Runs: s.Runs, Locks: s.Workflow.Locks.Held, Now: s.Now,
		UsesLocks: s.usesLocks(), Isolated: s.Mode == ModeDrift, Paused: s.IsPaused(), BootstrapCount: s.Workflow.BootstrapCount,
	}
	if applyRequest := s.Workflow.ApplyRequest; applyRequest != nil && applyRequest.AbortReason == "" {
		input.ApplyRequest = &applyRequest.ApplyRequest
	}
	if s.Analysis != nil {
		input.Units, input.MoveTargets = s.Analysis.Units, s.findMoveTargets()
		input.UnsavedStates = s.findUnsavedStates(input.MoveTargets)
		input.Stages = make(map[unit.ID]int, len(input.Units))
		for _, affected := range input.Units {
			input.Stages[affected.ID] = s.Analysis.Rules.FindStage(affected.Dir()).Order
		}
	}
	return input.Evaluate()
}

func (s *State) usesLocks() bool {
	pr := s.Snapshot.PullRequest
	if s.Mode != ModePullRequest || s.Analysis == nil || !s.IsOpen() || pr.Draft {
		return false
	}
	suspensionKind := s.GetSuspension().Kind
	return suspensionKind != SuspensionFork && suspensionKind != SuspensionUnlocked &&
		s.Analysis.Rules.AllowsApply(pr.BaseBranch, pr.Repo.DefaultBranch)
}

// findMoveTargets maps each removed unit to a retained unit that uses the same state, if any.
func (s *State) findMoveTargets() map[unit.ID]unit.ID {
	moveTargets := map[unit.ID]unit.ID{}
	for unitID := range s.Analysis.Sources {
		if moveTarget, found := s.Analysis.MoveTargets[unitID]; found {
			moveTargets[unitID] = moveTarget
			continue
		}
		plan := s.Records[unitID].Plan
		if plan == nil || plan.Lineage == "" {
			continue
		}
		for _, candidate := range slices.Concat(s.Lineages[plan.Lineage], s.listUnitsWithLineage(plan.Lineage)) {
			if s.Analysis.isRetained(candidate) && candidate != unitID {
				moveTargets[unitID] = candidate
				break
			}
		}
	}
	return moveTargets
}

func (s *State) listUnitsWithLineage(lineage string) []unit.ID {
	var unitIDs []unit.ID
	for _, affected := range s.Analysis.Units {
		if plan := s.Records[affected.ID].Plan; plan != nil && plan.Lineage == lineage {
			unitIDs = append(unitIDs, affected.ID)
		}
	}
	return unitIDs
}

// HasActiveRun reports whether a run of the given kind is queued or running.
func (s *State) HasActiveRun(kind rollout.RunKind) bool {
	for _, run := range s.Runs {
		if run.Request.Kind == kind {
			return true
		}
	}
	return false
}
