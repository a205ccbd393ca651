package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/runner"
)

func TestBootstrap_WithoutManagedBackend(t *testing.T) {
	t.Parallel()
	for expected, config := range map[string]string{
		"has no `remote_state` block": "",
		"sets `disable_init`":         "remote_state {\n backend = \"local\"\n config = {}\n disable_init = true\n}\n",
	} {
		f := newFixture(t)
		f.commit(map[string]string{"app/terragrunt.hcl": config, "app/main.tf": singleResource})
		assert.Contains(t, f.planExpectingFailure(f.newRun("app").withOperation(runner.Bootstrap)).Summary, expected)
	}
}
