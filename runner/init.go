package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"terrace/runner/internal/providers"
	"terrace/runner/internal/shim"
)

// initProcessName is the argv[0] with which the runner starts its own binary to execute runInit.
const initProcessName = "terrace-init"

func buildInitArgs(enginePath string, isOpenTofu bool, args []string) []string {
	return append([]string{initProcessName, enginePath, strconv.FormatBool(isOpenTofu)}, args...)
}

// runInit runs `init` with providers from the runner's cache and returns the exit code. It accesses the run's files, so
// it executes in the run's sandbox.
func runInit() int {
	// The child receives the same interrupt; wait for it to exit.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	enginePath, isOpenTofu, args := os.Args[1], os.Args[2] == "true", os.Args[3:]
	dir, err := syscall.Getwd()
	if err == nil {
		err = providers.Init(ctx, providers.InitCall{
			Dir: dir, DataDir: os.Getenv("TF_DATA_DIR"), Args: args, IsOpenTofu: isOpenTofu, Stdout: os.Stdout, Stderr: os.Stderr,
			Run: func(ctx context.Context, args []string, stdout, stderr io.Writer) error {
				command := exec.CommandContext(ctx, enginePath, args...)
				command.Stdout, command.Stderr, command.Cancel = stdout, stderr, nil
				return command.Run()
			},
			FetchProviders: shim.RequestProviders,
		})
	}
	if err == nil {
		return 0
	}
	if _, isExitError := errors.AsType[*exec.ExitError](err); !isExitError {
		fmt.Fprintln(os.Stderr, "Error:", err)
	}
	return 1
}
