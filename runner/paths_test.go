package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/runner"
)

func TestStrip_TreatsAllCheckoutsAlike(t *testing.T) {
	t.Parallel()
	const runDir = "/data dir/checkouts/in/aaaaaaaaaaaaaaaa/1111111111111111"
	paths := runner.RunPaths{DataDir: "/data dir", RunDir: runDir, RepoRoot: runDir + "/tree/repo"}
	const otherMachinePath = "/other/checkouts/in/bbbbbbbbbbbbbbbb/1111111111111111/tree/repo/app"
	for text, expected := range map[string]string{
		runDir + "/tree/repo/app": "app",
		"/data dir/checkouts/in/bbbbbbbbbbbbbbbb/1111111111111111/tree/repo/app -> " + runDir + "/tree/repo/db": "app -> db",
		"/data%20dir/checkouts/in/aaaaaaaaaaaaaaaa/2222222222222222/tree/repo":                                  ".",
		otherMachinePath: otherMachinePath,
	} {
		assert.Equal(t, expected, paths.Strip(text))
	}
}

func TestPlan_StoredPathChangesOnceAfterUpgrade(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("inputs = { dir = get_terragrunt_dir() }\n", `variable "dir" {}
resource "terraform_data" "this" { triggers_replace = var.dir }
`)
		// The first release derived the path from the pull request's ID.
		earlierRun, run := f.newRun("app"), f.newRun("app")
		earlierRun.Repository = "7"
		f.apply(run, f.plan(earlierRun))

		planResult := f.plan(run)
		assert.Contains(t, planResult.Text, `"app" -> "app"`)
		assert.NotContains(t, planResult.Text, "checkouts")
		if assert.Len(t, planResult.Warnings, 1) {
			assert.Contains(t, planResult.Warnings[0], "earlier absolute path")
		}
		f.apply(run, planResult)

		planResult = f.plan(run)
		assert.True(t, planResult.Plan.IsEmpty, planResult.Text)
		assert.Empty(t, planResult.Warnings)
	})
}
