package runner_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

func newStringOutput(value string, isSensitive bool) tfplan.Output {
	valueJSON, _ := json.Marshal(value)
	return tfplan.Output{Type: json.RawMessage(`"string"`), Value: valueJSON, Sensitive: isSensitive}
}

func formatDependency(name, path string) string {
	return fmt.Sprintf("dependency %q {\n config_path = %q\n mock_outputs = { id = \"mocked\" }\n}\n", name, path)
}

const echoInputModule = "variable \"seen\" {}\noutput \"seen\" { value = var.seen }\n"

func TestResolveOutputs_IdentifiesEachUpstream(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		const source = "source = \"${get_repo_root()}/module\"\n"
		files := map[string]string{
			"module/main.tf":           "",
			"optimised/terragrunt.hcl": includeRoot + "terraform { " + strings.TrimSpace(source) + " }\n",
			"full/terragrunt.hcl":      "terraform {\n" + source + "}\n",
			"moved/terragrunt.hcl":     "download_dir = \"${get_repo_root()}/app/.terragrunt-cache\"\nterraform {\n" + source + "}\n",
			"inplace/terragrunt.hcl":   "", "inplace/main.tf": "",
			"viafile/terragrunt.hcl": includeRoot, "viafile/main.tf": "",
			"viafull/terragrunt.hcl": "terraform {\n" + source + "}\n",
			"common/deps.hcl":        formatDependency("a", "../viafile") + formatDependency("b", "../viafull"),
		}
		f.commitUnit(formatDependency("a", "../optimised")+formatDependency("b", "../full")+formatDependency("c",
			"../moved")+formatDependency("d", "../inplace")+`
locals { shared = read_terragrunt_config("../common/deps.hcl").dependency }
inputs = {
  seen = join(" ", [
    local.shared.a.outputs.id, local.shared.b.outputs.id,
    dependency.a.outputs.id, dependency.b.outputs.id, dependency.c.outputs.id, dependency.d.outputs.id,
  ])
}`, echoInputModule, files)

		var requestedUpstreams sync.Map
		run := f.newRun("app")
		run.server.resolveOutputs = func(upstream unit.ID) (tfplan.Outputs, error) {
			_, isDuplicate := requestedUpstreams.LoadOrStore(upstream, true)
			assert.False(t, isDuplicate, upstream)
			if upstream == "full" {
				return tfplan.Outputs{}, nil
			}
			return tfplan.Outputs{"id": newStringOutput(string(upstream), false)}, nil
		}
		planResult := f.plan(run)
		assert.Contains(t, planResult.Text, `"viafile viafull optimised mocked moved inplace"`)
		for _, file := range planResult.Plan.Bundle.Manifest.Files {
			assert.NotContains(t, file.Path, "optimised/.terragrunt-cache/")
		}
	})
}

