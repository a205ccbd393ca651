// Package local implements execution.Executor with child processes of this one.
package local

import (
	"context"

	"terrace/runner"
)

// Executor executes runs on this machine, where they call their runner.Server directly.
type Executor struct {
	Runner *runner.Runner
}

// Execute implements execution.Executor.
func (e Executor) Execute(ctx context.Context, spec runner.RunSpec, server runner.Server) (runner.Result, error) {
	return e.Runner.Run(ctx, spec, server)
}

// ExecuteCheck implements execution.Executor.
func (e Executor) ExecuteCheck(ctx context.Context, spec runner.CheckSpec) (runner.CheckResult, error) {
	return e.Runner.RunCheck(ctx, spec)
}
