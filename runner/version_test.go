package runner_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
)

func TestApply_DownloadsPlannedToolVersion(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// The release wraps the real Terragrunt in a script that reports another version and sets $RELEASE.
	const version, name = "1.0.99", "terragrunt_" + runtime.GOOS + "_" + runtime.GOARCH
	program := fmt.Appendf(nil, "#!/bin/sh\n[ \"$1\" = --version ] && exec echo terragrunt version v%s\nRELEASE=%[1]s exec '%s' \"$@\"\n",
		version, testtools.JoinToolsDir(f.tools.terragrunt))
	mirror := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"terragrunt/v" + version + "/" + name:    {Data: program},
		"terragrunt/v" + version + "/SHA256SUMS": {Data: fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(program), name)},
	}))
	t.Cleanup(mirror.Close)
	f.options.ToolMirror = mirror.URL
	f.commitUnit(formatBeforeHook("apply", "echo applied by $RELEASE"), singleResource)

	pinnedRun := f.newRun("app")
	pinnedRun.Unit.Versions.Terragrunt = version
	planResult := f.plan(pinnedRun)

	// Simulate an apply on another replica, with a run that pins no version.
	require.NoError(t, os.RemoveAll(filepath.Join(f.options.DataDir, "tools")))
	f.apply(f.newRun("app"), planResult)
	assert.Equal(t, 1, strings.Count(f.log.String(), "applied by "+version))
	_, downloads := f.getRunner().ToolStats()
	assert.EqualValues(t, 2, downloads)
}