func TestDependencyBlocks_ReportsRequestingBlocks(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		formatBlock := func(name, path, settings string) string {
			return fmt.Sprintf("dependency %q {\n config_path = %q\n%s\n}\n", name, path, settings)
		}
		f.commitUnit(formatBlock("own", "../up/terragrunt.hcl", `mock_outputs_merge_strategy_with_state = "no_merge"`)+
			formatBlock("off", "../up", "skip_outputs = true\nmock_outputs = {}")+`
include "more" {
  path           = "../common/more.hcl"
  merge_strategy = "deep"
}
locals {
  links = read_terragrunt_config(run_cmd("--terragrunt-quiet", "echo", "../common/deep/links.hcl"))
}`, singleResource, map[string]string{
			"up/terragrunt.hcl": includeRoot, "up/main.tf": "", "full/terragrunt.hcl": "", "full/main.tf": "",
			"common/more.hcl": formatBlock("more", "../full", "mock_outputs = { a = null }\nmock_outputs_merge_with_state = true"),
			"common/deep/links.hcl": formatBlock("read", "${get_original_terragrunt_dir()}/../up", `
mock_outputs = { b = { c = 1 } }
mock_outputs_allowed_terraform_commands = ["plan", "apply"]
mock_outputs_merge_strategy_with_state = get_terraform_command() == "plan" ? "deep_map_only" : "no_merge"`),
		})
		var requestCount atomic.Int32
		run := f.newRun("app")
		run.ReportBlocks = true
		run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) {
			requestCount.Add(1)
			return tfplan.Outputs{"id": newStringOutput("not-for-the-log", false)}, nil
		}
		blocks := f.plan(run).DependencyBlocks
		assert.ElementsMatch(f.t, []unit.Dependency{
			{Name: "own", ID: "up", UsesAll: true, MockMergeDisabled: true},
			{Name: "more", ID: "full", UsesAll: true, MockMerge: unit.ShallowMerge, Mocks: map[string]json.RawMessage{"a": []byte("null")}},
			{
				ID: "up", UsesAll: true, MockMerge: unit.DeepMerge, MocksAllowedForApply: true,
				Mocks: map[string]json.RawMessage{"b": []byte(`{"c":1}`)},
			},
		}, blocks)
		assert.EqualValues(f.t, 2, requestCount.Load())
		assert.NotContains(f.t, f.log.String(), "not-for-the-log")

		// The blocks of an exposed, unmerged include appear in no rendered config.
		f.commitUnit(formatBlock("own", "../full", "")+`
include "more" {
  path           = "../common/more.hcl"
  merge_strategy = "no_merge"
  expose         = true
}`, singleResource)
		run.Commit = f.head
		failure := f.planExpectingFailure(run)
		assert.Contains(f.t, failure.Summary, "cannot determine which mocks")
		assert.Equal(f.t, "common/more.hcl", failure.File)
	})
}

func TestSensitivityProbes_ReadOutputsOfNonDependency(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit("", singleResource, map[string]string{
			"up/terragrunt.hcl": includeRoot, "up/main.tf": "output \"key\" {\n value = \"hidden\"\n sensitive = true\n}\n",
			"new/terragrunt.hcl": includeRoot, "new/main.tf": "",
		})
		f.planAndApply(f.newRun("up"))
		var sensitivity sync.Map
		run := f.newRun("app")
		run.SensitivityProbes = []unit.Dir{"gone", "new", "up"}
		run.server.onProbe = func(upstream unit.ID, outputs tfplan.Outputs) { sensitivity.Store(upstream, outputs["key"].Sensitive) }
		for _, file := range f.plan(run).Plan.Bundle.Manifest.Files {
			assert.NotContains(f.t, file.Path, "terrace-evaluate")
		}
		sensitiveByUnit := map[any]any{}
		maps.Insert(sensitiveByUnit, sensitivity.Range)
		assert.Equal(f.t, map[any]any{unit.ID("up"): true, unit.ID("new"): false}, sensitiveByUnit)
	})
}

func TestResolveOutputs_ErrorAlwaysFailsRun(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`locals { maybe = try(read_terragrunt_config("deps.hcl"), null) }`, singleResource, map[string]string{
			"app/deps.hcl": formatDependency("up", "../up"), "up/terragrunt.hcl": includeRoot, "up/main.tf": "",
		})
		errBlocked := errors.New("blocked")
		run := f.newRun("app")
		run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) { return nil, errBlocked }
		_, err := f.tryPlan(run)
		require.ErrorIs(t, err, errBlocked)
		assert.NotContains(t, f.log.String(), "Plan:")
	})
}

func TestPlan_RejectsOutputsOfUnknownDirectory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(formatBeforeHook("plan", `cd "$(git rev-parse --show-toplevel)/docs" && tofu output -json; true`), singleResource,
		map[string]string{"docs/README.md": ""})
	assert.Contains(t, f.planExpectingFailure(f.newRun("app")).Summary, "cannot determine the unit")
}

