package planner_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/planner"
)

// TestCases runs the archives in testdata/affected. An archive has the files base/…, the files head/… that replace
// or extend them, the list "delete", and the expected summary "expected". "problems" must list every problem. "reasons" and
// "warnings" may be subsets.
func TestCases(t *testing.T) {
	t.Parallel()
	for _, name := range listCaseFiles(t) {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, base, head := loadCase(t, name)
			result := findAffected(t, base, head, planner.Query{})
			assert.Equal(t, splitLines(archive["expected"]), summarizeResult(result))

			var reasons, problems, warnings []string
			for _, u := range result.Units {
				assert.NotEmpty(t, u.Reasons, u.ID)
				reasons, warnings = append(reasons, u.Reasons...), append(warnings, u.Warnings...)
				for _, problem := range u.Problems {
					problems = append(problems, string(u.ID)+": "+problem.String())
				}
			}
			assert.ElementsMatch(t, splitLines(archive["problems"]), problems)
			assert.Subset(t, reasons, splitLines(archive["reasons"]))
			assert.Subset(t, warnings, splitLines(archive["warnings"]))
			if archive["warnings"] == "" {
				assert.Empty(t, warnings)
			}
		})
	}
}

func TestCases_WithBOMAndCRLF(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"read-config-chain", "stack-values", "nested-local-modules", "var-files"} {
		archive, base, head := loadCase(t, "testdata/affected/"+name+".txtar")
		for _, files := range []fileTree{base, head} {
			for name, content := range files {
				files[name] = "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n")
			}
		}
		assert.Equal(t, splitLines(archive["expected"]), summarizeResult(findAffected(t, base, head, planner.Query{})), name)
	}
}

func listCaseFiles(tb testing.TB) []string {
	tb.Helper()
	names, err := filepath.Glob("testdata/affected/*.txtar")
	require.NoError(tb, err)
	require.NotEmpty(tb, names)
	return names
}

func loadCase(tb testing.TB, name string) (archive, base, head fileTree) {
	tb.Helper()
	archive, base = readTree(tb, name), fileTree{}
	var edits []string
	for name, content := range archive {
		if name, ok := strings.CutPrefix(name, "base/"); ok {
			base[name] = content
		} else if name, ok := strings.CutPrefix(name, "head/"); ok {
			edits = append(edits, name, content)
		}
	}
	for _, name := range splitLines(archive["delete"]) {
		edits = append(edits, name, "")
	}
	return archive, base, base.override(edits...)
}

func splitLines(text string) []string {
	lines := []string{}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
