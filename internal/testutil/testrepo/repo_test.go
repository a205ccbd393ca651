package testrepo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
)

func TestGenerateFiles_AppliesWithTerragrunt(t *testing.T) {
	t.Parallel()
	const network = "live/env1/network"
	backend := testrepo.NewBackend()
	t.Cleanup(backend.Close)
	dir := t.TempDir()
	require.NoError(t, testrepo.WriteFiles(dir, testrepo.GenerateFiles(testrepo.Options{State: backend.URL, Apps: 1, Providers: []string{"random"}})))
	require.NoError(t, exec.CommandContext(t.Context(), "git", "init", "-q", dir).Run())
	config, err := testtools.WriteCLIConfig(t.TempDir())
	require.NoError(t, err)
	newApplyCommand := func(unit string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), testtools.FindProgram(t, "terragrunt"), append([]string{"apply", "-auto-approve"}, args...)...)
		cmd.Dir = filepath.Join(dir, unit)
		cmd.Env = append(os.Environ(), "TF_CLI_CONFIG_FILE="+config)
		return cmd
	}

	for _, unit := range []string{network, "live/env1/database", "live/env1/app1"} {
		output, err := newApplyCommand(unit).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	assert.Equal(t, map[string]any{"allowed_cidr": "10.0.0.0/16", "database_host": "db-small.env1.internal"}, backend.Outputs("live/env1/app1"))
	assert.Equal(t, []string{"random_id.extra", "terraform_data.network"}, backend.State(network).Resources())

	writesBefore := backend.Writes()
	arrived, release := backend.BlockWrites(network)
	blockedApply := newApplyCommand(network, "-var=cidr=10.1.0.0/16")
	require.NoError(t, blockedApply.Start())
	<-arrived
	assert.True(t, backend.IsLocked(network))
	backend.FailWrites(network)
	release()
	require.Error(t, blockedApply.Wait())
	assert.Equal(t, writesBefore, backend.Writes())
	assert.False(t, backend.IsLocked(network))
}
