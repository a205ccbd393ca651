package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// LauncherName is the argv[0] for which a binary must call Launch.
const LauncherName = "terrace-launcher"

// ErrLauncherLost means that a launcher was killed, so the processes that it supervised may still be running.
var ErrLauncherLost = errors.New("the run's launcher was killed")

// ErrLeaseExpired means that the launcher stopped the program because the caller missed its lease renewal.
var ErrLeaseExpired = errors.New("the server missed its lease renewal")

// Command is a program to run. An intermediate launcher process supervises it, and stops it even if the caller is
// killed.
type Command struct {
	// Launcher is a binary that calls Launch when it is started as LauncherName.
	Launcher string `json:"-"`

	Path string `json:"path"`
	// Args start with the program's name.
	Args []string `json:"args"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
	// Policy is nil for no confinement.
	Policy *Policy `json:"policy"`
	// GracePeriod is the time between SIGINT and SIGKILL.
	GracePeriod time.Duration `json:"grace"`
	// InterruptGroup sends SIGINT to the program's whole process group.
	InterruptGroup bool `json:"interruptGroup"`
	// AbortStalledConnections shuts down the program's own long-lived TCP connections in the second half of GracePeriod.
	// OpenTofu and Terraform wait for a state write indefinitely, but write the state to a file if that write fails.
	AbortStalledConnections bool `json:"abortStalledConnections"`

	Stdout io.Writer `json:"-"`
	Stderr io.Writer `json:"-"`
	// LockFile is kept open, with any lock on it, until the last process has exited.
	LockFile *os.File `json:"-"`
	// LeaseRemaining, if set, returns how much longer the program may run. It is sent to the launcher periodically, which
	// interrupts the program when the last value expires.
	LeaseRemaining func() time.Duration `json:"-"`
}

// StartError means that the program could not be started.
type StartError struct{ Cause string }

func (e *StartError) Error() string { return e.Cause }

// launchRequest is the first message to a launcher. Each later message is a new value for LeaseRemaining.
type launchRequest struct {
	Command        Command       `json:"command"`
	LeaseRemaining time.Duration `json:"left"`
}

// launcherStatus is sent by the launcher when the program starts and when it exits.
type launcherStatus struct {
	PID          int  `json:"pid,omitempty"`
	ExitCode     int  `json:"exitCode,omitempty"`
	LeaseExpired bool `json:"lapsed,omitempty"`
	// StartError means that the program failed to start, and LauncherError that the launcher itself failed.
	StartError    string `json:"notStarted,omitempty"`
	LauncherError string `json:"fault,omitempty"`
}

// Run returns the exit code once the program and all its descendants have exited. For a program terminated by a signal,
// the code is 128 plus the signal number. When ctx is done, the program is interrupted once, and Run still returns its
// exit code.
func (c Command) Run(ctx context.Context) (int, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	// The launcher stops the program at EOF on this pipe, which also occurs if the caller is killed.
	controlReader, controlWriter, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer controlWriter.Close()
	launcher, err := c.startLauncher(controlReader)
	if err != nil {
		return 0, err
	}
	defer launcher.statusReader.Close()
	controlCtx, stop := context.WithCancel(ctx)
	defer stop()
	go c.sendControlMessages(controlCtx, controlWriter)
	return launcher.wait()
}

// sendControlMessages sends the launchRequest, and then lease renewals until ctx is done. It ignores write errors: a
// launcher that cannot read reports that itself, or has been killed.
func (c Command) sendControlMessages(ctx context.Context, pipe *os.File) {
	defer pipe.Close()
	encoder := json.NewEncoder(pipe)
	if c.LeaseRemaining == nil {
		_ = encoder.Encode(launchRequest{Command: c, LeaseRemaining: math.MaxInt64})
		<-ctx.Done()
		return
	}
	_ = encoder.Encode(launchRequest{Command: c, LeaseRemaining: c.LeaseRemaining()})
	const renewalsPerLease, minDelay = 8, 10 * time.Millisecond
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(c.LeaseRemaining()/renewalsPerLease, minDelay)):
			_ = encoder.Encode(c.LeaseRemaining())
		}
	}
}

type launcherProcess struct {
	process      *exec.Cmd
	statusReader *os.File
}

func (c Command) startLauncher(controlReader *os.File) (launcherProcess, error) {
	defer controlReader.Close()
	statusReader, statusWriter, err := os.Pipe()
	if err != nil {
		return launcherProcess{}, err
	}
	defer statusWriter.Close()
	process := &exec.Cmd{
		Path: c.Launcher, Args: []string{LauncherName}, Env: []string{"GOMAXPROCS=1", "GOGC=400"}, Dir: "/",
		Stdin: controlReader, Stdout: c.Stdout, Stderr: c.Stderr, ExtraFiles: []*os.File{statusWriter},
		// A Ctrl-C at the terminal, or a kill of the caller's group, is not for the launcher.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if c.LockFile != nil {
		process.ExtraFiles = append(process.ExtraFiles, c.LockFile)
	}
	if err := process.Start(); err != nil {
		statusReader.Close()
		return launcherProcess{}, fmt.Errorf("start the launcher: %w", err)
	}
	return launcherProcess{process, statusReader}, nil
}

func (l launcherProcess) wait() (int, error) {
	var lastStatus launcherStatus
	for decoder := json.NewDecoder(l.statusReader); ; {
		if decoder.Decode(&lastStatus) != nil {
			break
		}
	}
	err := l.process.Wait()
	switch {
	case lastStatus.LauncherError != "":
		return 0, errors.New(lastStatus.LauncherError)
	case lastStatus.StartError != "":
		return 0, &StartError{lastStatus.StartError}
	case l.process.ProcessState == nil || !l.process.ProcessState.Success():
		if lastStatus.PID > 0 {
			_ = syscall.Kill(-lastStatus.PID, syscall.SIGKILL)
		}
		return 0, fmt.Errorf("%w: %w", ErrLauncherLost, err)
	case err != nil:
		return 0, fmt.Errorf("copy the output: %w", err)
	case lastStatus.LeaseExpired && lastStatus.ExitCode != 0:
		return 0, ErrLeaseExpired
	}
	return lastStatus.ExitCode, nil
}
