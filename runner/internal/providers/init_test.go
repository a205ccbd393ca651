package providers_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/testutil/testtools"
	"terrace/runner/internal/providers"
)

const (
	alphaResource = `resource "alpha_thing" "a" {}` + "\n"
	lockFileName  = ".terraform.lock.hcl"
)

func formatRequirement(name, source, version string) string {
	return fmt.Sprintf("terraform {\n required_providers {\n %s = { source = %q, version = %q }\n}\n}\n", name, source, version)
}

func TestInit_ConcurrentUnitsDownloadOnce(t *testing.T) {
	t.Parallel()
	tool, r := testtools.FindProgram(t, "tofu"), newReplica(t)
	// Use another replica to obtain a lock file with the hash that OpenTofu computes.
	firstUnit := newReplica(t).newUnit(tool, files{"main.tf": alphaResource})
	require.NoError(t, firstUnit.runInit())
	nativeLock, err := os.ReadFile(filepath.Join(firstUnit.dir, lockFileName))
	require.NoError(t, err)
	locks := []string{
		"", string(nativeLock), formatLockEntry(getDefaultRegistry(tool), alpha2, otherPlatformHash, r.server.GetZipHash(alpha2)),
	}

	var group sync.WaitGroup
	for i := range 50 {
		contents := files{"main.tf": formatRequirement("alpha", "hashicorp/alpha", fmt.Sprintf(">= 1.%d", i))}
		if lock := locks[i%len(locks)]; lock != "" {
			contents[lockFileName] = lock
		}
		unit := r.newUnit(tool, contents)
		group.Go(func() {
			assert.NoError(t, unit.runInit()) //nolint:testifylint // require must not be called outside the test goroutine.
			assert.Equal(t, []string{"init"}, unit.commands)
			assert.Equal(t, []string{"alpha/2.0.0"}, unit.listInstalled())
		})
	}
	group.Wait()
	assert.Equal(t, 1, r.server.CountDownloads(alpha2))
	assert.Equal(t, providers.Stats{Hits: 49, Misses: 1}, r.Stats())
}

func TestInit_EnforcesLockFile(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		r := newReplica(t)
		otherPlatformLock := "\uFEFF" + strings.ReplaceAll(formatLockEntry(getDefaultRegistry(tool), alpha1, otherPlatformHash,
			r.server.GetZipHash(alpha1)), "\n", "\r\n")
		unit := r.newUnit(tool, files{"main.tf": alphaResource, lockFileName: otherPlatformLock})
		require.NoError(t, unit.runInit("-lockfile=readonly"))
		assert.Equal(t, []string{"alpha/1.0.0"}, unit.listInstalled())

		mismatchedLock := formatLockEntry(getDefaultRegistry(tool), alpha1, otherPlatformHash, r.server.GetZipHash(alpha2))
		unit = r.newUnit(tool, files{"main.tf": alphaResource, lockFileName: mismatchedLock})
		require.ErrorContains(t, unit.runInit(), "checksums")
		lockContent, err := os.ReadFile(filepath.Join(unit.dir, lockFileName))
		require.NoError(t, err)
		assert.Equal(t, mismatchedLock, string(lockContent))
		assert.Equal(t, 1, r.server.CountDownloads(alpha1))

		require.NoError(t, unit.runInit("-upgrade"))
		assert.Contains(t, unit.listInstalled(), "alpha/2.0.0")
	})
}

