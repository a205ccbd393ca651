// Package notification defines the events that Terrace reports to other systems. Package notify delivers them.
package notification

import (
	"time"

	"terrace/internal/unit"
)

// Kind is the type of an event.
type Kind string

// The kinds of event.
const (
	Applied   Kind = "applied"
	Failed    Kind = "failed"
	Drifted   Kind = "drifted"
	Emergency Kind = "emergency"
	Frozen    Kind = "frozen"
	Unfrozen  Kind = "thawed"
)

// ListKinds returns every event kind.
func ListKinds() []Kind { return []Kind{Applied, Failed, Drifted, Emergency, Frozen, Unfrozen} }

// Event is a notification. Its JSON encoding is the webhook request body.
type Event struct {
	// ID is required. It is the same in every attempt, so that a receiver can drop duplicates.
	ID        string    `json:"id"`
	Kind      Kind      `json:"kind"`
	Timestamp time.Time `json:"at"`
	// Repo is host/owner/name, or the glob of a freeze.
	Repo        string `json:"repo,omitempty"`
	PullRequest int    `json:"pull,omitempty"`
	Title       string `json:"title,omitempty"`
	// URL links to the pull request or the drift page.
	URL    string    `json:"url,omitempty"`
	Commit string    `json:"commit,omitempty"`
	Actor  string    `json:"by,omitempty"`
	Units  []unit.ID `json:"units,omitempty"`
	// Reason is the user's reason for an emergency or a freeze, or the cause of a failure.
	Reason string `json:"reason,omitempty"`
}
