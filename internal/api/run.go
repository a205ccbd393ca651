package api

import (
	"time"

	"terrace/internal/gitid"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// RunList is the output of `terrace runs --json`.
type RunList struct {
	Runs []Run `json:"runs"`
}

// Run is an entry in a list of runs.
type Run struct {
	ID rollout.RunID `json:"id"`
	// Repo is host/owner/name.
	Repo        string          `json:"repo"`
	PullRequest int             `json:"pull"`
	Unit        unit.ID         `json:"unit"`
	Kind        rollout.RunKind `json:"kind"`
	State       string          `json:"state"`
	Head        gitid.Commit    `json:"head"`
	QueuedAt    time.Time       `json:"queuedAt"`
}
