// Package embeddedpg runs the locally installed PostgreSQL server in Terrace's data directory.
//
// The server listens on loopback and requires a password, because a run can reach any socket on its host. It has no
// Unix socket, because socket paths have a short length limit.
package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	role         = "terrace"
	host         = "127.0.0.1"
	pollInterval = 20 * time.Millisecond
	stopTimeout  = time.Minute
)

// ErrInUse means that another Terrace process runs the database in this data directory.
var ErrInUse = errors.New("another Terrace is using this data directory")

// ErrNotRunning means that no server runs the database in this data directory.
var ErrNotRunning = errors.New("the embedded PostgreSQL is not running")

// Server is a running embedded PostgreSQL.
type Server struct {
	// URL is the connection string, including the password.
	URL string

	cluster      clusterDir
	installation installation
	settings     []string
	port         int
	ownerLock    *os.File // Held while this process owns the directory.
	process      *process
}

// Dir returns the directory that contains all database files, including the password. Runs must not be able to read it.
func Dir(dataDir string) string {
	return filepath.Join(dataDir, "postgres")
}

// Start runs the database in Dir(dataDir), creating it if necessary, and returns once it accepts connections. Each of
// settings is a PostgreSQL "name=value" pair. ctx limits only the startup: call Stop to shut the server down.
func Start(ctx context.Context, dataDir string, settings ...string) (*Server, error) {
	dir, err := filepath.Abs(Dir(dataDir))
	if err != nil {
		return nil, err
	}
	s := &Server{cluster: clusterDir(dir), settings: settings}
	if s.ownerLock, err = s.cluster.acquireOwnerLock(); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		unlockFile(s.ownerLock)
		return nil, fmt.Errorf("start the embedded PostgreSQL: %w", err)
	}
	return s, nil
}

// FindURL returns the URL of the database that a server runs in dataDir, or ErrNotRunning.
func FindURL(dataDir string) (string, error) {
	dir := clusterDir(Dir(dataDir))
	isRunning, err := dir.isRunning()
	if err != nil {
		return "", fmt.Errorf("find the embedded PostgreSQL (run this as the server's user): %w", err)
	}
	status := dir.readPostmasterStatus()
	if !isRunning || !status.isReady {
		return "", fmt.Errorf("%w in %s: start `terrace server`, or give its TERRACE_DATA_DIR or TERRACE_DATABASE_URL", ErrNotRunning, dataDir)
	}
	return dir.buildURL(status.port)
}

// Exited returns a channel that is closed when PostgreSQL exits for any reason.
func (s *Server) Exited() <-chan struct{} {
	return s.process.exited
}

// Stop shuts the database down cleanly and unlocks its directory. It is idempotent.
func (s *Server) Stop() error {
	defer unlockFile(s.ownerLock)
	return s.process.stop()
}

func (s *Server) start(ctx context.Context) error {
	major, err := s.cluster.readMajorVersion()
	if err != nil {
		return err
	}
	if s.installation, err = findInstallation(ctx, listServerBinaries(), major); err != nil {
		return err
	}
	if major == 0 {
		if err := s.initCluster(ctx); err != nil {
			return err
		}
	}
	if s.port, err = findFreePort(ctx); err != nil {
		return err
	}
	if s.URL, err = s.cluster.buildURL(s.port); err != nil {
		return err
	}
	return s.startPostgres(ctx)
}

// initCluster runs initdb in a staging directory, so that a crash leaves no partial cluster.
func (s *Server) initCluster(ctx context.Context) error {
	stagingDir := s.cluster.dataDir() + ".new"
	args := []string{
		"--pgdata", stagingDir, "--username", role, "--pwfile", s.cluster.passwordFile(),
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C",
	}
	if slices.Contains(s.settings, "fsync=off") {
		args = append(args, "--no-sync")
	}
	runningLock, err := s.cluster.stopOrphan(ctx)
	if err != nil {
		return err
	}
	defer runningLock.Close()
	if err := s.cluster.prepareInit(stagingDir); err != nil {
		return err
	}
	initdb, err := startProcess(s.installation.binaryPath("initdb"), args, stagingDir, s.cluster.logFile(), runningLock)
	if err != nil {
		return err
	}
	select {
	case <-initdb.exited:
	case <-ctx.Done():
		return errors.Join(ctx.Err(), initdb.stop())
	}
	if initdb.err != nil {
		return fmt.Errorf("initdb: %w\n%s", initdb.err, s.cluster.readLogTail())
	}
	return os.Rename(stagingDir, s.cluster.dataDir())
}

func (s *Server) startPostgres(ctx context.Context) error {
	runningLock, err := s.cluster.stopOrphan(ctx)
	if err != nil {
		return err
	}
	defer runningLock.Close()

	args := []string{"-D", s.cluster.dataDir(), "-h", host, "-p", strconv.Itoa(s.port)}
	// Statement errors are returned to Terrace. Omitting them keeps the log small and free of data.
	defaults := []string{"unix_socket_directories=", "log_min_messages=log", "log_checkpoints=off", "max_connections=200", "jit=off"}
	for _, setting := range append(defaults, s.settings...) {
		args = append(args, "-c", setting)
	}
	serverProcess, err := startProcess(s.installation.binaryPath("postgres"), args, s.cluster.dataDir(), s.cluster.logFile(), runningLock)
	if err != nil {
		return err
	}
	s.process = serverProcess
	for !s.cluster.readPostmasterStatus().isReady {
		select {
		case <-serverProcess.exited:
			return fmt.Errorf("postgres exited during startup:\n%s", s.cluster.readLogTail())
		case <-ctx.Done():
			return errors.Join(ctx.Err(), serverProcess.stop())
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// findFreePort picks a port below the ephemeral range, so that no outgoing connection takes it before PostgreSQL binds
// it.
func findFreePort(ctx context.Context) (int, error) {
	for {
		port := 15000 + rand.N(17000)
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
		if err == nil {
			return port, listener.Close()
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
	}
}

func (d clusterDir) buildURL(port int) (string, error) {
	password, err := os.ReadFile(d.passwordFile())
	if err != nil {
		return "", fmt.Errorf("read the database's password: %w", err)
	}
	databaseURL := url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(role, string(password)),
		Host:     net.JoinHostPort(host, strconv.Itoa(port)),
		Path:     "/postgres",
		RawQuery: "sslmode=disable",
	}
	return databaseURL.String(), nil
}