func TestUpstreamCredentials_ReplaceUnitCredentials(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		stateServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			user, password, _ := request.BasicAuth()
			switch {
			case "/"+user != request.URL.Path || password != user+"-password":
				w.WriteHeader(http.StatusForbidden)
			case user == "up":
				fmt.Fprint(w, `{"version":4,"terraform_version":"1.5.0","serial":1,"lineage":"l","outputs":{"id":{"type":"string","value":"real"}}}`)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		}))
		defer stateServer.Close()
		f.setenv("AWS_SECRET_ACCESS_KEY=operators-key", "AWS_REGION=eu-west-1")
		f.commitUnit(formatDependency("up", "../up")+"inputs = { seen = dependency.up.outputs.id }\n"+
			formatBeforeHook("plan", `echo "has $TF_HTTP_USERNAME,$AWS_SECRET_ACCESS_KEY,$AWS_REGION"`), echoInputModule, map[string]string{
			"root.hcl": strings.ReplaceAll(rootConfig, "$STATE", stateServer.URL), "up/terragrunt.hcl": includeRoot, "up/main.tf": "",
		})
		buildCredentialEnv := func(user unit.ID) []string {
			return []string{"TF_HTTP_USERNAME=" + string(user), "TF_HTTP_PASSWORD=" + string(user) + "-password"}
		}
		run := f.newRun("app")
		run.Credentials.Env, run.Credentials.IsExclusive = buildCredentialEnv("app"), true
		run.server.credentials = map[unit.ID]runner.Credentials{"up": {Env: buildCredentialEnv("up"), IsExclusive: true}}
		assert.Contains(t, f.plan(run).Text, `"real"`)
		assert.Contains(t, f.log.String(), "has app,,eu-west-1\n")

		run.server.credentials = nil
		assert.Contains(t, f.planExpectingFailure(run).Summary, "Could not read the outputs of up: ")
	})
}

func TestPlan_MasksSecretsInTextAndLog(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		secrets := map[string]string{
			"known": "forge-token-value", "operator": "operators-token", "output": "first line\nsecond \"line\"", "sops": "decrypted-value",
		}
		f.options.Secrets = []string{secrets["known"]}
		f.setenv("DEPLOY_TOKEN=" + secrets["operator"])
		f.commitUnit(formatDependency("up", "../up")+formatBeforeHook("plan", "echo $DEPLOY_TOKEN")+`inputs = {
  seen = {
    known = "forge-token-value", operator = get_env("DEPLOY_TOKEN"), output = dependency.up.outputs.id, where = get_terragrunt_dir()
  }
  sops = { nested = ["decrypted-value"] }
}`, `
variable "seen" { type = any }
variable "sops" { type = any }
output "all" { value = [var.seen, var.sops] }`, map[string]string{"up/terragrunt.hcl": includeRoot, "up/main.tf": ""})
		run := f.newRun("app")
		run.Unit.SecretInputs = []string{"sops"}
		run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) {
			return tfplan.Outputs{"id": newStringOutput(secrets["output"], true)}, nil
		}
		planResult := f.plan(run)
		assert.Regexp(t, `where += "app"`, planResult.Text)
		for secret := range maps.Values(secrets) {
			assert.Contains(t, planResult.Plan.Secrets, secret)
			for line := range strings.SplitSeq(secret, "\n") {
				assert.NotContains(t, planResult.Text+f.log.String(), line)
			}
		}
	})
}

// The output of a nested Terragrunt is not filtered, and its debug log contains outputs.
func TestApply_DoesNotInheritDebugLogLevel(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit("", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "echo level=$TG_LOG_LEVEL$TERRAGRUNT_LOG_LEVEL." }
}`)
		run := f.newRun("app")
		run.ReportBlocks = true
		assert.Contains(f.t, f.planAndApply(run).Text, "level=.")
	})
}
