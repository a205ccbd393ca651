//go:build long

package e2e

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/giteatest"
	"terrace/internal/testutil/testenv"
)

func waitForRowCount(env *testenv.Env, fromClause string, expected int) {
	env.TB.Helper()
	env.WaitUntil(fmt.Sprint(expected, " of ", fromClause), func() (bool, string) {
		count := env.QueryColumn("SELECT count(*)::text FROM " + fromClause)
		return slices.Equal(count, []string{fmt.Sprint(expected)}), count[0]
	})
}

// backdateMissingSince waits until prCount pull requests are marked as missing, and backdates that time by one day.
func backdateMissingSince(env *testenv.Env, prCount int) {
	env.TB.Helper()
	const missingCondition = "control ->> 'missingSince' IS NOT NULL"
	waitForRowCount(env, "pulls WHERE closed_at IS NULL AND "+missingCondition, prCount)
	assert.NotEmpty(env.TB, env.QueryColumn("SELECT unit FROM locks"), "the cause may be a lost permission")
	env.QueryColumn(`UPDATE pulls SET control = jsonb_set(control::jsonb, '{missingSince}', to_jsonb(now() - interval '1 day'))::json
		WHERE ` + missingCondition + " RETURNING id::text")
}

func TestDeletedRepo_PullRequestsArePruned(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{
		Omit: []string{"live"}, Env: []string{fastResyncEnv, "TERRACE_RETENTION=5s"}, Rules: newRulesFile("drift_every: 1h"),
	})
	appliedPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
	appliedPR.WaitForPlanSuccess()
	appliedPR.Approve()
	appliedPR.Apply()
	env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "second")).WaitForComment("Waiting for locks")
	waitForRowCount(env, "pulls WHERE number = 0", 1)

	require.NoError(t, testenv.GetGitea(t).CallAPI(t.Context(), giteatest.Admin, http.MethodDelete, "/repos/"+env.Repo.Name, nil, nil))
	backdateMissingSince(env, 3)
	waitForRowCount(env, "locks", 0)
	waitForRowCount(env, "pulls", 0)
	waitForRowCount(env, "blobs", 0)
	assert.Contains(t, env.QueryColumn("SELECT action FROM audit"), "apply began")
}

func TestDeletedPullRequest_ReleasesLocks(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}, Env: []string{fastResyncEnv}})
	deletedPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
	deletedPR.WaitForPlanSuccess()
	waitingPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "second"))
	waitingPR.WaitForComment("Waiting for locks")

	issuePath := fmt.Sprintf("/repos/%s/issues/%d", env.Repo.Name, deletedPR.Number)
	require.NoError(t, testenv.GetGitea(t).CallAPI(t.Context(), giteatest.Admin, http.MethodDelete, issuePath, nil, nil))
	backdateMissingSince(env, 1)
	waitForRowCount(env, fmt.Sprint("locks JOIN pulls ON pulls.id = pull_id WHERE number = ", waitingPR.Number), 1)
}

func TestHiddenPullRequest_IsReplannedWhenVisible(t *testing.T) {
	t.Parallel()
	forge := testenv.StartGitLab(t, fakegitlab.Options{})
	env := testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}, Env: []string{fastResyncEnv}})
	pr := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()

	removeFault := forge.InjectFault(fakeforge.Fault{Match: "/projects/", Status: http.StatusNotFound, Times: math.MaxInt})
	backdateMissingSince(env, 1)
	waitForRowCount(env, "pulls WHERE closed_at IS NULL", 0)
	removeFault()
	waitForRowCount(env, "pulls WHERE closed_at IS NULL AND control ->> 'missingSince' IS NULL", 1)
	waitForRowCount(env, "runs WHERE kind = 'plan' AND state = 'succeeded'", 2)
	assert.Empty(t, env.QueryColumn("SELECT body FROM replies"))
	assert.Len(t, pr.ListReplies(), 1, "no close notice is posted")
}
