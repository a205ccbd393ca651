package api

import (
	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// Rollout is the output of `terrace plan --json`. [view.Rollout] documents its fields.
type Rollout struct {
	Head         string                 `json:"head,omitempty"`
	BaseBranch   string                 `json:"baseBranch,omitempty"`
	URL          string                 `json:"url,omitempty"`
	Discovering  bool                   `json:"discovering,omitempty"`
	Units        []Unit                 `json:"units"`
	Problems     []unit.Problem         `json:"problems,omitempty"`
	Suspension   pullrequest.Suspension `json:"hold,omitzero"`
	LockWait     LockWait               `json:"wait,omitzero"`
	Blockers     []string               `json:"blockers,omitempty"`
	Applying     bool                   `json:"applying,omitempty"`
	Warnings     []string               `json:"warnings,omitempty"`
	LockedUnits  []unit.ID              `json:"locked,omitempty"`
	StillDrifted []unit.ID              `json:"stillDrifted,omitempty"`
}

// LockWait is the JSON format of [view.LockWait].
type LockWait struct {
	Holders        []LockHolder `json:"holders,omitempty"`
	QueuePosition  int          `json:"place,omitempty"`
	DeadlockedWith int          `json:"deadlock,omitempty"`
}

// LockHolder is the JSON format of [view.LockHolder].
type LockHolder struct {
	PullRequest int       `json:"pull"`
	Units       []unit.ID `json:"units"`
}

// Unit is the JSON format of [view.Unit].
type Unit struct {
	ID                unit.ID                `json:"path"`
	Change            unit.Change            `json:"change,omitempty"`
	Reasons           []string               `json:"reasons,omitempty"`
	Upstreams         []unit.ID              `json:"upstreams,omitempty"`
	Stage             string                 `json:"stage,omitempty"`
	URL               string                 `json:"url,omitempty"`
	State             rollout.UnitState      `json:"state"`
	LockedBy          int                    `json:"lockedBy,omitempty"`
	Skip              rollout.Decision       `json:"skip,omitzero"`
	MovedTo           unit.ID                `json:"movedTo,omitempty"`
	Differences       []string               `json:"differences,omitempty"`
	Commit            string                 `json:"commit,omitempty"`
	Summary           *tfplan.Summary        `json:"summary,omitempty"`
	Text              string                 `json:"text,omitempty"`
	PlanOptions       PlanOptions            `json:"special,omitzero"`
	Operation         *pullrequest.Operation `json:"operation,omitempty"`
	ChangedSincePush  bool                   `json:"changedSincePush,omitempty"`
	Replanned         bool                   `json:"replanned,omitempty"`
	IgnoredAttributes []string               `json:"ignored,omitempty"`
	PendingOutputs    []string               `json:"pending,omitempty"`
	Blocked           []outputs.Blocker      `json:"blocked,omitempty"`
	Mocks             []outputs.AllowedMock  `json:"mocks,omitempty"`
	Redacted          bool                   `json:"withheld,omitempty"`
	UnmarkedVariables []string               `json:"markSensitive,omitempty"`
	Problems          []unit.Problem         `json:"problems,omitempty"`
	Failure           *pullrequest.Failure   `json:"failure,omitempty"`
	BootstrapTarget   unit.ID                `json:"bootstrapTarget,omitempty"`
	ErroredState      string                 `json:"erroredState,omitempty"`
	Warnings          []string               `json:"warnings,omitempty"`
	Policy            pullrequest.Policy     `json:"policy,omitzero"`
	Hooks             []pullrequest.Hook     `json:"hooks,omitempty"`
	FailedChecks      []tfplan.FailedCheck   `json:"failedChecks,omitempty"`
}

// PlanOptions is the JSON format of [view.PlanOptions].
type PlanOptions struct {
	Flags   []string `json:"flags,omitempty"`
	Destroy bool     `json:"destroy,omitempty"`
	Partial bool     `json:"partial,omitempty"`
}

// NewRollout converts r to its JSON format.
func NewRollout(r view.Rollout) Rollout {
	lockWait := LockWait{
		Holders:       convertAll(r.LockWait.Holders, func(holder view.LockHolder) LockHolder { return LockHolder(holder) }),
		QueuePosition: r.LockWait.QueuePosition, DeadlockedWith: r.LockWait.DeadlockedWith,
	}
	return Rollout{
		Head: r.Head, BaseBranch: r.BaseBranch, URL: r.URL, Discovering: r.Discovering, Units: convertAll(r.Units, newUnit),
		Problems: r.Problems, Suspension: r.Suspension, LockWait: lockWait, Blockers: r.FormatBlockers(r.Blockers), Applying: r.Applying,
		Warnings: r.Warnings, LockedUnits: r.LockedUnits, StillDrifted: r.StillDrifted,
	}
}

func newUnit(u view.Unit) Unit {
	return Unit{
		ID: u.ID, Change: u.Change, Reasons: u.Reasons, Upstreams: u.Upstreams, Stage: u.Stage, URL: u.URL, State: u.State,
		LockedBy: u.LockedBy, Skip: u.Skip, MovedTo: u.MovedTo, Differences: u.Differences, Commit: u.Commit, Summary: u.Summary,
		Text: u.Text, PlanOptions: PlanOptions(u.PlanOptions), Operation: u.Operation, ChangedSincePush: u.ChangedSincePush,
		Replanned: u.Replanned, IgnoredAttributes: u.IgnoredAttributes, PendingOutputs: u.PendingOutputs, Blocked: u.Blocked,
		Mocks: u.Mocks, Redacted: u.Redacted, UnmarkedVariables: u.UnmarkedVariables, Problems: u.Problems, Failure: u.Failure,
		BootstrapTarget: u.BootstrapTarget, ErroredState: u.ErroredState, Warnings: u.Warnings, Policy: u.Policy, Hooks: u.Hooks,
		FailedChecks: u.FailedChecks,
	}
}
