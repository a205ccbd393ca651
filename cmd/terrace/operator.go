package main

import (
	"context"
	"errors"
	"log/slog"
	"os/user"
	"strings"

	"terrace/internal/config"
	"terrace/internal/pullrequest"
	"terrace/internal/server"
	"terrace/internal/service"
)

// databaseFlags are the settings of the operator commands, which connect to a server's database.
type databaseFlags struct {
	config.Storage `embed:""`

	CommandWord string `env:"TERRACE_COMMAND_WORD" default:"terrace" hidden:""`
	PublicURL   string `env:"TERRACE_PUBLIC_URL" hidden:""`
}

// withService connects to the database, and calls operation with the current user as the operator.
func (d *databaseFlags) withService(ctx context.Context, operation func(*service.Service, service.Actor) error) error {
	if err := d.Load(); err != nil {
		return err
	}
	db, err := server.Connect(ctx, d.Storage, pullrequest.ServerInfo{CommandPrefix: d.CommandWord, URL: strings.TrimRight(d.PublicURL, "/")})
	if err != nil {
		return err
	}
	svc := service.New(db.Store, nil, slog.New(slog.DiscardHandler))
	return errors.Join(operation(svc, service.NewOperator(getOperatorName())), db.Close())
}

// getOperatorName returns the actor that the audit log records for a CLI command.
func getOperatorName() string {
	if currentUser, err := user.Current(); err == nil {
		return "operator " + currentUser.Username
	}
	return "operator"
}
