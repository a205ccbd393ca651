package pullrequest

import (
	"maps"
	"slices"
	"time"

	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Observe updates s with the current forge snapshot. analysis is nil if s.Analysis is still current. Each review's
// CoveredRevision must be set.
func (s *State) Observe(snapshot ForgeSnapshot, analysis *Analysis) {
	previous := s.Snapshot.PullRequest
	s.Snapshot, s.Workflow.SyncError, s.Workflow.NotFoundSince = snapshot, "", time.Time{}
	if s.Ended && s.IsOpen() {
		s.reopen()
	}
	// Two branches may point to the same commit, so a new base branch does not imply a new analysis.
	if analysis != nil || (s.Analysis != nil && previous.BaseBranch != snapshot.PullRequest.BaseBranch) {
		if analysis != nil {
			s.SetAnalysis(analysis)
		}
		s.Workflow.OutputsGeneration++
		s.updateDiffVersion()
		s.replanDependents(s.Analysis.ChangedUpstreams)
		s.includePossibleDependents()
	}
	if previous.Head != snapshot.PullRequest.Head || previous.BaseBranch != snapshot.PullRequest.BaseBranch {
		s.Effects.HasUserActivity = true
		s.Workflow.Pause, s.Workflow.RequestedBy = Suspension{}, snapshot.PullRequest.Author.Login
		s.abortApply(AbortedByPush, "")
	}
	if previous.Draft && !snapshot.PullRequest.Draft {
		s.Effects.HasUserActivity = true
	}
	if !s.IsOpen() {
		reason := AbortedByClose
		if snapshot.PullRequest.State == vcs.Merged {
			reason = AbortedByMerge
		}
		s.abortApply(reason, "")
		s.unpinLocks()
	}
	for i, review := range s.Snapshot.Reviews {
		sameDiff := s.Workflow.DiffVersion.Diff != "" && s.Diffs[review.Commit] == s.Workflow.DiffVersion.Diff
		s.Snapshot.Reviews[i].SameCode = review.Commit == snapshot.PullRequest.Head || sameDiff
	}
	if s.Mode == ModeDrift && analysis != nil {
		s.Effects.HasUserActivity = true
		for _, affected := range analysis.Units {
			s.Records.RequestPlan(affected.ID, rollout.PlanOptions{})
		}
	}
}

// SetAnalysis replaces the analysis. An Analysis is shared between states, so it must never be modified in place.
func (s *State) SetAnalysis(analysis *Analysis) {
	s.Analysis, s.Effects.HasNewAnalysis = analysis, true
}

func (s *State) updateDiffVersion() {
	diffVersion, branch := s.Workflow.DiffVersion, s.Snapshot.PullRequest.BaseBranch
	// Without a diff, every analysis must be treated as new code.
	if s.Analysis.Diff == "" || s.Analysis.Diff != diffVersion.Diff || branch != diffVersion.BaseBranch {
		s.Workflow.DiffVersion = DiffVersion{Diff: s.Analysis.Diff, BaseBranch: branch, Generation: diffVersion.Generation + 1}
	}
	s.Diffs[s.Analysis.Source.Head] = s.Analysis.Diff
}

// reopen resets the records, since closing deleted the bundles. Applied units remain affected.
func (s *State) reopen() {
	s.Ended, s.Effects.HasUserActivity, s.Workflow.Pause = false, true, Suspension{}
	for unitID, record := range s.Records {
		s.Records[unitID] = rollout.UnitRecord{
			PlanGeneration:  record.PlanGeneration + 1,
			AppliedFrom:     record.AppliedFrom,
			ModifiedOutputs: record.ModifiedOutputs,
			Exposure:        record.Exposure,
			StorageHash:     record.StorageHash,
		}
	}
}

func (s *State) unpinLocks() {
	for unitID, record := range s.Records {
		record.LockPinned = false
		s.Records[unitID] = record
	}
}

// RecordSyncError records that the pull request could not be read. Nothing is applied until it can be.
func (s *State) RecordSyncError(cause string) {
	s.Workflow.SyncError = cause
	s.abortApply(AbortedBySyncError, "")
}

// notFoundTimeout is long because a forge responds the same way for a deleted pull request and for one that Terrace may
// no longer access, and the locks may protect a partly applied change.
const notFoundTimeout = 24 * time.Hour

// RecordNotFound records that the forge cannot find the pull request. After notFoundTimeout it is treated as closed
// until it is found again.
func (s *State) RecordNotFound() {
	if s.Workflow.NotFoundSince.IsZero() {
		s.Workflow.NotFoundSince = s.Now
	}
	if s.Now.Sub(s.Workflow.NotFoundSince) >= notFoundTimeout && s.Snapshot.PullRequest.State != vcs.Merged {
		s.Snapshot.PullRequest.State = vcs.Closed
		s.unpinLocks()
	}
}

// ListIncludedUnits returns the units that are affected regardless of the diff.
func (s *State) ListIncludedUnits() []unit.ID {
	unitIDs := slices.Clone(s.Workflow.Scope.IncludedUnits)
	unitIDs = append(unitIDs, s.ListStartedUnits()...)
	for unitID, run := range s.Runs {
		if run.Request.Kind == rollout.ApplyRun {
			unitIDs = append(unitIDs, unitID)
		}
	}
	slices.Sort(unitIDs)
	return slices.Compact(unitIDs)
}

// ListStartedUnits returns the units that the pull request has started to apply.
func (s *State) ListStartedUnits() []unit.ID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Records)), func(unitID unit.ID) bool { return !s.Records[unitID].HasStartedApply() })
}

// HasCurrentAnalysis reports whether there is an analysis that matches the current scope.
func (s *State) HasCurrentAnalysis() bool {
	return s.Analysis != nil && (!s.IsOpen() || s.Analysis.ScopeGeneration == s.Workflow.Scope.Generation)
}

// AddEdge records a dependency that the planner missed and requests a new analysis. It reports whether the edge is new.
func (s *State) AddEdge(dependent, upstream unit.ID) bool {
	scope := &s.Workflow.Scope
	if slices.Contains(scope.Edges[dependent], upstream) {
		return false
	}
	edges := make(map[unit.ID][]unit.ID, len(scope.Edges)+1)
	maps.Copy(edges, scope.Edges)
	edges[dependent] = append(slices.Clone(edges[dependent]), upstream)
	scope.Edges = edges
	s.markScopeChanged()
	return true
}

func (s *State) markScopeChanged() {
	s.Workflow.Scope.Generation++
	s.Effects.NeedsAnalysis = true
}

// includeUnit adds the unit unitID to the scope, so that it is planned even if nothing that it reads has changed.
func (s *State) includeUnit(unitID unit.ID) {
	isPlanned := slices.ContainsFunc(s.Analysis.Units, func(affected unit.Affected) bool {
		return affected.ID == unitID && affected.Change != unit.Dependent
	})
	if !isPlanned && !slices.Contains(s.Workflow.Scope.IncludedUnits, unitID) {
		s.Workflow.Scope.IncludedUnits = append(slices.Clone(s.Workflow.Scope.IncludedUnits), unitID)
		s.markScopeChanged()
	}
}
