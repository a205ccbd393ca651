package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/api"
	"terrace/internal/command"
	"terrace/internal/notification"
	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/store"
	"terrace/internal/testutil/formattest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/vcs"
)

// These fields are deleted. No release set them.
const (
	hookFailedField    = `,"failed":true`
	commandPrefixField = `,"word":"word"`
	erroredStateField  = `,"erroredState":true`
)

func TestStoredFormats_RoundTrip(t *testing.T) {
	t.Parallel()
	formattest.AssertRoundTrip[pullrequest.ForgeSnapshot](t, "pulls.facts")
	formattest.AssertRoundTrip[pullrequest.WorkflowState](t, "pulls.control", commandPrefixField)
	formattest.AssertRoundTrip[pullrequest.Analysis](t, "rollouts.analysis")
	formattest.AssertRoundTrip[pullrequest.Publication](t, "publications.publication")
	formattest.AssertRoundTrip[pullrequest.RunOutput](t, "artifacts.display", hookFailedField, erroredStateField)
	formattest.AssertRoundTrip[rollout.UnitRecord](t, "records.record")
	formattest.AssertRoundTrip[rollout.RunRequest](t, "runs.step")
	formattest.AssertRoundTrip[vcs.User](t, "commands.author")
	formattest.AssertRoundTrip[store.TaskJob](t, "job.chore")
	formattest.AssertRoundTrip[store.RunJob](t, "job.run")
	formattest.AssertRoundTrip[store.NotifyJob](t, "job.notify")
	formattest.AssertRoundTrip[store.MergeQueueJob](t, "job.merge_queue")
}

func TestCommandLineFormats_RoundTrip(t *testing.T) {
	t.Parallel()
	formattest.AssertRoundTrip[api.Rollout](t, "cli.plan", hookFailedField)
	formattest.AssertRoundTrip[api.Run](t, "cli.runs")
	formattest.AssertRoundTrip[api.Lock](t, "cli.locks")
}

