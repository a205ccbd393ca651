package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// newRuntimeExpr returns an expression that evaluates to text, but that the planner cannot evaluate.
func newRuntimeExpr(text string) string {
	return fmt.Sprintf(`run_cmd("--terragrunt-quiet", "echo", %q)`, text)
}

// newDynamicDependent returns a unit that reads output from the origin through a file whose path is known only at run
// time.
func newDynamicDependent(name, output string, upstreams ...string) inlineUnit {
	return inlineUnit{
		name: name, upstreams: upstreams, module: passthroughModule, inputs: "in = local.links.dependency.origin.outputs." + output,
		blocks: "locals {\n  links = read_terragrunt_config(" + newRuntimeExpr("../links/origin.hcl") + ")\n}\n",
	}
}

func TestDynamicDependency_NeverAppliesMock(t *testing.T) {
	t.Parallel()
	origin := inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}
	mergeBlock := formatDependency("origin", `mock_outputs = { zone = "mock-zone" }`, `mock_outputs_merge_strategy_with_state = "shallow"`)
	formatInclude := func(file string) string {
		return "include \"hidden\" {\n  path = " + newRuntimeExpr("../links/"+file) + "\n  merge_strategy = \"deep\"\n}\n"
	}
	units := []inlineUnit{
		newDynamicDependent("reading", "zone"),
		newDynamicDependent("transitive", "zone", "middle"),
		newDynamicDependent("twice", "zone", "origin"),
		{name: "including", blocks: formatInclude("origin.hcl"), inputs: "in = dependency.origin.outputs.zone", module: passthroughModule},
		{name: "used", blocks: formatInclude("inputs.hcl") + mergeBlock, module: passthroughModule},
		{
			name: "looping", module: passthroughModule, inputs: "in = local.links[0].dependency.origin.outputs.zone", upstreams: []string{"middle"},
			blocks: "locals {\n  links = [for file in split(\",\", " + newRuntimeExpr("../links/origin.hcl") + ") : read_terragrunt_config(file)]\n}\n",
		},
	}
	env := testenv.New(t, testenv.Options{Files: mergeFiles(renderUnits(origin, newPassthroughUnit("middle", "origin", "out")), forgetest.Files{
		getUnitPath("links/origin.hcl"): mergeBlock, getUnitPath("links/inputs.hcl"): "inputs = { in = dependency.origin.outputs.zone }\n",
	})})
	env.ApplyDirectly(nil, getUnitPath("origin"), getUnitPath("middle"))

	pr := env.OpenPullRequest(renderUnits(units...))
	comment := pr.WaitForPlanStatus(vcs.Failure)
	for _, u := range units {
		assertUnitState(t, comment, getUnitPath(u.name), "blocked")
	}
	assert.Contains(t, comment, "`zone` from `"+getUnitPath("origin")+"`, which has no such output")

	origin.module += "\noutput \"zone\" { value = \"real-zone\" }"
	pr.Push(renderUnits(origin))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	for _, u := range units {
		assert.Equal(t, "real-zone", env.GetOutput(getUnitPath(u.name), "out"), u.name)
	}
	env.AssertStateNeverContained("mock")
}

// The plan requests no outputs, so the dependency block is not detected until the apply.
func TestDynamicDependency_NeverAppliesPlanOnlyMock(t *testing.T) {
	t.Parallel()
	origin := inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}
	skipBlock := formatDependency("origin", `mock_outputs = { out = "mock-out" }`, `skip_outputs = get_terraform_command() == "plan"`)
	env := testenv.New(t, testenv.Options{Files: mergeFiles(renderUnits(origin), forgetest.Files{getUnitPath("links/origin.hcl"): skipBlock})})
	env.ApplyDirectly(nil, getUnitPath("origin"))

	pr := env.OpenPullRequest(renderUnits(newDynamicDependent("reading", "out")))
	pr.WaitForPlanSuccess()
	pr.Approve()
	assert.Contains(t, pr.RunCommand("terrace apply"), "only the apply reads them")
	env.AssertStateNeverContained("mock")
}
