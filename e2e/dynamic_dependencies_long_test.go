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

func TestDynamicDependency_RemoteStackUnitNeverAppliesMock(t *testing.T) {
	t.Parallel()
	const generatedUnit = "live/env1/.terragrunt-stack/remote"
	source := serveRemoteSource(t, "terragrunt.hcl", `
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "${get_repo_root()}/modules//relay" }
dependency "origin" {
  config_path  = values.origin
  mock_outputs = { zone = "mock-zone" }
  mock_outputs_merge_strategy_with_state = "shallow"
}
inputs = { in = dependency.origin.outputs.zone }
`)
	origin := inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}
	env := testenv.New(t, testenv.Options{Files: mergeFiles(renderUnits(origin), forgetest.Files{"modules/relay/main.tf": passthroughModule})})
	env.ApplyDirectly(nil, getUnitPath("origin"))

	pr := env.OpenPullRequest(forgetest.Files{stackFile: fmt.Sprintf(`unit "remote" {
  source = %q
  path   = "remote"
  values = { origin = "../../origin" }
}
`, source)})
	assertUnitState(t, pr.WaitForPlanStatus(vcs.Failure), generatedUnit, "blocked")

	origin.module += "\noutput \"zone\" { value = \"real-zone\" }"
	pr.Push(renderUnits(origin))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "real-zone", env.GetOutput(generatedUnit, "out"))
	env.AssertStateNeverContained("mock")
}

// The statically known dependency path to the origin carries no change.
func TestDynamicDependency_PropagatesAlongsideStaticDependency(t *testing.T) {
	t.Parallel()
	newOrigin := func(release string) inlineUnit {
		return inlineUnit{name: "origin", module: fmt.Sprintf(`
resource "terraform_data" "this" { triggers_replace = %q }
output "id" { value = terraform_data.this.id }
output "out" { value = "constant" }`, release)}
	}
	env := testenv.New(t, testenv.Options{Files: forgetest.Files{getUnitPath("links/origin.hcl"): formatDependency("origin")}})
	pr := env.OpenPullRequest(renderUnits(
		newOrigin("r1"), newPassthroughUnit("middle", "origin", "out"), newDynamicDependent("transitive", "id", "middle"), newDynamicDependent("twice", "id", "origin"),
	))
	comment := pr.WaitForPlanSuccess()
	assertUnitState(t, comment, getUnitPath("transitive"), "preview")
	assertUnitState(t, comment, getUnitPath("twice"), "preview")
	for _, release := range []string{"r1", "r2"} {
		if release != "r1" {
			pr.Push(renderUnits(newOrigin(release)))
			pr.WaitForPlanSuccess()
		}
		pr.Approve()
		pr.Apply()
		assert.Equal(t, env.GetOutput(getUnitPath("origin"), "id"), env.GetOutput(getUnitPath("transitive"), "out"), release)
		assert.Equal(t, env.GetOutput(getUnitPath("origin"), "id"), env.GetOutput(getUnitPath("twice"), "out"), release)
	}
	env.AssertStateNeverContained("pending")
}

func TestDynamicDependency_OrdersDestroys(t *testing.T) {
	t.Parallel()
	units := renderUnits(inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}, newDynamicDependent("reading", "out"))
	env := testenv.New(t, testenv.Options{Files: mergeFiles(units, forgetest.Files{getUnitPath("links/origin.hcl"): formatDependency("origin")})})
	env.ApplyDirectly(nil, getUnitPath("origin"), getUnitPath("reading"))
	writeCount := len(env.Backend.Writes())

	pr := env.OpenPullRequestWith(forgetest.Change{Delete: []string{getUnitPath("origin"), getUnitPath("reading")}}, forgetest.PullRequestSpec{})
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.RunCommand("terrace apply --destroy-removed")
	pr.WaitForApplyStatus(vcs.Success)
	assert.Equal(t, []string{getUnitPath("reading"), getUnitPath("origin")}, env.ListWrittenUnits(writeCount))
}

func TestDynamicDependency_PlannedWhenOnlyUpstreamChanges(t *testing.T) {
	t.Parallel()
	origin := inlineUnit{name: "origin", inputs: `in = "first"`, module: passthroughModule}
	files := renderUnits(origin, newDynamicDependent("reading", "out"))
	files[getUnitPath("links/origin.hcl")] = formatDependency("origin")
	env := testenv.New(t, testenv.Options{Files: files})
	env.ApplyDirectly(nil, getUnitPath("origin"), getUnitPath("reading"))

	pr := env.OpenPullRequest(renderUnits(origin.withInputs(`in = "second"`)))
	assertUnitState(t, pr.WaitForPlanSuccess(), getUnitPath("reading"), "planned")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "second", env.GetOutput(getUnitPath("reading"), "out"))
}
