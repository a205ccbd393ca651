//go:build long

package e2e

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
)

var useLatestTools = flag.Bool("latest", false, "run TestCoreScenarios on the releases that `make test-latest` installs")

// toolset is a Terragrunt binary and an OpenTofu or Terraform binary, as paths relative to .tools.
type toolset struct{ terragrunt, engine string }

// The other end-to-end tests run on bin/terragrunt with env/bin/tofu.
var pinnedToolsets = map[string]toolset{
	"Terragrunt 1.2 and OpenTofu 1.13":   {"bin/terragrunt", "new/bin/tofu"},
	"Terragrunt 1.2 and Terraform 1.15":  {"bin/terragrunt", "env/bin/terraform"},
	"Terragrunt 1.0 and OpenTofu 1.11":   {"env/bin/terragrunt", "env/bin/tofu"},
	"Terragrunt 0.67 and OpenTofu 1.9":   {"old/bin/terragrunt", "old/bin/tofu"},
	"Terragrunt 0.67 and Terraform 1.15": {"old/bin/terragrunt", "env/bin/terraform"},
}

var latestToolsets = map[string]toolset{
	"latest Terragrunt and OpenTofu":  {"latest/bin/terragrunt", "latest/bin/tofu"},
	"latest Terragrunt and Terraform": {"latest/bin/terragrunt", "latest/bin/terraform"},
}

func TestCoreScenarios_OnEachToolset(t *testing.T) {
	t.Parallel()
	toolsets := pinnedToolsets
	if *useLatestTools {
		toolsets = latestToolsets
	}
	for name, set := range toolsets {
		t.Run(name+": create and edit an environment", func(t *testing.T) {
			t.Parallel()
			env := createAndEditEnvironment(t, testrepo.Options{Apps: 1}, set.install(t))
			command := exec.CommandContext(t.Context(), testtools.JoinToolsDir(set.engine), "version", "-json")
			command.Env = []string{"CHECKPOINT_DISABLE=1"} // Terraform would request its latest version number.
			versionJSON, err := command.Output()
			require.NoError(t, err)
			assert.Equal(t, parseEngineVersion(t, versionJSON), parseEngineVersion(t, env.Backend.State(app1)))
		})
		t.Run(name+": apply after disk loss", func(t *testing.T) {
			t.Parallel()
			testApplyAfterDiskLoss(t, set.install(t))
		})
		t.Run(name+": mocks of an unapplied upstream", func(t *testing.T) {
			t.Parallel()
			testMocksOfUnappliedUpstream(t, set.install(t))
		})
	}
}

// install links the binaries into a new directory, and returns the variables that make a server use them.
func (set toolset) install(t *testing.T) []string {
	t.Helper()
	dir := t.TempDir()
	for _, binary := range []string{set.terragrunt, set.engine} {
		require.FileExists(t, testtools.JoinToolsDir(binary))
		require.NoError(t, os.Symlink(testtools.JoinToolsDir(binary), filepath.Join(dir, filepath.Base(binary))))
	}
	return []string{"PATH=" + dir + string(filepath.ListSeparator) + os.Getenv("PATH"), "TERRACE_TOOL=" + filepath.Base(set.engine)}
}

// parseEngineVersion returns the version in a state file or in the output of `version -json`.
func parseEngineVersion(t *testing.T, document []byte) string {
	t.Helper()
	var fields struct {
		Version string `json:"terraform_version"`
	}
	require.NoError(t, json.Unmarshal(document, &fields))
	require.NotEmpty(t, fields.Version)
	return fields.Version
}
