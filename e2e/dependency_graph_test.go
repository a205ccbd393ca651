package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// left and right depend on origin, and bottom depends on both. right has no resource, and declares its dependency in an
// include.
func TestRollout_PropagatesAllOutputTypesThroughDiamond(t *testing.T) {
	t.Parallel()
	newOrigin := func(release, outputs string) inlineUnit {
		return inlineUnit{name: "origin", module: fmt.Sprintf(`
resource "terraform_data" "this" { triggers_replace = %[1]q }
output "nested" {
  value = { release = %[1]q, big = 12345678901234567890, none = null, ids = ["fixed", terraform_data.this.id] }
}
output "nothing" { value = null }
%[2]s`, release, outputs)}
	}
	left := inlineUnit{
		name: "left", inputs: "nested = dependency.origin.outputs.nested\nnothing = try(dependency.origin.outputs.nothing, \"absent\")",
		blocks: formatDependency("origin", `mock_outputs = { nested = { ids = ["mock-a", "mock-b"] } }`, `mock_outputs_merge_strategy_with_state = "shallow"`),
		module: `
variable "nested" { type = object({ release = string, big = number, none = string, ids = list(string) }) }
variable "nothing" { type = string }
resource "terraform_data" "this" { input = [var.nested, var.nothing] }
output "out" { value = "${var.nested.release}/${var.nested.big}/${var.nested.ids[1]}" }`,
	}
	right := inlineUnit{
		name: "right", blocks: "include \"origin\" {\n  path = \"${get_terragrunt_dir()}/../on-origin.hcl\"\n  merge_strategy = \"deep\"\n}\n",
		inputs: `in = "${try(dependency.origin.outputs.removed, "-")}+${try(dependency.origin.outputs.added, "-")}"`,
		module: "variable \"in\" { type = string }\noutput \"out\" { value = var.in }",
	}
	bottom := inlineUnit{
		name: "bottom", upstreams: []string{"left", "right"}, module: passthroughModule,
		inputs: `in = "${dependency.left.outputs.out} ${dependency.right.outputs.out}"`,
	}
	env := testenv.New(t, testenv.Options{Files: forgetest.Files{getUnitPath("on-origin.hcl"): formatDependency("origin")}})
	getID := func() any {
		return env.Backend.Outputs(getUnitPath("origin"))["nested"].(map[string]any)["ids"].([]any)[1]
	}

	pr := env.OpenPullRequest(renderUnits(newOrigin("r1", `output "removed" { value = "removed" }`), left, right, bottom))
	comment := pr.WaitForPlanSuccess()
	assertUnitState(t, comment, getUnitPath("right"), "planned")
	assertUnitState(t, comment, getUnitPath("bottom"), "preview")
	assert.Contains(t, comment, "r1/12345678901234567890/(pending origin.nested.ids[1]) removed+-")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, fmt.Sprintf("r1/12345678901234567890/%s removed+-", getID()), env.GetOutput(getUnitPath("bottom"), "out"))

	pr.Push(renderUnits(newOrigin("r2", `output "added" { value = "added" }`)))
	assert.Contains(t, pr.WaitForPlanSuccess(), "-+added")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, fmt.Sprintf("r2/12345678901234567890/%s -+added", getID()), env.GetOutput(getUnitPath("bottom"), "out"))
	env.AssertStateNeverContained("mock", "pending")
}

// The file that the unit reads, and so its dependency, is known only at run time.
func TestRollout_OrdersDependencyFoundAtRunTime(t *testing.T) {
	t.Parallel()
	newDynamicUnit := func(name, blocks string) inlineUnit {
		return inlineUnit{
			name: name, module: passthroughModule, inputs: "in = local.links.dependency.origin.outputs.out",
			blocks: blocks + "locals {\n  links = read_terragrunt_config(run_cmd(\"--terragrunt-quiet\", \"echo\", \"../links/origin.hcl\"))\n}\n",
		}
	}
	origin := inlineUnit{name: "origin", inputs: `in = "real"`, module: passthroughModule}
	similarUnit := inlineUnit{name: "original", inputs: `in = "other"`, module: passthroughModule}
	ambiguousUnit := inlineUnit{
		name: "guessed", inputs: "in = dependency.either.outputs.out", module: passthroughModule,
		blocks: "dependency \"either\" {\n  config_path = \"../ori${run_cmd(\"--terragrunt-quiet\", \"echo\", \"gin\")}\"\n}\n",
	}
	env := testenv.New(t, testenv.Options{Files: mergeFiles(renderUnits(origin, similarUnit), forgetest.Files{
		getUnitPath("links/origin.hcl"): formatDependency("origin", `mock_outputs = { out = "mock-out" }`),
	})})

	pr := env.OpenPullRequest(renderUnits(newDynamicUnit("early", ""), newDynamicUnit("ordered", "dependencies {\n  paths = [\"../origin\"]\n}\n")))
	comment := pr.WaitForPlanStatus(vcs.Failure)
	assertUnitState(t, comment, getUnitPath("early"), "blocked")
	assertUnitState(t, comment, getUnitPath("ordered"), "blocked")

	// One unit stops reading the outputs that an earlier run detected. Another has a path that may match either of two
	// upstreams.
	pr.Push(renderUnits(origin.withInputs(`in = "edited"`), ambiguousUnit, inlineUnit{name: "ordered", inputs: `in = "alone"`, module: passthroughModule}))
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	assert.Equal(t, getUnitPath("origin"), env.ListWrittenUnits(0)[0])
	assert.Equal(t, "edited", env.GetOutput(getUnitPath("guessed"), "out"))
	assert.Equal(t, "edited", env.GetOutput(getUnitPath("early"), "out"))
	assert.Equal(t, "alone", env.GetOutput(getUnitPath("ordered"), "out"))
	env.AssertStateNeverContained("mock")
}
