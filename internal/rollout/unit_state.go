package rollout

import "slices"

// UnitState is the state of a unit in a rollout.
type UnitState string

// Unit states.
const (
	Queued   UnitState = "queued"
	Planning UnitState = "planning"
	// Planned has changes, or an operation, to apply.
	Planned UnitState = "planned"
	// Preview was planned with placeholders, or is otherwise replanned at apply.
	Preview   UnitState = "preview"
	NoChanges UnitState = "no-changes"
	// InputsUnchanged was not planned, since no output that it reads changes.
	InputsUnchanged UnitState = "untouched"
	// Waiting cannot be planned until an upstream has applied.
	Waiting UnitState = "waiting"
	// Blocked lacks an upstream's outputs, has an upstream that failed to plan, or has an unsaved state.
	Blocked UnitState = "blocked"
	// Failed has an invalid configuration or a failed plan.
	Failed      UnitState = "failed"
	Cancelled   UnitState = "cancelled"
	Applying    UnitState = "applying"
	Applied     UnitState = "applied"
	ApplyFailed UnitState = "apply-failed"
	// Interrupted had its apply terminated before completion.
	Interrupted UnitState = "interrupted"
	// Stopped has a new plan that differs from the reviewed one.
	Stopped UnitState = "stopped"
	// Deferred was not applied because an upstream or an earlier stage was not.
	Deferred UnitState = "held-back"
	Skipped  UnitState = "skipped"
	// Excluded is excluded from apply by its own configuration.
	Excluded UnitState = "excluded"
	// Protected would be destroyed, but has prevent_destroy. Only a skip resolves it.
	Protected UnitState = "protected"
	// Moved is removed, but a retained unit uses its state, so it is not destroyed.
	Moved UnitState = "moved"
)

// IsDone reports whether the state needs no further action.
func (s UnitState) IsDone() bool {
	return s.IsOneOf(NoChanges, InputsUnchanged, Applied, Skipped, Excluded, Moved)
}

// IsOneOf reports whether states contains s.
func (s UnitState) IsOneOf(states ...UnitState) bool { return slices.Contains(states, s) }
