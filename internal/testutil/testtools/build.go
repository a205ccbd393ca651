package testtools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	buildOnce     = sync.OnceValues(func() (string, error) { return BuildPackage(context.Background(), "./cmd/terrace", false) })
	buildRaceOnce = sync.OnceValues(func() (string, error) { return BuildPackage(context.Background(), "./cmd/terrace", true) })
)

// BuildTerrace returns the path of the terrace binary, built without the race detector because it starts several times
// per unit as the shim.
func BuildTerrace(tb testing.TB) string {
	tb.Helper()
	path, err := buildOnce()
	require.NoError(tb, err)
	return path
}

// BuildTerraceRace returns the path of the terrace binary, built with the race detector if the test was.
func BuildTerraceRace(tb testing.TB) string {
	tb.Helper()
	if !RaceEnabled {
		return BuildTerrace(tb)
	}
	path, err := buildRaceOnce()
	require.NoError(tb, err)
	return path
}

// BuildPackage compiles the main package pkg, such as "./cmd/terrace", and returns the binary's path. Test packages
// share the result: a file lock serializes them, and the go command does not relink an up-to-date binary.
func BuildPackage(ctx context.Context, pkg string, race bool) (string, error) {
	dir, ldflags := JoinRoot("bin", "test"), "-ldflags=-w"
	if race {
		shimPath, err := BuildPackage(ctx, pkg, false)
		if err != nil {
			return "", err
		}
		dir, ldflags = JoinRoot("bin", "test-race"), fmt.Sprintf("%s -X 'terrace/internal/server.shim=%s'", ldflags, shimPath)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lockFile, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lockFile.Close()
	if err := syscall.Flock(int(lockFile.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}

	path := filepath.Join(dir, filepath.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", ldflags, fmt.Sprint("-race=", race), "-o", path, pkg)
	cmd.Dir = moduleRoot
	if !race {
		// As in a release build. A static binary starts faster, and the shim starts often.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return path, nil
}
