package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/servertest"
	"terrace/internal/testutil/testtools"
)

// BuildPrivateDiskCommand returns a value for Options.Command. Each server that it starts has its own mount namespace,
// with an empty 64 MiB tmpfs mounted on dir, or on its data directory if dir is empty. It requires user namespaces, but
// not root.
func BuildPrivateDiskCommand(tb testing.TB, dir string) []string {
	tb.Helper()
	const script = `disk=${1:-$TERRACE_DATA_DIR} && shift && mkdir -p "$disk" && mount -t tmpfs -o size=64m,mode=700 disk "$disk" && exec "$@"`
	return []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", dir, testtools.BuildTerraceRace(tb)}
}

// NewReplicaOptions returns the options for another server on the same database. That server receives no webhooks.
func (e *Env) NewReplicaOptions(env ...string) servertest.Options {
	e.TB.Helper()
	address, err := servertest.FindFreeAddress()
	require.NoError(e.TB, err)
	return servertest.Options{
		Command: e.Server.Command, Address: address, Env: slices.Concat(e.Server.Env, env), LogFile: filepath.Join(e.TB.TempDir(), "server.log"),
	}
}

// RestartServer starts a server at the address of e.Server, which must have exited.
func (e *Env) RestartServer(env ...string) {
	e.TB.Helper()
	options := e.NewReplicaOptions(env...)
	options.Address = e.Server.Address
	e.Server = e.StartServer(options)
}

// ResolveServerPath returns the path at which the test can access path in the mount namespace of server.
func ResolveServerPath(server *servertest.Server, path ...string) string {
	return filepath.Join("/proc", strconv.Itoa(server.PID()), "root", filepath.Join(path...))
}

// FillDisk fills the private disk of server until free is called.
func (e *Env) FillDisk(server *servertest.Server) (free func()) {
	e.TB.Helper()
	var stats syscall.Statfs_t
	require.NoError(e.TB, syscall.Statfs(ResolveServerPath(server, e.DataDir), &stats))
	size := stats.Blocks * uint64(stats.Bsize)
	require.LessOrEqual(e.TB, size, uint64(64<<20), "the server has no private disk")

	fillerFile := ResolveServerPath(server, e.DataDir, "filler")
	require.ErrorIs(e.TB, os.WriteFile(fillerFile, make([]byte, size+1), 0o600), syscall.ENOSPC)
	return func() { require.NoError(e.TB, os.Remove(fillerFile)) }
}

// SuspendServer sends SIGSTOP to server, but not to its children. The server continues when resume is called or the
// test ends.
func (e *Env) SuspendServer(server *servertest.Server) (resume func()) {
	e.TB.Helper()
	require.NoError(e.TB, syscall.Kill(server.PID(), syscall.SIGSTOP))
	suspendCtx, resume := context.WithCancel(e.TB.Context())
	context.AfterFunc(suspendCtx, func() { _ = syscall.Kill(server.PID(), syscall.SIGCONT) })
	return resume
}

// ChildProcesses tracks all descendants of a server that has its own mount namespace.
type ChildProcesses struct {
	env       *Env
	serverPID int
	// namespace is kept open so that its inode number is not reused.
	namespace os.FileInfo
}

// TrackChildren returns the descendants of server, which must be running.
func (e *Env) TrackChildren(server *servertest.Server) ChildProcesses {
	e.TB.Helper()
	namespaceFile, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", server.PID()))
	require.NoError(e.TB, err)
	e.TB.Cleanup(func() { namespaceFile.Close() })
	namespace, err := namespaceFile.Stat()
	require.NoError(e.TB, err)
	return ChildProcesses{env: e, serverPID: server.PID(), namespace: namespace}
}

// ListRunning returns the command lines of the running processes.
func (c ChildProcesses) ListRunning() []string {
	c.env.TB.Helper()
	processes, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(c.env.TB, err)
	var commandLines []string
	for _, process := range processes {
		namespace, err := os.Stat(process + "/ns/mnt")
		if err == nil && os.SameFile(namespace, c.namespace) && filepath.Base(process) != strconv.Itoa(c.serverPID) {
			commandLine, _ := os.ReadFile(process + "/cmdline")
			commandLines = append(commandLines, strings.ReplaceAll(string(commandLine), "\x00", " "))
		}
	}
	return commandLines
}

// WaitForExit waits until all the processes have exited.
func (c ChildProcesses) WaitForExit() {
	c.env.TB.Helper()
	c.env.WaitUntil("the server's child processes to exit", func() (bool, string) {
		commandLines := c.ListRunning()
		return len(commandLines) == 0, strings.Join(commandLines, "\n")
	})
}
