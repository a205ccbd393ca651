package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// Setting is a git configuration variable.
type Setting struct{ Key, Value string }

// BuildConfigEnv returns the variables to append to environ to add settings to git's configuration. Unlike `-c`, they
// do not appear in process arguments.
func BuildConfigEnv(environ []string, settings ...Setting) []string {
	count := 0
	for _, variable := range environ {
		if value, ok := strings.CutPrefix(variable, "GIT_CONFIG_COUNT="); ok {
			count, _ = strconv.Atoi(value)
		}
	}
	var variables []string
	for _, setting := range settings {
		variables = append(variables,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting.Key),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting.Value))
		count++
	}
	return append(variables, "GIT_CONFIG_COUNT="+strconv.Itoa(count))
}

func withConfig(repo git.Repo, settings ...Setting) git.Repo {
	return withEnv(repo, BuildConfigEnv(slices.Concat(os.Environ(), repo.Env), settings...)...)
}

func withEnv(repo git.Repo, variables ...string) git.Repo {
	repo.Env = slices.Concat(repo.Env, variables)
	return repo
}

// runGit returns git's complete stdout, also when git fails. When ctx is done, git receives SIGTERM so that it can
// remove its lock files, and a hung transport process is not awaited.
func runGit(ctx context.Context, repo git.Repo, stdin string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := repo.Command(ctx, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay) && ctx.Err() == nil:
		return out, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("git %s: %w", args[0], ctx.Err())
	default:
		return out, fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
}

// isExitCodeOne reports whether err is exit status 1, which git uses for "no result" and "conflict".
func isExitCodeOne(err error) bool {
	exitErr, ok := errors.AsType[*exec.ExitError](err)
	return ok && exitErr.ExitCode() == 1
}

const sha1Length, sha256Length = 40, 64

func isObjectID(text string) bool {
	return (len(text) == sha1Length || len(text) == sha256Length) && strings.Trim(text, "0123456789abcdef") == ""
}

// validateIDs rejects anything but full commit IDs, to keep options and revision expressions out of git's arguments.
func validateIDs(commits ...gitid.Commit) error {
	for _, commit := range commits {
		if !isObjectID(string(commit)) {
			return fmt.Errorf("%q is not a full commit id", commit)
		}
	}
	return nil
}
