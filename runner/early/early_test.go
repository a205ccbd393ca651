package early_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/testtools"
	"terrace/runner/internal/shim"
)

func TestInit_ShimStartsBeforeServerLibraries(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), testtools.BuildTerrace(t))
	cmd.Args, cmd.Env = []string{"tofu"}, append(os.Environ(), "GODEBUG=inittrace=1", shim.AddressVariable+"=")
	output, _ := cmd.CombinedOutput()
	assert.Contains(t, string(output), "connect to Terrace")
	assert.Contains(t, string(output), "init os @")
	assert.NotContains(t, string(output), "init net/http @")
}
