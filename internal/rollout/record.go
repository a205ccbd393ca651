package rollout

import (
	"maps"
	"slices"
	"strings"
	"time"

	"terrace/internal/command"
	"terrace/internal/gitid"
	"terrace/internal/outputs"
	"terrace/internal/requirements"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// Records holds the record of each unit in a pull request. A missing record is zero.
type Records map[unit.ID]UnitRecord

// UnitRecord is the plan and apply history of one unit in a pull request. It contains no values from a plan.
type UnitRecord struct {
	// PlanGeneration counts the requests for a new plan.
	PlanGeneration int         `json:"asked,omitempty"`
	Options        PlanOptions `json:"request,omitzero"`
	// Plan is the latest attempt, which may have failed.
	Plan *Plan `json:"plan,omitempty"`
	// Changeset belongs to the latest successful plan.
	Changeset Changeset `json:"review,omitzero"`
	Skip      Skip      `json:"skip,omitzero"`
	// LockReleased is true if the unit was found to need no lock.
	LockReleased bool `json:"released,omitempty"`
	// HasUnsavedState is true if the unit had an unsaved state when the pull request was last scheduled.
	HasUnsavedState bool `json:"hasUnsavedState,omitempty"`

	// AppliedFrom is set once the pull request has started to apply the unit.
	AppliedFrom Source `json:"appliedFrom,omitzero"`
	// LockPinned keeps the lock of a unit that the pull request has started to apply.
	LockPinned bool `json:"pinned,omitempty"`
	// ModifiedOutputs lists the outputs that this pull request's applies may have changed.
	ModifiedOutputs []string `json:"touched,omitempty"`
	// Exposure describes how this pull request's applies wrote unmarked secrets to the state.
	Exposure outputs.Exposure `json:"exposed,omitzero"`
	// AppliedOutputs is set if the last apply succeeded.
	AppliedOutputs *AppliedOutputs `json:"left,omitempty"`
	// StorageHash is that of the last plan that was applied, or nil.
	StorageHash *string `json:"storage,omitempty"`
}

// HasStartedApply reports whether the pull request has started to apply the unit.
func (r UnitRecord) HasStartedApply() bool { return r.AppliedFrom != Source{} }

// HasOutdatedStorage reports whether the state of affected was last written with other storage settings than its own.
func (r UnitRecord) HasOutdatedStorage(affected unit.Affected) bool {
	if r.StorageHash != nil {
		return *r.StorageHash != affected.StorageHash
	}
	return affected.BaseSpec != nil && affected.BaseSpec.StorageHash != affected.StorageHash
}

// ListVisibleRuns returns the runs that created and applied the unit's latest plan.
func (r UnitRecord) ListVisibleRuns() []RunID {
	switch {
	case r.Plan == nil:
		return nil
	case r.Plan.ApplyRunID == 0:
		return []RunID{r.Plan.ID}
	default:
		return []RunID{r.Plan.ID, r.Plan.ApplyRunID}
	}
}

// PlanOptions holds the options that a command set for a unit's plan.
type PlanOptions struct {
	Flags   []string `json:"flags,omitempty"`
	Destroy bool     `json:"destroy,omitempty"`
	// Operation, with Args, replaces the plan until it is applied.
	Operation command.Verb `json:"operation,omitempty"`
	Args      []string     `json:"args,omitempty"`
	// UnsavedState is the one that a recovery operation resolves.
	UnsavedState UnsavedState `json:"unsavedState,omitzero"`
}

// IsPartial reports whether the unit may still differ from its code after the plan is applied.
func (o PlanOptions) IsPartial() bool {
	return o.Destroy || !allMatch(o.Flags, isReplaceFlag)
}

func isReplaceFlag(flag string) bool { return strings.HasPrefix(flag, "-replace=") }

// Decision is a user's decision, such as a skip or a waiver.
type Decision struct {
	// Actor is a login.
	Actor  string `json:"by"`
	Reason string `json:"reason,omitempty"`
}

// Skip excludes a unit while its fingerprint is unchanged.
type Skip struct {
	Decision

	Fingerprint unit.Fingerprint `json:"fingerprint"`
}

// AppliedOutputs holds the planned and the actual output hashes of an apply.
type AppliedOutputs struct {
	PlannedOutputs tfplan.OutputHashes `json:"promised"`
	ActualOutputs  tfplan.OutputHashes `json:"real"`
}

// Changeset tracks one set of changes across the plans that contain all or part of it.
type Changeset struct {
	// FirstPlanID and LatestPlanID identify the first and the last of those plans.
	FirstPlanID  RunID         `json:"first"`
	LatestPlanID RunID         `json:"latest"`
	Digest       tfplan.Digest `json:"digest"`
	// PublishedRevision is the revision that first published the changes, or 0.
	PublishedRevision Revision `json:"since,omitempty"`
	// BasePlanID is the last of the plans that was not a replan. A dependent's plan stays valid across upstream plans
	// with the same BasePlanID.
	BasePlanID RunID `json:"series"`
	// Head is the head of the latest plan. ChangedAt is the head whose push replaced an earlier changeset with this one.
	Head      gitid.Commit `json:"head"`
	ChangedAt gitid.Commit `json:"changedAt,omitempty"`
	Waiver    Decision     `json:"waiver,omitzero"`
}

// IsCoveredBy reports whether the changes were published at or before revision.
func (c Changeset) IsCoveredBy(revision Revision) bool {
	return c.PublishedRevision != 0 && c.PublishedRevision <= revision
}

// PlanStatus is the lifecycle status of a plan.
type PlanStatus string

// Plan statuses.
const (
	PlanCreated PlanStatus = "made"
	PlanFailed  PlanStatus = "plan-failed"
	// PlanStale means that, at apply time, the actual upstream outputs differed from the plan's inputs.
	PlanStale       PlanStatus = "stale"
	PlanApplied     PlanStatus = "applied"
	PlanApplyFailed PlanStatus = "apply-failed"
	PlanInterrupted PlanStatus = "interrupted"
)

// Plan is the metadata of a plan that scheduling needs.
type Plan struct {
	ID        RunID        `json:"id"`
	Status    PlanStatus   `json:"fate"`
	Head      gitid.Commit `json:"head"`
	CreatedAt time.Time    `json:"madeAt"`
	Inputs    PlanInputs   `json:"basis"`
	// CreatedFor is the apply request that the plan was created for, and AttemptedBy the one that tried to apply it.
	CreatedFor  ApplyRequestID `json:"madeFor,omitempty"`
	AttemptedBy ApplyRequestID `json:"triedBy,omitempty"`
	// ApplyRunID is the run that tried to apply the plan.
	ApplyRunID RunID `json:"applier,omitempty"`
	IsReplan   bool  `json:"refresh,omitempty"`

	Empty  bool          `json:"empty,omitempty"`
	Counts tfplan.Counts `json:"counts,omitzero"`
	Digest tfplan.Digest `json:"digest,omitempty"`
	// PlannedOutputs holds the output hashes after apply, and ChangedOutputs the names of those that change.
	PlannedOutputs         tfplan.OutputHashes `json:"promised,omitempty"`
	ChangedOutputs         []string            `json:"changed,omitempty"`
	OutputsRecord          outputs.Record      `json:"feed,omitzero"`
	ProviderUsesDataSource bool                `json:"perishable,omitempty"`
	Lineage                string              `json:"lineage,omitempty"`
	// StateLocation is the state that was planned, and StateConflict the unit of another pull request that had locked it.
	StateLocation unit.StateLocation `json:"stateLocation,omitempty"`
	StateConflict StateOwner         `json:"stateConflict,omitzero"`
	// StorageHash is the unit's [unit.Spec.StorageHash], or nil if it was not recorded.
	StorageHash *string `json:"storage,omitempty"`
	// WithinReviewed is true if the previous plan showed all the changes of this one.
	WithinReviewed bool `json:"within,omitempty"`
	// DiffersFromReviewed is true if it did not. Both are false for a unit's first plan.
	DiffersFromReviewed bool `json:"differs,omitempty"`
	// Policy is the result of the policy checks, and ViolatedPolicies holds the paths of those that did not pass.
	Policy           requirements.PolicyStatus `json:"policy,omitempty"`
	ViolatedPolicies []string                  `json:"objecting,omitempty"`
	// Cause is a one-line reason why the plan or its apply failed.
	Cause string `json:"cause,omitempty"`
	// HasIndependentError means that the plan failed with an error that no unapplied upstream can explain.
	HasIndependentError bool `json:"independentError,omitempty"`
	// MissingBackend is the unit, this one or an upstream, whose missing state backend made the plan or its apply fail.
	MissingBackend unit.ID `json:"missingBackend,omitempty"`
}

// IsPreview reports whether the plan depends on unapplied upstream changes.
func (p *Plan) IsPreview() bool {
	return len(p.OutputsRecord.Pending)+len(p.Inputs.UnappliedUpstreams) > 0
}

// HasDestroys reports whether the plan destroys or replaces any resource.
func (p *Plan) HasDestroys() bool { return p.Counts.Destroy+p.Counts.Replace > 0 }

// RequestPlan invalidates the plan of the unit unitID and sets the options of the next one.
func (r Records) RequestPlan(unitID unit.ID, options PlanOptions) {
	record := r[unitID]
	record.PlanGeneration++
	record.Options = options
	r[unitID] = record
}

// RecordPlan records the result of a plan run.
func (r Records) RecordPlan(request RunRequest, plan Plan) {
	record := r[request.Unit]
	plan.Inputs, plan.CreatedFor, plan.IsReplan = request.Inputs, request.ApplyRequestID, request.IsReplan
	isReapply := record.Plan != nil && record.Plan.Status == PlanApplied && !plan.Empty
	if previous := record.Plan; previous == nil || !slices.Equal(previous.ViolatedPolicies, plan.ViolatedPolicies) {
		// The user who waived one policy may not own another.
		record.Changeset.Waiver = Decision{}
	}
	record.Plan = &plan
	if plan.Status == PlanCreated && len(plan.OutputsRecord.Blockers) == 0 {
		record.Changeset = record.Changeset.advance(&plan, r.hasStartedAnyApply())
		if isReapply {
			// The dependents have consumed one apply, and another may change the outputs again.
			record.Changeset.BasePlanID = plan.ID
		}
	}
	r[request.Unit] = record
}

func (r Records) hasStartedAnyApply() bool {
	for _, record := range r {
		if record.HasStartedApply() {
			return true
		}
	}
	return false
}

// advance continues the changeset with plan if that has the same changes or, once an apply has started or for a replan,
// a subset of them. Any other plan starts a new changeset.
func (c Changeset) advance(plan *Plan, applyStarted bool) Changeset {
	isSame := c.LatestPlanID != 0 && c.Digest == plan.Digest
	isRemainder := c.LatestPlanID != 0 && plan.WithinReviewed && (applyStarted || plan.IsReplan)
	if !isSame && !isRemainder {
		changeset := Changeset{FirstPlanID: plan.ID, LatestPlanID: plan.ID, BasePlanID: plan.ID, Digest: plan.Digest, Head: plan.Head}
		if c.LatestPlanID != 0 && c.Head != plan.Head {
			changeset.ChangedAt = plan.Head
		}
		return changeset
	}
	if !plan.IsReplan {
		c.BasePlanID = plan.ID
	}
	if !isSame || !plan.IsReplan {
		c.Waiver = Decision{}
	}
	c.LatestPlanID, c.Digest, c.Head = plan.ID, plan.Digest, plan.Head
	return c
}

// RecordApplyStart records that the plan of the unit unitID is about to be applied from source.
func (r Records) RecordApplyStart(unitID unit.ID, source Source) {
	record := r[unitID]
	record.AppliedFrom, record.LockPinned, record.AppliedOutputs = source, true, nil
	modifiedOutputs := slices.Concat(record.ModifiedOutputs, record.Plan.ChangedOutputs)
	slices.Sort(modifiedOutputs)
	record.ModifiedOutputs = slices.Compact(modifiedOutputs)
	if exposure := record.Plan.OutputsRecord.Exposure; exposure.IsExposed() {
		record.Exposure = exposure
	}
	r[unitID] = record
}

// ApplyResult is the result of an apply run.
type ApplyResult struct {
	Status PlanStatus
	Cause  string
	// Outputs holds the hashes of the actual outputs after a successful apply.
	Outputs tfplan.OutputHashes
	// MissingBackend is as in [Plan].
	MissingBackend unit.ID
}

// RecordApplyResult records the result of an apply run.
func (r Records) RecordApplyResult(run Run, result ApplyResult) {
	record := r[run.Request.Unit]
	plan := *record.Plan
	plan.Status, plan.Cause, plan.AttemptedBy, plan.ApplyRunID = result.Status, result.Cause, run.Request.ApplyRequestID, run.ID
	plan.MissingBackend = result.MissingBackend
	record.Plan = &plan
	switch {
	case result.Status != PlanApplied:
	case run.Request.Options.Operation != "":
		// The state has changed, so a regular plan must show the remaining changes.
		record.Options, record.Changeset = PlanOptions{}, Changeset{}
		record.PlanGeneration++
	default:
		record.AppliedOutputs = &AppliedOutputs{PlannedOutputs: plan.PlannedOutputs, ActualOutputs: result.Outputs}
		record.StorageHash = plan.StorageHash
		// A later plan must not replace the same resources again.
		record.Options.Flags = slices.DeleteFunc(slices.Clone(record.Options.Flags), isReplaceFlag)
	}
	r[run.Request.Unit] = record
}

// Unlock invalidates every plan and unpins every lock.
func (r Records) Unlock() {
	for _, unitID := range slices.Collect(maps.Keys(r)) {
		r.RequestPlan(unitID, PlanOptions{})
		r.Update(unitID, func(record *UnitRecord) { record.LockPinned, record.LockReleased = false, false })
	}
}

// Update calls update on the record of the unit unitID.
func (r Records) Update(unitID unit.ID, update func(*UnitRecord)) {
	record := r[unitID]
	update(&record)
	r[unitID] = record
}
