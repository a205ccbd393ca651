package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

func TestRollout_CreatesAndEditsEnvironmentWithoutMocks(t *testing.T) {
	t.Parallel()
	createAndEditEnvironment(t, testrepo.Options{Apps: 2, NoMocks: true}, nil)
}

// createAndEditEnvironment is the core scenario, which the version matrix also runs.
func createAndEditEnvironment(t *testing.T, options testrepo.Options, env []string) *testenv.Env {
	t.Helper()
	e := testenv.New(t, testenv.Options{Repo: options, Omit: []string{"live"}, Env: env})
	pr := e.OpenPullRequest(e.SelectFiles("live"))
	assert.Contains(t, pr.WaitForPlanSuccess(), "db-small.env1.internal", "the apps see the database's planned host")
	pr.Approve()
	pr.Apply()
	require.Len(t, e.ListWrittenUnits(0), 2+options.Apps)
	assert.Equal(t, []string{network, database}, e.ListWrittenUnits(0)[:2])
	oldID := e.GetOutput(network, "id")
	assert.Equal(t, oldID, e.GetOutput(database, "network_id"))
	pr.Merge()

	pr = e.OpenPullRequest(e.EditFile(getConfigPath(network), "inputs = {", "inputs = {\n  tags = { team = \"networks\" }"))
	assert.Regexp(t, "Not planned, because their dependency outputs are unchanged:.*"+database+".*"+app1, pr.WaitForPlanSuccess())
	assert.Empty(t, listUnitRuns(e, pr, database))
	assert.Empty(t, listUnitRuns(e, pr, app1))
	assert.Equal(t, []string{network}, e.QueryColumn("SELECT unit FROM locks"))

	pr.Push(e.EditFile(getConfigPath(network), "10.0.0.0/16", "10.7.0.0/16"))
	comment := pr.WaitForPlanSuccess()
	assertUnitState(t, comment, database, "preview")
	assertUnitState(t, comment, app1, "planned")
	assert.Contains(t, comment, "a placeholder for `network.id`")
	assert.Contains(t, comment, "(pending network.id)", "the reviewer sees where the real value will go")
	assert.Regexp(t, `allowed_cidr.*10\.7\.0\.0/16`, comment)
	pr.Approve()
	pr.Apply()
	assert.NotEqual(t, oldID, e.GetOutput(network, "id"))
	assert.Equal(t, e.GetOutput(network, "id"), e.GetOutput(database, "network_id"))
	assert.Equal(t, "10.7.0.0/16", e.GetOutput(app1, "allowed_cidr"))
	e.AssertStateNeverContained("mock", "pending", "0.0.0.0/0")
	return e
}

func TestRollout_StopsWhenReplanExceedsPreview(t *testing.T) {
	t.Parallel()
	newIDConsumer := func(name, resource string) inlineUnit {
		return inlineUnit{
			name: name, blocks: formatDependency("origin", `mock_outputs = { id = "mock-id" }`), inputs: "in = dependency.origin.outputs.id",
			module: "variable \"in\" { type = string }\nresource \"terraform_data\" \"this\" {\n" + resource + "\n}\noutput \"out\" { value = var.in }",
		}
	}
	env := testenv.New(t, testenv.Options{Files: renderUnits(inlineUnit{name: "replaced", inputs: `in = "old"`, module: passthroughModule})})
	env.ApplyDirectly(nil, getUnitPath("replaced"))
	writeCount := len(env.Backend.Writes())

	pr := env.OpenPullRequest(renderUnits(
		inlineUnit{name: "origin", module: "resource \"terraform_data\" \"this\" {}\noutput \"id\" { value = terraform_data.this.id }"},
		newIDConsumer("more", "count = length(var.in) > 20 ? 2 : 1"),
		newIDConsumer("replaced", "input = var.in\ntriggers_replace = var.in == \"mock-id\" ? null : true"),
		newIDConsumer("derived", `input = var.in == "mock-id" ? "first" : "second"`),
		newIDConsumer("strict", "count = length(var.in) - 35"),
		newPassthroughUnit("below", "derived", "out"),
	))
	comment := pr.WaitForPlanSuccess()
	assertUnitState(t, comment, getUnitPath("below"), "preview")
	assertUnitState(t, comment, getUnitPath("strict"), "waiting for upstream")
	assert.Regexp(t, "the preview failed.*Invalid count argument.*"+getUnitPath("strict")+"/main.tf:3", comment)
	pr.Approve()
	reply := applyExpectingStop(t, env, pr, "Stopped before")
	for _, difference := range []string{
		"`terraform_data.this[1]`: is created, which the reviewed plan did not show",
		"`terraform_data.this`: is replaced, and in the reviewed plan it was updated",
		"`terraform_data.this`, `input`: has a different planned value than in the reviewed plan",
	} {
		assert.Contains(t, reply, difference)
	}
	id := env.GetOutput(getUnitPath("origin"), "id")
	assertUnitState(t, pr.WaitForComment(id), getUnitPath("below"), "deferred")

	assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied", "the old approval does not count for the new plans")
	require.Equal(t, []string{getUnitPath("origin")}, env.ListWrittenUnits(writeCount))

	pr.Approve()
	pr.Apply()
	for _, name := range []string{"more", "replaced", "derived", "strict", "below"} {
		assert.Equal(t, id, env.GetOutput(getUnitPath(name), "out"), name)
	}
	env.AssertStateNeverContained("mock", "pending")
}

