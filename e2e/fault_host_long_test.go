//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

func TestFault_SuspendedServerLosesRunsAndBlocksNoReplica(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{Env: shortLeaseEnv})
	pr := env.OpenPullRequest(newGatedUnits("a"))
	pr.WaitForPlanSuccess()
	env.startBlockedApply(pr, "a")
	env.Backend.FailWrites(getGatedUnitPath("a"))
	children := env.TrackChildren(env.Server)

	// Suspend the server at the worst time: while it locks the pull request's row.
	lockTx, err := env.db.Begin(t.Context())
	require.NoError(t, err)
	defer lockTx.Rollback(t.Context())
	_, err = lockTx.Exec(t.Context(), "SELECT FROM pulls FOR NO KEY UPDATE")
	require.NoError(t, err)
	pr.PostComment(forgetest.Author, "terrace help")
	env.WaitUntil("the server to wait for the row lock", func() (bool, string) {
		return len(env.queryColumn("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")) > 0, ""
	})
	resume := env.SuspendServer(env.Server)
	require.NoError(t, lockTx.Rollback(t.Context()))

	env.StartServer(env.NewReplicaOptions("REPLICA=second"))
	children.WaitForExit()
	assert.NotContains(t, pr.WaitForComment("Apply interrupted", interruptedApplyHint), "errored-state")
	pr.WaitForApplyStatus(vcs.Failure)

	// After resuming, the server may store only the state that OpenTofu failed to write.
	resume()
	env.assertErroredStateStored(pr)
	assert.Equal(t, []string{"interrupted"}, env.queryColumn("SELECT state FROM runs WHERE kind = 'apply'"))
	assert.Equal(t, []string{"first"}, env.listGateArrivals("apply-a"))
	assert.Len(t, pr.ListReplies(), 2, "one for help, and one for the apply")
}

func (e *faultEnv) assertErroredStateStored(pr *testenv.PullRequest) {
	e.TB.Helper()
	db, run := e.getLastApply()
	pr.WaitForComment("the state could not be written", fmt.Sprintf("`terrace errored-state %d`", run))
	state, err := db.Artifacts.LoadErroredState(e.TB.Context(), run)
	require.NoError(e.TB, err)
	assert.Contains(e.TB, testrepo.State(state).Resources(), "terraform_data.early")
}

func TestFault_ErroredStateSurvivesKill(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{Env: append(shortLeaseEnv, "TERRACE_SWEEP_INTERVAL=3s"), Command: []string{testtools.BuildTerraceRace(t)}})
	env.Backend.FailWrites(getGatedUnitPath("a"))
	env.Backend.FailWrites(getGatedUnitPath("b"))

	failedPR := env.OpenPullRequest(newGatedUnits("a"))
	failedPR.WaitForPlanSuccess()
	failedPR.Approve()
	assert.Contains(t, failedPR.RunCommand("terrace apply"), "terrace errored-state")
	env.assertErroredStateStored(failedPR)

	killedPR := env.OpenPullRequest(newGatedUnits("b"))
	killedPR.WaitForPlanSuccess()
	env.startBlockedApply(killedPR, "b")
	env.Server.Kill()
	env.RestartServer()
	env.assertErroredStateStored(killedPR)
	assert.Empty(t, env.Backend.Writes())
}

func TestFault_FullDiskIsReportedAndRecovers(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{})
	freeDisk := env.FillDisk(env.Server)
	pr := env.OpenPullRequest(newGatedUnits("a"))
	assert.NotContains(t, pr.WaitForComment("is retrying", "no space left on device"), env.DataDir)
	freeDisk()
	env.waitForGateArrival("plan-a", 1)
	pr.WaitForComment("terraform_data.early")
	pr.WaitForPlanSuccess()

	pr.Approve()
	freeDisk = env.FillDisk(env.Server)
	pr.PostComment(forgetest.Author, "terrace apply")
	env.WaitUntil("the apply to be snoozed", func() (bool, string) {
		return len(env.queryColumn("SELECT id FROM river_job WHERE kind = 'run' AND (metadata ->> 'snoozes')::int > 1")) > 0, pr.GetComment()
	})
	assert.Equal(t, []string{"0"}, env.queryColumn("SELECT attempts FROM runs WHERE kind = 'apply'"))
	freeDisk()
	pr.WaitForApplyStatus(vcs.Success)
	assert.Len(t, env.listGateArrivals("apply-a"), 1)
}

func TestFault_FullDiskDefersRunsToOtherReplicas(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{})
	secondReplica := env.StartServer(env.NewReplicaOptions("REPLICA=second"))
	freeDisk := env.FillDisk(env.Server)
	waitForMetric(env.Env, "terrace_disk_full", 1)
	assert.Equal(t, http.StatusOK, env.Server.GetStatusCode(t.Context(), "/readyz"), "the server still accepts deliveries")

	pr := env.OpenPullRequest(newGatedUnits("a", "b", "c", "d"))
	pr.WaitForPlanSuccess()
	assert.Contains(t, env.Server.ReadLog(), "the disk is full")
	assert.NotContains(t, env.Server.ReadLog(), "run ended")

	require.NoError(t, secondReplica.Stop(t.Context()))
	freeDisk()
	waitForMetric(env.Env, "terrace_disk_full", 0)
	pr.Approve()
	pr.Apply()
	assert.Equal(t, []string{"first"}, env.listGateArrivals("apply-a"))
}