func TestInit_IncludesRemoteModuleRequirements(t *testing.T) {
	t.Parallel()
	publishModule := func(contents files) string {
		repo := git.Repo{Dir: writeTempFiles(t, contents)}
		for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "m"}} {
			_, err := repo.Run(t.Context(), args...)
			require.NoError(t, err)
		}
		return fmt.Sprintf("module \"remote\" {\n source = \"git::file://%s\"\n}\n", repo.Dir)
	}
	innerModule := publishModule(files{
		"main.tf": formatRequirement("alpha", "hashicorp/alpha", "< 2.0"), "override.tf": formatRequirement("b", "acme/beta", "1.0.0"),
	})
	outerModule := publishModule(files{"main.tf": `module "local" { source = "./local" }`, "local/main.tf": innerModule})
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		r := newReplica(t)
		unit := r.newUnit(tool, files{"main.tf": alphaResource + outerModule})
		require.NoError(t, unit.runInit())
		assert.Equal(t, []string{"beta/1.0.0", "alpha/1.0.0"}, unit.listInstalled())
		assert.Equal(t, []string{"get", "init"}, unit.commands)
		assert.Zero(t, r.server.CountDownloads(alpha2))
	})
}

func TestInit_FindsAllRequirementForms(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		for name, test := range map[string]struct {
			files    files
			expected []string
		}{
			"none": {files{"main.tf": `resource "terraform_data" "a" {}`}, nil},
			"json, aliases and overrides": {files{
				"a.tf.json":       `{"data": {"gamma_x": {"a": {}}}, "module": {"m": {"source": "./m"}}}`,
				"m/main.tf":       "\uFEFF" + formatRequirement("alpha", "alpha", "2.0.0"),
				"m/v_override.tf": formatRequirement("alpha", "HashiCorp/Alpha", "~> 1.0"),
				"b.tf": "terraform {\r\n required_providers {\r\n" +
					" b = { source = \"acme/beta\", configuration_aliases = [b.x] }\r\n}\r\n}\r\n",
				"c.tf":             "resource \"other_thing\" \"a\" {\n provider = b.x\n}\n",
				".hidden.tf":       `provider "absent" {}`,
				"unused/unused.tf": `provider "absent" {}`,
			}, []string{"beta/1.0.0", "alpha/1.0.0", "gamma/1.0.0"}},
			"prerelease and tests": {files{
				"main.tf":             formatRequirement("alpha", "alpha", "3.0.0-beta1"),
				"tests/a.tftest.hcl":  "run \"r\" {\n module {\n source = \"./tests/setup\"\n}\n}\n",
				"tests/setup/main.tf": `resource "gamma_x" "a" {}`,
			}, []string{"alpha/3.0.0-beta1", "gamma/1.0.0"}},
		} {
			unit := newReplica(t).newUnit(tool, test.files)
			require.NoError(t, unit.runInit(), name)
			assert.Equal(t, test.expected, unit.listInstalled(), name)
			assert.Equal(t, []string{"init"}, unit.commands, name)
		}
	})
}

func TestInit_OpenTofuMigratesFromTerraform(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	unit := r.newUnit(testtools.FindProgram(t, "tofu"), files{
		"main.tf": `provider "absent" {}`, "main.tofu": alphaResource,
		lockFileName:        formatLockEntry("registry.terraform.io", alpha1, otherPlatformHash),
		"terraform.tfstate": formatState("registry.terraform.io"),
	})
	require.NoError(t, unit.runInit())
	assert.Equal(t, []string{"alpha/1.0.0", "gamma/1.0.0"}, unit.listInstalled())
}

func formatState(host string) string {
	return `{"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "l", "resources": [{"mode": "managed",
		"type": "gamma_x", "name": "gone", "provider": "provider[\"` + host + `/hashicorp/gamma\"]",
		"instances": [{"schema_version": 0, "attributes": {"id": "s3cret"}}]}]}`
}

func TestInit_InstallsStateOnlyProvider(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		r := newReplica(t)
		for _, lock := range []string{"", formatLockEntry(getDefaultRegistry(tool), gamma, r.server.GetZipHash(gamma))} {
			unit := r.newUnit(tool, files{
				"main.tf":   alphaResource + "terraform {\n backend \"local\" {\n path = \"kept.json\"\n}\n}\n",
				"kept.json": formatState(getDefaultRegistry(tool)), lockFileName: lock,
			})
			require.NoError(t, unit.runInit())
			assert.Equal(t, []string{"alpha/2.0.0", "gamma/1.0.0"}, unit.listInstalled())
			assert.NotContains(t, unit.output.String(), "Error")
			assert.NotContains(t, unit.output.String(), "s3cret")
		}
		assert.Equal(t, 1, r.server.CountDownloads(gamma))
	})
}

