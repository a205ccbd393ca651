package e2e

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/notification"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testtools"
)

func runAsOperator(env *testenv.Env, args ...string) {
	env.TB.Helper()
	cmd := exec.CommandContext(env.TB.Context(), testtools.BuildTerrace(env.TB), args...)
	cmd.Env = slices.Concat(os.Environ(), env.Server.Env)
	output, err := cmd.CombinedOutput()
	require.NoError(env.TB, err, string(output))
}

func TestEmergencyApply_BypassesApprovalFreezeAndLock(t *testing.T) {
	t.Parallel()
	receiver, oncallTeam := newNotificationReceiver(t, 0), newGiteaTeam(t, forgetest.SecondReviewer)
	env := newEmptyRepoEnv(t, testenv.Options{Rules: newRulesFile("emergency_team: " + oncallTeam + "\nnotifications: [" + receiver.formatWebhookRule(t) + "]")})
	routinePR := env.OpenPullRequest(newRootModules(env, newResourceCode("routine"), "dns"))
	routinePR.WaitForPlanSuccess()
	routinePR.Approve()
	fixPR := env.OpenPullRequest(newRootModules(env, newResourceCode("fixed"), "dns"))
	assert.Contains(t, fixPR.WaitForPlanSuccess(), "Waiting for locks")

	runAsOperator(env, "freeze", "quarter end")
	routinePR.WaitForComment("Applies are frozen", "quarter end")
	assert.Contains(t, routinePR.RunCommand("terrace apply"), "quarter end")
	assert.Equal(t, "quarter end", receiver.waitForEvent(env, notification.Frozen).Reason)
	assert.Contains(t, fixPR.RunCommand("terrace apply --emergency the site is down"), "is not in")
	require.Empty(t, env.Backend.Writes())

	assert.Contains(t, fixPR.RunCommandAs(forgetest.SecondReviewer, "terrace apply --emergency the site is down"), "Emergency apply")
	assert.Contains(t, fixPR.WaitForReply(2), "Applied 1 unit")
	assert.Equal(t, "fixed", env.GetOutput("dns", "value"))
	event := receiver.waitForEvent(env, notification.Emergency)
	assert.Equal(t, []string{"second-reviewer", "the site is down"}, []string{event.Actor, event.Reason})
	assert.Contains(t, listAuditEntries(env), "emergency||second-reviewer||the site is down")

	runAsOperator(env, "unfreeze")
	receiver.waitForEvent(env, notification.Unfrozen)
	routinePR.WaitForComment("Waiting for locks")
	assert.Contains(t, routinePR.RunCommand("terrace apply"), "waiting for its locks")
}
