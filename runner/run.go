package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/runner/internal/checkout"
	"terrace/runner/internal/providers"
	"terrace/runner/internal/toolchain"
	"terrace/runner/modules"
	"terrace/runner/sandbox"
)

// run is the execution of one command on one unit, from checkout until its last process exits.
type run struct {
	runner *Runner
	spec   RunSpec
	server Server
	result Result

	// The remaining fields are valid during withCheckout.
	source    git.Repo
	tools     toolchain.Tools
	checkout  *checkout.Checkout
	root      *os.Root
	providers *providers.Lease
	modules   *modules.Lease
	masker    *masker
	log       *runLog
	// access applies to the unit's own processes.
	access access
	// verifiedByDir maps a working directory to its verifiedProviders.
	verifiedByDir sync.Map
	// implicitBackends maps a working directory to whether its latest `init` configured no backend.
	implicitBackends sync.Map
	// initCreatedPaths is the set of repository paths that `init` created directly in a data directory.
	initCreatedPaths sync.Map
	// lfsFiles maps the repository path of each Git LFS file to whether it was fetched.
	lfsFiles map[string]bool
	// lastSession is the latest session that ran to completion.
	lastSession *session

	mutex sync.Mutex
	// mayHaveOrphans means that a launcher was killed, so a process may still be running.
	mayHaveOrphans bool
	hooks          []HookOutput
}

// Run executes spec. An error that the repository's code or an external program caused is a [*Failure]. The result is
// valid even if there is an error.
func (r *Runner) Run(ctx context.Context, spec RunSpec, server Server) (Result, error) {
	r.activeRuns.Add(1)
	defer r.activeRuns.Done()

	currentRun := &run{runner: r, spec: spec, server: server}
	err := currentRun.execute(ctx)
	return currentRun.result, err
}

func (r *run) execute(ctx context.Context) error {
	switch kind := r.spec.Kind; {
	case kind == LineageRun:
		return r.readLineage(ctx)
	case kind != PlanRun && kind != ApplyRun:
		return fmt.Errorf("unknown run kind %q (expected %q, %q or %q)", kind, PlanRun, ApplyRun, LineageRun)
	case r.spec.Operation.Kind != "":
		return r.runOperation(ctx)
	case kind == PlanRun:
		return r.createPlan(ctx)
	default:
		return r.applyPlan(ctx)
	}
}

// withCheckout checks out the run's commit, calls action, and cleans up.
func (r *run) withCheckout(ctx context.Context, action func(context.Context) error) error {
	var err error
	r.tools, err = r.runner.toolchain.Resolve(ctx, r.runner.withDefaultTool(r.spec.Unit))
	if unavailableErr, ok := errors.AsType[*toolchain.UnavailableError](err); ok {
		return &Failure{Summary: unavailableErr.Error()}
	}
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	if r.source, err = r.server.FetchSource(ctx); err != nil {
		return fmt.Errorf("fetch commit %s: %w", r.spec.Commit.Short(), err)
	}
	r.checkout, err = r.runner.checkouts.Acquire(ctx, checkout.Request{
		Repository: r.spec.Repository, Unit: r.spec.Unit.ID, PlannedRoot: r.spec.Manifest.Checkout,
		Source: r.source, Commit: r.spec.Commit, Origin: r.spec.Origin,
	})
	if err != nil {
		return err
	}
	r.masker = r.runner.newMasker(r.checkout.Root, r.checkout.Dir)
	r.masker.addSecret(r.spec.ModuleCredentials.Token)
	r.log = &runLog{masker: r.masker, write: r.server.WriteLog}
	r.providers, r.modules = r.runner.providers.NewLease(), r.runner.modules.NewLease(r.spec.ModuleCredentials)
	defer r.close()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	return r.reportDependencies(ctx, r.explainMissingLFSFile(action(ctx)))
}

func (r *run) prepare(ctx context.Context) error {
	var err error
	if r.root, err = os.OpenRoot(r.checkout.Root); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(r.runPath("bin"), 0o700), os.Mkdir(r.runPath("plan"), 0o700)); err != nil {
		return err
	}
	if err := os.Symlink(r.runner.options.SelfPath, r.shimPath()); err != nil {
		return err
	}
	if r.access, err = r.newAccess(r.checkout.Dir, r.spec.Credentials); err != nil {
		return err
	}
	r.maskEnvironment()
	if err := r.fetchSubmodules(ctx); err != nil {
		return err
	}
	if err := r.fetchLFSObjects(ctx); err != nil {
		return err
	}
	if err := r.generateStack(ctx); err != nil {
		return err
	}
	r.inspectGeneratedConfig()
	if dir, err := filepath.EvalSymlinks(r.unitDir()); err != nil || dir != r.unitDir() || !sandbox.ContainsPath(r.checkout.Root, dir) {
		return &Failure{Summary: fmt.Sprintf("The commit has no directory %s.", r.spec.Unit.Dir())}
	}
	return nil
}

