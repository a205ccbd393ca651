package pullrequest

import (
	"maps"
	"slices"

	"terrace/internal/unit"
)

// Cancel interrupts every run, including applies, and starts no more until the next push or `plan`.
func (s *State) Cancel(actor string) {
	if len(s.Runs) == 0 && s.Workflow.ApplyRequest == nil {
		s.addNotice(Notice{Kind: NoticeNothingToCancel})
		return
	}
	if s.Workflow.Pause.Kind == "" {
		s.Workflow.Pause = Suspension{Kind: SuspensionCancelled, Actor: actor}
	}
	s.abortApply(AbortedByCancel, actor)
	s.Effects.UnitsToCancel = slices.Sorted(maps.Keys(s.Runs))
	s.addAuditEntry(AuditEntry{Action: AuditCancelled, Actor: actor})
	s.addNotice(Notice{Kind: NoticeCancelled, Actor: actor})
}

// Unlock discards the plans and releases the locks, except those of units with an apply in progress.
func (s *State) Unlock(actor string) {
	s.Workflow.Pause = Suspension{Kind: SuspensionUnlocked, Actor: actor}
	s.abortApply(AbortedByUnlock, actor)
	s.Records.Unlock()
	s.addAuditEntry(AuditEntry{Action: AuditUnlocked, Actor: actor})

	startedUnits := s.ListStartedUnits()
	applyingUnits := slices.DeleteFunc(slices.Clone(startedUnits), func(unitID unit.ID) bool { return !s.Runs[unitID].ApplyStarted })
	s.addNotice(Notice{Kind: NoticeUnlocked, Actor: actor, Units: startedUnits, ApplyingUnits: applyingUnits})
}
