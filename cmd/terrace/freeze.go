package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"terrace/internal/service"
)

type freezeCommand struct {
	Database databaseFlags `embed:""`

	Reason []string `arg:"" help:"Reason for the freeze, shown on each pull request."`
}

// Run blocks new applies in all repositories.
func (c *freezeCommand) Run(ctx context.Context, cli *kong.Context) error {
	reason := strings.TrimSpace(strings.Join(c.Reason, " "))
	if reason == "" {
		return errors.New("a reason for the freeze is required: it is shown on each pull request")
	}
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		if err := svc.Freeze(ctx, operator, reason); err != nil {
			return err
		}
		_, err := fmt.Fprintln(cli.Stdout, "Applies are frozen. Applies in progress will finish. `terrace unfreeze` ends the freeze.")
		return err
	})
}

type unfreezeCommand struct {
	Database databaseFlags `embed:""`
}

// Run ends a freeze.
func (c *unfreezeCommand) Run(ctx context.Context, cli *kong.Context) error {
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		message := "Applies are no longer frozen."
		if err := svc.Unfreeze(ctx, operator); errors.Is(err, service.ErrNotFound) {
			message = "Applies were not frozen."
		} else if err != nil {
			return err
		}
		_, err := fmt.Fprintln(cli.Stdout, message)
		return err
	})
}
