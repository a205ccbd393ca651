package pullrequest

import (
	"terrace/internal/requirements"
	"terrace/internal/unit"
)

// Reason is why a command was rejected, or why an apply request did not reach every unit. Kind determines which of the
// other fields are set.
type Reason struct {
	Kind ReasonKind
	// Units are the units that the reason is about, and Predecessors those that must be applied before them.
	Units, Predecessors []unit.ID
	// Actor is a login.
	Actor string
	// Commit is a SHA, or the prefix of one.
	Commit string
	Stage  string
	// Holder is the number of the pull request that holds the locks of Units.
	Holder int
	// Cause is the text of an error.
	Cause        string
	Requirements requirements.Decision
}

// ReasonKind is the kind of a Reason.
type ReasonKind string

// Reasons for aborting an apply request. Their values are stored.
const (
	AbortedByCancel    ReasonKind = "cancelled"
	AbortedByUnlock    ReasonKind = "unlocked"
	AbortedByPush      ReasonKind = "pushed"
	AbortedByClose     ReasonKind = "closed"
	AbortedByMerge     ReasonKind = "merged"
	AbortedBySyncError ReasonKind = "sync-error"
	AbortedByLockWait  ReasonKind = "lock-wait"
)

// Reasons for rejecting a command, or for leaving units unapplied.
const (
	SyncFailed          ReasonKind = "sync-failed"
	NoWriteAccess       ReasonKind = "no-write-access"
	CommandExpired      ReasonKind = "command-expired"
	CommandEdited       ReasonKind = "command-edited"
	CommandOutdated     ReasonKind = "command-outdated"
	AlreadyClosed       ReasonKind = "already-closed"
	AlreadyMerged       ReasonKind = "already-merged"
	AnalysisFailed      ReasonKind = "analysis-failed"
	AnalysisPending     ReasonKind = "analysis-pending"
	ApplyInProgress     ReasonKind = "apply-in-progress"
	NotAffected         ReasonKind = "not-affected"
	UntrustedFork       ReasonKind = "untrusted-fork"
	CommitNotHead       ReasonKind = "commit-not-head"
	CommitAmbiguous     ReasonKind = "commit-ambiguous"
	PlansDiscarded      ReasonKind = "plans-discarded"
	HeadUnpublished     ReasonKind = "head-unpublished"
	HeadChanged         ReasonKind = "head-changed"
	DestroyNeedsUnit    ReasonKind = "destroy-needs-unit"
	OperationNeedsUnit  ReasonKind = "operation-needs-unit"
	NoAffectedUnits     ReasonKind = "no-affected-units"
	NothingToApply      ReasonKind = "nothing-to-apply"
	PlanPending         ReasonKind = "plan-pending"
	PlanMissing         ReasonKind = "plan-missing"
	PlanChanged         ReasonKind = "plan-changed"
	PlanPartial         ReasonKind = "plan-partial"
	EarlierStagePending ReasonKind = "earlier-stage-pending"
	ManualStage         ReasonKind = "manual-stage"
	PredecessorsPending ReasonKind = "predecessors-pending"
	NeedsDestroyRemoved ReasonKind = "needs-destroy-removed"
	DestroyPrevented    ReasonKind = "destroy-prevented"
	RequirementsUnmet   ReasonKind = "requirements-unmet"
	LockHeld            ReasonKind = "lock-held"
	LockQueued          ReasonKind = "lock-queued"
	LockApplying        ReasonKind = "lock-applying"
	NothingToSkip       ReasonKind = "nothing-to-skip"
	NothingToWaive      ReasonKind = "nothing-to-waive"
	NotPolicyOwner      ReasonKind = "not-policy-owner"
	StateUnsaved        ReasonKind = "state-unsaved"
	StateLost           ReasonKind = "state-lost"
	NoUnsavedState      ReasonKind = "no-unsaved-state"
)

// rejectionError holds the reasons why a command was rejected.
type rejectionError []Reason

func (r rejectionError) Error() string { return "command rejected: " + string(r[0].Kind) }
