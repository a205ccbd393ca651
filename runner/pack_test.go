package runner_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/runner/bundle"
)

// commitUnitWithGitSource adds the unit "app", which has no provider. Terragrunt identifies a git source by its URL and
// a local one by modification times, so only a git source is never copied and initialized again in a new checkout.
func commitUnitWithGitSource(f *fixture, config string) {
	remote := newRepository(f.t, f.makeDir("remote"))
	commitFiles(f.t, remote, map[string]string{"module/main.tf": singleResource})
	source := "terraform {\n source = \"git::file://" + remote.Dir + "//module?ref=main\"\n" + config + "\n}\n"
	f.commit(map[string]string{"root.hcl": rootConfig, "app/terragrunt.hcl": includeRoot + source})
}

func TestBundle_ExcludesToolMarkers(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		commitUnitWithGitSource(f, `
before_hook "data_directory" {
  commands = ["init"]
  execute  = ["sh", "-c", "mkdir -p .terraform; touch .terraform/before-init"]
}
extra_arguments "file_created_by_init" {
  commands = ["init"]
  env_vars = { TF_LOG_PATH = ".terraform/init.log" }
}
before_hook "markers" {
  commands = ["plan"]
  execute  = ["sh", "-c", "ls .terraform/init.log && touch -t 200001010000 .terraform/before-plan .terragrunt-marker"]
}
after_hook "archive" {
  commands = ["plan"]
  execute  = ["sh", "-c", "mkdir .terraform/build; touch .terraform/build/code.zip .terraform/terragrunt-marker"]
}`)
		planResult := f.plan(f.newRun("app"))

		var actual []string
		for _, file := range planResult.Plan.Bundle.Manifest.Files {
			assert.NotEqual(t, ".terragrunt-marker", path.Base(file.Path))
			if _, name, found := strings.Cut(file.Path, "/.terraform/"); found {
				actual = append(actual, name)
			}
		}
		assert.Equal(t, []string{"before-init", "before-plan", "build", "build/code.zip"}, actual)
		f.apply(f.newRun("app"), planResult)
		assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
	})
}

func TestApply_StoredBundleHasInitFingerprint(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	commitUnitWithGitSource(f, `
after_hook "copy" {
  commands = ["plan"]
  execute  = ["cp", ".terraform/terragrunt-init-fingerprint", "fingerprint"]
}`)
	planResult := f.plan(f.newRun("app"))
	manifest := &planResult.Plan.Bundle.Manifest
	fileCount := len(manifest.Files)
	for _, file := range manifest.Files {
		if directory, name := path.Split(file.Path); name == "fingerprint" {
			manifest.Files = append(manifest.Files, bundle.File{Path: directory + ".terraform/terragrunt-init-fingerprint", Digest: file.Digest})
		}
	}
	require.Len(t, manifest.Files, fileCount+1)

	f.apply(f.newRun("app"), planResult)
	assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
}

func TestApply_BackendRecordIsMissing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(formatBeforeHook("apply", "rm .terraform/terraform.tfstate"), singleResource)
	_, err := f.tryApply(f.newRun("app"), f.storeBundle(f.plan(f.newRun("app"))))
	assert.Contains(t, requireFailure(t, err).Summary, "backend is unknown")
	assert.Empty(t, f.backend.Writes())
}

func TestApply_SourceResolvesToAnotherVersion(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		remote := newRepository(t, f.makeDir("remote"))
		first := commitFiles(t, remote, map[string]string{"module/main.tf": singleResource, "module/script": "first"})
		second := commitFiles(t, remote, map[string]string{"module/script": "second"})
		source := `terraform { source = "git::file://` + remote.Dir + `//module?ref=${get_env("REF")}" }`
		f.commit(map[string]string{"root.hcl": rootConfig, "app/terragrunt.hcl": includeRoot + source})
		run := f.newRun("app")
		run.Credentials.Env = []string{"REF=" + string(first)}
		planBundle := f.storeBundle(f.plan(run))

		run.Credentials.Env = []string{"REF=" + string(second)}
		_, err := f.tryApply(run, planBundle)
		assert.Contains(t, requireFailure(t, err).Summary, "resolves to another version")
		assert.Empty(t, f.backend.Writes())
	})
}
