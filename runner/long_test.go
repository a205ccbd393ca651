//go:build long

package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// toolsets has each pinned version at least once, and the default toolset first.
var toolsets = []toolset{
	{"bin/terragrunt", "env/bin/tofu"},
	{"bin/terragrunt", "new/bin/tofu"},
	{"env/bin/terragrunt", "env/bin/terraform"},
	{"old/bin/terragrunt", "old/bin/tofu"},
}

func TestApply_DestroyForgetsResource(t *testing.T) {
	t.Parallel()
	f := newFixtureWithToolset(t, toolset{"bin/terragrunt", "new/bin/tofu"})
	f.commitUnit("", "resource \"terraform_data\" \"x\" {\n lifecycle { destroy = false }\n}\n")
	run := f.newRun("app")
	f.planAndApply(run)

	run.Destroy = true
	planResult := f.plan(run)
	assert.Contains(t, string(planResult.Plan.JSON), `"actions":["forget"]`)
	f.apply(run, planResult)
	assert.Empty(t, f.backend.State("app").Resources())
}
