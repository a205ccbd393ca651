package terragrunt

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/tools/txtar"

	"terrace/internal/git"
	"terrace/internal/testutil/testrepo"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

func newFuzzTree(f *testing.F) *git.Tree {
	f.Helper()
	repo := git.Repo{Dir: f.TempDir()}
	require.NoError(f, testrepo.WriteFiles(repo.Dir, map[string]string{
		"live/app/terragrunt.hcl": "# fuzzed", "live/terragrunt.stack.hcl": "# fuzzed",
		"live/up/terragrunt.hcl": "inputs = { a = 1 }", "catalog/db/terragrunt.hcl": "inputs = values",
		"root.hcl": "locals { a = 1 }\ndependency \"up\" { config_path = \"../up\" }\ninputs = { a = [1] }", "data.yaml": "a: [1]",
		"modules/note/main.tf": "variable \"text\" {}\noutput \"a\" { value = file(var.text) }",
	}))
	var id string
	for _, command := range []string{"init", "add --all", "write-tree"} {
		var err error
		id, err = repo.Run(f.Context(), strings.Fields(command)...)
		require.NoError(f, err)
	}
	tree, err := repo.OpenTree(f.Context(), id)
	require.NoError(f, err)
	f.Cleanup(func() { _ = tree.Close() })
	return tree
}

// FuzzEvaluate evaluates arbitrary text as a unit, a stack and a module. Evaluation must terminate, read nothing
// outside the repository, and produce a serializable spec.
func FuzzEvaluate(f *testing.F) {
	names, err := filepath.Glob("../../testdata/affected/*.txtar")
	require.NoError(f, err)
	for _, name := range append(names, "../../testdata/functions.txtar") {
		archive, err := txtar.ParseFile(name)
		require.NoError(f, err)
		for _, file := range archive.Files {
			f.Add(string(file.Data))
		}
	}
	tree := newFuzzTree(f)
	f.Fuzz(func(t *testing.T, text string) {
		view := treefs.NewView(tree, treefs.NewCache())
		// Inject the text through the cache instead of the committed file, to avoid a commit per input.
		moduleFile, fuzzedFile := "main.tf", expr.Parse([]byte(text))
		if strings.HasPrefix(text, "{") {
			moduleFile, fuzzedFile = "main.tf.json", expr.ParseJSON([]byte(text), newJSONSchema())
		}
		_, err := treefs.ParseCached(view, view.Stat("live/app/terragrunt.hcl").Entry, "terragrunt", func([]byte) *parsedFile { return analyzeSyntax(fuzzedFile) })
		require.NoError(t, err)

		e := NewEvaluator(view, "/root", func(name string) (string, bool) { return "set", len(name)%2 == 0 })
		components := e.EvaluateStack("live").Components
		e = e.MountComponents(components)
		e.modules.ReadGenerated(e.newLoader(".").Run, "origin", moduleFile, text, "modules/note", func(string) (cty.Value, bool) { return cty.NilVal, false })
		units := []*Unit{e.EvaluateUnit("live/app")}
		for _, component := range components {
			units = append(units, e.EvaluateUnit(component.Dir))
		}
		for _, u := range units {
			_, err := json.Marshal([]any{u.Spec, u.Edges})
			require.NoError(t, err)
			for _, read := range u.Trace.Reads {
				require.False(t, treefs.IsOutsideRepo(read.Path), read.Path)
				e.GetView().ComputeDigest(read.Read)
			}
		}
		require.NoError(t, view.Err())
	})
}