func TestRollout_BrokenDependentFailsPlan(t *testing.T) {
	t.Parallel()
	dependent := newPassthroughUnit("dependent", "origin", "id")
	dependent.module += "\noutput \"typo\" { value = var.upstraem_id }"
	pr := testenv.New(t, testenv.Options{}).OpenPullRequest(renderUnits(
		inlineUnit{name: "origin", module: "resource \"terraform_data\" \"this\" {}\noutput \"id\" { value = terraform_data.this.id }"},
		dependent,
	))
	comment := pr.WaitForPlanStatus(vcs.Failure)
	assertUnitState(t, comment, getUnitPath("dependent"), "failed")
	assert.Regexp(t, "Reference to undeclared input variable.*"+getUnitPath("dependent")+"/main.tf:5", comment)
}

func TestRollout_UnappliedUpstreamBlocksUntilIncluded(t *testing.T) {
	t.Parallel()
	testMocksOfUnappliedUpstream(t, nil)
}

func testMocksOfUnappliedUpstream(t *testing.T, variables []string) {
	t.Helper()
	env := testenv.New(t, testenv.Options{Env: variables})
	pr := env.OpenPullRequest(env.EditFile(getConfigPath(database), "small", "large"))
	comment := pr.WaitForPlanStatus(vcs.Failure)
	assertUnitState(t, comment, database, "blocked")
	assert.Contains(t, comment, "`terrace plan -d "+network+"`")
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")
	require.Empty(t, env.Backend.Writes())

	pr.RunCommand("terrace plan -d " + network)
	assertUnitState(t, pr.WaitForPlanSuccess(), database, "preview")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, env.GetOutput(network, "id"), env.GetOutput(database, "network_id"))

	const mergeStrategy = `mock_outputs_merge_strategy_with_state = "shallow"`
	newMockConsumer := func(name, mock string, settings ...string) inlineUnit {
		settings = append(settings, `mock_outputs = { zone = "`+mock+`" }`)
		return inlineUnit{name: name, blocks: formatDependency("network", settings...), inputs: "in = dependency.network.outputs.zone", module: passthroughModule}
	}
	pr.Push(renderUnits(
		newMockConsumer("skipping", "intended", "skip_outputs = true"),
		newMockConsumer("disabled", "intended", "enabled = false"),
		newMockConsumer("allowing", "intended", mergeStrategy, `mock_outputs_allowed_terraform_commands = ["plan", "apply"]`),
		newMockConsumer("merging", "mock-zone", mergeStrategy),
	))
	comment = pr.WaitForPlanStatus(vcs.Failure)
	assertUnitState(t, comment, getUnitPath("merging"), "blocked")
	for _, reason := range []string{"skip_outputs = true", "enabled = false", "mock_outputs_allowed_terraform_commands names apply"} {
		assert.Contains(t, comment, "**applies mocks** `zone` of `"+network+"`, as `"+reason+"` allows")
	}
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "Applied 3 units, but the rollout is incomplete")
	for _, name := range []string{"skipping", "disabled", "allowing"} {
		assert.Equal(t, "intended", env.GetOutput(getUnitPath(name), "out"), name)
	}
	env.AssertStateNeverContained("mock", "pending")
}

func TestRollout_UpstreamChangeInvalidatesStoredPlan(t *testing.T) {
	t.Parallel()
	origin := inlineUnit{name: "origin", inputs: "used = \"u1\"\nunused = \"n1\"", module: `
variable "used" { type = string }
variable "unused" { type = string }
output "used" { value = var.used }
output "unused" { value = var.unused }`}
	reader := newPassthroughUnit("reader", "origin", "used")
	env := testenv.New(t, testenv.Options{Files: renderUnits(origin, reader)})
	env.ApplyDirectly(nil, getUnitPath("origin"))
	pr := env.OpenPullRequest(renderUnits(reader.withInputs(`in = "first-${dependency.origin.outputs.used}"`)))
	pr.WaitForPlanSuccess()
	pr.Approve()

	otherPR := env.OpenPullRequest(renderUnits(origin.withInputs("used = \"u1\"\nunused = \"n2\"")))
	env.WaitUntil("the other pull request to have its lock and its plan", func() (bool, string) {
		return len(env.QueryColumn("SELECT unit FROM records WHERE unit = $1 AND record #>> '{plan,basis,lock}' IS NOT NULL", getUnitPath("origin"))) > 0, otherPR.GetComment()
	})
	otherPR.RunCommand("terrace plan")
	otherPR.WaitForPlanSuccess()
	otherPR.Approve()
	otherPR.Apply()
	assert.Contains(t, pr.Apply(), "a matching new plan", "an output that it does not use changes nothing that was reviewed")
	assert.Equal(t, []string{"plan succeeded", "apply cancelled", "plan succeeded", "apply succeeded"}, listUnitRuns(env, pr, getUnitPath("reader")))

	pr.Push(renderUnits(reader.withInputs(`in = "second-${dependency.origin.outputs.used}"`)))
	assert.Contains(t, pr.WaitForPlanSuccess(), "second-u1")
	pr.Approve()
	env.ApplyDirectly(renderUnits(origin.withInputs("used = \"u2\"\nunused = \"n2\"")), getUnitPath("origin"))
	applyExpectingStop(t, env, pr, "Stopped before")
	pr.WaitForComment("second-u2")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Not applied")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "second-u2", env.GetOutput(getUnitPath("reader"), "out"))
	env.AssertStateNeverContained("second-u1")
}

