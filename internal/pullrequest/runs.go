package pullrequest

import (
	"errors"
	"slices"
	"strings"

	"terrace/internal/command"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// ErrSuperseded means that an apply is no longer valid and must not start.
var ErrSuperseded = errors.New("apply was superseded before it started")

// RecordPlan records the result of a plan run.
func (s *State) RecordPlan(run rollout.Run, plan rollout.Plan) {
	delete(s.Runs, run.Request.Unit)
	plan.ID, plan.CreatedAt = run.ID, s.Now
	s.Records.RecordPlan(run.Request, plan)
	s.includePossibleDependents()
	if plan.Status == rollout.PlanCreated && s.Mode != ModeDrift {
		s.addAuditEntry(AuditEntry{Action: AuditPlanned, Unit: run.Request.Unit, Actor: s.Workflow.RequestedBy, Head: plan.Head, Run: run.ID})
	}
}

// DiscardRun removes a run that changed nothing and has no output.
func (s *State) DiscardRun(run rollout.Run) { delete(s.Runs, run.Request.Unit) }

// BeginApply performs the final check before the plan of the unit unitID is applied, and returns ErrSuperseded if it
// fails. The snapshot must be current and the locks reconciled.
func (s *State) BeginApply(unitID unit.ID) error {
	decision, err := s.CheckApply(unitID)
	if err != nil {
		return err
	}
	run, applyRequest := s.Runs[unitID], s.Workflow.ApplyRequest
	run.ApplyStarted = true
	s.Runs[unitID] = run
	s.Records.RecordApplyStart(unitID, s.Analysis.GetSource(unitID))
	s.addAuditEntry(AuditEntry{
		Action: AuditApplyStarted, Unit: unitID, Actor: applyRequest.Request.User.Login, Approvers: listApproverLogins(decision),
		Head: s.Records[unitID].Plan.Head, Run: run.ID, Detail: formatAuditDetail(run.Request.Options, applyRequest),
	})
	return nil
}

// CheckApply returns ErrSuperseded unless the apply run of unitID meets every requirement in the current snapshot.
func (s *State) CheckApply(unitID unit.ID) (requirements.Decision, error) {
	run := s.Runs[unitID]
	evaluation := s.Evaluate()
	if run.Cancelled || !s.HasCurrentAnalysis() || s.Workflow.SyncError != "" || s.Workflow.Locks.Waiting ||
		!evaluation.CanStartApply(run.Request) {
		return requirements.Decision{}, ErrSuperseded
	}
	decision := s.evaluateRequirements(s.Workflow.ApplyRequest.Request, []*rollout.UnitStatus{evaluation.GetStatus(unitID)})
	if !decision.Allows(unitID) {
		return requirements.Decision{}, ErrSuperseded
	}
	return decision, nil
}

func formatAuditDetail(options rollout.PlanOptions, applyRequest *ApplyRequest) string {
	parts := slices.Concat([]string{string(options.Operation)}, options.Args)
	for _, flag := range options.Flags {
		// A variable's value may be sensitive, and the audit log is permanent.
		if name, isVariable := strings.CutPrefix(flag, "-var="); isVariable {
			name, _, _ = strings.Cut(name, "=")
			flag = "-var=" + name
		}
		parts = append(parts, flag)
	}
	if options.Destroy {
		parts = append(parts, "--destroy")
	}
	if applyRequest.Request.Emergency {
		parts = append(parts, "--emergency", applyRequest.EmergencyReason)
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

// RecordApplyResult records the result of an apply run, successful or not.
func (s *State) RecordApplyResult(run rollout.Run, result rollout.ApplyResult) {
	unitID := run.Request.Unit
	delete(s.Runs, unitID)
	s.Records.RecordApplyResult(run, result)
	s.Workflow.OutputsGeneration++
	if result.Status == rollout.PlanApplied {
		s.updateApplyRequest(func(applyRequest *ApplyRequest) { applyRequest.addAppliedUnit(unitID, run.Request.Options) })
		if run.Request.Options.Operation == command.Bootstrap {
			s.RecordBootstrap()
			s.Effects.HasBootstrapped = true
		}
	}
	if !run.ApplyStarted {
		return
	}
	s.Effects.ModifiedUnits = append(s.Effects.ModifiedUnits, unitID)
	entry := AuditEntry{Unit: unitID, Head: s.Records[unitID].Plan.Head, Run: run.ID, Detail: result.Cause}
	switch result.Status {
	case rollout.PlanApplied:
		entry.Action = AuditApplied
	case rollout.PlanInterrupted:
		entry.Action = AuditInterrupted
	default:
		entry.Action = AuditApplyFailed
	}
	if applyRequest := s.Workflow.ApplyRequest; applyRequest != nil {
		entry.Actor = applyRequest.Request.User.Login
	}
	s.addAuditEntry(entry)
}

// RecordBootstrap records that a state backend was created. This invalidates every plan whose
// plan or apply run failed on a missing backend, including runs that are still in progress.
func (s *State) RecordBootstrap() { s.Workflow.BootstrapCount++ }
