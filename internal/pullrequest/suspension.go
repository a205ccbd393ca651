package pullrequest

import "terrace/vcs"

// Suspension is the reason why a whole pull request cannot be applied or is not planned.
type Suspension struct {
	Kind SuspensionKind `json:"kind"`
	// Actor is the login of the user who unlocked, cancelled or froze, if known.
	Actor string `json:"by,omitempty"`
	// Reason is the reason for a freeze.
	Reason string `json:"reason,omitempty"`
}

// SuspensionKind is the kind of a Suspension. The zero value means not suspended.
type SuspensionKind string

// Suspension kinds.
const (
	SuspensionDraft        SuspensionKind = "draft"
	SuspensionUnlistedBase SuspensionKind = "unlisted-base"
	// SuspensionFork awaits `plan --commit SHA`.
	SuspensionFork      SuspensionKind = "fork"
	SuspensionPlanOnly  SuspensionKind = "plan-only"
	SuspensionUnlocked  SuspensionKind = "unlocked"
	SuspensionCancelled SuspensionKind = "cancelled"
	SuspensionFrozen    SuspensionKind = "frozen"
	SuspensionClosed    SuspensionKind = "closed"
	SuspensionMerged    SuspensionKind = "merged"
)

// GetSuspension returns why the pull request is not planned or cannot be applied, or the zero value.
func (s *State) GetSuspension() Suspension {
	pr := s.Snapshot.PullRequest
	switch {
	case s.Mode != ModePullRequest, s.Analysis == nil:
		return Suspension{}
	case pr.State == vcs.Merged:
		return Suspension{Kind: SuspensionMerged}
	case pr.State == vcs.Closed:
		return Suspension{Kind: SuspensionClosed}
	case len(s.Analysis.Units) == 0:
		return Suspension{}
	case s.Workflow.IsUntrustedFork(pr):
		return Suspension{Kind: SuspensionFork}
	case s.Workflow.Pause.Kind != "":
		return s.Workflow.Pause
	case s.Analysis.Rules.PlanOnly:
		return Suspension{Kind: SuspensionPlanOnly}
	case pr.Draft:
		return Suspension{Kind: SuspensionDraft}
	case !s.Analysis.Rules.AllowsApply(pr.BaseBranch, pr.Repo.DefaultBranch):
		return Suspension{Kind: SuspensionUnlistedBase}
	case s.Freeze != "":
		return Suspension{Kind: SuspensionFrozen, Reason: s.Freeze}
	default:
		return Suspension{}
	}
}

// IsPaused reports whether no run may start for the pull request.
func (s *State) IsPaused() bool {
	switch s.GetSuspension().Kind {
	case SuspensionMerged, SuspensionClosed, SuspensionFork, SuspensionCancelled, SuspensionUnlocked:
		return true
	default:
		return false
	}
}
