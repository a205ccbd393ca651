package pullrequest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	sim "terrace/internal/testutil/simulator"
	"terrace/internal/unit"
	"terrace/vcs"
)

// newApprovedPullRequest returns a planned and approved pull request that changes db and its dependent app, but not
// dns.
func newApprovedPullRequest(t *testing.T) *sim.Simulator {
	t.Helper()
	s := sim.New(&sim.Unit{ID: "db"}, &sim.Unit{ID: "app", Dependencies: []unit.Dependency{sim.NewDependency("db", "value")}}, &sim.Unit{ID: "dns"})
	s.PushEdit("db", 2)
	require.True(t, s.RunUntilIdle())
	s.SubmitReview(sim.Reviewer, vcs.Approved)
	return s
}

func listAppliedUnits(s *sim.Simulator) (unitIDs []unit.ID) {
	for _, outcome := range s.Outcomes {
		unitIDs = append(unitIDs, outcome.AppliedUnits...)
	}
	return unitIDs
}

func chainSteps(actions ...func(*sim.Simulator)) func(*sim.Simulator) {
	return func(s *sim.Simulator) {
		for _, step := range actions {
			step(s)
			s.RunUntilIdle()
		}
	}
}

func commandStep(body string) func(*sim.Simulator) {
	return func(s *sim.Simulator) { s.RunCommand("terrace " + body) }
}

func editStep(unitID unit.ID, value int) func(*sim.Simulator) {
	return func(s *sim.Simulator) { s.PushEdit(unitID, value) }
}

func driftStep(count int) func(*sim.Simulator) {
	return func(s *sim.Simulator) { s.GetUnit("app").Actual.DriftCount = count }
}

func addApproval(s *sim.Simulator) { s.SubmitReview(sim.Reviewer, vcs.Approved) }

func baseBranchStep(branch string) func(*sim.Simulator) {
	return func(s *sim.Simulator) { s.Forge.PullRequest.BaseBranch = branch }
}

func stateStep(value vcs.PullRequestState) func(*sim.Simulator) {
	return func(s *sim.Simulator) { s.Forge.PullRequest.State = value }
}

func TestHandleCommand_Rejections(t *testing.T) {
	t.Parallel()
	const stalePlanText, staleCodeText = "approved before these changes were published", "approved before the plans of the current code"
	markAsFork := func(s *sim.Simulator) { s.Forge.PullRequest.Fork = true }
	for name, test := range map[string]struct {
		setup           func(*sim.Simulator)
		command, reason string
	}{
		"code that changed and changed back":   {chainSteps(editStep("db", 3), editStep("db", 2)), "apply", staleCodeText},
		"a plan that changed and changed back": {chainSteps(driftStep(1), commandStep("plan"), driftStep(0), commandStep("plan")), "apply", stalePlanText},
		"a dependent's plan that changed":      {chainSteps(driftStep(1), commandStep("plan")), "apply", stalePlanText},
		"a unit that a command included":       {chainSteps(func(s *sim.Simulator) { s.GetUnit("dns").Actual.DriftCount = 1 }, commandStep("plan -d dns")), "apply", stalePlanText},
		"an approval before the plans":         {chainSteps(func(s *sim.Simulator) { s.PushEdit("db", 3); addApproval(s) }), "apply", staleCodeText},
		"an approval that was not observed before the plans were published": {
			func(s *sim.Simulator) {
				s.PushEdit("db", 3)
				s.Reconcile()
				addApproval(s)
				for len(s.ListActiveUnits()) > 0 {
					s.AdvanceRun(s.ListActiveUnits()[0], sim.RunSucceeded)
				}
				s.PublishComment()
			}, "apply", staleCodeText,
		},
		"an approval for another base at the same commit": {chainSteps(baseBranchStep("side"), addApproval, baseBranchStep("main")), "apply", staleCodeText},
		"an approval from before a reopening":             {chainSteps(stateStep(vcs.Closed), stateStep(vcs.Open)), "apply", stalePlanText},
		"the author's approval": {
			func(s *sim.Simulator) { s.SubmitReview(sim.Reviewer, ""); s.SubmitReview(sim.Author, vcs.Approved) }, "apply", "is the author",
		},
		"a request for changes to older code": {
			chainSteps(func(s *sim.Simulator) { s.SubmitReview(sim.SecondReviewer, vcs.ChangesRequested) }, editStep("db", 3), addApproval), "apply", "requested changes",
		},
		"a push that is not planned yet": {func(s *sim.Simulator) { s.Push() }, "apply", "Read the new plans"},
		"a skip with no approval":        {func(s *sim.Simulator) { s.SubmitReview(sim.Reviewer, "") }, "skip -d app later", "needs an approval"},
		"emergency applies disabled":     {chainSteps(), "apply --emergency it burns", "Emergency applies are off"},
		"a freeze":                       {func(s *sim.Simulator) { s.State.Freeze = "a holiday" }, "apply", "a holiday"},
		"a dependent alone":              {chainSteps(), "apply -d app", "`app` is applied after `db`"},
		"a unit that is not affected":    {chainSteps(), "apply -d dns", "does not affect `dns`"},
		"a removed unit":                 {chainSteps(editStep("db", 0), editStep("dns", sim.Removed), addApproval), "apply", "--destroy-removed"},
		"a lock of another pull request": {chainSteps(func(s *sim.Simulator) { s.GetUnit("app").LockedByOther = true }), "apply", "pull request 99 holds `app`"},
		"plans that were dropped":        {chainSteps(commandStep("unlock")), "apply", "was unlocked"},
		"nothing left":                   {chainSteps(commandStep("apply")), "apply", "Nothing is left"},
		"a closed pull request":          {chainSteps(stateStep(vcs.Closed)), "apply", "This pull request is closed"},
		"a fork":                         {chainSteps(markAsFork), "plan", "comes from a fork"},
		"another commit of a fork":       {chainSteps(markAsFork), "plan --commit 0123456789", "The head is now"},
		"a destroy of all":               {chainSteps(), "plan --destroy", "Name what to destroy"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newApprovedPullRequest(t)
			test.setup(s)
			appliedBefore := listAppliedUnits(s)
			assert.Contains(t, s.RunCommand("terrace "+test.command), test.reason)
			require.True(t, s.RunUntilIdle())
			assert.Equal(t, appliedBefore, listAppliedUnits(s))
		})
	}
}

