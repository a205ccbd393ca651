package runner_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/runner"
)

// lockReaderModule uses a provider and outputs the lock file that the plan sees. The computed file name avoids
// detection by mayReadLockFile.
const lockReaderModule = `
resource "random_pet" "x" {}
output "lock" { value = file(join(".", ["", "terraform", "lock", "hcl"])) }`

func formatAfterHook(command, script string) string {
	return strings.Replace(formatBeforeHook(command, script), "before_hook", "after_hook", 1)
}

// republishProvider makes the mirror serve a modified but working package under the same version.
func (f *fixture) republishProvider() {
	f.t.Helper()
	links, err := filepath.Glob(filepath.Join(f.makeDir("config"), "provider-mirror", "*", "hashicorp", "random", "*", "*"))
	require.NoError(f.t, err)
	require.NotEmpty(f.t, links)
	modifiedDir := f.makeDir("republished")
	require.NoError(f.t, os.CopyFS(modifiedDir, os.DirFS(links[0])))
	require.NoError(f.t, os.WriteFile(filepath.Join(modifiedDir, "extra"), []byte("more"), 0o600))
	for _, link := range links {
		require.NoError(f.t, os.Remove(link))
		require.NoError(f.t, os.Symlink(modifiedDir, link))
	}
	require.NoError(f.t, os.RemoveAll(filepath.Join(f.options.DataDir, "providers")))
}

func TestChecksums_VerifiedOncePerRun(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit("", lockReaderModule)
		run := f.newRun("app")
		run.AfterHooks = []runner.Hook{{Name: "lock", Command: "cat .terraform.lock.hcl"}}
		planResult := f.plan(run)
		assert.Contains(f.t, planResult.Hooks[0].Output, "h1:")
		lockContent := string(f.apply(run, planResult).Apply.Outputs["lock"].Value)
		assert.Contains(f.t, lockContent, "hashicorp/random")
		assert.NotContains(f.t, lockContent, "h1:")
	})
}

func TestChecksums_HookCanShowPlan(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		config := strings.Replace(formatAfterHook("plan", filepath.Base(f.tools.engine)+" show -json own.plan"), "{",
			"{\n extra_arguments \"out\" {\n commands = [\"plan\"]\n arguments = [\"-out=own.plan\"]\n}", 1)
		f.commitUnit(config, lockReaderModule)
		f.plan(f.newRun("app"))
		assert.Contains(f.t, f.log.String(), `"address":"random_pet.x"`)
	})
}

func TestChecksums_ApplyRequiresPlannedProviders(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"untouched":           "",
		"deleted before init": formatBeforeHook("init", "find . -name .terraform.lock.hcl -delete"),
		"edited before init":  formatBeforeHook("init", "find . -name .terraform.lock.hcl -exec sed -i '1i # edited' {} +"),
		"edited after init":   formatAfterHook("init", "find . -name .terraform.lock.hcl -exec sed -i '1i # edited' {} +"),
		"edited for the plan": formatBeforeHook("plan", "find . -name .terraform.lock.hcl -exec sed -i '1i # edited' {} +"),
		"edited for apply":    formatBeforeHook("apply", "find . -name .terraform.lock.hcl -exec sed -i '/h1:/d' {} +"),
		"deleted after plan":  formatAfterHook("plan", `find "$(git rev-parse --show-toplevel)" -name .terraform.lock.hcl -delete`),
		"another at init": formatBeforeHook("init",
			`for lock in $(find . -name .terraform.lock.hcl); do sed -i '/hashes/,/]/d; 1i # other' "$lock"; done`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachToolset(t, func(f *fixture) {
				f.commitUnit(config, lockReaderModule)
				run := f.newRun("app")
				f.planAndApply(run)

				f.commitUnit(config, lockReaderModule+"\nresource \"random_pet\" \"y\" {}")
				run = f.newRun("app")
				planBundle := f.storeBundle(f.plan(run))
				f.republishProvider()
				_, err := f.tryApply(run, planBundle)
				failure := requireFailure(f.t, err)
				assert.Contains(f.t, failure.Summary+failure.Detail, "checksums")
				assert.Equal(f.t, []string{"random_pet.x"}, f.backend.State("app").Resources())
			})
		})
	}
}

