package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"text/tabwriter"

	"terrace/internal/api"
	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/planner"
)

type affectedCommand struct {
	changeFlags `embed:""`

	JSON bool `help:"Write JSON."`
}

func (c *affectedCommand) Run(ctx context.Context) error {
	// Parsing allocates heavily and the process is short-lived, so the garbage collector runs only near the memory limit.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(768 << 20)
	return c.run(ctx, ".", os.Stdout, os.Stderr)
}

func (c *affectedCommand) run(ctx context.Context, dir string, out, stderr io.Writer) error {
	change, err := c.openChange(ctx, dir)
	if err != nil {
		return err
	}
	query := planner.Query{Base: change.base}
	result, err := newLocalPlanner().FindAffectedLazy(ctx, change.checkout.Repo, query, func() (gitid.Commit, error) {
		mergedChange, err := change.mergeHead(ctx)
		return mergedChange.Query.Head, err
	})
	if err != nil {
		return err
	}
	writeDiagnostics(stderr, "warning", result.Warnings)
	writeResult := writeAffectedText
	if c.JSON {
		writeResult = writeAffectedJSON
	}
	return errors.Join(writeResult(out, result), joinProblems(result))
}

// newLocalPlanner returns a planner that resolves get_env from this process's environment, as a local run does.
func newLocalPlanner() *planner.Planner {
	return planner.New(planner.Options{Env: os.LookupEnv})
}

func writeAffectedJSON(out io.Writer, result planner.Result) error {
	return writeJSON(out, api.NewAffectedList(result.Units, result.Problems))
}

func writeAffectedText(out io.Writer, result planner.Result) error {
	if len(result.Units) == 0 {
		_, err := fmt.Fprintln(out, "No unit is affected.")
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LAYER\tCHANGE\tUNIT\tREASON")
	for _, u := range result.Units {
		columns := fmt.Sprintf("%d\t%s\t%s", u.Layer, u.Change, escapeNonPrintable(string(u.ID)))
		for _, reason := range u.Reasons {
			fmt.Fprintf(table, "%s\t%s\n", columns, escapeNonPrintable(reason))
			columns = "\t\t"
		}
		for _, warning := range u.Warnings {
			fmt.Fprintf(table, "\t\t\twarning: %s\n", escapeNonPrintable(warning))
		}
	}
	if err := table.Flush(); err != nil {
		return fmt.Errorf("write affected units: %w", err)
	}
	return nil
}

// joinProblems returns an error that lists the problems for which the server would refuse to plan result, or nil if
// there are none.
func joinProblems(result planner.Result) error {
	var problems []error
	for _, problem := range result.Problems {
		problems = append(problems, errors.New(escapeNonPrintable(problem.String())))
	}
	for _, u := range result.Units {
		for _, problem := range u.Problems {
			problems = append(problems, errors.New(formatUnitProblem(u.ID, problem)))
		}
	}
	return errors.Join(problems...)
}

func formatUnitProblem(unitID unit.ID, problem unit.Problem) string {
	return escapeNonPrintable(fmt.Sprintf("%s cannot be planned: %s", unitID, problem))
}
