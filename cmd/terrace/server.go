package main

import (
	"context"
	"os"

	"terrace/internal/config"
	"terrace/internal/git"
	"terrace/internal/server"
)

type serverCommand struct {
	config.Server `embed:""`
}

// Run serves until ctx is cancelled.
func (c *serverCommand) Run(ctx context.Context) error {
	if err := c.Load(os.Environ()); err != nil {
		return err
	}
	if err := c.CheckCommandLine(os.Args); err != nil {
		return err
	}
	if _, err := git.CheckVersion(ctx); err != nil {
		return err
	}
	log := c.NewLogger(os.Stderr)
	for _, name := range config.FindUnknownVariables(os.Environ()) {
		log.WarnContext(ctx, "ignoring unknown environment variable", "name", name)
	}
	return server.Run(ctx, &c.Server, getVersion(), log)
}
