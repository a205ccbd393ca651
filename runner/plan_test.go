package runner_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/runner"
)

func TestPlan_FailureHasFileLineAndCause(t *testing.T) {
	t.Parallel()
	const moduleSourceConfig = `terraform { source = "../modules//web" }`
	for name, tc := range map[string]struct {
		config, module   string
		extraFiles       map[string]string
		expected, detail string
	}{
		"configuration": {config: "inputs = { a = nope.a }", expected: "app/terragrunt.hcl:2: Unknown variable", detail: "nope"},
		"syntax":        {config: "\ninputs = {", expected: "app/terragrunt.hcl:3: Missing expression"},
		"own module": {
			module: "\noutput \"a\" { value = var.nope }", expected: "app/main.tf:2: Reference to undeclared input variable", detail: "nope",
		},
		"nested module": {
			config: moduleSourceConfig, extraFiles: map[string]string{
				"modules/web/web.tf":    `module "label" { source = "../label" }`,
				"modules/label/main.tf": "\n\nnonsense {}\n", "modules/copy/main.tf": "\n\nnonsense {}\n",
			},
			expected: "modules/label/main.tf:3: Unsupported block type",
		},
		"hook":             {config: formatBeforeHook("plan", "echo no licence; exit 4"), expected: "Terragrunt failed: ", detail: "no licence"},
		"hook applies":     {config: formatBeforeHook("plan", `"$TG_CTX_TF_PATH" apply -auto-approve; true`), expected: "tried to run `apply`"},
		"missing upstream": {config: formatDependency("up", "../nowhere"), expected: "Terragrunt failed: ", detail: "nowhere"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachToolset(t, func(f *fixture) {
				t := f.t
				f.commitUnit(tc.config, tc.module+"\n"+singleResource, tc.extraFiles)
				failure := f.planExpectingFailure(f.newRun("app"))
				assert.Contains(t, failure.Error(), tc.expected)
				assert.Contains(t, failure.Detail, tc.detail)
				assert.NotContains(t, failure.Error()+failure.Detail, f.dir)
				assert.Empty(t, f.backend.Writes())
			})
		})
	}
}

func TestPlan_FailsOnExitZeroWithoutPlan(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		config := "exclude {\n if = true\n no_run = true\n actions = [\"plan\"]\n}\n"
		if f.isLegacyTerragrunt() {
			config = "skip = true\n"
		}
		f.commitUnit(config, singleResource)
		assert.Contains(t, f.planExpectingFailure(f.newRun("app")).Summary, "exited 0 without running OpenTofu or Terraform")
	})
}

func TestPlan_FailsForUnitMissingFromCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, os.Symlink(f.makeDir("outside"), filepath.Join(f.source.Dir, "link")))
	f.commitUnit("", singleResource)
	assert.Equal(t, "The commit has no directory gone.", f.planExpectingFailure(f.newRun("gone")).Summary)
	assert.Equal(t, "The commit has no directory link.", f.planExpectingFailure(f.newRun("link")).Summary)
	assert.Equal(t, "The commit has no directory ...", f.planExpectingFailure(f.newRun("..")).Summary)
}

func TestPlan_HooksCanReadPlan(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`terraform {
  extra_arguments "out" {
    commands  = ["plan"]
    arguments = ["-out", "mine.tfplan", "-detailed-exitcode"]
  }
  after_hook "show" {
    commands = ["plan"]
    execute  = ["sh", "-c", "\"$TG_CTX_TF_PATH\" show -no-color mine.tfplan | sed 's/^/own hook: /'"]
  }
}`, `resource "terraform_data" "x" { input = file("generated") }`)
		run := f.newRun("app")
		run.Origin = "https://forge.example.test/acme/infra.git"
		run.BeforeHooks = []runner.Hook{
			{Name: "generate", Command: "git rev-parse HEAD >generated; git log -1 --format=%s; git remote get-url origin >&2"},
		}
		run.AfterHooks = []runner.Hook{{Name: "cost", Command: `echo "$TERRACE_UNIT" $(grep -o '"create"' "$TERRACE_PLAN_JSON" | head -1)`}}
		planResult := f.plan(run)
		assert.Contains(t, planResult.Text, string(f.head))
		assert.Contains(t, f.log.String(), "own hook: Plan: 1 to add")
		expected := []runner.HookOutput{{Name: "generate", Output: "Edit the repository\n" + run.Origin}, {Name: "cost", Output: `app "create"`}}
		assert.Equal(t, expected, planResult.Hooks)
		assert.Equal(t, expected, f.apply(run, planResult).Hooks)
	})
}

func TestPlan_PassesDestroyAndFlags(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`prevent_destroy = get_env("KEEP", "") != ""`, singleResource+"resource \"terraform_data\" \"y\" {}\n")
		run := f.newRun("app")
		f.planAndApply(run)

		run.Destroy, run.Credentials.Env = true, []string{"KEEP=1"}
		assert.Contains(t, f.planExpectingFailure(run).Detail, "prevent_destroy")

		run.PlanFlags, run.Credentials.Env = []string{"-target=terraform_data.y"}, nil
		f.planAndApply(run)
		assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
	})
}

func TestPlan_FetchesSubmodules(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	library := newRepository(t, f.makeDir("library"))
	commitFiles(t, library, map[string]string{"web/main.tf": singleResource})
	_, err := f.source.Run(t.Context(), "-c", "protocol.file.allow=always", "submodule", "add", library.Dir, "vendor/library")
	require.NoError(t, err)
	commitFiles(t, library, map[string]string{"web/main.tf": ""})
	f.setenv("GIT_ALLOW_PROTOCOL=file")
	f.commitUnit(`terraform { source = "../vendor/library//web" }`, "", map[string]string{"app/other.tf": ""})
	require.NoError(t, os.Remove(filepath.Join(f.source.Dir, "app", "main.tf")))
	f.commit(nil)
	f.planAndApply(f.newRun("app"))
	assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
}

func TestNew_ReportsMissingTool(t *testing.T) {
	t.Parallel()
	_, err := runner.New(t.Context(), runner.Options{DataDir: t.TempDir(), Env: []string{"PATH=" + t.TempDir()}})
	require.Error(t, err)
	assert.Contains(t, strings.ToLower(err.Error()), "must be on path")
}

// An empty plan has no JSON, and is never reviewed or applied.
func TestPlan_StateOnlyChangeIsNotEmpty(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		const output = "output \"o\" { value = 1 }\n"
		f.commitUnit("", singleResource+output)
		f.planAndApply(f.newRun("app"))
		for name, module := range map[string]string{
			"moved":    strings.Replace(singleResource, `"x"`, `"y"`, 1) + output + "moved {\n from = terraform_data.x\n to = terraform_data.y\n}",
			"imported": singleResource + output + "resource \"terraform_data\" \"z\" {}\nimport {\n to = terraform_data.z\n id = \"z\"\n}",
			"marked":   singleResource + "output \"o\" {\n value = 1\n sensitive = true\n}",
			"dropped":  singleResource,
		} {
			f.commitUnit("", module)
			assert.NotEmpty(f.t, f.plan(f.newRun("app")).Plan.JSON, name)
		}
	})
}
