// Package pullrequest is the state machine of one pull request: it handles pushes, commands, run results and closing.
// It performs no I/O: the caller loads and saves the State, and executes its Effects.
package pullrequest

import (
	"maps"
	"time"

	"terrace/internal/gitid"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/vcs"
)

// ID is the database ID of a pull request.
type ID int64

// Repo is a repository that Terrace serves.
type Repo struct {
	vcs.Repo

	// Key is the database ID of the repository.
	Key   int64
	Forge vcs.Kind
	Host  string
}

// FullName is the name on the allowlist: host/owner/name.
func (r Repo) FullName() string { return r.Host + "/" + r.Name }

// State is the complete state of a pull request.
type State struct {
	ID     ID
	Repo   Repo
	Number int
	Mode   Mode
	// Ended is true if the pull request is closed and has no runs or locks left.
	Ended bool

	Snapshot ForgeSnapshot
	Workflow WorkflowState
	// Analysis is nil until the pull request is first analyzed. It is shared: replace it, never modify it.
	Analysis *Analysis
	Records  rollout.Records
	Runs     map[unit.ID]rollout.Run
	// Diffs maps each observed head to the ID of the pull request's diff at that head.
	Diffs map[gitid.Commit]string
	// Lineages lists the units known to use the states of removed units.
	Lineages  map[string][]unit.ID
	Freeze    string
	Published Publication
	// UnsavedStates holds the latest unresolved unsaved state of each unit in the repository. Replace it, never modify it.
	UnsavedStates map[unit.ID]rollout.UnsavedState

	Server ServerInfo
	Now    time.Time
	// Effects accumulates the side effects of the changes so far.
	Effects Effects
}

// Clone returns a copy that a run can read while s is modified.
func (s *State) Clone() *State {
	clone := *s
	clone.Records, clone.Runs, clone.Diffs = maps.Clone(s.Records), maps.Clone(s.Runs), maps.Clone(s.Diffs)
	return &clone
}

// ServerInfo describes how users reach Terrace.
type ServerInfo struct {
	// CommandPrefix is the first word of every command.
	CommandPrefix string
	// URL is the base URL of the web UI, without a trailing slash. If it is empty, links are omitted.
	URL string
}

// ForgeSnapshot is the pull request as last read from the forge.
type ForgeSnapshot struct {
	PullRequest   vcs.PullRequest       `json:"pull,omitzero"`
	Reviews       []requirements.Review `json:"reviews,omitempty"`
	MergeBlockers []string              `json:"mergeBlockers,omitempty"`
}

// WorkflowState is the state that results from commands and pushes.
type WorkflowState struct {
	// Revision counts the publications of new code or changes. Head is the last head whose plans were published.
	Revision rollout.Revision `json:"revision,omitempty"`
	Head     gitid.Commit     `json:"head,omitempty"`
	// RevisionTime is when Revision was published.
	RevisionTime time.Time `json:"revisionTime,omitzero"`

	DiffVersion DiffVersion `json:"code,omitzero"`
	// OutputsGeneration is incremented whenever actual outputs must be read again.
	OutputsGeneration int `json:"round,omitempty"`
	// Pause is set by `cancel` and `unlock`, until the next push or `plan`.
	Pause Suspension `json:"pause,omitzero"`
	// TrustedCommit is the fork commit that a user with write access has trusted.
	TrustedCommit gitid.Commit `json:"trusted,omitempty"`
	// RequestedBy is the login of the user who triggered the latest plans.
	RequestedBy  string        `json:"asker,omitempty"`
	Scope        Scope         `json:"scope,omitzero"`
	ApplyRequest *ApplyRequest `json:"order,omitempty"`
	Locks        LockStatus    `json:"locks,omitzero"`
	// AppliedHead is the head at which an apply request last finished without being aborted.
	AppliedHead gitid.Commit `json:"appliedHead,omitempty"`
	// SyncError is why the forge or the repository could not be read.
	SyncError string `json:"trouble,omitempty"`
	// NotFoundSince is when the forge first reported the pull request or repository as not found.
	NotFoundSince time.Time `json:"missingSince,omitzero"`
	// BootstrapCount is the number of bootstraps applied in the repository while this pull request was open.
	BootstrapCount int `json:"bootstrapCount,omitempty"`
}

// IsUntrustedFork reports whether pr is from a fork and no user with write access has trusted its head.
func (w WorkflowState) IsUntrustedFork(pr vcs.PullRequest) bool {
	return pr.Fork && w.TrustedCommit != pr.Head
}

// DiffVersion tracks the pull request's diff, as rollout.Changeset tracks a unit's changes.
type DiffVersion struct {
	Diff       string `json:"diff"`
	BaseBranch string `json:"baseBranch"`
	// Generation is incremented for each new diff, even if it equals an earlier one.
	Generation        int              `json:"edition"`
	PublishedRevision rollout.Revision `json:"since,omitempty"`
}

// Scope extends a rollout beyond the diff.
type Scope struct {
	// Generation is incremented for each change to the other fields.
	Generation int `json:"edition"`
	// IncludedUnits lists the units that commands added.
	IncludedUnits []unit.ID `json:"named,omitempty"`
	// Edges holds the dependencies that were discovered only at run time.
	Edges map[unit.ID][]unit.ID `json:"edges,omitempty"`
}

// LockStatus describes the locks that the pull request holds and waits for.
type LockStatus struct {
	Held rollout.Locks `json:"held,omitempty"`
	// Waiting is true if the pull request lacks a required lock.
	Waiting bool `json:"waiting,omitempty"`
	// Holders and Deadlocked contain the numbers of other pull requests.
	Holders       map[unit.ID]int `json:"holders,omitempty"`
	Deadlocked    []int           `json:"deadlocked,omitempty"`
	QueuePosition int             `json:"place,omitempty"`
}

// IsOpen reports whether the pull request is open in the forge snapshot.
func (s *State) IsOpen() bool { return s.Snapshot.PullRequest.State == vcs.Open }
