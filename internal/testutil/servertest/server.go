// Package servertest runs the real `terrace server` as a child process on loopback.
package servertest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Options configures a server process.
type Options struct {
	// Command is the binary, preceded by any wrapper command.
	Command []string
	// Address is host:port. See FindFreeAddress.
	Address string
	// Env is added to this process's environment, without its TERRACE_* variables.
	Env []string
	// LogFile receives the server's output, and is appended to.
	LogFile string
}

// Server is a running server.
type Server struct {
	Options

	process *os.Process
	exited  chan struct{}
	exitErr error
}

// FindFreeAddress returns a loopback address that is currently unused.
func FindFreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

// Start returns when the server is ready. If the server exits first, the error includes its output.
func Start(ctx context.Context, options Options) (*Server, error) {
	logFile, err := os.OpenFile(options.LogFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	cmd := exec.Command(options.Command[0], slices.Concat(options.Command[1:], []string{"server"})...)
	inheritedEnv := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "TERRACE_") })
	cmd.Env = slices.Concat(inheritedEnv, []string{"TERRACE_LISTEN=" + options.Address}, options.Env)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = logFile, logFile, newSysProcAttr()
	server, startErrs := &Server{Options: options, exited: make(chan struct{})}, make(chan error)
	go func() {
		// Pdeathsig is sent when the parent thread exits, so no other goroutine may run on this thread.
		runtime.LockOSThread()
		err := cmd.Start()
		server.process = cmd.Process
		if startErrs <- err; err == nil {
			server.exitErr = cmd.Wait()
			close(server.exited)
		}
	}()
	if err := <-startErrs; err != nil {
		return nil, err
	}

	for server.GetStatusCode(ctx, "/readyz") != http.StatusOK {
		select {
		case <-server.exited:
			return nil, fmt.Errorf("the server exited (%w):\n%s", server.exitErr, server.ReadLog())
		case <-ctx.Done():
			server.Kill()
			return nil, fmt.Errorf("the server did not become ready (%w):\n%s", ctx.Err(), server.ReadLog())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return server, nil
}

// URL returns the base URL, without a trailing slash.
func (s *Server) URL() string { return "http://" + s.Address }

// PID returns the server's process ID.
func (s *Server) PID() int { return s.process.Pid }

// GetStatusCode returns the HTTP status of a GET request for path, or 0 if the request fails.
func (s *Server) GetStatusCode(ctx context.Context, path string) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL()+path, nil)
	if err != nil {
		return 0
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// ReadLog returns the server's output.
func (s *Server) ReadLog() string {
	text, _ := os.ReadFile(s.LogFile)
	return string(text)
}

// Terminate sends SIGTERM, and does not wait.
func (s *Server) Terminate() { _ = s.process.Signal(syscall.SIGTERM) }

// Exited returns a channel that is closed when the server exits.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Stop sends SIGTERM and returns the exit error. If ctx is done first, it kills the server.
func (s *Server) Stop(ctx context.Context) error {
	s.Terminate()
	select {
	case <-s.exited:
		return s.exitErr
	case <-ctx.Done():
		s.Kill()
		return errors.New("the server did not stop in time")
	}
}

// Kill sends SIGKILL and waits for the server to exit.
func (s *Server) Kill() {
	_ = s.process.Kill()
	<-s.exited
}
