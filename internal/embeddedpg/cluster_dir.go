package embeddedpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// clusterDir contains the cluster, its password, its log and two lock files. Terrace holds owner.lock. PostgreSQL
// inherits running.lock, which therefore shows whether any of its processes is alive; a recorded PID cannot.
type clusterDir string

func (d clusterDir) dataDir() string         { return filepath.Join(string(d), "data") }
func (d clusterDir) passwordFile() string    { return filepath.Join(string(d), "password") }
func (d clusterDir) logFile() string         { return filepath.Join(string(d), "log") }
func (d clusterDir) runningLockFile() string { return filepath.Join(string(d), "running.lock") }
func (d clusterDir) pidFile() string         { return filepath.Join(d.dataDir(), "postmaster.pid") }

// acquireOwnerLock gives this process exclusive use of the directory until the returned file is closed.
func (d clusterDir) acquireOwnerLock() (*os.File, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("create the database directory (TERRACE_DATA_DIR must be writable): %w", err)
	}
	ownerLock, err := tryLockFile(filepath.Join(string(d), "owner.lock"), syscall.LOCK_EX)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w (%s): stop it, or set TERRACE_DATABASE_URL to run several replicas", ErrInUse, filepath.Dir(string(d)))
	}
	return ownerLock, err
}

// stopOrphan shuts down any PostgreSQL left by a killed Terrace, and returns the running lock for the next process to
// inherit.
func (d clusterDir) stopOrphan(ctx context.Context) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for interrupted := false; ; {
		runningLock, err := tryLockFile(d.runningLockFile(), syscall.LOCK_EX)
		if err == nil {
			// After a reboot the recorded PID may belong to another process, and PostgreSQL would refuse to start.
			if err := os.RemoveAll(d.pidFile()); err != nil {
				return nil, errors.Join(err, runningLock.Close())
			}
			return runningLock, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, err
		}
		interrupted = interrupted || d.interrupt()
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("an earlier PostgreSQL in %s has not shut down: %w", d.dataDir(), ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

// interrupt sends SIGINT to a running PostgreSQL, and reports whether the signal was sent.
func (d clusterDir) interrupt() bool {
	isRunning, _ := d.isRunning()
	pid := d.readPostmasterStatus().pid
	return isRunning && pid > 0 && syscall.Kill(pid, syscall.SIGINT) == nil
}

// isRunning probes with a shared lock, so that concurrent probes do not mistake each other for PostgreSQL.
func (d clusterDir) isRunning() (bool, error) {
	if _, err := os.Stat(d.runningLockFile()); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	file, err := tryLockFile(d.runningLockFile(), syscall.LOCK_SH)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, file.Close()
}

// prepareInit writes a new password and creates an empty stagingDir for initdb.
func (d clusterDir) prepareInit(stagingDir string) error {
	if err := os.RemoveAll(stagingDir); err != nil {
		return err
	}
	if err := os.Mkdir(stagingDir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(d.passwordFile(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(rand.Text())
	return errors.Join(err, file.Sync(), file.Close())
}

// readMajorVersion returns the major version of PostgreSQL that wrote the data, or 0 if there is no data.
func (d clusterDir) readMajorVersion() (int, error) {
	if _, err := os.Stat(d.dataDir()); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(d.dataDir(), "PG_VERSION"))
	if err != nil {
		return 0, fmt.Errorf("%s is not a PostgreSQL data directory that this user can read: %w", d.dataDir(), err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return 0, fmt.Errorf("read PG_VERSION in %s: %w", d.dataDir(), err)
	}
	return major, nil
}

// postmasterStatus is the content of postmaster.pid.
type postmasterStatus struct {
	pid, port int
	isReady   bool
}

// readPostmasterStatus returns the zero value if the file is missing or incomplete.
func (d clusterDir) readPostmasterStatus() postmasterStatus {
	text, _ := os.ReadFile(d.pidFile())
	lines := strings.Split(string(text), "\n")
	if len(lines) < 8 {
		return postmasterStatus{}
	}
	pid, _ := strconv.Atoi(lines[0])
	port, _ := strconv.Atoi(lines[3])
	return postmasterStatus{pid: pid, port: port, isReady: strings.TrimSpace(lines[7]) == "ready"}
}

func (d clusterDir) readLogTail() string {
	text, _ := os.ReadFile(d.logFile())
	return strings.TrimSpace(string(text[max(0, len(text)-2000):]))
}

// tryLockFile locks path without blocking. It fails with EWOULDBLOCK if the file is already locked.
func tryLockFile(path string, lockMode int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), lockMode|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

// unlockFile unlocks file before closing it. Close alone would leave the lock with a child that is between fork and
// exec.
func unlockFile(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) // Fails only if the file is closed already.
	file.Close()
}
