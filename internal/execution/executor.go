// Package execution is the server side of a run. A [Coordinator] builds the run's runner.RunSpec, passes it to an
// [Executor], responds to the run's requests, and evaluates its result. The server and the CLI share it. On the server,
// a [Dispatcher] first loads the run's source, credentials and policies.
package execution

import (
	"context"

	"terrace/runner"
)

// Executor runs repository code in isolation from the server. It is safe for concurrent use.
type Executor interface {
	// Execute executes spec, with server handling the run's requests. It returns once all of the run's processes have
	// exited, also if ctx is cancelled. The result is valid even if there is an error, and the caller must close it. The
	// error wraps a *runner.Failure if the repository's code caused it, or the error of server that failed the run.
	Execute(ctx context.Context, spec runner.RunSpec, server runner.Server) (runner.Result, error)
	// ExecuteCheck executes spec without credentials. A non-zero exit code is not an error.
	ExecuteCheck(ctx context.Context, spec runner.CheckSpec) (runner.CheckResult, error)
}
