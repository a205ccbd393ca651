//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
)

func TestComment_TwentyUnitModuleEditFitsIn8kB(t *testing.T) {
	t.Parallel()
	e := testenv.New(t, testenv.Options{
		Repo: testrepo.Options{Envs: 2, Apps: 10, Providers: []string{"random", "tls"}}, Omit: []string{"live"},
	})
	initialPR := e.OpenPullRequest(e.SelectFiles("live"))
	t.Log(initialPR.WaitForPlanSuccess())
	initialPR.Approve()
	initialPR.Apply()
	initialPR.Merge()

	pr := e.OpenPullRequest(e.EditFile("modules/app/main.tf", "    tags = var.tags\n", "    tags = var.tags\n    tier = \"web\"\n"))
	pr.WaitForComment("Plan for 20 units")
	comment := pr.WaitForPlanSuccess()
	t.Logf("%d bytes:\n%s", len(comment), comment)
	assert.Less(t, len(comment), 8000)
	assert.Equal(t, 1, strings.Count(comment, "```diff"), "the plan is shown once")
	for env := 1; env <= 2; env++ {
		for app := 1; app <= 10; app++ {
			assert.Contains(t, comment, fmt.Sprintf("`live/env%d/app%d`", env, app))
		}
	}

	pr.Push(e.EditFile(getConfigPath(app1), "replicas = 1", "replicas = 2"))
	t.Log(pr.WaitForComment("**Changed since the last push:** `" + app1 + "`."))
}
