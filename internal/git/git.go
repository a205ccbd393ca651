// Package git runs git commands and reads trees from the object store.
package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Repo is a repository on disk, bare or not.
type Repo struct {
	Dir string
	// Env is appended to the process environment.
	Env []string
}

// Command returns a git command with prompts and hooks disabled.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	safetyArgs := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(safetyArgs, args)...)
	cmd.Dir = r.Dir
	cmd.Env = slices.Concat(os.Environ(), []string{"GIT_TERMINAL_PROMPT=0", "LC_ALL=C"}, r.Env)
	return cmd
}

// Run runs git with args and returns its stdout without the trailing newline, even on error.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
