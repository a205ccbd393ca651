//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestSharedState_IsRefused(t *testing.T) {
	t.Parallel()
	env := newEmptyRepoEnv(t, testenv.Options{Rules: noApprovalRules})
	firstPR := env.OpenPullRequest(env.NewRootModule("first", "shared", "one"))
	firstPR.WaitForPlanSuccess()
	firstPR.Apply()

	secondPR := env.OpenPullRequest(env.NewRootModule("second", "shared", "two"))
	comment := secondPR.WaitForPlanStatus(vcs.Failure)
	assert.Contains(t, comment, "second and first of pull request")
	assert.Contains(t, secondPR.RunCommand("terrace apply"), "`second`")
	assert.Equal(t, "one", env.GetOutput("shared", "value"))

	// Only a run can resolve this address.
	newDynamicUnit := func(dir string) forgetest.Files {
		return forgetest.Files{
			dir + "/main.tf": "terraform {\n  backend \"http\" {}\n}\n" + newResourceCode(dir),
			dir + "/terragrunt.hcl": fmt.Sprintf("remote_state {\n  backend = \"http\"\n  config = { address = run_cmd(\"echo\", %q) }\n}\n",
				env.Backend.URL+"/own"),
		}
	}
	secondPR.Push(env.NewRootModule("second", "own", "two"))
	secondPR.WaitForPlanSuccess()
	secondPR.Push(newDynamicUnit("third"))
	assert.Contains(t, secondPR.WaitForPlanStatus(vcs.Failure), "second and third use the same state")
	secondPR.RunCommand("terrace apply")
	assert.Empty(t, env.Backend.Versions("own"))
}
