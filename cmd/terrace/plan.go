package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"terrace/internal/api"
	"terrace/internal/command"
	"terrace/internal/git"
	"terrace/internal/localplan"
	"terrace/internal/render"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/runner"
)

type planCommand struct {
	changeFlags `embed:""`

	Dir         []string `short:"d" sep:"none" help:"Also plan these units, even if unaffected: a path from the repository's root, or a glob." placeholder:"PATH"`
	Markdown    bool     `help:"Write the pull request comment as Markdown." xor:"format"`
	JSON        bool     `help:"Write JSON." xor:"format"`
	Parallelism int      `help:"Number of concurrent plans. The default is two for each CPU." placeholder:"N"`
	Tool        string   `env:"TERRACE_TOOL" enum:",tofu,terraform" default:"" help:"Either tofu or terraform, for units that specify neither."`
}

var errPlanFailed = errors.New("not every unit could be planned")

// Run plans the change with the user's credentials, in copies of the checkout.
func (c *planCommand) Run(ctx context.Context) (err error) {
	options, err := c.buildOptions(ctx)
	if err != nil {
		return err
	}
	cacheDir, err := lockCacheDir()
	if err != nil {
		return err
	}
	defer cacheDir.Close()
	const providerCacheBytes = 10 << 30
	options.Runner, err = runner.New(ctx, runner.Options{
		DataDir: cacheDir.Name(), Env: os.Environ(), Tool: c.Tool, TerragruntOptional: true, ProviderCacheLimit: providerCacheBytes,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, options.Runner.Close()) }()

	progress := newProgress(os.Stderr)
	options.OnProgress, options.Parallelism, options.MachineReadable = progress.update, c.Parallelism, c.JSON
	if c.Parallelism <= 0 {
		options.Parallelism = 2 * runtime.GOMAXPROCS(0)
	}
	rolloutView, err := localplan.Plan(ctx, options)
	progress.clear()
	if err != nil {
		return err
	}
	if err := c.writeRollout(os.Stdout, rolloutView); err != nil {
		return err
	}
	if status, _ := render.BuildStatuses(rolloutView); status.State == render.StatusFailure {
		return errPlanFailed
	}
	return nil
}

func (c *planCommand) buildOptions(ctx context.Context) (options localplan.Options, err error) {
	change, err := c.openChange(ctx, ".")
	if err != nil {
		return options, err
	}
	if options.Change, err = change.mergeHead(ctx); err != nil {
		return options, err
	}
	options.Origin, options.Planner = getOriginURL(ctx, options.Repo), newLocalPlanner()
	if len(c.Dir) == 0 {
		return options, nil
	}
	inventory, err := options.Planner.BuildInventory(ctx, options.Repo, options.Query.Head)
	if err != nil {
		return options, err
	}
	var selection command.Command
	for _, dir := range c.Dir {
		selection.Dirs = append(selection.Dirs, string(unit.CleanDir(dir)))
	}
	options.Query.Include, err = selection.Select(inventory.ListUnitIDs(), nil)
	return options, err
}

// getOriginURL returns the URL of the origin remote without credentials, for configurations that read it from git.
func getOriginURL(ctx context.Context, repo git.Repo) string {
	remote, _ := repo.Run(ctx, "config", "remote.origin.url") // The remote is optional.
	if remoteURL, err := url.Parse(remote); err == nil && remoteURL.Scheme != "ssh" {
		remoteURL.User = nil
		return remoteURL.String()
	}
	return remote
}

// lockCacheDir opens and exclusively locks the directory that caches providers and checkouts.
func lockCacheDir() (*os.File, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	cacheDir, err := runner.LockDataDir(filepath.Join(root, "terrace"))
	if errors.Is(err, runner.ErrDataDirInUse) {
		return nil, fmt.Errorf("%w: wait for the other `terrace plan` to finish", err)
	}
	return cacheDir, err
}

func (c *planCommand) writeRollout(out io.Writer, rolloutView view.Rollout) (err error) {
	switch {
	case c.JSON:
		err = writeJSON(out, api.NewRollout(rolloutView))
	case c.Markdown:
		_, err = fmt.Fprintln(out, render.FormatComment(rolloutView, math.MaxInt32))
	default:
		_, err = io.WriteString(out, render.FormatTerminal(rolloutView))
	}
	return err
}
