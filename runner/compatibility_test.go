package runner_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// wrapProgram replaces program on the runner's PATH with a shell script that runs prologue and then the real program.
func wrapProgram(f *fixture, program, prologue string) {
	wrapper := filepath.Join(f.makeDir("bin"), path.Base(program))
	require.NoError(f.t, os.Remove(wrapper))
	require.NoError(f.t,
		os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", prologue, testtools.JoinToolsDir(program)), 0o700))
}

func TestPlan_UntestedToolVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	wrapProgram(f, f.tools.terragrunt, `[ "$1" = --version ] && exec echo terragrunt version v1.99.0`)
	f.commitUnit("", singleResource, map[string]string{"broken/terragrunt.hcl": "invalid"})

	planResult := f.plan(f.newRun("app"))
	require.Len(t, planResult.Warnings, 1)
	assert.Contains(t, planResult.Warnings[0], "Terragrunt 1.99.0 is newer than")
	f.apply(f.newRun("app"), planResult)

	failedResult, err := f.tryPlan(f.newRun("broken"))
	require.Error(t, err)
	assert.Equal(t, planResult.Warnings, failedResult.Warnings)
}

func TestPlan_HookRunsCommandThatIsNotReadOnly(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"state migrate", "env delete", "stacks"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.commitUnit(formatBeforeHook("plan", "tofu workspace show && tofu "+command), singleResource)
			assert.Contains(t, f.planExpectingFailure(f.newRun("app")).Summary, "tried to run `"+command+"`")
		})
	}
}

// The experiments are the default behavior of Terragrunt 1.3.
func TestApply_TerragruntExperiments(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setenv("TG_EXPERIMENT_MODE=true", "TG_NO_DEPENDENCY_OUTPUTS=true")
	f.commitUnit(`
terraform { no_dot_terragrunt_cache = true }
dependency "network" { config_path = "../network" }
variables {
  kind   = "json"
  inputs = { id = dependency.network.outputs.id, session = "token-for-${get_terraform_command()}" }
}`, `
variable "id" {}
variable "session" { ephemeral = true }
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "test ${var.session} = token-for-apply" }
}
output "id" { value = var.id }`, map[string]string{"network/terragrunt.hcl": includeRoot, "network/main.tf": ""})
	run := f.newRun("app")
	run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) {
		return tfplan.Outputs{"id": {Type: json.RawMessage(`"string"`), Value: json.RawMessage(`"from-shim"`)}}, nil
	}

	planResult := f.plan(run)
	for _, file := range planResult.Plan.Bundle.Manifest.Files {
		assert.NotContains(t, file.Path, "terragrunt.auto.tfvars", "ephemeral values must not be stored")
	}
	assert.JSONEq(t, `"from-shim"`, string(f.apply(run, planResult).Apply.Outputs["id"].Value))
}
