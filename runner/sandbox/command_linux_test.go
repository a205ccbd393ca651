package sandbox_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/runner/sandbox"
)

const callerVariable = "SANDBOX_TEST_CALLER"

// TestMain lets the test binary act as a caller that a test kills.
func TestMain(m *testing.M) {
	if commandJSON := os.Getenv(callerVariable); commandJSON != "" {
		command := sandbox.Command{Launcher: os.Args[1], Stdout: struct{ io.Writer }{os.Stdout}}
		if json.Unmarshal([]byte(commandJSON), &command) == nil {
			_, _ = command.Run(context.Background())
		}
		return
	}
	m.Run()
}

var buildLauncher = sync.OnceValues(func() (string, error) {
	return testtools.BuildPackage(context.Background(), "./runner/testdata/intercept", false)
})

func newShellCommand(t *testing.T, text string) sandbox.Command {
	t.Helper()
	binary, err := buildLauncher()
	require.NoError(t, err)
	dir := t.TempDir()
	return sandbox.Command{
		Launcher: binary, Path: "/bin/sh", Args: []string{"sh", "-c", text}, Env: []string{"PATH=" + os.Getenv("PATH")}, Dir: dir,
		Policy: &sandbox.Policy{WritablePaths: []string{dir}}, GracePeriod: time.Hour,
	}
}

func runCommand(t *testing.T, command sandbox.Command) (string, int) {
	t.Helper()
	var stdout strings.Builder
	command.Stdout = &stdout
	code, err := command.Run(t.Context())
	require.NoError(t, err)
	return strings.TrimSpace(stdout.String()), code
}

func isRunning(t *testing.T, pid string) bool {
	t.Helper()
	parsedPID, err := strconv.Atoi(strings.TrimSpace(pid))
	require.NoError(t, err)
	return syscall.Kill(parsedPID, 0) == nil
}

func TestRun_EnforcesPolicy(t *testing.T) {
	t.Parallel()
	rootDir := t.TempDir()
	require.NoError(t, testrepo.WriteFiles(rootDir, map[string]string{
		"open": "x", "data/key": "x", "data/cache/file": "x", "data/own/file": "x", "listed/secret": "x", "listed/subdir/file": "x",
		"mount/v1/token": "x",
	}))
	require.NoError(t, os.Symlink("data", filepath.Join(rootDir, "link")))
	require.NoError(t, os.Symlink("v1/token", filepath.Join(rootDir, "mount/token")))
	version, err := ll.LandlockGetABIVersion()
	require.NoError(t, err)
	const signalScopeABI = 6

	for text, isAllowed := range map[string]bool{
		"cat open data/cache/file data/own/file":                              true,
		"mkdir data/own/a && cp open data/own && mv data/own/open data/own/a": true,
		"echo >listed/subdir/new && ln listed/subdir/new data/own":            true,
		"head -c1 /dev/urandom >/dev/null":                                    true,
		"grep -q '^CapEff:.0*$' /proc/self/status":                            true,
		"echo >open":                         false,
		"echo >data/cache/file":              false,
		"cat data/key":                       false,
		"cat link/key":                       false,
		"cat data/own/../key":                false,
		"ln data/key data/own/key":           false,
		"ln data/cache/file data/own/cached": false,
		"cat listed/secret":                  false,
		"mv listed/secret listed/subdir/":    false,
		"cat mount/v1/token":                 false,
		"ls /dev":                            false,
		"cat /proc/$PPID/environ":            false,
		fmt.Sprint("cat /proc/", os.Getpid(), "/environ"): false,
		fmt.Sprint("kill -0 ", os.Getpid()):               version < signalScopeABI,
		"kill -0 $PPID":                                   version < signalScopeABI,
	} {
		command := newShellCommand(t, text)
		command.Dir = rootDir
		command.Policy = &sandbox.Policy{
			HiddenPaths:   []string{rootDir + "/data", rootDir + "/listed/secret", rootDir + "/mount/token"},
			ReadablePaths: []string{rootDir + "/data/cache"},
			WritablePaths: []string{rootDir + "/data/own", rootDir + "/listed"},
		}
		_, code := runCommand(t, command)
		assert.Equal(t, isAllowed, code == 0, text)
	}
}

func TestRun_KillsDaemonOnExit(t *testing.T) {
	t.Parallel()
	pid, code := runCommand(t,
		newShellCommand(t, `setsid sh -c 'sleep 600 & echo $! >pid; wait' & until [ -s pid ]; do sleep 0.01; done; cat pid; exit 7`))
	assert.Equal(t, 7, code)
	assert.False(t, isRunning(t, pid))
}

func TestRun_ReturnsStartError(t *testing.T) {
	t.Parallel()
	command := newShellCommand(t, "")
	command.Path = "/no/such/program"
	_, err := command.Run(t.Context())
	var startErr *sandbox.StartError
	require.ErrorAs(t, err, &startErr)
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

func TestRun_KillsAfterGracePeriod(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := newShellCommand(t, `trap '' INT; echo ready; sleep 600`)
	command.GracePeriod, command.Stdout = 10*time.Millisecond, writerFunc(func([]byte) { cancel() })
	code, err := command.Run(ctx)
	require.NoError(t, err)
	assert.Equal(t, 128+int(syscall.SIGKILL), code)
}

func TestRun_LeaseExpiryInterruptsAndDrainsOutput(t *testing.T) {
	t.Parallel()
	command := newShellCommand(t, `trap 'head -c 1000000 /dev/zero && echo saved >>state; exit 1' INT; echo ready; sleep 600 & wait`)
	state := filepath.Join(command.Dir, "state")
	// Once the program is ready, the caller's lease expires and it stops reading output.
	var isReady atomic.Bool
	command.LeaseRemaining = func() time.Duration { return map[bool]time.Duration{false: 10 * time.Second}[isReady.Load()] }
	command.Stdout = writerFunc(func([]byte) {
		if !isReady.Swap(true) {
			assert.Eventually(t, func() bool {
				_, err := os.Stat(state)
				return err == nil
			}, time.Minute, 10*time.Millisecond)
		}
	})
	_, err := command.Run(t.Context())
	require.ErrorIs(t, err, sandbox.ErrLeaseExpired)
}

func TestRun_KilledCallerInterruptsAndDrainsOutput(t *testing.T) {
	t.Parallel()
	command := newShellCommand(t, `trap 'head -c 1000000 /dev/zero && echo saved >>state; exit' INT; setsid sleep 600 & echo $!; wait`)
	commandJSON, err := json.Marshal(command)
	require.NoError(t, err)
	caller := exec.Command(os.Args[0], command.Launcher)
	caller.Env = append(os.Environ(), callerVariable+"="+string(commandJSON))
	stdout, err := caller.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, caller.Start())
	daemonPID, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.True(t, isRunning(t, daemonPID))

	require.NoError(t, caller.Process.Kill())
	require.Error(t, caller.Wait())
	require.Eventually(t, func() bool { return !isRunning(t, daemonPID) }, time.Minute, 10*time.Millisecond)
	state, err := os.ReadFile(filepath.Join(command.Dir, "state"))
	require.NoError(t, err)
	assert.Equal(t, "saved\n", string(state))
}

func TestRun_ReportsKilledLauncher(t *testing.T) {
	t.Parallel()
	command := newShellCommand(t, `echo $PPID; sleep 60`)
	command.Stdout = writerFunc(func(data []byte) {
		pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
		assert.NoError(t, err)
		assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	})
	_, err := command.Run(t.Context())
	require.ErrorIs(t, err, sandbox.ErrLauncherLost)
}
