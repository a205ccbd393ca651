package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

const interruptedApplyHint = "Look for resources that exist but are not in the state, and for a state lock"

func TestFault_KillRetriesPlanButNotApply(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{Env: shortLeaseEnv})
	killAndRestart := func(replicaName string) {
		children := env.TrackChildren(env.Server)
		require.NotEmpty(t, children.ListRunning())
		env.Server.Kill()
		env.RestartServer("REPLICA=" + replicaName)
		children.WaitForExit()
	}

	release := env.blockRuns("plan-a")
	pr := env.OpenPullRequest(newGatedUnits("a"))
	env.waitForGateArrival("plan-a", 1)
	killAndRestart("second")
	assert.Equal(t, "second", env.waitForGateArrival("plan-a", 2))
	release()
	pr.WaitForPlanSuccess()

	release = env.startBlockedApply(pr, "a")
	killAndRestart("third")
	assert.Contains(t, env.Backend.State(getGatedUnitPath("a")).Resources(), "terraform_data.early", "OpenTofu saved the partial state")
	assert.Contains(t, pr.WaitForReply(0), interruptedApplyHint)
	pr.WaitForApplyStatus(vcs.Failure)
	pr.WaitForComment("Apply interrupted", interruptedApplyHint, "the server that ran it was lost")
	assert.Equal(t, []string{getGatedUnitPath("a")}, env.queryColumn("SELECT unit FROM locks"))
	assert.Equal(t, []string{"second"}, env.listGateArrivals("apply-a"))

	release()
	pr.AssertApplyRejected("may not have saved its state")
	pr.RunCommand("terrace state discard -d " + getGatedUnitPath("a"))
	pr.WaitForComment("Would unblock the unit")
	pr.WaitForPlanSuccess()
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "the previewed operation")
	env.waitForGateArrival("plan-a", 3)
	pr.WaitForPlanSuccess()
	pr.AssertApplyRejected("approv")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, []string{"interrupted", "succeeded", "succeeded"}, env.queryColumn("SELECT state FROM runs WHERE applies_plan IS NOT NULL ORDER BY id"))
}

func TestFault_DatabaseRestartLosesNoApplyOrDelivery(t *testing.T) {
	t.Parallel()
	postgres := pgtest.StartDedicated(t)
	env := newFaultEnv(t, testenv.Options{DatabaseURL: postgres.NewDatabase(t), Env: []string{"TERRACE_LEASE=2m"}})
	pr := env.OpenPullRequest(newGatedUnits("a"))
	pr.WaitForPlanSuccess()
	release := env.startBlockedApply(pr, "a")

	// Rejecting connections extends the outage for as long as the test needs.
	address, err := url.Parse(env.DatabaseURL)
	require.NoError(t, err)
	name := strings.TrimPrefix(address.Path, "/")
	address.Path = "postgres"
	allowConnections := func(allowed bool) {
		_, err := pgtest.Connect(t, address.String()).Exec(t.Context(), fmt.Sprintf("ALTER DATABASE %s ALLOW_CONNECTIONS %t", name, allowed))
		require.NoError(t, err)
	}
	allowConnections(false)
	postgres.Restart(t)
	assert.Equal(t, http.StatusServiceUnavailable, env.Server.GetStatusCode(t.Context(), "/readyz"))
	assert.Equal(t, http.StatusOK, env.Server.GetStatusCode(t.Context(), "/healthz"))

	release()
	env.WaitUntil("OpenTofu to finish", func() (bool, string) {
		return len(env.Backend.Writes()) > 0 && !env.Backend.IsLocked(getGatedUnitPath("a")), ""
	})
	pr.PostComment(forgetest.Author, "terrace help")
	env.WaitUntil("the delivery to wait for the database", func() (bool, string) {
		return strings.Contains(env.Server.ReadLog(), "could not store a webhook delivery"), ""
	})
	allowConnections(true)

	env.WaitUntil("the server to be ready", func() (bool, string) { return env.Server.GetStatusCode(t.Context(), "/readyz") == http.StatusOK, "" })
	pr.WaitForApplyStatus(vcs.Success)
	pr.WaitForReply(1)
	assert.Len(t, env.listGateArrivals("apply-a"), 1)
}

func TestFault_SIGTERMFinishesAppliesAndRequeuesPlans(t *testing.T) {
	t.Parallel()
	// No lease expires in this test, so the plan can move only by being requeued.
	env := newFaultEnv(t, testenv.Options{Env: []string{"TERRACE_LEASE=1h"}})
	applyingPR := env.OpenPullRequest(newGatedUnits("a"))
	applyingPR.WaitForPlanSuccess()
	releaseApply, releasePlan := env.startBlockedApply(applyingPR, "a"), env.blockRuns("plan-b")
	planningPR := env.OpenPullRequest(newGatedUnits("b"))
	env.waitForGateArrival("plan-b", 1)

	env.StartServer(env.NewReplicaOptions("REPLICA=second"))
	children := env.TrackChildren(env.Server)
	env.Server.Terminate()
	assert.Equal(t, "second", env.waitForGateArrival("plan-b", 2))
	releasePlan()
	planningPR.WaitForPlanSuccess()
	assert.Equal(t, http.StatusServiceUnavailable, env.Server.GetStatusCode(t.Context(), "/readyz"))
	assert.Contains(t, planningPR.RunCommand("terrace help"), "terrace cancel", "a server that is shutting down still stores deliveries")

	releaseApply()
	require.NoError(t, env.Server.Stop(t.Context()))
	assert.Empty(t, children.ListRunning())
	applyingPR.WaitForApplyStatus(vcs.Success)
	assert.Equal(t, []string{"first"}, env.listGateArrivals("apply-a"))
}

func TestFault_CancelInterruptsOnceAndSavesState(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{})
	pr := env.OpenPullRequest(newGatedUnits("a"))
	pr.WaitForPlanSuccess()
	env.startBlockedApply(pr, "a")

	// A second interrupt would make OpenTofu abort the write in progress.
	writeStarted, release := env.Backend.BlockWrites(getGatedUnitPath("a"))
	assert.Contains(t, pr.RunCommand("terrace cancel"), "Cancelled")
	<-writeStarted
	pr.RunCommand("terrace cancel")
	release()

	pr.WaitForComment("Apply interrupted", "it was cancelled")
	pr.WaitForApplyStatus(vcs.Failure)
	env.assertInterruptedOnce()
	assert.Contains(t, env.Backend.State(getGatedUnitPath("a")).Resources(), "terraform_data.early")
	assert.False(t, env.Backend.IsLocked(getGatedUnitPath("a")))
}

func (e *faultEnv) assertInterruptedOnce() {
	e.TB.Helper()
	db, run := e.getLastApply()
	log, _, err := db.Logs.Read(e.TB.Context(), run, 0)
	require.NoError(e.TB, err)
	assert.Equal(e.TB, 1, strings.Count(string(log), "Interrupt received"), "%s", log)
	assert.NotContains(e.TB, string(log), "Two interrupts")
}