func TestRollout_ResumesAfterFailure(t *testing.T) {
	t.Parallel()
	top := inlineUnit{name: "top", inputs: `in = "old"`, module: passthroughModule}
	env := testenv.New(t, testenv.Options{Files: renderUnits(top, newPassthroughUnit("middle", "top", "out"), newPassthroughUnit("side", "top", "out"), newPassthroughUnit("leaf", "middle", "out"))})
	env.ApplyDirectly(nil, getUnitPath("top"), getUnitPath("middle"), getUnitPath("leaf"))
	writeCount := len(env.Backend.Writes())
	pr := env.OpenPullRequest(renderUnits(top.withInputs(`in = "new"`)))
	pr.WaitForPlanSuccess()
	pr.Approve()

	restore := env.Backend.FailLocks(getUnitPath("middle"))
	applyExpectingStop(t, env, pr, "Apply failed in")
	pr.WaitForApplyStatus(vcs.Failure)
	assertUnitState(t, pr.GetComment(), getUnitPath("leaf"), "deferred")
	assert.Equal(t, []string{getUnitPath("top"), getUnitPath("side")}, env.ListWrittenUnits(writeCount))

	// The new plan of top is empty, so it does not show that its dependents are out of date.
	pr.RunCommand("terrace plan")
	assertUnitState(t, pr.WaitForPlanSuccess(), getUnitPath("leaf"), "planned")
	pr.WaitForApplyStatus(vcs.Pending)
	applyExpectingStop(t, env, pr, "Apply failed in")

	pr.Push(renderUnits(top.withInputs(`in = "new" # A remark.`)))
	pr.WaitForPlanSuccess()
	_, apply := pr.GetStatuses()
	assert.NotEqual(t, vcs.Success, apply.State)
	assert.Equal(t, "old", env.GetOutput(getUnitPath("leaf"), "out"))

	restore()
	pr.Approve()
	pr.Apply()
	assert.Equal(t, []string{getUnitPath("top"), getUnitPath("side"), getUnitPath("middle"), getUnitPath("leaf")}, env.ListWrittenUnits(writeCount))
	assert.Equal(t, "new", env.GetOutput(getUnitPath("leaf"), "out"))
}

func TestRollout_ReplansStalePlanWithSameApproval(t *testing.T) {
	t.Parallel()
	issuer := inlineUnit{name: "issuer", inputs: `in = "token-1"`, module: passthroughModule}
	env := testenv.New(t, testenv.Options{
		Files: renderUnits(issuer),
		Rules: "repos:\n  - repo: \"**\"\n    volatile_attributes: [terraform_data.package.input]\n",
	})
	env.ApplyDirectly(nil, getUnitPath("issuer"))
	pr := env.OpenPullRequest(renderUnits(inlineUnit{name: "cluster", module: `
data "terraform_remote_state" "issuer" {
  backend = "http"
  config  = { address = "` + env.Backend.URL + "/" + getUnitPath("issuer") + `" }
}
provider "tls" {
  proxy {
    url      = "` + env.Backend.URL + `"
    username = data.terraform_remote_state.issuer.outputs.out
  }
}
resource "tls_private_key" "this" { algorithm = "ED25519" }
resource "terraform_data" "package" { input = "built with ${data.terraform_remote_state.issuer.outputs.out}" }`}))
	const volatileMessage = "the value differs on every plan: `terraform_data.package.input`"
	assert.Contains(t, pr.WaitForPlanSuccess(), volatileMessage, "the volatile attribute is shown before approval")
	pr.Approve()

	env.ApplyDirectly(renderUnits(issuer.withInputs(`in = "token-2"`)), getUnitPath("issuer"))
	assert.Contains(t, pr.Apply(), "a matching new plan")
	assert.Contains(t, pr.GetComment(), volatileMessage)
	assert.Contains(t, string(env.Backend.State(getUnitPath("cluster"))), "built with token-2")
}