func TestChecksums_ModifiedLockFileIsReverified(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(formatBeforeHook("plan", `sed -i 's/h1:..../h1:AAAA/' .terraform.lock.hcl`), lockReaderModule)
	failure := f.planExpectingFailure(f.newRun("app"))
	assert.Contains(t, failure.Summary+failure.Detail, "checksums")
}

func TestChecksums_SharedLockFileIsUnmodified(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commit(map[string]string{"infra/main.tf": "terraform {\n backend \"http\" { address = \"$STATE/infra\" }\n}" + lockReaderModule})
	run := f.newRun("infra")
	run.Unit = unit.Spec{ID: "infra", Kind: unit.RootModule}
	run.AfterHooks = []runner.Hook{{Name: "lock", Command: "cat .terraform.lock.hcl"}}
	lockContent := f.plan(run).Hooks[0].Output + "\n"
	require.Contains(t, lockContent, "h1:")

	require.NoError(t, os.Symlink("../shared.lock.hcl", filepath.Join(f.source.Dir, "infra", ".terraform.lock.hcl")))
	f.commit(map[string]string{"shared.lock.hcl": lockContent})
	run.Commit = f.head
	run.AfterHooks[0].Command = "cat ../shared.lock.hcl"
	applyResult := f.planAndApply(run)
	assert.Contains(t, applyResult.Hooks[0].Output, "h1:")
	assert.NotContains(t, string(applyResult.Apply.Outputs["lock"].Value), "h1:")
}

// swapProviderScript replaces the unit's provider with a modified but working copy.
const swapProviderScript = `for link in .terraform/providers/*/*/*/*/*[0-9]; do cp -rL "$link" copy; rm "$link"; mv copy "$link"; ` +
	`echo more >"$link/extra"; done`

func TestChecksums_ModifiedProviderIsReverified(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit(formatBeforeHook("plan", swapProviderScript), lockReaderModule)
		failure := f.planExpectingFailure(f.newRun("app"))
		assert.Contains(f.t, failure.Summary+failure.Detail, "checksums")

		f.commitUnit(formatBeforeHook("apply", swapProviderScript), `resource "random_pet" "x" {
  provisioner "local-exec" { command = "echo files: $(ls .terraform/providers/*/*/*/*/*/)" }
}`)
		run := f.newRun("app")
		applyResult, err := f.tryApply(run, f.storeBundle(f.plan(run)))
		// OpenTofu or Terraform either relinks the correct package or fails.
		if err != nil {
			assert.Empty(f.t, f.backend.State("app").Resources())
			return
		}
		assert.Regexp(f.t, "files: .*terraform-provider-random", applyResult.Text)
		assert.NotRegexp(f.t, "files: .*extra", applyResult.Text)
	})
}

func TestChecksums_FilesetSeesFullLockFile(t *testing.T) {
	t.Parallel()
	const filesetOutput = `output "files" { value = { for name in fileset(path.root, ".terraform.l*") : name => file(name) } }`
	for name, module := range map[string]string{
		"root":  filesetOutput,
		"child": "module \"child\" { source = \"./child\" }\noutput \"files\" { value = module.child.files }",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forEachToolset(t, func(f *fixture) {
				f.commitUnit("", "resource \"random_pet\" \"x\" {}\n"+module, map[string]string{"app/child/main.tf": filesetOutput})
				var files map[string]string
				require.NoError(f.t, json.Unmarshal(f.planAndApply(f.newRun("app")).Apply.Outputs["files"].Value, &files))
				assert.Len(f.t, files, 1)
				assert.Contains(f.t, files[".terraform.lock.hcl"], "h1:")
			})
		})
	}
}

func TestChecksums_ProvisionerMayDeleteLockFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit("", `resource "random_pet" "x" {
  provisioner "local-exec" { command = "rm .terraform.l*" }
}`)
	f.planAndApply(f.newRun("app"))
	assert.Equal(t, []string{"random_pet.x"}, f.backend.State("app").Resources())
}

func TestChecksums_CommittedLockFileIsEnforced(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		f.commitUnit("", lockReaderModule)
		run := f.newRun("app")
		run.AfterHooks = []runner.Hook{{Name: "lock", Command: "cat .terraform.lock.hcl"}}
		f.commit(map[string]string{"app/.terraform.lock.hcl": f.plan(run).Hooks[0].Output + "\n"})
		f.plan(f.newRun("app"))

		f.republishProvider()
		failure := f.planExpectingFailure(f.newRun("app"))
		assert.Contains(f.t, failure.Summary+failure.Detail, "checksums")
	})
}
