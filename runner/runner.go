// Package runner plans or applies one unit, without a database or forge. A run takes a [RunSpec], makes its requests
// to a [Server], and returns a [Result].
//
// Terragrunt is configured with a shim instead of OpenTofu or Terraform. The shim forwards each call to the runner,
// which responds itself or starts the real binary as a sibling of Terragrunt. The runner therefore gets that binary's
// output and exit code, interrupts it directly, and can give it different permissions and credentials than Terragrunt.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/runner/internal/checkout"
	"terrace/runner/internal/providers"
	"terrace/runner/internal/toolchain"
	"terrace/runner/modules"
	"terrace/runner/sandbox"
)

const defaultGracePeriod = 2 * time.Minute

// Options are the operator's settings.
type Options struct {
	// DataDir is unreadable to runs, except for their own checkout and the caches.
	DataDir string
	// SelfPath is a binary that calls Intercept first. Empty means the current executable.
	SelfPath string
	// Env is the operator's environment.
	Env []string
	// Sandbox confines runs with Landlock.
	Sandbox bool
	// WritablePaths are additional directories that runs may write to.
	WritablePaths []string
	// HiddenPaths are files and directories that runs may not read.
	HiddenPaths []string
	// Secrets are masked in all output.
	Secrets []string
	// GracePeriod is the time between interrupting a process and killing it. Zero means two minutes.
	GracePeriod time.Duration
	// Tool is the default binary for units: "tofu", "terraform", or empty for whichever is installed.
	Tool string
	// TerragruntOptional lets New succeed if Terragrunt is not installed.
	TerragruntOptional bool
	// ProviderCacheLimit is in bytes.
	ProviderCacheLimit int64
	// ToolMirror is the base URL that replaces the download sites of Terragrunt, OpenTofu and Terraform.
	ToolMirror string
	// ModuleSSHKeyFile and ModuleKnownHostsFile are for modules fetched over SSH.
	ModuleSSHKeyFile     string
	ModuleKnownHostsFile string
}

// Runner executes runs concurrently.
type Runner struct {
	options      Options
	operatorEnv  environment
	checkouts    checkout.Pool
	toolchain    *toolchain.Toolchain
	providers    *providers.Cache
	modules      *modules.Cache
	activeRuns   sync.WaitGroup
	pointerFiles *lru.Cache[gitid.Commit, []pointerFile]
}

