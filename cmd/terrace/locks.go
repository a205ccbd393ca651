package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"terrace/internal/api"
	"terrace/internal/command"
	"terrace/internal/service"
	"terrace/locks"
)

type locksCommand struct {
	Database databaseFlags `embed:""`

	Repo string `arg:"" optional:"" help:"Only this repository, as owner/name."`
	JSON bool   `help:"Write JSON."`
}

// Run lists the locks and their wait queues.
func (c *locksCommand) Run(ctx context.Context, cli *kong.Context) error {
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		scope, err := svc.GetScope(ctx, operator)
		if err != nil {
			return err
		}
		if c.Repo != "" {
			repo, err := scope.FindRepo(c.Repo)
			if err != nil {
				return err
			}
			scope = scope.Narrow(repo.Key)
		}
		unitLocks, err := svc.ListLocks(ctx, scope)
		if err != nil {
			return err
		}
		if c.JSON {
			return writeJSON(cli.Stdout, api.NewLockList(unitLocks))
		}
		rows := make([][]string, len(unitLocks))
		for i, lock := range unitLocks {
			rows[i] = formatLockRow(lock)
		}
		return writeTable(cli.Stdout, "No unit is locked.", []string{"REPOSITORY", "UNIT", "PULL", "SINCE", "STATE", "WAITING"}, rows)
	})
}

func formatLockRow(lock locks.Lock) []string {
	holder, since, state := strconv.Itoa(lock.Holder), lock.Since.UTC().Format(time.DateTime), "planned"
	switch {
	case lock.Holder == 0:
		holder, since, state = "-", "-", "free"
	case lock.Applying:
		state = "applying"
	case lock.Started:
		state = "apply begun"
	}
	return []string{lock.Repo, string(lock.Unit), holder, since, state, strings.Trim(fmt.Sprint(lock.Queue), "[]")}
}

type unlockCommand struct {
	Database databaseFlags `embed:""`

	Repo        string `arg:"" help:"The repository, as owner/name."`
	PullRequest string `arg:"" name:"pull" help:"Number of the pull request that holds the locks."`
}

// Run releases a pull request's locks and discards its plans, like the unlock comment.
func (c *unlockCommand) Run(ctx context.Context, cli *kong.Context) error {
	number, err := strconv.ParseInt(strings.TrimLeft(c.PullRequest, "#!"), 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a pull request number: `terrace locks` lists the lock holders", c.PullRequest)
	}
	return c.Database.withService(ctx, func(svc *service.Service, operator service.Actor) error {
		scope, err := svc.GetScope(ctx, operator)
		if err != nil {
			return err
		}
		repo, err := scope.FindRepo(c.Repo)
		if err != nil {
			return err
		}
		id, err := svc.FindPullRequest(ctx, repo, int(number))
		if err == nil {
			err = svc.ExecuteCommand(ctx, operator, id, command.Command{Verb: command.Unlock})
		}
		if errors.Is(err, service.ErrNotFound) || errors.Is(err, service.ErrNotOpen) {
			return fmt.Errorf("%s has no open pull request %d", repo.FullName(), number)
		} else if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cli.Stdout, "Unlocked pull request %d of %s. A unit that is applying stays locked until its apply ends.\n",
			number, repo.FullName())
		return err
	})
}
