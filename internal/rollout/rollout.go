// Package rollout schedules the affected units of a commit: which to plan, lock and apply, and when to stop. It
// performs no I/O, so the server and the CLI share it.
package rollout

import (
	"time"

	"terrace/internal/gitid"
	"terrace/internal/unit"
)

// Rollout is the complete input of an evaluation.
type Rollout struct {
	// Units are sorted by layer.
	Units   []unit.Affected
	Records Records
	// Runs holds the queued and running runs.
	Runs map[unit.ID]Run

	// UsesLocks is false if plans are informational only, in which case Locks is ignored.
	UsesLocks bool
	Locks     Locks
	// Paused prevents new runs, as after `cancel` or `unlock`.
	Paused bool
	// Isolated plans every unit against the actual outputs, as a drift check does.
	Isolated bool
	// ApplyRequest is the apply in progress, or nil.
	ApplyRequest *ApplyRequest
	// BootstrapCount increases whenever a state backend is created.
	BootstrapCount int
	// UnsavedStates holds each unit's latest unresolved unsaved state.
	UnsavedStates map[unit.ID]UnsavedState

	// Stages maps each unit to its stage index. A missing unit is in the first stage.
	Stages map[unit.ID]int
	// MoveTargets maps a removed unit to a retained one that uses the same state.
	MoveTargets map[unit.ID]unit.ID
	Now         time.Time
}

// Locks holds the locks of a pull request.
type Locks map[unit.ID]LockToken

// LockToken changes each time a lock is acquired. Zero means no lock.
type LockToken int64

// RunID identifies a run and the plan that it created.
type RunID int64

// ApplyRequestID identifies an ApplyRequest. Zero means none.
type ApplyRequestID int64

// Revision counts the publications of new changes. Zero means not published.
type Revision int64

// Source is a pull request's head merged into its base.
type Source struct {
	Base gitid.Commit `json:"base"`
	// Head is empty for the base alone.
	Head gitid.Commit `json:"head,omitempty"`
}

// ApplyRequest is an accepted `apply` command.
type ApplyRequest struct {
	ID ApplyRequestID `json:"id"`
	// SelectedUnits is empty if the request applies to every unit.
	SelectedUnits  []unit.ID `json:"only,omitempty"`
	DestroyRemoved bool      `json:"destroyRemoved,omitempty"`
	// CoveredRevision is the published revision when the command was given. Later changes are not applied.
	CoveredRevision Revision `json:"covers"`
	// LastStage is the last stage that the request may apply.
	LastStage int `json:"lastStage,omitempty"`
}

// RunKind distinguishes plan runs from apply runs.
type RunKind string

// The kinds of run.
const (
	PlanRun  RunKind = "plan"
	ApplyRun RunKind = "apply"
)

// RunRequest describes a run to start.
type RunRequest struct {
	Kind RunKind `json:"kind"`
	Unit unit.ID `json:"unit"`
	// ApplyRequestID is set for an apply, and for a plan created immediately before one.
	ApplyRequestID ApplyRequestID `json:"order,omitempty"`
	// PlanID is the plan to apply.
	PlanID RunID `json:"plan,omitempty"`

	Inputs  PlanInputs  `json:"basis,omitzero"`
	Options PlanOptions `json:"request,omitzero"`
	// IsReplan marks a plan that is created again to be applied instead of the reviewed one.
	IsReplan bool `json:"refresh,omitempty"`
	// UpstreamPlans holds the plans whose outputs are this plan's inputs. Other upstreams provide their actual outputs.
	UpstreamPlans map[unit.ID]RunID `json:"feeds,omitempty"`
}

// PlanInputs identifies what a plan was created from. The plan is valid while these are unchanged.
type PlanInputs struct {
	Fingerprint    unit.Fingerprint `json:"fingerprint"`
	PlanGeneration int              `json:"asked,omitempty"`
	Lock           LockToken        `json:"lock,omitempty"`
	// BasePlanIDs holds the Changeset.BasePlanID of each dependency.
	BasePlanIDs map[unit.ID]RunID `json:"series,omitempty"`
	// PredecessorsDone is true if no upstream had changes left to apply.
	PredecessorsDone bool `json:"settled,omitempty"`
	// UnappliedUpstreams lists the ordering-only upstreams with changes, which the unit may read by other means than
	// outputs. If it is not empty, the plan is a preview.
	UnappliedUpstreams []unit.ID `json:"behind,omitempty"`
	// BootstrapCount is the rollout's count when the plan was queued.
	BootstrapCount int `json:"bootstrapCount,omitempty"`
}

// Run is a queued or running RunRequest.
type Run struct {
	ID      RunID
	Request RunRequest
	// Running is false while it is queued.
	Running bool
	// ApplyStarted is true once OpenTofu or Terraform may be changing infrastructure.
	ApplyStarted bool
	Cancelled    bool
}
