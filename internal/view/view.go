// Package view is the read model of a rollout, which comments, the web UI and the CLI display.
package view

import (
	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// Rollout is the view of the affected units of one commit.
type Rollout struct {
	// CommandPrefix is the first word of commands. It defaults to "terrace".
	CommandPrefix string
	// ReferencePrefix precedes a pull request number. It defaults to "#", and is "!" on GitLab.
	ReferencePrefix string
	Mode            pullrequest.Mode

	Head          string
	BaseBranch    string
	DefaultBranch string
	// URL is the rollout's page in the web UI, if any.
	URL string

	// Discovering means that the affected units of Head are not known yet.
	Discovering bool
	// Units are in apply order.
	Units []Unit
	// Problems, such as a merge conflict, prevent planning the whole pull request.
	Problems   []unit.Problem
	Suspension pullrequest.Suspension
	LockWait   LockWait
	// Blockers explain why an apply would be rejected now.
	Blockers []Blocker
	Applying bool
	// ApplyProgress is the latest sample of the apply in progress.
	ApplyProgress pullrequest.ApplyProgress
	Warnings      []string

	// LockedUnits are the units that a drift check skipped. StillDrifted are units that had drifted and have not been
	// planned since.
	LockedUnits  []unit.ID
	StillDrifted []unit.ID
}

// LockWait describes the locks for which a pull request waits. The zero value means that it is not waiting.
type LockWait struct {
	Holders []LockHolder
	// QueuePosition is 1 for the next pull request in the queue, and 0 if unknown.
	QueuePosition int
	// DeadlockedWith is the number of a pull request that has applied a unit that this one needs, and needs a unit that
	// this one has applied.
	DeadlockedWith int
}

// LockHolder is another pull request, and the units of this rollout that it has locked.
type LockHolder struct {
	PullRequest int
	Units       []unit.ID
}

// Unit is one affected unit.
type Unit struct {
	ID     unit.ID
	Change unit.Change
	// Reasons are chains such as "tags.yaml → root.hcl → live/env1/app1".
	Reasons   []string
	Upstreams []unit.ID
	Stage     string
	// URL is the unit's page in the web UI, if any.
	URL string

	State rollout.UnitState
	// LockedBy is the number of another pull request that holds the unit's lock.
	LockedBy int
	// Skip is set in the state Skipped.
	Skip rollout.Decision
	// MovedTo is set in the state Moved.
	MovedTo unit.ID
	// Differences are set in the state Stopped: one sentence for each change in the new plan that the reviewed plan
	// lacks.
	Differences []string

	// Commit is the head at which the plan was created.
	Commit  string
	Summary *tfplan.Summary
	// Text is the plan as OpenTofu or Terraform renders it. It is empty if the plan is redacted.
	Text        string
	PlanOptions PlanOptions
	Operation   *pullrequest.Operation
	// ChangedSincePush means that the plan differs from the one before the last push.
	ChangedSincePush bool
	// Replanned means that the applied plan was a new one that matched the reviewed one.
	Replanned bool
	// IgnoredAttributes differ in every plan, and so are not compared.
	IgnoredAttributes []string

	// PendingOutputs, Blocked, Mocks, Redacted and UnmarkedVariables are copied from [outputs.Record].
	PendingOutputs    []string
	Blocked           []outputs.Blocker
	Mocks             []outputs.AllowedMock
	Redacted          bool
	UnmarkedVariables []string

	Problems []unit.Problem
	Failure  *pullrequest.Failure
	// BootstrapTarget is the unit to bootstrap, if Failure is caused by a missing state backend.
	BootstrapTarget unit.ID
	// UnsavedState blocks the unit. CreatedResources and StartedResources are from the output of its run.
	UnsavedState                       rollout.UnsavedState
	CreatedResources, StartedResources []string
	// ErroredState explains how to retrieve the state that OpenTofu or Terraform failed to write.
	ErroredState string
	Warnings     []string
	Policy       pullrequest.Policy
	Hooks        []pullrequest.Hook
	// FailedChecks are from the apply if the unit is applied, and otherwise from the plan.
	FailedChecks []tfplan.FailedCheck
}

// IsDone reports whether the unit needs no further action. Unlike [rollout.UnitState.IsDone], it is false after a
// partial plan or with a pending operation.
func (u *Unit) IsDone() bool {
	if u.State == rollout.Applied || u.State == rollout.NoChanges {
		return !u.PlanOptions.Partial && u.Operation == nil
	}
	return u.State.IsDone()
}

// IsAwaitingApply reports whether the unit has a plan that an apply would include.
func (u *Unit) IsAwaitingApply() bool {
	return u.State.IsOneOf(rollout.Planned, rollout.Preview, rollout.Stopped, rollout.Deferred,
		rollout.Applying, rollout.ApplyFailed, rollout.Interrupted)
}

// GetPlanSummary returns Summary, or an empty one if that is nil.
func (u *Unit) GetPlanSummary() *tfplan.Summary {
	if u.Summary == nil {
		return &tfplan.Summary{}
	}
	return u.Summary
}

// IsRedacted reports whether the values of the plan must not be displayed.
func (u *Unit) IsRedacted() bool { return u.Redacted || u.GetPlanSummary().Redacted }

// IsNoOp reports whether the unit has nothing to apply, so that it is only listed by name.
func (u *Unit) IsNoOp() bool {
	return u.State.IsOneOf(rollout.NoChanges, rollout.InputsUnchanged) && u.IsDone()
}

// HasDestroys reports whether an apply would destroy or replace a resource in the unit.
func (u *Unit) HasDestroys() bool {
	counts := u.GetPlanSummary().Counts
	return u.IsAwaitingApply() && counts.Destroy+counts.Replace > 0
}

// PlanOptions are the non-default options with which a plan was requested.
type PlanOptions struct {
	Flags   []string
	Destroy bool
	// Partial is the result of [rollout.PlanOptions.IsPartial].
	Partial bool
}
