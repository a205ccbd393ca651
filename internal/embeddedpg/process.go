package embeddedpg

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// process is a running initdb or postgres.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // Set before exited is closed.
}

// startProcess starts program for the cluster in dataDir, and passes it runningLock.
func startProcess(program string, args []string, dataDir, logFile string, runningLock *os.File) (*process, error) {
	// PostgreSQL rejects a data directory that others can write to, which is the mode that Kubernetes gives volumes.
	if err := os.Chmod(dataDir, 0o700); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(program, args...) //nolint:noctx // The process outlives this call; stop terminates it.
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{runningLock}
	// In its own process group it does not receive the terminal's Ctrl-C, and keeps serving applies in progress.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	p := &process{cmd: cmd, exited: make(chan struct{})}
	startResult := make(chan error)
	go func() {
		// The child's lifetime and privileges are tied to this thread. It is never unlocked, so it exits with the
		// goroutine.
		runtime.LockOSThread()
		err := confineProcess(cmd.SysProcAttr, dataDir)
		if err == nil {
			err = cmd.Start()
		}
		startResult <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	if err := <-startResult; err != nil {
		return nil, fmt.Errorf("run %s: %w", filepath.Base(program), err)
	}
	return p, nil
}

// stop requests a fast shutdown, which rolls back open transactions and writes a checkpoint.
func (p *process) stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGINT) // Fails only if the process has already exited.
	select {
	case <-p.exited:
		return nil
	case <-time.After(stopTimeout):
		_ = p.cmd.Process.Kill()
		<-p.exited
		return fmt.Errorf("PostgreSQL was killed after %s without shutting down, and will recover at its next start", stopTimeout)
	}
}
