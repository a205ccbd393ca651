package runner_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

func TestApply_AppliesUnitsFromBundles(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.setenv("TG_DOWNLOAD_DIR=/nowhere", "TERRAGRUNT_DOWNLOAD=/nowhere", "TG_PROVIDER_CACHE=1", "TF_PLUGIN_CACHE_DIR=/nowhere",
			"TF_DATA_DIR=/nowhere", "TG_TF_PATH=/bin/false", "TF_CLI_ARGS_plan=-lock=true -out=elsewhere", "TG_LOG_LEVEL=trace")
		f.commit(testrepo.GenerateFiles(testrepo.Options{State: f.backend.URL, Providers: []string{"random"}}))
		network, database := f.newRun("live/env1/network"), f.newRun("live/env1/database")

		planResult := f.plan(network)
		assert.False(t, planResult.Plan.IsEmpty)
		assert.Empty(t, planResult.Lineage)
		assert.Contains(t, string(planResult.Plan.JSON), `"random_id.extra"`)
		assert.Regexp(t, `(?s)^\w+ used the selected providers.*Plan: 2 to add.*\(known after apply\)$`, planResult.Text)
		assert.Empty(t, f.backend.Writes())

		applyResult := f.apply(network, planResult)
		assert.JSONEq(t, `"10.0.0.0/16"`, string(applyResult.Apply.Outputs["cidr"].Value))
		assert.Contains(t, applyResult.Text, "Apply complete! Resources: 2 added")

		f.planAndApply(database)
		assert.Equal(t, f.backend.Outputs("live/env1/network")["id"], f.backend.Outputs("live/env1/database")["network_id"])

		secondPlan := f.plan(network)
		assert.True(t, secondPlan.Plan.IsEmpty)
		assert.Nil(t, secondPlan.Plan.JSON)
		assert.True(t, strings.HasPrefix(secondPlan.Text, "No changes."), secondPlan.Text)
		require.NotEmpty(t, secondPlan.Lineage)
		assert.Contains(t, string(f.backend.State("live/env1/network")), secondPlan.Lineage)

		for _, unexpectedText := range []string{f.dir + "/.bot", "\x1b", `"level"`, "STDOUT", "deprecated"} {
			assert.NotContains(t, f.log.String(), unexpectedText)
		}
		_, downloads := f.getRunner().ProviderStats()
		assert.EqualValues(t, 1, downloads)
	})
}

func TestApply_UsesPlannedFilesAndModules(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		remote := newRepository(t, f.makeDir("remote"))
		nestedModule := "module \"nested\" { source = \"git::file://" + remote.Dir + "//nested?ref=main\" }\n"
		commitFiles(t, remote,
			map[string]string{"nested/main.tf": "", "nested/data": "nested-1\n", "top/data": "top-1\n", "top/main.tf": nestedModule + `
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "cat data .terraform/modules/nested/nested/data built \"$REPO/shared/built\"" }
}`})
		f.setenv("TF_CLI_ARGS_init=-upgrade")
		config := strings.Replace(formatBeforeHook("plan", `echo beside >built; cd ../../../../..; mkdir shared; echo outside >shared/built`),
			"terraform {", "terraform {\n source = \"git::file://"+remote.Dir+"//top?ref=main\"\n"+
				"extra_arguments \"env\" {\n commands = [\"apply\"]\n env_vars = { REPO = get_repo_root() }\n}", 1)
		f.commit(map[string]string{"root.hcl": rootConfig, "app/terragrunt.hcl": includeRoot + config})
		planResult := f.plan(f.newRun("app"))

		commitFiles(t, remote, map[string]string{"nested/data": "nested-2\n", "top/data": "top-2\n"})
		f.commit(map[string]string{"README.md": "A later commit.\n"})
		assert.Regexp(t, `(?s)top-1.*nested-1.*beside.*outside`, f.apply(f.newRun("app"), planResult).Text)
	})
}

func TestApply_PlanOutputOverridesCommittedFile(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`terraform {
  after_hook "build" {
    commands = ["plan"]
    execute  = ["sh", "-c", "echo fresh >package"]
  }
}`, `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "cat package" }
}`, map[string]string{"app/package": "stale\n"})
		assert.Contains(t, f.planAndApply(f.newRun("app")).Text, "fresh")
	})
}

