package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"terrace/internal/config"
	"terrace/internal/doctor"
)

type doctorCommand struct {
	config.Server `embed:""`
}

// Run checks the prerequisites of a server with these settings. It is safe to call while a server is running.
func (c *doctorCommand) Run(ctx context.Context, cli *kong.Context) error {
	healthy := true
	for finding := range doctor.RunChecks(ctx, &c.Server, os.Environ()) {
		if finding.Fix == "" {
			fmt.Fprintf(cli.Stdout, "ok    %-9s %s\n", finding.Component, finding.Text)
			continue
		}
		healthy = false
		fmt.Fprintf(cli.Stdout, "FAIL  %-9s %s\n      %-9s Fix: %s\n", finding.Component, finding.Text, "", finding.Fix)
	}
	if !healthy {
		return errors.New("some checks failed")
	}
	return nil
}
