// Command demo runs a pull request through a real Gitea and Terrace on the loopback interface.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := runDemo(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func runDemo(ctx context.Context) (err error) {
	env := &environment{out: os.Stdout}
	defer func() { err = errors.Join(err, env.close(ctx)) }()
	if err := env.start(ctx); err != nil {
		return err
	}
	if err := env.runScenario(ctx); err != nil {
		return fmt.Errorf("%w\n\nTerrace's log:\n%s", err, env.server.ReadLog())
	}
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		if err := env.startInteractiveStep(ctx); err != nil {
			return err
		}
		<-ctx.Done()
	}
	return nil
}
