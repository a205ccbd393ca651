package planner_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/unit"
	"terrace/planner"
)

// fileTree maps paths to contents. The content "-> TARGET" denotes a symbolic link, and "submodule ID" a submodule.
type fileTree map[string]string

func parseTree(archive string) fileTree {
	files := fileTree{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

// override returns a copy of files with each path and content in pairs applied. An empty content deletes the file.
func (files fileTree) override(pairs ...string) fileTree {
	result := maps.Clone(files)
	for pair := range slices.Chunk(pairs, 2) {
		if result[pair[0]] = pair[1]; pair[1] == "" {
			delete(result, pair[0])
		}
	}
	return result
}

func listSortedNames(files fileTree) []string { return slices.Sorted(maps.Keys(files)) }

func newRepo(tb testing.TB) git.Repo {
	tb.Helper()
	repo := git.Repo{Dir: tb.TempDir()}
	_, err := repo.Run(tb.Context(), "init", "--quiet", "--template=", "--initial-branch=main")
	require.NoError(tb, err)
	return repo
}

// commitTrees commits each of trees on top of the previous one.
func commitTrees(tb testing.TB, repo git.Repo, trees ...fileTree) []gitid.Commit {
	tb.Helper()
	var script strings.Builder
	for i, files := range trees {
		fmt.Fprintf(&script, "commit refs/heads/main\nmark :%d\ncommitter T <t@localhost> 0 +0000\ndata 0\ndeleteall\n", i+1)
		for _, name := range listSortedNames(files) {
			mode, content := git.ModeFile, files[name]
			if id, ok := strings.CutPrefix(content, "submodule "); ok {
				fmt.Fprintf(&script, "M %s %040s %s\n", git.ModeSubmodule, strings.TrimSpace(id), name)
				continue
			} else if target, ok := strings.CutPrefix(content, "-> "); ok {
				mode, content = git.ModeSymlink, strings.TrimSpace(target)
			}
			fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", mode, name, len(content), content)
		}
		fmt.Fprintf(&script, "\nget-mark :%d\n", i+1)
	}
	cmd := repo.Command(tb.Context(), "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--force")
	cmd.Stdin = strings.NewReader(script.String())
	out, err := cmd.Output()
	require.NoError(tb, err)
	var commits []gitid.Commit
	for id := range strings.FieldsSeq(string(out)) {
		commits = append(commits, gitid.Commit(id))
	}
	return commits
}

func findAffected(tb testing.TB, base, head fileTree, query planner.Query) planner.Result {
	tb.Helper()
	repo := newRepo(tb)
	commits := commitTrees(tb, repo, base, head)
	query.Base, query.Head = commits[0], commits[1]
	result, err := planner.New(planner.Options{}).FindAffected(tb.Context(), repo, query)
	require.NoError(tb, err)
	return result
}

func buildInventory(tb testing.TB, files fileTree, env map[string]string) *planner.Inventory {
	tb.Helper()
	repo := newRepo(tb)
	lookupEnv := func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}
	inventory, err := planner.New(planner.Options{Env: lookupEnv}).BuildInventory(tb.Context(), repo, commitTrees(tb, repo, files)[0])
	require.NoError(tb, err)
	return inventory
}

func describeUnit(tb testing.TB, inventory *planner.Inventory, dir unit.ID) unit.Affected {
	tb.Helper()
	affected, ok := inventory.DescribeUnit(dir, unit.Direct)
	require.True(tb, ok, "%s is not a unit; these are: %v", dir, inventory.ListUnitIDs())
	return affected
}

// summarizeResult returns one line per unit, sorted by path, with its layer, change and path.
func summarizeResult(result planner.Result) []string {
	units := slices.Clone(result.Units)
	slices.SortFunc(units, func(a, b unit.Affected) int { return strings.Compare(string(a.ID), string(b.ID)) })
	lines := []string{}
	for _, u := range units {
		layer := fmt.Sprint(u.Layer)
		if u.Change == unit.Removed {
			layer = "-"
		}
		lines = append(lines, fmt.Sprint(layer, " ", u.Change, " ", u.ID))
	}
	return lines
}