func TestApply_ApprovalRemainsValid(t *testing.T) {
	t.Parallel()
	lockStep := func(isLocked bool) func(*sim.Simulator) {
		return func(s *sim.Simulator) { s.GetUnit("db").LockedByOther = isLocked }
	}
	for name, setup := range map[string]func(*sim.Simulator){
		"planning again":            chainSteps(commandStep("plan")),
		"a rebase":                  chainSteps((*sim.Simulator).Push),
		"a push to the base":        chainSteps(func(s *sim.Simulator) { s.PushBaseEdit("dns") }),
		"waiting for a lock":        chainSteps(lockStep(true), lockStep(false)),
		"unlocking":                 chainSteps(commandStep("unlock"), commandStep("plan")),
		"a day":                     func(s *sim.Simulator) { s.State.Now = s.State.Now.Add(25 * time.Hour) },
		"applying a part":           chainSteps(commandStep("apply -d db")),
		"a reader's change request": func(s *sim.Simulator) { s.SubmitReview(sim.Reader, vcs.ChangesRequested) },
		"an outage that has passed": func(s *sim.Simulator) {
			s.UpdateState(func(state *pullrequest.State) { state.RecordSyncError("no answer") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newApprovedPullRequest(t)
			setup(s)
			require.Empty(t, s.RunCommand("terrace apply"))
			require.True(t, s.RunUntilIdle())
			assert.Equal(t, []unit.ID{"db", "app"}, listAppliedUnits(s))
		})
	}
}

func TestHandleCommand_ReadAccessAllowsOnlyHelp(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	for _, command := range []string{"plan", "apply", "unlock", "cancel", "skip -d db why", "waive -d db why", "state rm -d db a.b", "bootstrap -d db"} {
		assert.Contains(t, s.Reconcile(s.NewComment(sim.Reader, "terrace "+command)), "need write access", command)
		assert.Empty(t, s.State.Runs, command)
		assert.Len(t, s.State.Workflow.Locks.Held, 2, command)
	}
	assert.Contains(t, s.Reconcile(s.NewComment(sim.Reader, "terrace help")), "Commands")
}

func TestHandleCommand_RejectsStaleCommand(t *testing.T) {
	t.Parallel()
	for reason, intervene := range map[string]func(*sim.Simulator){
		"changed after the command was given": chainSteps(driftStep(1), commandStep("plan"), addApproval),
		"Read the new plans":                  chainSteps(editStep("db", 3), addApproval),
		"The command expired":                 func(s *sim.Simulator) { s.State.Now = s.State.Now.Add(time.Hour) },
	} {
		s := newApprovedPullRequest(t)
		comment := s.NewComment(sim.Author, "terrace apply")
		intervene(s)
		assert.Contains(t, s.Reconcile(comment), reason)
		assert.Nil(t, s.State.Workflow.ApplyRequest, reason)
	}
}

func TestApply_SkipsPlanChangedAfterCommand(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	s.Rules.Approvals = 0
	chainSteps(editStep("dns", 1))(s)
	s.RunCommand("terrace apply")
	s.AdvanceRun("db", sim.RunSucceeded)
	s.PushBaseEdit("dns")
	for s.Reconcile(); len(s.ListActiveUnits()) > 1; {
		s.AdvanceRun("dns", sim.RunSucceeded)
	}
	s.PublishComment()
	require.True(t, s.RunUntilIdle())
	assert.Equal(t, []unit.ID{"db", "app"}, listAppliedUnits(s))
	assert.Equal(t, pullrequest.Reason{Kind: pullrequest.PlanChanged, Units: []unit.ID{"dns"}}, s.Outcomes[0].AbortReason)
}

func TestBeginApply_SupersededByUpstreamChange(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	s.RunCommand("terrace apply")
	s.AdvanceRun("db", sim.RunSucceeded)
	s.AdvanceRun("db", sim.RunSucceeded)
	require.Equal(t, []unit.ID{"app"}, s.ListActiveUnits())
	s.PushBaseEdit("db")
	s.Reconcile()
	s.AdvanceRun("db", sim.RunSucceeded)
	s.AdvanceRun("db", sim.RunSucceeded)
	require.True(t, s.RunUntilIdle())
	assert.Equal(t, []unit.ID{"db"}, listAppliedUnits(s))
}

func TestBeginApply_SupersededByEarlierStageChange(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	s.Rules.Stages.Server = []rules.Stage{{Name: "last", Units: unit.Globs{"dns"}}}
	chainSteps(editStep("db", 1), editStep("dns", 1), addApproval)(s)
	s.RunCommand("terrace apply")
	s.AdvanceRun("db", sim.RunSucceeded)
	s.AdvanceRun("db", sim.RunSucceeded)
	require.Equal(t, []unit.ID{"dns"}, s.ListActiveUnits())
	s.PushBaseEdit("db")
	s.AdvanceRun("dns", sim.RunSucceeded)
	require.True(t, s.RunUntilIdle())
	assert.Equal(t, []unit.ID{"db"}, listAppliedUnits(s))
}

func TestEvaluate_ReplansAppliedUnitAfterLockLoss(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	chainSteps(commandStep("apply"), commandStep("plan"))(s)
	require.Equal(t, rollout.NoChanges, s.State.Evaluate().GetStatus("db").State)
	chainSteps(func(s *sim.Simulator) { s.GetUnit("db").LockedByOther = true }, func(s *sim.Simulator) { s.GetUnit("db").LockedByOther, s.GetUnit("db").Actual.DriftCount = false, 1 })(s)
	assert.Equal(t, rollout.Planned, s.State.Evaluate().GetStatus("db").State)
}

func TestObserve_DraftMarkedReadyAcquiresLocks(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	s.Forge.PullRequest.Draft = true
	s.Reconcile()
	require.Empty(t, s.State.Workflow.Locks.Held)
	s.Forge.PullRequest.Draft = false
	s.Reconcile()
	assert.True(t, s.State.Effects.HasUserActivity)
	assert.Len(t, s.State.Workflow.Locks.Held, 2)
}

func TestHandleCommand_LateDeliveryCoversOnlyEarlierPlans(t *testing.T) {
	t.Parallel()
	s := newApprovedPullRequest(t)
	s.State.Now = s.State.Now.Add(time.Minute)
	deliverLate := func(delay time.Duration) string {
		comment := s.NewComment(sim.Author, "terrace apply")
		comment.MinAge = delay
		return s.Reconcile(comment)
	}
	assert.Contains(t, deliverLate(2*time.Minute), "new plans were published after it was written")
	assert.Empty(t, deliverLate(30*time.Second))
	require.True(t, s.RunUntilIdle())
	assert.Equal(t, []unit.ID{"db", "app"}, listAppliedUnits(s))
}
