package runner

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"terrace/runner/bundle"
	"terrace/runner/internal/cliflags"
)

const (
	remoteExecutionSummary = "The unit's workspace runs plans remotely, where they could be applied without review. " +
		"Set the workspace's execution mode to local."
	// defaultParallelism is the only value of -parallelism that remote execution accepts.
	defaultParallelism = 10
)

// preventRemoteRun returns the args of a plan such that a `cloud` block or a `remote` backend creates no remote run.
// Only the remote service knows a workspace's execution mode. OpenTofu and Terraform read it, and in remote mode they reject a
// custom -parallelism before they create the run. In local mode the flag does not affect the plan's content.
func (t tool) preventRemoteRun(args []string) ([]string, error) {
	backend, err := t.readBackend()
	if err != nil || backend.Type != "cloud" && backend.Type != "remote" {
		return args, err
	}
	parallelism := defaultParallelism - 1
	environmentArgs := strings.Fields(t.access.env["TF_CLI_ARGS"] + " " + t.access.env["TF_CLI_ARGS_plan"])
	flags := cliflags.Select(slices.Concat(environmentArgs, args), "parallelism")
	for _, flag := range flags {
		if value, err := strconv.Atoi(strings.TrimPrefix(flag, "-parallelism=")); err == nil && value > 0 && value != defaultParallelism {
			parallelism = value
		}
	}
	return appendFlags(args, "-parallelism="+strconv.Itoa(parallelism)), nil
}

// translateRemoteRunError replaces a plan's error with an actionable Failure if remote execution caused it.
func translateRemoteRunError(err error) error {
	if toolErr, ok := errors.AsType[*toolError](err); ok {
		for _, diagnostic := range []string{"Custom parallelism values are currently not supported", "Saved plans not allowed for workspaces"} {
			if strings.Contains(toolErr.stderr, diagnostic) {
				return &Failure{Summary: remoteExecutionSummary}
			}
		}
	}
	return err
}

// rejectRemotePlan fails if the plan file name in directory is a reference to a remote run.
// It covers a future version that accepts the flag which preventRemoteRun adds.
func rejectRemotePlan(directory *os.Root, name string) error {
	const headerSize = 256
	file, err := bundle.OpenRegular(directory, name)
	if err != nil {
		return err
	}
	defer file.Close()
	header, err := io.ReadAll(io.LimitReader(file, headerSize))
	if bytes.Contains(header, []byte(`"remote_plan_format"`)) {
		return &Failure{Summary: remoteExecutionSummary, Detail: "The plan created a remote run. Discard it in the workspace."}
	}
	return err
}
