package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/locks"
	"terrace/vcs"
)

// newLockHolderQuery returns a function that maps each locked unit to the number of the pull request that holds it.
func newLockHolderQuery(t *testing.T, env *testenv.Env) func() map[string]int {
	t.Helper()
	pool := pgtest.Connect(t, env.DatabaseURL)
	return func() map[string]int {
		allLocks, err := locks.List(t.Context(), pool, locks.AllRepos)
		require.NoError(t, err)
		holders := map[string]int{}
		for _, lock := range allLocks {
			if lock.Holder != 0 {
				holders[string(lock.Unit)] = lock.Holder
			}
		}
		return holders
	}
}

// newResourceFile returns a change to root that conflicts with no other change.
func newResourceFile(root, name string) forgetest.Files {
	return forgetest.Files{root + "/" + name + ".tf": fmt.Sprintf("resource \"terraform_data\" %q {}\n", name)}
}

func TestLocks_QueueIsFIFO(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}, Rules: noApprovalRules})
	env.PushMain(env.NewRootModule("web", "web", "base"))
	getHolders := newLockHolderQuery(t, env)
	waitForLock := func(pr *testenv.PullRequest) string {
		comment := pr.WaitForComment("Comment `terrace apply`")
		pr.WaitForPlanSuccess()
		require.Equal(t, map[string]int{"web": pr.Number}, getHolders())
		return comment
	}

	firstPR := env.OpenPullRequest(newResourceFile("web", "first"))
	waitForLock(firstPR)
	var queue []*testenv.PullRequest
	for index, name := range []string{"second", "third", "fourth"} {
		pr := env.OpenPullRequest(newResourceFile("web", name))
		comment := pr.WaitForPlanSuccess()
		for _, text := range []string{"terraform_data." + name, fmt.Sprintf("#%d holds `web`", firstPR.Number), fmt.Sprintf("queue position %d", index+1)} {
			assert.Contains(t, comment, text)
		}
		queue = append(queue, pr)
	}
	secondPR, thirdPR, fourthPR := queue[0], queue[1], queue[2]
	secondPR.AssertApplyRejected(fmt.Sprintf("pull request %d holds `web`", firstPR.Number))

	firstPR.Apply()
	firstPR.Merge()
	assert.NotContains(t, waitForLock(secondPR), "terraform_data.first", "on the old base, the plan would undo the first pull request")
	thirdPR.WaitForComment(fmt.Sprintf("#%d holds `web`", secondPR.Number), "queue position 1")

	secondPR.Apply()
	assert.Contains(t, secondPR.RunCommand("terrace unlock"), "Unlocked with changes applied")
	assert.Contains(t, waitForLock(thirdPR), "terraform_data.second", "the plan shows what it undoes")

	thirdPR.Apply()
	thirdPR.Close()
	assert.Contains(t, thirdPR.WaitForReply(1), "Closed with changes applied")
	waitForLock(fourthPR)

	fourthPR.Merge()
	assert.Contains(t, fourthPR.WaitForReply(0), "Merged with changes not applied")
	fourthPR.WaitForApplyStatus(vcs.Failure)
	assert.Empty(t, getHolders())
	assert.Len(t, firstPR.ListReplies(), 1, "a pull request that was applied and merged needs no notice")
}

func TestLocks_DeadlockIsReportedToBoth(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}, Rules: noApprovalRules})
	env.PushMain(env.NewRootModule("left", "left", "base"))
	env.PushMain(env.NewRootModule("right", "right", "base"))
	getHolders := newLockHolderQuery(t, env)

	leftPR, rightPR := env.OpenPullRequest(newResourceFile("left", "one")), env.OpenPullRequest(newResourceFile("right", "other"))
	leftPR.WaitForPlanSuccess()
	rightPR.WaitForPlanSuccess()
	leftPR.Push(newResourceFile("right", "one"))
	leftPR.WaitForPlanSuccess()
	rightPR.Push(newResourceFile("left", "other"))
	rightPR.WaitForPlanSuccess()
	assert.Equal(t, map[string]int{"left": rightPR.Number, "right": rightPR.Number}, getHolders(), "planning alone causes no deadlock")

	rightPR.PushChange(forgetest.Change{Force: true, Files: newResourceFile("right", "other")})
	leftPR.PushChange(forgetest.Change{Force: true, Files: newResourceFile("left", "one")})
	rightPR.WaitForPlanSuccess()
	leftPR.WaitForComment("Comment `terrace apply`")
	leftPR.SyncAndWaitForPlan()
	leftPR.Apply()
	rightPR.Apply()
	leftPR.Push(newResourceFile("right", "one"))
	rightPR.Push(newResourceFile("left", "other"))
	const deadlockMessage = "This pull request and #%d have each applied a unit that the other needs"
	leftPR.WaitForComment(fmt.Sprintf(deadlockMessage, rightPR.Number))
	rightPR.WaitForComment(fmt.Sprintf(deadlockMessage, leftPR.Number))
	assert.Equal(t, map[string]int{"left": leftPR.Number, "right": rightPR.Number}, getHolders())

	rightPR.RunCommand("terrace unlock")
	leftPR.WaitForComment("Comment `terrace apply`")
	assert.Equal(t, map[string]int{"left": leftPR.Number, "right": leftPR.Number}, getHolders())
}

