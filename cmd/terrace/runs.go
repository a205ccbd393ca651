package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"terrace/internal/api"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/service"
	"terrace/internal/store"
)

type runsCommand struct {
	Database databaseFlags `embed:""`

	Active bool   `help:"Only runs that are queued or running."`
	Limit  uint16 `default:"50" help:"Maximum number of runs to list."`
	Log    int64  `help:"Print this run's log instead." placeholder:"RUN"`
	JSON   bool   `help:"Write JSON."`
}

// Run lists runs, newest first, or prints the log of one.
func (c *runsCommand) Run(ctx context.Context, cli *kong.Context) error {
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		if c.Log != 0 {
			return c.printLog(ctx, cli.Stdout, svc, operator)
		}
		scope, err := svc.GetScope(ctx, operator)
		if err != nil {
			return err
		}
		rows, err := svc.SearchRuns(ctx, scope, store.SearchQuery{ActiveOnly: c.Active, Limit: int(c.Limit)})
		if err != nil {
			return err
		}
		runs := make([]api.Run, len(rows))
		for i, row := range rows {
			runs[i] = api.Run{
				ID: row.ID, Repo: scope.GetRepo(row.Repo).FullName(), PullRequest: row.Number, Unit: row.Unit,
				Kind: row.Kind, State: string(row.State), Head: row.Head, QueuedAt: row.QueuedAt,
			}
		}
		if c.JSON {
			return writeJSON(cli.Stdout, api.RunList{Runs: runs})
		}
		return writeRunTable(cli.Stdout, runs)
	})
}

func (c *runsCommand) printLog(ctx context.Context, out io.Writer, svc *service.Service, operator service.Actor) error {
	log, err := svc.ReadRunLog(ctx, operator, rollout.RunID(c.Log), 0)
	if err != nil && !errors.Is(err, service.ErrNotFound) {
		return err
	}
	if len(log.Text) == 0 {
		return fmt.Errorf("run %d has no log", c.Log)
	}
	_, err = fmt.Fprint(out, render.SanitizeText(string(log.Text)))
	return err
}

func writeRunTable(out io.Writer, runs []api.Run) error {
	rows := make([][]string, len(runs))
	for i, run := range runs {
		rows[i] = []string{
			fmt.Sprint(run.ID), run.QueuedAt.UTC().Format(time.DateTime), run.Repo, strconv.Itoa(run.PullRequest),
			string(run.Unit), string(run.Kind), run.State, run.Head.Short(),
		}
	}
	return writeTable(out, "There are no runs.", []string{"RUN", "QUEUED", "REPOSITORY", "PULL", "UNIT", "KIND", "STATE", "HEAD"}, rows)
}

type erroredStateCommand struct {
	Database databaseFlags `embed:""`

	ID int64 `arg:"" name:"run" help:"Run ID from the pull request's comment."`
}

// Run prints the state that OpenTofu or Terraform failed to write to its backend.
func (c *erroredStateCommand) Run(ctx context.Context, cli *kong.Context) error {
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		state, err := svc.GetErroredState(ctx, operator, rollout.RunID(c.ID))
		if errors.Is(err, service.ErrNotFound) {
			return fmt.Errorf("run %d has no errored state", c.ID)
		} else if err != nil {
			return err
		}
		_, err = cli.Stdout.Write(state)
		return err
	})
}
