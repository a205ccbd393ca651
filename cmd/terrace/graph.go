package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"terrace/internal/api"
	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner"
)

type graphCommand struct {
	Head    string `help:"Revision to read. The default is the working tree." placeholder:"REV"`
	JSON    bool   `help:"Write JSON, with the files that each unit reads." xor:"format"`
	Mermaid bool   `help:"Write a Mermaid flowchart." xor:"format"`
	DOT     bool   `help:"Write Graphviz DOT." xor:"format"`
}

func (c *graphCommand) Run(ctx context.Context) error {
	return c.run(ctx, ".", os.Stdout, os.Stderr)
}

func (c *graphCommand) run(ctx context.Context, dir string, out, stderr io.Writer) error {
	checkout, err := git.OpenCheckout(ctx, dir)
	if err != nil {
		return err
	}
	commit, err := checkout.ResolveRevision(ctx, c.Head)
	if err != nil {
		return err
	}
	inventory, err := newLocalPlanner().BuildInventory(ctx, checkout.Repo, commit)
	if err != nil {
		return err
	}
	units := buildGraphUnits(inventory)
	writeDiagnostics(stderr, "problem", inventory.ListProblems())
	writeDiagnostics(stderr, "warning", inventory.ListWarnings())
	writeUnitDiagnostics(stderr, units)
	if c.JSON {
		return writeJSON(out, api.UnitList[api.GraphUnit]{Units: units, Problems: inventory.ListProblems()})
	}
	writer := bufio.NewWriter(out)
	switch {
	case c.Mermaid:
		writeMermaid(writer, units)
	case c.DOT:
		writeDOT(writer, units)
	default:
		writeGraphText(writer, units)
	}
	if err := writer.Flush(); err != nil {
		return fmt.Errorf("write the graph: %w", err)
	}
	return nil
}

func buildGraphUnits(inventory *planner.Inventory) []api.GraphUnit {
	units := []api.GraphUnit{}
	for _, unitID := range inventory.ListUnitIDs() {
		affected, _ := inventory.DescribeUnit(unitID, unit.Direct)
		upstreams := []unit.ID{}
		for _, dependency := range affected.Dependencies {
			if !dependency.Disabled {
				upstreams = append(upstreams, dependency.ID)
			}
		}
		slices.Sort(upstreams)
		inputFiles := append([]string{}, inventory.ListReadFiles(unitID)...)
		units = append(units, api.GraphUnit{
			ID: unitID, Dependencies: slices.Compact(upstreams), Reads: inputFiles, Problems: affected.Problems, Warnings: affected.Warnings,
		})
	}
	return units
}

func writeDiagnostics(out io.Writer, kind string, problems []unit.Problem) {
	for _, problem := range problems {
		fmt.Fprintf(out, "%s: %s\n", kind, escapeNonPrintable(problem.String()))
	}
}

func writeUnitDiagnostics(out io.Writer, units []api.GraphUnit) {
	for _, u := range units {
		for _, problem := range u.Problems {
			fmt.Fprintln(out, "problem:", formatUnitProblem(u.ID, problem))
		}
		for _, warning := range u.Warnings {
			fmt.Fprintf(out, "warning: %s: %s\n", escapeNonPrintable(string(u.ID)), escapeNonPrintable(warning))
		}
	}
}

func writeGraphText(out io.Writer, units []api.GraphUnit) {
	if len(units) == 0 {
		fmt.Fprintln(out, "The repository has no units.")
	}
	for _, u := range units {
		fmt.Fprintln(out, escapeNonPrintable(string(u.ID)))
		for _, upstream := range u.Dependencies {
			fmt.Fprintln(out, "  depends on", escapeNonPrintable(string(upstream)))
		}
	}
}

// writeMermaid writes a flowchart whose edges point from each upstream to its dependent, in apply order.
func writeMermaid(out io.Writer, units []api.GraphUnit) {
	escape := strings.NewReplacer(
		"#", "#35;", `"`, "#34;", "<", "#60;", ">", "#62;", "&", "#38;", "`", "#96;", "%", "#37;", "$", "#36;", `\`, "#92;")
	fmt.Fprintln(out, "flowchart LR")
	nodeIDs := map[unit.ID]int{}
	declareNode := func(unitID unit.ID) int {
		if nodeIDs[unitID] == 0 {
			nodeIDs[unitID] = len(nodeIDs) + 1
			fmt.Fprintf(out, "  u%d[\"%s\"]\n", nodeIDs[unitID], escape.Replace(escapeNonPrintable(string(unitID))))
		}
		return nodeIDs[unitID]
	}
	for _, u := range units {
		nodeID := declareNode(u.ID)
		for _, upstream := range u.Dependencies {
			fmt.Fprintf(out, "  u%d --> u%d\n", declareNode(upstream), nodeID)
		}
	}
}

func writeDOT(out io.Writer, units []api.GraphUnit) {
	replacer := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	escape := func(text string) string { return replacer.Replace(escapeNonPrintable(text)) }
	fmt.Fprintln(out, "digraph units {\n  rankdir=LR;")
	for _, u := range units {
		fmt.Fprintf(out, "  \"%s\";\n", escape(string(u.ID)))
		for _, upstream := range u.Dependencies {
			fmt.Fprintf(out, "  \"%s\" -> \"%s\";\n", escape(string(upstream)), escape(string(u.ID)))
		}
	}
	fmt.Fprintln(out, "}")
}