func TestApply_UsesPlannedVariables(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`
terraform {
  extra_arguments "files" {
    commands           = get_terraform_commands_that_need_vars()
    required_var_files = ["${get_terragrunt_dir()}/over.tfvars"]
  }
}
inputs = { overridden = "input", command = get_terraform_command(), count_of = 1, set = ["b", "a"], none = null, flag = true }
`, `
variable "overridden" {}
variable "automatic" {}
variable "command" {}
variable "none" {}
variable "count_of" { type = number }
variable "flag" { type = bool }
variable "set" { type = set(string) }
variable "unset" {
  type    = object({ names = set(string), size = optional(number, 2), tags = map(string) })
  default = { names = ["a"], tags = { template = "$${x}" } }
}
output "all" { value = "${var.overridden} ${var.automatic} ${var.command} ${var.count_of} ${var.unset.size}" }
`, map[string]string{
			"app/over.tfvars":   "overridden = \"file\"\nautomatic = \"file\"\ncount_of = 12345678901234567890\n",
			"app/z.auto.tfvars": "automatic = \"auto\"\n",
		})
		assert.JSONEq(t, `"file file plan 12345678901234567890 2"`, string(f.planAndApply(f.newRun("app")).Apply.Outputs["all"].Value))
	})
}

func TestApply_PassesEphemeralAndEncryptionVariables(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(`inputs = { phrase = "correct horse battery staple", session = "for-${get_terraform_command()}" }`, `
variable "phrase" {}
variable "session" {
  ephemeral = true
  default   = "unset"
}
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.phrase
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    plan { method = method.aes_gcm.method }
  }
}
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "test ${var.session} = for-apply" }
}`)
	f.planAndApply(f.newRun("app"))
	assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
}

func TestApply_FailedPreconditionAppliesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit("errors {\n ignore \"all\" { ignorable_errors = [\".*\"] }\n}\n", singleResource)
	run := f.newRun("app")
	planBundle := f.storeBundle(f.plan(run))

	errStartRejected := errors.New("already started")
	run.server.beginApply = func() error { return errStartRejected }
	_, err := f.tryApply(run, planBundle)
	require.ErrorIs(t, err, errStartRejected)

	run.server.beginApply = func() error {
		t.Error("the apply was started")
		return nil
	}
	futureBundle := planBundle
	futureBundle.Manifest.Version = 99
	_, err = f.tryApply(run, futureBundle)
	assert.Contains(t, requireFailure(t, err).Summary, "version 99 (expected 1)")

	corruptBundle := bundle.Bundle{Manifest: planBundle.Manifest, Open: func(context.Context, bundle.Digest) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("other")), nil
	}}
	_, err = f.tryApply(run, corruptBundle)
	assert.Contains(t, requireFailure(t, err).Summary, "corrupt")

	relocatedBundle := planBundle
	relocatedBundle.Manifest.Checkout = "/other" + planBundle.Manifest.Checkout
	_, err = f.tryApply(run, relocatedBundle)
	assert.Contains(t, requireFailure(t, err).Summary, "another data directory")

	for summary, modifyRun := range map[string]func(*testRun){
		"excluded": func(run *testRun) { run.Unit.ExcludedFromApply = true },
		`hook "swap"`: func(run *testRun) {
			run.BeforeHooks = []runner.Hook{{Name: "swap", Command: `echo >"${TERRACE_PLAN_JSON%/*}/tfplan"`}}
		},
	} {
		invalidRun := run
		modifyRun(&invalidRun)
		_, err = f.tryApply(invalidRun, planBundle)
		assert.Contains(t, requireFailure(t, err).Summary, summary)
	}
	assert.Empty(t, f.backend.Writes())
}

func TestApply_RejectsStateInsideCheckout(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commit(map[string]string{
			"none/terragrunt.hcl": "", "none/main.tf": singleResource,
			"local/terragrunt.hcl": "", "local/main.tf": singleResource + "terraform {\n backend \"local\" { path = \"../app.tfstate\" }\n}\n",
		})
		for _, unitID := range f.units {
			run := f.newRun(unitID)
			run.server.beginApply = func() error { return errors.New("the apply was started") }
			_, err := f.tryApply(run, f.storeBundle(f.plan(run)))
			assert.Contains(t, requireFailure(t, err).Summary, "would be lost")
		}
	})
}

