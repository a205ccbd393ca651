package toolchain

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
	"terrace/internal/unit"
)

var installedPrograms = map[string]string{
	"terragrunt": "terragrunt version v1.0.6", "tofu": "OpenTofu v1.11.5", "terraform": "Terraform v1.15.5",
	"terraform-old": "Terraform v1.3.0",
}

func TestResolve_RealPrograms(t *testing.T) {
	t.Parallel()
	toolchain := New(Options{Dir: t.TempDir(), Path: testtools.JoinToolsDir("env", "bin"), Mirror: newFakeMirror(t).url})
	resolvedTools, err := toolchain.Resolve(t.Context(), unit.Spec{})
	require.NoError(t, err)
	assert.Regexp(t, `^OpenTofu v`+resolvedTools.Engine.Version+`\non \w+\n$`, resolvedTools.Engine.VersionOutput)
	assert.Equal(t, testtools.JoinToolsDir("env", "bin", "terragrunt"), resolvedTools.Terragrunt.Path)
	assert.False(t, resolvedTools.Terragrunt.IsLegacy)

	resolvedTools, err = toolchain.Resolve(t.Context(), unit.Spec{Kind: unit.RootModule, Binary: "terraform"})
	require.NoError(t, err)
	assert.Regexp(t, `^Terraform v`+resolvedTools.Engine.Version+`\non \w+\n$`, resolvedTools.Engine.VersionOutput)
	assert.Zero(t, resolvedTools.Terragrunt)
}

func TestResolve_DetectsUnversionedLegacyTerragrunt(t *testing.T) {
	t.Parallel()
	// The script prints the same output for --help.
	toolchain := newFakeMirror(t).newToolchain(t, map[string]string{
		"terraform": "Terraform v1.5.7", "terragrunt": "terragrunt version latest\n--terragrunt-tfpath",
	})
	resolvedTools, err := toolchain.Resolve(t.Context(), unit.Spec{})
	require.NoError(t, err)
	assert.True(t, resolvedTools.Terragrunt.IsLegacy)
	assert.Equal(t, unit.Versions{Terraform: "1.5.7"}, resolvedTools.Versions())
}

