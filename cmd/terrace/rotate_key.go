package main

import (
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"terrace/internal/service"
)

type rotateKeyCommand struct {
	Database databaseFlags `embed:""`
}

// Run re-encrypts all stored data with the first configured key.
func (c *rotateKeyCommand) Run(ctx context.Context, cli *kong.Context) error {
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		count, err := svc.RotateKey(ctx, operator)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cli.Stdout, "Re-encrypted %d values. All data now uses the first key, and the other keys can be removed.\n", count)
		return err
	})
}