func TestStoredConstants_KeepTheirValues(t *testing.T) {
	t.Parallel()
	assertValues(t, "keep,add,change,replace,destroy,forget,invoke",
		tfplan.NoOp, tfplan.Add, tfplan.Change, tfplan.Replace, tfplan.Destroy, tfplan.Forget,
		tfplan.Invoke)
	assertValues(t, ",known,unknown,pending,sensitive,withheld",
		tfplan.Absent, tfplan.Known, tfplan.Unknown, tfplan.Pending, tfplan.Sensitive,
		tfplan.Redacted)
	assertValues(t, "plan,apply,skip,unlock,cancel,help,import,state rm,state mv,force-unlock,bootstrap,waive",
		command.Plan, command.Apply, command.Skip, command.Unlock, command.Cancel, command.Help,
		command.Import, command.StateRm, command.StateMv, command.ForceUnlock, command.Bootstrap,
		command.Waive)
	assertValues(t, "skip_outputs = true,enabled = false,mock_outputs_allowed_terraform_commands names apply", outputs.SkipOutputs,
		outputs.Disabled, outputs.AllowedForApply)
	assertValues(t, ",denied,failed,waived",
		requirements.PolicyPassed, requirements.PolicyDenied, requirements.PolicyFailed, requirements.PolicyWaived)
	assertValues(t, "applied,failed,drifted,emergency,frozen,thawed",
		notification.Applied, notification.Failed, notification.Drifted, notification.Emergency, notification.Frozen,
		notification.Unfrozen)
	assertValues(t, "before_plan,after_plan,before_apply,after_apply",
		rules.BeforePlan, rules.AfterPlan, rules.BeforeApply, rules.AfterApply)
	assertValues(t, "draft,unlisted-base,fork,plan-only,unlocked,cancelled,frozen,closed,merged",
		pullrequest.SuspensionDraft, pullrequest.SuspensionUnlistedBase, pullrequest.SuspensionFork, pullrequest.SuspensionPlanOnly,
		pullrequest.SuspensionUnlocked, pullrequest.SuspensionCancelled, pullrequest.SuspensionFrozen, pullrequest.SuspensionClosed,
		pullrequest.SuspensionMerged)
	assertValues(t, "queued,planning,planned,preview,no-changes,untouched,waiting,blocked,failed,cancelled,applying,"+
		"applied,apply-failed,interrupted,stopped,held-back,skipped,excluded,protected,moved",
		rollout.Queued, rollout.Planning, rollout.Planned, rollout.Preview, rollout.NoChanges,
		rollout.InputsUnchanged, rollout.Waiting, rollout.Blocked, rollout.Failed, rollout.Cancelled,
		rollout.Applying, rollout.Applied, rollout.ApplyFailed, rollout.Interrupted, rollout.Stopped,
		rollout.Deferred, rollout.Skipped, rollout.Excluded, rollout.Protected, rollout.Moved)
	assertValues(t, "neutral,busy,good,caution,bad",
		render.SeverityNeutral, render.SeverityInProgress, render.SeveritySuccess, render.SeverityWarning, render.SeverityError)
	assertValues(t, "made,plan-failed,stale,applied,apply-failed,interrupted",
		rollout.PlanCreated, rollout.PlanFailed, rollout.PlanStale, rollout.PlanApplied, rollout.PlanApplyFailed,
		rollout.PlanInterrupted)
	assertValues(t, "plan,apply", rollout.PlanRun, rollout.ApplyRun)
	assertValues(t, "queued,running,succeeded,failed,cancelled,interrupted",
		store.Queued, store.Running, store.Succeeded, store.Failed, store.Cancelled,
		store.Interrupted)
	assertValues(t, "direct,dependent,removed", unit.Direct, unit.Dependent, unit.Removed)
	assertValues(t, "terragrunt,root", unit.Terragrunt, unit.RootModule)
	assertValues(t, ",shallow,deep_map_only", unit.NoMerge, unit.ShallowMerge, unit.DeepMerge)
	assertValues(t, "0,1,2", vcs.NoAccess, vcs.Read, vcs.Write)
	assertValues(t, "open,closed,merged", vcs.Open, vcs.Closed, vcs.Merged)
	assertValues(t, "pending,success,failure", vcs.Pending, vcs.Success, vcs.Failure)
	assertValues(t, "approved,changes_requested", vcs.Approved, vcs.ChangesRequested)
	assertValues(t, "planned,apply began,applied,apply failed,interrupted,refused,emergency,"+
		"skipped,waived,unlocked,cancelled,trusted fork,frozen,thawed",
		pullrequest.AuditPlanned, pullrequest.AuditApplyStarted, pullrequest.AuditApplied, pullrequest.AuditApplyFailed,
		pullrequest.AuditInterrupted, pullrequest.AuditRejected, pullrequest.AuditEmergency, pullrequest.AuditSkipped, pullrequest.AuditWaived,
		pullrequest.AuditUnlocked, pullrequest.AuditCancelled, pullrequest.AuditForkTrusted, pullrequest.AuditFrozen, pullrequest.AuditUnfrozen)
	assertValues(t, "reconcile,publish,runs,express", store.QueueReconcile, store.QueuePublish, store.QueueRuns, store.QueueExpress)
	assertValues(t, "chore,run,notify,merge_queue",
		store.TaskJob{}.Kind(), store.RunJob{}.Kind(), store.NotifyJob{}.Kind(), store.MergeQueueJob{}.Kind())
	assertValues(t, "<!-- terrace:comment -->,<!-- terrace:drift -->,<!-- terrace:reply key -->",
		render.CommentMarker, render.DriftMarker, render.FormatReplyMarker("key"))
}

// assertValues compares constants with expected, a comma-separated list of their stored values.
func assertValues[T ~string | ~int](t *testing.T, expected string, constants ...T) {
	t.Helper()
	actual := make([]string, len(constants))
	for i, constant := range constants {
		actual[i] = strings.Trim(fmt.Sprintf("%#v", constant), `"`)
	}
	assert.Equal(t, expected, strings.Join(actual, ","))
}
