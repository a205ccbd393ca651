package embeddedpg

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
)

func startServer(t *testing.T, dir string) *Server {
	t.Helper()
	server, err := Start(t.Context(), dir, "fsync=off")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	return server
}

func queryValue(t *testing.T, address, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), address)
	require.NoError(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

// All steps share one cluster, because initdb is slow.
func TestServer_Lifecycle(t *testing.T) {
	t.Parallel()
	testtools.FindProgram(t, "postgres")
	dir := filepath.Join(t.TempDir(), ".bot", "a__b c", `it's "$name"`, strings.Repeat("long", 40), "data")
	cluster := clusterDir(Dir(dir))
	require.NoError(t, os.MkdirAll(filepath.Join(cluster.dataDir()+".new", "left-by-a-crash"), 0o700))
	const selectQuery = "SELECT word FROM kept"

	_, err := FindURL(dir)
	require.ErrorIs(t, err, ErrNotRunning)
	server := startServer(t, dir)
	queryValue(t, server.URL, "CREATE TABLE kept AS SELECT 'naïve' AS word; "+selectQuery)

	t.Run("FindURL returns the URL", func(t *testing.T) {
		foundURL, err := FindURL(dir)
		require.NoError(t, err)
		assert.Equal(t, server.URL, foundURL)
	})
	t.Run("a wrong password is rejected", func(t *testing.T) {
		address, err := url.Parse(server.URL)
		require.NoError(t, err)
		address.User = url.UserPassword(role, "wrong")
		_, err = pgx.Connect(t.Context(), address.String())
		var pgErr *pgconn.PgError
		require.ErrorAs(t, err, &pgErr)
		assert.Equal(t, "28P01", pgErr.Code)
	})
	t.Run("a second server is rejected", func(t *testing.T) {
		_, err := Start(t.Context(), dir)
		require.ErrorIs(t, err, ErrInUse)
		assert.Equal(t, "naïve", queryValue(t, server.URL, selectQuery))
	})

	// Simulate a killed Terrace: the owner lock is free and PostgreSQL is running.
	unlockFile(server.ownerLock)
	secondServer := startServer(t, dir)
	<-server.Exited()
	assert.Equal(t, "naïve", queryValue(t, secondServer.URL, selectQuery))

	// Simulate a power loss: the recorded PID belongs to another process. The directory also has a volume's permissive
	// mode.
	pidFileContent, err := os.ReadFile(cluster.pidFile())
	require.NoError(t, err)
	require.NoError(t, secondServer.Stop())
	unrelatedProcess := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, unrelatedProcess.Start())
	_, rest, _ := strings.Cut(string(pidFileContent), "\n")
	require.NoError(t, os.WriteFile(cluster.pidFile(), []byte(strconv.Itoa(unrelatedProcess.Process.Pid)+"\n"+rest), 0o600))
	require.NoError(t, os.Chmod(cluster.dataDir(), 0o770))
	_, err = FindURL(dir)
	require.ErrorIs(t, err, ErrNotRunning)
	thirdServer := startServer(t, dir)
	assert.Equal(t, "naïve", queryValue(t, thirdServer.URL, selectQuery))
	require.NoError(t, unrelatedProcess.Process.Signal(syscall.SIGTERM))
	require.EqualError(t, unrelatedProcess.Wait(), "signal: terminated")

	require.NoError(t, thirdServer.Stop())
	_, err = Start(t.Context(), dir, "no_such_setting=1")
	require.ErrorContains(t, err, `unrecognized configuration parameter "no_such_setting"`)
}

const childDirVariable = "POSTGRES_TEST_DIR"

// TestMain lets the test binary act as a Terrace process that a test kills.
func TestMain(m *testing.M) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		server, err := Start(context.Background(), dir, "fsync=off")
		if err != nil {
			panic(err)
		}
		fmt.Println(server.URL)
		<-server.Exited()
		return
	}
	m.Run()
}

func TestServer_ExitsWhenParentIsKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	terrace := exec.CommandContext(t.Context(), os.Args[0])
	terrace.Env, terrace.Stderr = append(os.Environ(), childDirVariable+"="+dir), os.Stderr
	output, err := terrace.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, terrace.Start())
	var address string
	_, err = fmt.Fscanln(output, &address)
	require.NoError(t, err)
	queryValue(t, address, "CREATE TABLE kept AS SELECT 1; TABLE kept")

	require.NoError(t, terrace.Process.Kill())
	require.Error(t, terrace.Wait())
	require.Eventually(t, func() bool {
		isRunning, err := clusterDir(Dir(dir)).isRunning()
		return err == nil && !isRunning
	}, stopTimeout, pollInterval)
	assert.Equal(t, "1", queryValue(t, startServer(t, dir).URL, "TABLE kept"))
}

func TestStart_RejectsDataOfOtherVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dataDir := clusterDir(Dir(dir)).dataDir()
	require.NoError(t, os.MkdirAll(dataDir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dataDir, "PG_VERSION"), []byte("99\n"), 0o600))

	_, err := Start(t.Context(), dir)
	require.ErrorContains(t, err, "written by PostgreSQL 99, and this machine has only 18 in")
	require.ErrorContains(t, err, "install PostgreSQL 99")
}

func TestFindInstallation_NoCandidates(t *testing.T) {
	t.Parallel()
	_, err := findInstallation(t.Context(), nil, 0)
	require.ErrorContains(t, err, "install PostgreSQL's server, or set TERRACE_DATABASE_URL")
}
