package render

import "terrace/internal/rollout"

// FormatStateLabel returns the display name of state.
func FormatStateLabel(state rollout.UnitState) string {
	switch state {
	case rollout.NoChanges:
		return "no changes"
	case rollout.Waiting:
		return "waiting for upstream"
	case rollout.ApplyFailed:
		return "apply failed"
	case rollout.Deferred:
		return "deferred"
	case rollout.Excluded:
		return "excluded from apply"
	default:
		return string(state)
	}
}

// Severity determines the color and icon of a state or a summary.
type Severity string

// Severities.
const (
	SeverityNeutral    Severity = "neutral"
	SeverityInProgress Severity = "busy"
	SeveritySuccess    Severity = "good"
	SeverityWarning    Severity = "caution"
	SeverityError      Severity = "bad"
)

// GetStateSeverity returns the severity with which state is displayed.
func GetStateSeverity(state rollout.UnitState) Severity {
	switch {
	case state.IsOneOf(rollout.Queued, rollout.Planning, rollout.Applying):
		return SeverityInProgress
	case state.IsOneOf(rollout.Applied, rollout.NoChanges):
		return SeveritySuccess
	case state.IsOneOf(rollout.Blocked, rollout.Failed, rollout.ApplyFailed, rollout.Interrupted):
		return SeverityError
	case state.IsOneOf(rollout.Cancelled, rollout.Stopped, rollout.Deferred, rollout.Protected):
		return SeverityWarning
	default:
		return SeverityNeutral
	}
}
