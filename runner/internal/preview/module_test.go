package preview_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
	"terrace/runner/internal/preview"
)

func TestRewrite_ChangesOnlyParsableCodeThatReadsPendingValues(t *testing.T) {
	t.Parallel()
	const derivation = "locals {\n  a = sha1(\n    var.id, # The network.\n  )\n}\n"
	files := fstest.MapFS{}
	for name, content := range map[string]string{
		"variables.tf": "variable \"id\" {}\nvariable \"name\" {}\n",
		"pending.tofu": derivation,
		"known.tf":     "locals { b = sha1(var.name) }",
		"invalid.tf":   "locals { c = sha1(var.id }",
		"nested.tf":    "locals { d = sha1(var.id) + " + strings.Repeat("(", 200_000) + "1" + strings.Repeat(")", 200_000) + " }",
	} {
		files["app/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	actual := preview.Load(files, preview.Options{
		Dir: "app", DataDir: "app/.terraform", Variables: map[string]string{"id": "mock-id", "name": "app"},
		Placeholders: []tfplan.Placeholder{{Name: "network.id", Value: []byte(`"mock-id"`)}},
	}).Rewrite()
	assert.Equal(t, []string{"app/pending.tofu"}, slices.Collect(maps.Keys(actual)))
	assert.Equal(t, strings.Count(derivation, "\n"), strings.Count(string(actual["app/pending.tofu"]), "\n"))
}
