package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	return nil
}

func writeTable(out io.Writer, emptyMessage string, headers []string, rows [][]string) error {
	if len(rows) == 0 {
		_, err := fmt.Fprintln(out, emptyMessage)
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(headers, "\t"))
	for _, row := range rows {
		for i := range row {
			row[i] = escapeNonPrintable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if err := table.Flush(); err != nil {
		return fmt.Errorf("write a table: %w", err)
	}
	return nil
}

// escapeNonPrintable escapes the non-printable characters in text, so that a name from a repository cannot inject
// terminal control sequences.
func escapeNonPrintable(text string) string {
	quoted := strconv.Quote(text)
	return literalUnescaper.Replace(quoted[1 : len(quoted)-1])
}

// literalUnescaper reverts the escapes that only a Go string literal needs.
var literalUnescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