func TestLocks_NotReleasedDuringApply(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}, Rules: noApprovalRules})
	env.PushMain(env.NewRootModule("web", "web", "base"))
	getHolders := newLockHolderQuery(t, env)
	holderPR := env.OpenPullRequest(newResourceFile("web", "holder"))
	holderPR.WaitForPlanSuccess()
	waitingPR := env.OpenPullRequest(newResourceFile("web", "waiter"))
	waitingPR.WaitForPlanSuccess()

	writeStarted, release := env.Backend.BlockWrites("web")
	holderPR.PostComment(forgetest.Author, "terrace apply")
	env.WaitUntil("the apply to write its state", func() (bool, string) {
		select {
		case <-writeStarted:
			return true, ""
		default:
			return false, fmt.Sprint(holderPR.ListReplies())
		}
	})
	assert.Contains(t, holderPR.RunCommand("terrace unlock"), "`web` is being applied, and stays locked")
	waitingPR.AssertApplyRejected("waiting for its locks")
	holderPR.Close()
	assert.Contains(t, holderPR.RunCommand("terrace plan"), "This pull request is closed")
	waitingPR.AssertApplyRejected("waiting for its locks")
	assert.Equal(t, map[string]int{"web": holderPR.Number}, getHolders())

	release()
	waitingPR.WaitForComment("Comment `terrace apply`", "terraform_data.holder")
	assert.Equal(t, map[string]int{"web": waitingPR.Number}, getHolders())
	holderPR.WaitForReply(3)
	assert.Contains(t, fmt.Sprint(holderPR.ListReplies()), "Closed with changes applied")
}

func TestBasePush_InvalidatesOnlyAffectedPlans(t *testing.T) {
	t.Parallel()
	const labelPath, moduleCall = "modules/label/main.tf", "module \"label\" {\n  source = \"../modules/label\"\n  parts = [\"a\", \"b\"]\n}\n"
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}, Rules: noApprovalRules})
	base := forgetest.Files{"left/label.tf": moduleCall, "right/label.tf": moduleCall}
	for _, root := range []string{"left", "right", "late"} {
		maps.Copy(base, env.NewRootModule(root, root, "base"))
	}
	env.PushMain(base)
	getHolders, pool := newLockHolderQuery(t, env), pgtest.Connect(t, env.DatabaseURL)
	countPlans := func() (counts map[string]int) {
		const query = "SELECT json_object_agg(unit, n) FROM (SELECT unit, count(*) AS n FROM runs GROUP BY unit) AS counted"
		require.NoError(t, pool.QueryRow(t.Context(), query).Scan(&counts))
		return counts
	}

	edit := env.EditFile(labelPath, `"-"`, `"_"`)
	pr := env.OpenPullRequest(edit)
	pr.WaitForPlanSuccess()
	env.PushMain(newSiblingFile("left", "noisy"))
	pr.WaitForComment("noisy")
	assert.Equal(t, map[string]int{"left": 2, "right": 1}, countPlans())

	env.PushMain(forgetest.Files{"late/label.tf": moduleCall})
	pr.WaitForComment("`late`")
	pr.SyncAndWaitForPlan()
	assert.Equal(t, map[string]int{"left": 2, "right": 1, "late": 1}, countPlans())
	assert.Equal(t, pr.Number, getHolders()["late"])

	// A forge updates the base branch before it marks the pull request as merged.
	env.PushMain(edit)
	pr.SyncAndWaitForPlan()
	require.Empty(t, getHolders())
	replyCount := len(pr.ListReplies())
	pr.Merge()
	assert.Contains(t, pr.WaitForReply(replyCount), "Merged with changes not applied")
}

func TestEmptyPlan_ReplannedWhenUpstreamChanges(t *testing.T) {
	t.Parallel()
	const config, literal, output = app1 + "/terragrunt.hcl", `"10.0.0.0/16"`, "dependency.network.outputs.cidr"
	env := testenv.New(t, testenv.Options{Repo: testrepo.Options{Apps: 1}, Rules: noApprovalRules})
	env.ApplyDirectly(nil, network, database, app1)
	env.PushMain(env.EditFile(config, output, literal))

	refactorPR := env.OpenPullRequest(env.EditFile(config, output, output))
	refactorPR.WaitForPlanSuccess()
	refactorPR.WaitForApplyStatus(vcs.Success)

	cidrPR := env.OpenPullRequest(env.EditFile(network+"/terragrunt.hcl", literal, `"10.9.0.0/16"`))
	cidrPR.WaitForPlanSuccess()
	cidrPR.Apply()
	cidrPR.Merge()
	refactorPR.WaitForComment("10.9.0.0/16")
	refactorPR.WaitForApplyStatus(vcs.Pending)
}