// New checks the toolchain and the sandbox, and opens the caches.
func New(ctx context.Context, options Options) (*Runner, error) {
	options, err := options.normalize()
	if err != nil {
		return nil, err
	}
	if options.Sandbox {
		if err := sandbox.CheckAvailable(); err != nil {
			return nil, fmt.Errorf("runs cannot be sandboxed, as %w. Use Linux 5.19 or later with Landlock on, "+
				"or set TERRACE_SANDBOX=off to let runs read Terrace's own secrets", err)
		}
		if err := ProtectProcess(); err != nil {
			return nil, err
		}
	}
	r := &Runner{options: options, operatorEnv: parseEnvironment(options.Env)}
	r.checkouts = checkout.Pool{Dir: r.dataPath(checkoutsDirName)}
	r.pointerFiles, _ = lru.New[gitid.Commit, []pointerFile](lfsCacheSize) // It fails only for a size below 1.
	r.toolchain = toolchain.New(toolchain.Options{Dir: r.dataPath("tools"), Path: r.operatorEnv["PATH"], Mirror: options.ToolMirror})
	probeSpec := unit.Spec{Kind: unit.Terragrunt}
	if options.TerragruntOptional {
		probeSpec.Kind = unit.RootModule
	}
	if _, err := r.toolchain.Resolve(ctx, r.withDefaultTool(probeSpec)); err != nil {
		return nil, fmt.Errorf("terragrunt, and tofu or terraform, must be on PATH: %w", err)
	}
	if err := r.prepareScratch(time.Hour); err != nil {
		return nil, err
	}
	r.providers, err = providers.Open(providers.Options{
		Dir: r.dataPath("providers"), MaxBytes: options.ProviderCacheLimit, Environ: options.Env,
	})
	if err != nil {
		return nil, err
	}
	r.modules, err = modules.Open(modules.Options{
		Dir: r.dataPath("modules"), SSHKeyFile: options.ModuleSSHKeyFile, KnownHostsFile: options.ModuleKnownHostsFile,
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// normalize applies the defaults, creates missing directories and makes every path absolute.
func (o Options) normalize() (Options, error) {
	if o.DataDir == "" {
		return o, errors.New("the runner needs a data directory")
	}
	o.GracePeriod = cmp.Or(o.GracePeriod, defaultGracePeriod)
	var err error
	if o.SelfPath == "" {
		if o.SelfPath, err = os.Executable(); err != nil {
			return o, err
		}
	}
	if err := os.MkdirAll(o.DataDir, 0o700); err != nil {
		return o, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return o, err
	}
	o.SelfPath = resolvePath(cwd, o.SelfPath)
	o.WritablePaths = resolvePaths(cwd, o.WritablePaths)
	for _, dir := range o.WritablePaths {
		// Landlock can only grant access to existing paths.
		if _, err := os.Stat(dir); err != nil && os.MkdirAll(dir, 0o700) != nil {
			return o, fmt.Errorf("a writable directory for runs is missing and cannot be created: %w", err)
		}
	}
	o.HiddenPaths = resolvePaths(cwd, append([]string{o.ModuleSSHKeyFile}, o.HiddenPaths...))
	// Terragrunt derives its cache names from resolved paths.
	o.DataDir, err = filepath.EvalSymlinks(resolvePath(cwd, o.DataDir))
	return o, err
}

func resolvePath(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func resolvePaths(base string, paths []string) []string {
	var absolutePaths []string
	for _, path := range paths {
		if path != "" {
			absolutePaths = append(absolutePaths, resolvePath(base, path))
		}
	}
	return absolutePaths
}

func (r *Runner) dataPath(name string) string { return filepath.Join(r.options.DataDir, name) }

func (r *Runner) withDefaultTool(spec unit.Spec) unit.Spec {
	if spec.Binary == "" && spec.Versions.OpenTofu == "" && spec.Versions.Terraform == "" {
		spec.Binary = r.options.Tool
	}
	return spec
}

// Close waits for all runs to finish. Cancel their contexts first to stop them early.
func (r *Runner) Close() error {
	r.activeRuns.Wait()
	return r.modules.Close()
}

// IsCheckoutLocked reports whether a process on this machine uses the path of unitID in repository, which is a
// RunSpec.Repository. A run of that unit would wait for it.
func (r *Runner) IsCheckoutLocked(repository string, unitID unit.ID) bool {
	return r.checkouts.IsLocked(repository, unitID)
}

// CleanCheckouts removes the checkouts of a killed server and expired spare trees. It passes the errored.tfstate of
// each run that has a RunSpec.ID to saveState, on every call until saveState succeeds.
func (r *Runner) CleanCheckouts(saveState func(runID string, state []byte) error) error {
	return errors.Join(r.checkouts.Prune(), r.checkouts.DrainRecoveredFiles(saveState))
}

// Prune removes the modules, tools and scratch files that no run has used for maxIdle, which must be longer than any run.
func (r *Runner) Prune(ctx context.Context, maxIdle time.Duration) error {
	return errors.Join(r.modules.Prune(ctx, maxIdle), r.toolchain.Prune(maxIdle), r.prepareScratch(maxIdle))
}

// ProviderStats returns the hits and misses of the provider cache since startup.
func (r *Runner) ProviderStats() (hits, misses int64) {
	stats := r.providers.Stats()
	return stats.Hits, stats.Misses
}

// ModuleStats returns the hits and misses of the module cache since startup.
func (r *Runner) ModuleStats() (hits, misses int64) { return r.modules.Stats() }

// ToolStats returns the hits and misses of the toolchain cache since startup.
func (r *Runner) ToolStats() (hits, misses int64) { return r.toolchain.Stats() }