func TestApply_FailureIsNotRetriedOrIgnored(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"retry":  "retry \"all\" {\n retryable_errors = [\".*provisioner.*\"]\n max_attempts = 2\n sleep_interval_sec = 0\n}",
		"ignore": `ignore "all" { ignorable_errors = [".*"] }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.options.WritablePaths = []string{f.makeDir("tries")}
			attemptsFile := filepath.Join(f.makeDir("tries"), "count")
			f.commitUnit("errors {\n"+rule+"\n}\n", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "echo try >>`+attemptsFile+`; exit 3" }
}`)
			run := f.newRun("app")
			applyResult, err := f.tryApply(run, f.storeBundle(f.plan(run)))
			assert.Equal(t, "app/main.tf:2: local-exec provisioner error", requireFailure(t, err).Error())
			assert.False(t, applyResult.Apply.IsComplete)
			assert.False(t, applyResult.Apply.IsStateUnsaved)
			attempts, err := os.ReadFile(attemptsFile)
			require.NoError(t, err)
			assert.Equal(t, "try\n", string(attempts))
		})
	}
}

func TestApply_ReturnsErroredState(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("", singleResource)
		planBundle := f.storeBundle(f.plan(f.newRun("app")))
		defer f.backend.FailWrites("app")()
		applyResult, err := f.tryApply(f.newRun("app"), planBundle)
		assert.Contains(t, requireFailure(t, err).Summary, "state")
		assert.Equal(t, []string{"terraform_data.x"}, testrepo.State(applyResult.Apply.ErroredState).Resources())
	})
}

func TestApply_CancellationSavesState(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("", singleResource+`resource "terraform_data" "slow" {
  depends_on = [terraform_data.x]
  provisioner "local-exec" { command = "echo now $((1+1)); exec sleep 600" }
}`)
		planBundle := f.storeBundle(f.plan(f.newRun("app")))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.log.onWrite = func(text string) {
			if strings.Contains(text, "now 2") {
				cancel()
			}
		}
		applyResult, err := f.execute(ctx, runner.ApplyRun, f.newRun("app").withBundle(planBundle))
		require.ErrorIs(t, err, context.Canceled)
		assert.Contains(t, applyResult.Text, "Stopping operation")
		assert.NotContains(t, f.log.String(), "Two interrupts")
		assert.False(t, applyResult.Apply.IsStateUnsaved)
		assert.Contains(t, f.backend.State("app").Resources(), "terraform_data.x")
		assert.False(t, f.backend.IsLocked("app"))
	})
}

func TestApply_RootModuleUsesWorkspaceAndVarFiles(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		stateDir := f.makeDir("states")
		f.options.WritablePaths = []string{stateDir}
		f.commit(map[string]string{"vars/prod.tfvars": `size = "large"`, "infra/main.tf": `
terraform {
  backend "local" { workspace_dir = "` + stateDir + `" }
}
variable "size" {}
output "where" { value = "${terraform.workspace} ${var.size}" }`})
		run := f.newRun("infra")
		run.Unit = unit.Spec{ID: "infra", Kind: unit.RootModule, Workspace: "prod", VarFiles: []string{"vars/prod.tfvars"}}
		assert.JSONEq(t, `"prod large"`, string(f.planAndApply(run).Apply.Outputs["where"].Value))
		assert.FileExists(t, filepath.Join(stateDir, "prod", "terraform.tfstate"))
	})
}

func TestPlan_GeneratesStackUnit(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commit(map[string]string{
			"root.hcl":                   rootConfig,
			"catalog/app/terragrunt.hcl": includeRoot + "inputs = { name = values.name }\n",
			"catalog/app/main.tf":        "variable \"name\" {}\noutput \"name\" { value = var.name }\n",
			"live/terragrunt.stack.hcl": "unit \"a\" {\n source = \"../catalog/app\"\n path = \"a\"\n values = { name = \"first\" }\n}\n" +
				"unit \"b\" {\n source = \"../catalog/app\"\n path = \"b\"\n values = { name = \"second\" }\n}\n",
		})
		f.units = []unit.ID{"live/.terragrunt-stack/a", "live/.terragrunt-stack/b"}
		run := f.newRun(f.units[1])
		run.Unit.Stack = "live"
		if f.isLegacyTerragrunt() {
			assert.Contains(t, f.planExpectingFailure(run).Summary, "no stacks")
			return
		}
		planResult := f.plan(run)
		for _, file := range planResult.Plan.Bundle.Manifest.Files {
			assert.NotContains(t, file.Path, string(f.units[0]))
		}
		assert.JSONEq(t, `"second"`, string(f.apply(run, planResult).Apply.Outputs["name"].Value))
	})
}
