package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
)

func TestFailedChecks_ReportedByApplyAndEmptyPlan(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit("", singleResource+`
check "greeting" {
  assert {
    condition     = terraform_data.x.output == "goodbye"
    error_message = "The greeting is ${terraform_data.x.output}."
  }
}
check "passing" {
  assert {
    condition     = terraform_data.x.output == "hello"
    error_message = "The greeting is wrong."
  }
}
`)
		run, expected := f.newRun("app"), []tfplan.FailedCheck{{Address: "check.greeting", Message: "The greeting is hello."}}
		firstPlan := f.plan(run)
		assert.Empty(f.t, firstPlan.FailedChecks, "the result is known only after apply")
		assert.Equal(f.t, expected, f.apply(run, firstPlan).FailedChecks)

		emptyPlan := f.plan(run)
		assert.True(f.t, emptyPlan.Plan.IsEmpty)
		assert.Equal(f.t, expected, emptyPlan.FailedChecks)
	})
}
