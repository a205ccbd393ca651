package planner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/planner"
)

func TestFindAffected_AttributesThatConvertAReadFile(t *testing.T) {
	t.Parallel()
	base := fileTree{
		"a/terragrunt.hcl": remoteSource + `inputs = { script = file("../scripts/boot.sh") }`, "b/terragrunt.hcl": remoteSource,
		"scripts/boot.sh": "true\n", ".gitattributes": "*.bat eol=crlf\n",
	}
	assert.Empty(t, findAffected(t, base, base.override(".gitattributes", "*.sh linguist-generated\n"), planner.Query{}).Units)

	converted := base.override("scripts/.gitattributes", "*.sh text eol=crlf\n")
	for _, trees := range [][2]fileTree{{base, converted}, {converted, base}} {
		result := findAffected(t, trees[0], trees[1], planner.Query{})
		require.Equal(t, []string{"0 direct a"}, summarizeResult(result))
		assert.Equal(t, []string{"scripts/.gitattributes → a"}, result.Units[0].Reasons)
	}
}

func TestDescribeUnit_LFSPaths(t *testing.T) {
	t.Parallel()
	inventory := buildInventory(t, fileTree{
		".gitattributes":     "[attr]large filter=lfs -text\r\n*.zip large\r\n/dist/my[[:space:]]app.jar filter=lfs\n\"dist/b c.bin\" filter=lfs\n",
		"a/terragrunt.hcl":   remoteSource + `inputs = { files = fileset("../dist", "*"), model = file("../vendor/model.bin") }`,
		"app/terragrunt.hcl": remoteSource + `dependency "a" { config_path = "../a" }`, "other/terragrunt.hcl": remoteSource,
		"dist/f.zip": "x", "dist/my app.jar": "x", "dist/b c.bin": "x", "dist/notes.txt": "x", "unread/g.zip": "x", "vendor": "submodule 1",
	}, nil)
	expected := []string{"dist/b c.bin", "dist/f.zip", "dist/my app.jar", "vendor/model.bin"}
	assert.Equal(t, expected, describeUnit(t, inventory, "a").LFSPaths)
	assert.Equal(t, expected, describeUnit(t, inventory, "app").LFSPaths)
	assert.Empty(t, describeUnit(t, inventory, "other").LFSPaths)
}
