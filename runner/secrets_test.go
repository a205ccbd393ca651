package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// A failed plan has no JSON, so nothing shows that the unmarked old value of `output` is a secret.
func TestPlan_OmitsIncompletePlanWithSecret(t *testing.T) {
	t.Parallel()
	const module = `variable "in" { sensitive = true }
resource "terraform_data" "login" { input = var.in }
`
	f := newFixture(t)
	f.commitUnit(`inputs = { in = "old-value" }`, module)
	f.planAndApply(f.newRun("app"))
	f.commitUnit(`inputs = { in = "new-value" }`, module+`resource "terraform_data" "broken" {
  input = tonumber("x${terraform_data.login.id}")
}`)
	assert.NotContains(t, f.planExpectingFailure(f.newRun("app")).Detail, "old-value")
	assert.Contains(t, f.log.String(), "The incomplete plan is omitted")
	assert.NotContains(t, f.log.String(), "old-value")
}
