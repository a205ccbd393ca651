// Command terrace plans and applies Terragrunt repositories from pull requests.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"terrace/runner"
)

// commands has one field for each subcommand, whose Run method takes the context.
type commands struct {
	Plan     planCommand     `cmd:"" group:"Local" help:"Plan the units that a change affects, as the server would for a pull request."`
	Affected affectedCommand `cmd:"" group:"Local" help:"List the units that a change affects, and why."`
	Graph    graphCommand    `cmd:"" group:"Local" help:"List the units and their dependencies."`
	Migrate  migrateCommand  `cmd:"" group:"Local" help:"Migrate from another bot."`

	Server serverCommand `cmd:"" group:"Server" help:"Receive webhooks, and plan and apply pull requests."`
	Setup  setupCommand  `cmd:"" group:"Server" help:"Set up Terrace's access to a forge."`
	Doctor doctorCommand `cmd:"" group:"Server" help:"Check the settings, database, forges, tools and sandbox."`

	Locks        locksCommand        `cmd:"" group:"Operations" help:"List the locks and their wait queues."`
	Unlock       unlockCommand       `cmd:"" group:"Operations" help:"Release a pull request's locks and discard its plans."`
	Runs         runsCommand         `cmd:"" group:"Operations" help:"List runs, or print the log of a run."`
	Freeze       freezeCommand       `cmd:"" group:"Operations" help:"Block new applies."`
	Unfreeze     unfreezeCommand     `cmd:"" group:"Operations" help:"End a freeze."`
	ErroredState erroredStateCommand `cmd:"" group:"Operations" help:"Print a state that an apply could not write to its backend."`
	RotateKey    rotateKeyCommand    `cmd:"" group:"Operations" help:"Re-encrypt all stored data with the newest key."`

	Version    versionCommand    `cmd:"" help:"Print the version."`
	Completion completionCommand `cmd:"" help:"Print a shell completion script."`
}

func main() {
	runner.Intercept()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	cli := kong.Parse(&commands{},
		kong.Name("terrace"),
		kong.Description("Plans and applies Terragrunt repositories from pull requests."),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	cli.FatalIfErrorf(cli.Run())
}
