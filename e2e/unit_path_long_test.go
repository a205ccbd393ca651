//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
)

// pathProbeHook records a plan's directory and the files of other runs that it finds, and then leaves such files itself.
const pathProbeHook = `hooks:
  - name: Probe
    when: before_plan
    command: |
      [ "$TERRACE_UNIT" = live/env1/a ] || exit 0
      echo "$PWD" $(ls owner-* leftover "$HOME/leftover" "$TMPDIR/leftover" 2>/dev/null) >>"$GATES/probes"
      touch leftover "$HOME/leftover" "$TMPDIR/leftover"
`

func TestUnitPath_RunsOfTwoPullRequestsAreSerialized(t *testing.T) {
	t.Parallel()
	// With two workers, a run that held one while it waited would block all other units.
	env := newFaultEnv(t, testenv.Options{
		Rules: noApprovalRules, Env: []string{"TERRACE_PARALLELISM=2"}, Files: forgetest.Files{"terrace.yaml": pathProbeHook},
	})
	openPullRequest := func(owner string) *testenv.PullRequest {
		return env.OpenPullRequest(mergeFiles(newGatedUnits("a"), forgetest.Files{getGatedUnitPath("a") + "/owner-" + owner: ""}))
	}
	holderPR := openPullRequest("holder")
	holderPR.WaitForPlanSuccess()
	releasePlan, releaseApply := env.blockRuns("plan-a"), env.blockRuns("apply-a")
	waitingPR := openPullRequest("waiter")
	env.waitForGateArrival("plan-a", 2)

	// The apply interrupts the blocked plan, which then stays queued.
	holderPR.PostComment(forgetest.Author, "terrace apply")
	env.waitForGateArrival("apply-a", 1)
	releasePlan()
	env.OpenPullRequest(newGatedUnits("b")).WaitForPlanSuccess()
	runsQuery := fmt.Sprintf("SELECT state || ' ' || attempts FROM runs JOIN pulls ON pulls.id = pull_id WHERE number = %d", waitingPR.Number)
	env.WaitUntil("the plan to be queued without a used attempt", func() (bool, string) {
		runs := env.queryColumn(runsQuery)
		return slices.Equal(runs, []string{"queued 0"}), fmt.Sprint(runs)
	})
	assert.Len(t, env.listGateArrivals("plan-a"), 2)

	releaseApply()
	assert.Contains(t, holderPR.WaitForReply(0), "Applied 1 unit")
	waitingPR.WaitForPlanSuccess()

	probes, err := os.ReadFile(filepath.Join(env.gateDir, "probes"))
	require.NoError(t, err)
	unitDir, _, _ := strings.Cut(string(probes), " owner-")
	// The waiting pull request plans a third time if it is notified of the apply after its second plan has started.
	assert.Regexp(t, fmt.Sprintf(`^%[1]s owner-holder\n(%[1]s owner-waiter\n){2,3}$`, regexp.QuoteMeta(unitDir)), string(probes))
}