func TestResolve_SelectsEngineAndVersion(t *testing.T) {
	t.Parallel()
	toolchain := newFakeMirror(t).newToolchain(t, installedPrograms)
	newTofuSpec := func(pin string) unit.Spec { return unit.Spec{Versions: unit.Versions{OpenTofu: pin}} }
	bothVersions := unit.Versions{OpenTofu: "1.8.0", Terraform: "1.5.7"}
	for _, test := range []struct {
		spec     unit.Spec
		expected string
	}{
		{unit.Spec{}, "OpenTofu v1.11.5"},
		{newTofuSpec("1.11.5"), "OpenTofu v1.11.5"},
		{newTofuSpec("1.11"), "OpenTofu v1.11.5"},
		{newTofuSpec("~> 1.9"), "OpenTofu v1.11.5"},
		{newTofuSpec("Latest"), "OpenTofu v1.11.5"},
		{newTofuSpec(`latest:^1\.11`), "OpenTofu v1.11.5"},
		{newTofuSpec("\uFEFF v1.8.0\r\n"), "OpenTofu v1.8.0"},
		{unit.Spec{Versions: unit.Versions{Terraform: "1.5.7"}}, "Terraform v1.5.7"},
		{unit.Spec{Versions: bothVersions}, "OpenTofu v1.8.0"},
		{unit.Spec{Versions: bothVersions, Binary: "terraform"}, "Terraform v1.5.7"},
		{unit.Spec{Binary: "/opt/elsewhere/terraform"}, "Terraform v1.15.5"},
		{unit.Spec{Binary: "terraform-old"}, "Terraform v1.3.0"},
	} {
		resolvedTools, err := toolchain.Resolve(t.Context(), test.spec)
		require.NoError(t, err, test.spec)
		assert.Equal(t, test.expected, strings.TrimSpace(resolvedTools.Engine.VersionOutput), test.spec)

		test.spec.Versions = resolvedTools.Versions()
		applyTools, err := toolchain.Resolve(t.Context(), test.spec)
		require.NoError(t, err)
		assert.Equal(t, resolvedTools, applyTools, "an apply must resolve the same tools as its plan")
	}

	for reason, spec := range map[string]unit.Spec{
		`version is 1.11.5, not "1.1"`: newTofuSpec("1.1"),
		"is not a version":             newTofuSpec("../../1.8.0"),
		"no version 9.9.9":             newTofuSpec("9.9.9"),
		"no version 9.9.8":             {Versions: unit.Versions{Terraform: "9.9.8"}},
		"no version 9.9.7":             {Versions: unit.Versions{Terragrunt: "9.9.7"}},
		"terraform_binary must name":   {Binary: "./wrapper.sh"},
		"not on the server's PATH":     {Binary: "tofu-next"},
	} {
		_, err := toolchain.Resolve(t.Context(), spec)
		require.ErrorAs(t, err, new(*UnavailableError), reason)
		require.ErrorContains(t, err, reason)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

var pins = map[string]unit.Versions{
	terragruntFile: {Terragrunt: "0.67.16"}, tofuFile: {OpenTofu: "1.8.0"}, terraformFile: {Terraform: "1.5.7"},
}

func TestResolve_DownloadsEachVersionOnce(t *testing.T) {
	t.Parallel()
	m := newFakeMirror(t)
	toolchain := m.newToolchain(t, installedPrograms)
	resolveAll := func(expected int) {
		var group sync.WaitGroup
		for file, versions := range pins {
			for range 10 {
				group.Go(func() {
					resolvedTools, err := toolchain.Resolve(t.Context(), unit.Spec{Versions: versions})
					assert.NoError(t, err) //nolint:testifylint // require must not be called outside the test goroutine.
					assert.Equal(t, file == terragruntFile, resolvedTools.Terragrunt.IsLegacy)
					assert.Equal(t, expected, m.getRequestCount(file))
				})
			}
		}
		group.Wait()
	}
	resolveAll(1)
	require.NoError(t, toolchain.Prune(time.Hour))
	resolveAll(1)
	hits, misses := toolchain.Stats()
	assert.GreaterOrEqual(t, hits, int64(len(pins)))
	assert.EqualValues(t, len(pins), misses)
	require.NoError(t, toolchain.Prune(-time.Hour))
	resolveAll(2)
	programs, err := filepath.Glob(filepath.Join(toolchain.options.Dir, "*", "*"))
	require.NoError(t, err)
	for _, program := range programs {
		require.NoError(t, os.Chmod(program, 0))
	}
	resolveAll(3)
}

func TestResolve_CachesOnlyVerifiedDownloads(t *testing.T) {
	t.Parallel()
	for file, versions := range pins {
		m := newFakeMirror(t)
		toolchain, spec := m.newToolchain(t, installedPrograms), unit.Spec{Versions: versions}
		assertRejected := func(cause string) {
			_, err := toolchain.Resolve(t.Context(), spec)
			require.ErrorContains(t, err, cause)
			require.NotErrorAs(t, err, new(*UnavailableError))
			assert.NotContains(t, err.Error(), "s3cret")
			leftovers, err := os.ReadDir(toolchain.options.Dir)
			require.NoError(t, err)
			assert.Empty(t, leftovers)
		}
		originalContent := m.replaceFile(file, buildEchoScript("tampered"))
		assertRejected("checksum mismatch")
		m.replaceFile(file, nil)
		assertRejected("502")
		m.replaceFile(file, originalContent)
		if file != terragruntFile {
			// Use the publishers' real keys.
			toolchain = New(Options{Dir: filepath.Join(t.TempDir(), "tools"), Path: toolchain.options.Path, Mirror: m.url})
			assertRejected("signature made by unknown entity")
		}
	}
}
