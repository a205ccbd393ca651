package serverrules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/yamlfile"
	"terrace/internal/unit"
)

// Phase selects the plan or the apply credentials.
type Phase string

// The phases. Reading the outputs of a dependency uses PlanPhase.
const (
	PlanPhase  Phase = "plan"
	ApplyPhase Phase = "apply"
)

const (
	commandTimeout        = time.Minute
	maxCommandOutputBytes = 256 << 10
	reservedPrefix        = "TERRACE_"
)

// Credentials holds the environment variables for the runs of Units.
type Credentials struct {
	Units unit.Globs `yaml:"units"`
	Plan  *Variables `yaml:"plan"`
	Apply *Variables `yaml:"apply"`
}

// Variables holds static values, a command that prints NAME=value lines, or both.
type Variables struct {
	Env     map[string]string `yaml:"env,omitempty"`
	Command []string          `yaml:"command,omitempty"`
}

// CommandError reports that a credentials command failed or printed invalid output.
type CommandError struct {
	Program string
	Cause   error
	// Stderr may contain secrets. It is for the server log only, and Error omits it.
	Stderr string
}

func (e *CommandError) Error() string {
	return fmt.Sprintf("the credentials command %s failed: %v", e.Program, e.Cause)
}

func (e *CommandError) Unwrap() error { return e.Cause }

// ResolveCredentials returns the NAME=value variables of the first entry that covers the unit in dir. If matched is
// true, the unit must receive no other credentials.
func (c *Config) ResolveCredentials(
	ctx context.Context, host, repoName string, dir unit.Dir, phase Phase,
) (env []string, matched bool, err error) {
	entries := c.mergeEntries(host, repoName).Credentials
	i := slices.IndexFunc(entries, func(entry Credentials) bool { return entry.Units.Covers(dir) })
	if i < 0 {
		return nil, false, nil
	}
	variables := entries[i].Plan
	if phase == ApplyPhase {
		variables = entries[i].Apply
	}
	values := map[string]string{}
	maps.Copy(values, variables.Env)
	if len(variables.Command) > 0 {
		unitEnv := []string{"TERRACE_REPO=" + host + "/" + repoName, "TERRACE_UNIT=" + string(dir), "TERRACE_PHASE=" + string(phase)}
		commandValues, err := c.runCredentialsCommand(ctx, variables.Command, unitEnv)
		if err != nil {
			return nil, true, err
		}
		maps.Copy(values, commandValues)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, name+"="+values[name])
	}
	return env, true, nil
}

var (
	errCommandTimeout = fmt.Errorf("timed out after %s", commandTimeout)
	errOutputTooLarge = fmt.Errorf("its output is more than %d KiB", maxCommandOutputBytes>>10)
	errNoOutput       = errors.New("its output has no variables")
)

func (c *Config) runCredentialsCommand(ctx context.Context, command, unitEnv []string) (map[string]string, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, errCommandTimeout)
	defer cancel()

	stdout, stderr := &cappedBuffer{stop: stop}, &cappedBuffer{stop: stop}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, stdout, stderr
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, reservedPrefix) }), unitEnv...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second

	err := cmd.Run()
	values, parseErr := parseVariables(stdout.text.String())
	if err := cmp.Or(context.Cause(ctx), err, parseErr); err != nil {
		return nil, &CommandError{Program: command[0], Cause: err, Stderr: stderr.text.String()}
	}
	return values, nil
}

type cappedBuffer struct {
	text bytes.Buffer
	stop context.CancelCauseFunc
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxCommandOutputBytes {
		b.stop(errOutputTooLarge)
		return 0, errOutputTooLarge
	}
	b.text.Write(data)
	return len(data), nil
}

// parseVariables parses NAME=value lines. Its errors never contain a line, which may be a secret.
func parseVariables(output string) (map[string]string, error) {
	values := map[string]string{}
	for i, line := range strings.Split(strings.TrimPrefix(output, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		if !found || !isValidEnvName(name) {
			return nil, fmt.Errorf("line %d of its output is not NAME=value, or sets a %s variable", i+1, reservedPrefix)
		}
		if lastIndex := len(value) - 1; lastIndex > 0 && value[0] == value[lastIndex] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1:lastIndex]
		}
		values[name] = value
	}
	if len(values) == 0 {
		return nil, errNoOutput
	}
	return values, nil
}

func isValidEnvName(name string) bool {
	const allowedChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	return name != "" && strings.Trim(name, allowedChars) == "" && !strings.HasPrefix(name, reservedPrefix)
}

func checkCredentials(entry *Credentials, pos yamlfile.Position) error {
	return yamlfile.FirstError(
		repoconfig.CheckGlobs(entry.Units, pos.Key("units")),
		checkVariables(entry.Plan, pos.Key("plan")),
		checkVariables(entry.Apply, pos.Key("apply")),
	)
}

func checkVariables(v *Variables, pos yamlfile.Position) error {
	if v == nil {
		return pos.Errorf("set env or command, or {} for no credentials")
	}
	for _, name := range slices.Sorted(maps.Keys(v.Env)) {
		if !isValidEnvName(name) {
			return pos.Key("env").Errorf("%q is an invalid or reserved variable name", name)
		}
	}
	if v.Command != nil && (len(v.Command) == 0 || v.Command[0] == "") {
		return pos.Key("command").Errorf("expected a program and its arguments as a list")
	}
	return nil
}