// newAccess extends Runner.newAccess with the checkout, the toolchain and the caches.
func (r *run) newAccess(dir string, credentials Credentials) (access, error) {
	a, err := r.runner.newAccess(dir, credentials)
	if err != nil {
		return a, err
	}
	env, err := r.runner.providers.BuildEnv(a.env.toPairs())
	if err != nil {
		a.close()
		return a, err
	}
	r.masker.addVariables(parseEnvironment(credentials.Env))
	readablePaths := slices.Concat(r.runner.providers.ListReadablePaths(),
		[]string{r.runner.dataPath("tools"), r.runPath("bin"), r.runPath("plan")})
	return a.withEnv(parseEnvironment(r.modules.BuildEnv(env))).withPaths(readablePaths, r.checkout.Root), nil
}

// close ignores errors: the run's result stands, and leftover files are removed by the unit's next run or by
// CleanCheckouts.
func (r *run) close() {
	r.providers.Close()
	r.modules.Close()
	r.access.close()
	if r.root != nil {
		r.root.Close()
	}
	if r.mayHaveOrphans {
		_ = r.checkout.Discard()
	} else {
		_ = r.checkout.Release()
	}
}

// runPath returns a path in the run's directory, outside the repository.
func (r *run) runPath(elements ...string) string {
	return filepath.Join(r.checkout.Dir, filepath.Join(elements...))
}

func (r *run) shimPath() string { return r.runPath("bin", string(r.tools.Engine.Name)) }

func (r *run) planFile() string { return r.runPath("plan", "tfplan") }

func (r *run) unitDir() string { return r.resolveDir(r.spec.Unit.Dir()) }

// resolveDir returns the absolute path of dir in the checkout.
func (r *run) resolveDir(dir unit.Dir) string { return filepath.Join(r.checkout.Root, string(dir)) }

// toRepoPath returns path relative to the repository root, and whether it is inside the checkout.
func (r *run) toRepoPath(path string) (string, bool) {
	relativePath, err := filepath.Rel(r.checkout.Root, path)
	return relativePath, err == nil && filepath.IsLocal(relativePath)
}

// process is a program to run in the sandbox.
type process struct {
	path string
	// args start with the program's name.
	args   []string
	dir    string
	access access
	// interruptOnlyLeader does not send the interrupt to child processes: OpenTofu and Terraform stop their own
	// providers.
	interruptOnlyLeader bool
	stdout, stderr      io.Writer
	leaseRemaining      func() time.Duration
	// abortStalledConnections is as in [sandbox.Command].
	abortStalledConnections bool
}

// exec runs p and returns its exit code. If p failed and ctx is done, it also returns ctx.Err().
func (r *Runner) exec(ctx context.Context, p process, lock *os.File) (int, error) {
	command := sandbox.Command{
		Launcher: r.options.SelfPath, Path: p.path, Args: p.args, Env: p.access.env.toPairs(), Dir: p.dir,
		GracePeriod: r.options.GracePeriod, InterruptGroup: !p.interruptOnlyLeader, Stdout: p.stdout, Stderr: p.stderr,
		LockFile: lock, LeaseRemaining: p.leaseRemaining, AbortStalledConnections: p.abortStalledConnections,
	}
	if r.options.Sandbox {
		command.Policy = &p.access.policy
	}
	code, err := command.Run(ctx)
	for _, output := range []io.Writer{p.stdout, p.stderr} {
		if closer, ok := output.(io.Closer); ok {
			closer.Close()
		}
	}
	if startErr, ok := errors.AsType[*sandbox.StartError](err); ok {
		return 0, &Failure{Summary: "Could not start " + filepath.Base(startErr.Cause)}
	}
	if err == nil && code != 0 {
		err = ctx.Err()
	}
	return code, err
}

func (r *run) exec(ctx context.Context, p process) (int, error) {
	p.leaseRemaining = r.server.LeaseRemaining
	code, err := r.runner.exec(ctx, p, r.checkout.Lock)
	if errors.Is(err, sandbox.ErrLauncherLost) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.mayHaveOrphans = true
	}
	return code, err
}
