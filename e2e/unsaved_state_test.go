package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestUnsavedState_BlocksEveryPullRequestUntilRestored(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{})
	const resource = "resource \"terraform_data\" \"server\" {}\n"
	module := resource + "terraform {\n  backend \"http\" { address = \"" + env.Backend.URL + "/app\" }\n}\n"

	first := env.OpenPullRequest(forgetest.Files{"app/terragrunt.hcl": "", "app/main.tf": resource})
	assert.Contains(t, first.WaitForPlanStatus(vcs.Failure), "stores its state inside the checkout")
	first.Push(forgetest.Files{"app/main.tf": module})
	first.WaitForPlanSuccess()
	assert.Contains(t, first.RunCommand("terrace state restore -d app"), "No unsaved state blocks `app`")
	first.Approve()
	allowWrites := env.Backend.FailWrites("app")
	reply := first.RunCommand("terrace apply")
	allowWrites()
	assert.Contains(t, reply, "`terrace state restore -d app`")
	assert.Contains(t, reply, "terrace errored-state")
	first.WaitForApplyStatus(vcs.Failure)
	first.AssertApplyRejected("could not write its state")
	assert.Contains(t, first.RunCommand("terrace import -d app terraform_data.server id"), "could not write its state")
	first.Close()

	second := env.OpenPullRequest(forgetest.Files{"app/terragrunt.hcl": "", "app/main.tf": module + "output \"name\" { value = \"app\" }\n"})
	assert.Contains(t, second.WaitForPlanStatus(vcs.Failure), "An unsaved state blocks `app`")
	second.Approve()
	second.AssertApplyRejected("could not write its state")
	second.RunCommand("terrace state restore -d app")
	second.WaitForComment("Would write the state of run", "terraform_data.server")
	second.WaitForPlanSuccess()
	second.AssertApplyRejected("approv")
	second.Approve()
	assert.Contains(t, second.RunCommand("terrace apply"), "the previewed operation")
	assert.Equal(t, []string{"terraform_data.server"}, env.Backend.State("app").Resources())

	second.WaitForComment("1 output to change")
	second.WaitForPlanSuccess()
	second.AssertApplyRejected("approv")
	second.Approve()
	second.Apply()
	assert.Equal(t, "app", env.GetOutput("app", "name"))
}