func TestInit_ErrorsIncludeCause(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	for configuration, cause := range map[string]string{
		formatRequirement("alpha", "alpha", "> 9"): `hashicorp/alpha: no release meets the constraints "> 9"`,
		`provider "typo" {}`:                       "hashicorp/typo: no registry or mirror has it",
		`resource "alpha_thing" {`:                 "Unclosed configuration block",
	} {
		err := r.newUnit(testtools.FindProgram(t, "tofu"), files{"main.tf": configuration}).runInit()
		require.ErrorContains(t, err, cause)
		require.ErrorAs(t, err, new(*exec.ExitError))
	}
}

func TestInit_IgnoresPluginCacheSettings(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		pluginCacheDir := t.TempDir()
		path, err := testtools.WriteCLIConfig(t.TempDir())
		require.NoError(t, err)
		unpackedMirrorConfig, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, installation := range []string{string(unpackedMirrorConfig), `provider_installation { network_mirror { url = "URL/mirror/" } }`} {
			r := newReplica(t,
				withConfig(fmt.Sprintf("plugin_cache_dir = %q\n%s", pluginCacheDir, installation), "TF_PLUGIN_CACHE_DIR="+pluginCacheDir))
			_, err = r.server.AddPinned()
			require.NoError(t, err)
			unit := r.newUnit(tool, files{"main.tf": `resource "random_pet" "a" {}`})
			require.NoError(t, unit.runInit())
			unit.mustExec("plan")
			assert.Contains(t, unit.output.String(), "1 to add")
			assert.NotContains(t, unit.output.String(), "CLI configuration")
			assert.Equal(t, []string{"random/3.9.0"}, unit.listInstalled())
		}
		entries, err := os.ReadDir(pluginCacheDir)
		require.NoError(t, err)
		assert.Empty(t, entries)
	})
}

// The real binaries also validate the fake registry's protocols and the configuration that runs receive.
func TestInit_DelegatesUncacheableSources(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		const registry = `"host": {"tf.example.com": {"services": {"providers.v1": "URL/v1/providers/"}}},
			"credentials": {"tf.example.com": {"token": "t"}}`
		r := newReplica(t, withConfig(`{`+registry+`, "provider_installation": {
			"filesystem_mirror": {"path": ".", "include": ["acme/beta"]},
			"network_mirror": {"url": "URL/mirror/", "include": ["acme/beta"]},
			"direct": {"include": ["tf.example.com/*/*"]}}}`))
		unit := r.newUnit(tool, files{
			"main.tf":     formatRequirement("beta", "acme/beta", "1.0.0"),
			"override.tf": formatRequirement("gamma", "tf.example.com/hashicorp/gamma", "1.0.0"),
		})
		require.NoError(t, unit.runInit())
		assert.Equal(t, []string{"beta/1.0.0 (copied)", "gamma/1.0.0 (copied)"}, unit.listInstalled())
		assert.NotContains(t, unit.output.String(), "CLI configuration")
	})
}

func TestInit_ModuleSourceFromVariable(t *testing.T) {
	t.Parallel()
	forEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		declaration := `variable "where" { const = true }`
		if isOpenTofu(tool) {
			declaration = `variable "where" {}`
		}
		unit := newReplica(t).newUnit(tool, files{
			"main.tf": declaration + "\n" + `module "m" { source = var.where }`, "m/main.tf": alphaResource,
		})
		require.NoError(t, unit.runInit("-var", "where=./m"))
		assert.Equal(t, []string{"alpha/2.0.0"}, unit.listInstalled())
	})
}
