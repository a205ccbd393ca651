package sandbox

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// File descriptors that a launcher inherits in addition to stdin, stdout and stderr.
const (
	statusFD   = 3
	lockFileFD = 4
)

// Launch is the launcher's entry point. It runs the Command that it reads from stdin.
func Launch() {
	syscall.CloseOnExec(statusFD)
	syscall.CloseOnExec(lockFileFD)
	// Catch these signals instead of ignoring them, because the program would inherit an ignored disposition.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)

	encoder := json.NewEncoder(os.NewFile(statusFD, "report"))
	var leaseExpired atomic.Bool
	code, err := superviseProgram(func(pid int) { _ = encoder.Encode(launcherStatus{PID: pid}) }, &leaseExpired)
	finalStatus := launcherStatus{ExitCode: code, LeaseExpired: leaseExpired.Load()}
	if startErr, ok := errors.AsType[*StartError](err); ok {
		finalStatus.StartError = startErr.Cause
	} else if err != nil {
		finalStatus.LauncherError = err.Error()
	}
	_ = encoder.Encode(finalStatus) // The caller may have exited.
}

func superviseProgram(onStart func(pid int), leaseExpired *atomic.Bool) (int, error) {
	decoder := json.NewDecoder(os.Stdin)
	var request launchRequest
	if err := errors.Join(decoder.Decode(&request), ProtectProcess(), adoptOrphans()); err != nil {
		return 0, err
	}
	var relays sync.WaitGroup
	callerStalled := make(chan struct{})
	pid, err := request.Command.spawn(&relays, callerStalled)
	if err != nil {
		return 0, err
	}
	onStart(pid)
	go func() {
		leaseExpired.Store(waitForStop(decoder, request.LeaseRemaining, callerStalled))
		request.Command.stop(pid)
	}()

	code, err := reapUntilExit(pid)
	killDescendants(pid)
	waitForRelays(&relays)
	return code, err
}

func (c Command) spawn(relays *sync.WaitGroup, callerStalled <-chan struct{}) (int, error) {
	devNull, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer devNull.Close()
	files := []uintptr{devNull.Fd()}
	for _, destination := range []*os.File{os.Stdout, os.Stderr} {
		reader, writer, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		defer writer.Close()
		files = append(files, writer.Fd())
		relays.Go(func() { relayOutput(destination, reader, callerStalled) })
	}

	var pid int
	start := func() error {
		// In its own session, the program has no controlling terminal to prompt on or inject input into.
		attributes := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}}
		if pid, err = syscall.ForkExec(c.Path, c.Args, attributes); err != nil {
			return &StartError{c.Args[0] + ": " + err.Error()}
		}
		return nil
	}
	if c.Policy == nil {
		err = start()
	} else {
		err = startConfined(*c.Policy, start)
	}
	return pid, err
}

// relayOutput copies reader to writer, and keeps draining reader after the caller has exited or stalled. Otherwise a
// broken pipe would kill the program, or a full pipe would block it, before it saved its state.
func relayOutput(writer io.Writer, reader io.Reader, callerStalled <-chan struct{}) {
	go func() {
		<-callerStalled
		_, _ = io.Copy(io.Discard, reader)
	}()
	_, _ = io.Copy(writer, reader)
	_, _ = io.Copy(io.Discard, reader)
}

// waitForRelays times out after a minute, because a pipe may have been passed to a process outside the run.
func waitForRelays(relays *sync.WaitGroup) {
	done := make(chan struct{})
	go func() {
		relays.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(time.Minute):
	}
}

// waitForStop returns when the control pipe closes or the lease expires. A healthy caller closes the pipe around the
// expiry; if it does not within a second, callerStalled is closed.
func waitForStop(decoder *json.Decoder, remaining time.Duration, callerStalled chan<- struct{}) (leaseExpired bool) {
	leaseTimer, pipeClosed := time.NewTimer(remaining), make(chan struct{})
	go func() {
		defer close(pipeClosed)
		for decoder.Decode(&remaining) == nil {
			leaseTimer.Reset(remaining)
		}
	}()
	select {
	case <-pipeClosed:
		return false
	case <-leaseTimer.C:
	}
	go func() {
		select {
		case <-pipeClosed:
		case <-time.After(time.Second):
			close(callerStalled)
		}
	}()
	return true
}

func (c Command) stop(pid int) {
	target := pid
	if c.InterruptGroup {
		target = -pid
	}
	_ = syscall.Kill(target, syscall.SIGINT)
	if c.AbortStalledConnections {
		// The interval leaves time for the retries of several writes.
		const checksPerGracePeriod = 60
		time.AfterFunc(c.GracePeriod/2, func() { abortStalledConnections(pid, c.GracePeriod/checksPerGracePeriod) })
	}
	time.Sleep(c.GracePeriod)
	_ = syscall.Kill(-pid, syscall.SIGKILL)
}

// reapUntilExit waits for pid and returns its exit code, reaping orphans in the meantime.
func reapUntilExit(pid int) (int, error) {
	for {
		var waitStatus syscall.WaitStatus
		reapedPID, err := syscall.Wait4(-1, &waitStatus, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return 0, os.NewSyscallError("wait4", err)
		case reapedPID == pid && waitStatus.Signaled():
			return 128 + int(waitStatus.Signal()), nil
		case reapedPID == pid:
			return waitStatus.ExitStatus(), nil
		}
	}
}

// killDescendants kills the process group, and then each generation of descendants as it is reparented to the launcher.
func killDescendants(groupID int) {
	_ = syscall.Kill(-groupID, syscall.SIGKILL)
	for {
		reapedPID, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if reapedPID == 0 {
			for _, pid := range listChildren() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			time.Sleep(time.Millisecond)
		}
	}
}
