package planner_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/lfs"
	"terrace/internal/unit"
	"terrace/planner"
)

func TestFindAffected_UnreadableFileMayReadAnyFile(t *testing.T) {
	t.Parallel()
	const (
		backend    = "terraform {\n  backend \"http\" {}\n}\n"
		moduleCall = "module \"m\" { source = \"../shared\" }\n"
		source     = "terraform { source = \"../shared\" }\n"
	)
	padding := strings.Repeat("# "+strings.Repeat("x", 1021)+"\n", 2100)
	deepList := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	for name, files := range map[string]fileTree{
		"module file over 2 MiB":   {"u/backend.tf": backend, "u/main.tf": padding + moduleCall},
		"module file over 8 MiB":   {"u/main.tf": strings.Repeat(padding, 4) + backend + moduleCall},
		"backend in a large file":  {"u/main.tf": padding + backend + moduleCall},
		"nested brackets":          {"u/backend.tf": backend, "u/main.tf": "locals { a = " + deepList + " }\n" + moduleCall},
		"JSON module file":         {"u/backend.tf": backend, "u/main.tf.json": `{"locals": {"a": ` + deepList + `}, "module": {"m": {"source": "../shared"}}}`},
		"unknown module syntax":    {"u/backend.tf": backend, "u/main.tf": "locals { a = (x) => { \n" + moduleCall},
		"module file in Git LFS":   {"u/backend.tf": backend, "u/main.tf": lfs.Pointer{OID: strings.Repeat("a", 64), Size: 1}.String()},
		"called module":            {"u/main.tf": backend + `module "m" { source = "../big" }`, "big/main.tf": padding + moduleCall},
		"template":                 {"u/main.tf": backend + `locals { a = templatefile("t.tftpl", {}) }`, "u/t.tftpl": padding + `${file("../shared/main.tf")}`},
		"document in a path":       {"u/main.tf": backend + `locals { a = file(jsondecode(file("d.json")).path) }`, "u/d.json": `{"a": ` + deepList + `}`},
		"Terragrunt file":          {"u/terragrunt.hcl": padding + source},
		"guarded Terragrunt file":  {"u/terragrunt.hcl": remoteSource + `locals { a = try(read_terragrunt_config("../big.hcl"), {}) }`, "big.hcl": padding},
		"guarded document":         {"u/terragrunt.hcl": `terraform { source = try(jsondecode(file("d.json")).source, "tfr:///a/b/c") }`, "u/d.json": deepList},
		"generated code":           {"u/terragrunt.hcl": "generate \"g\" {\npath = \"g.tf\"\ncontents = file(\"g.txt\")\n}", "u/g.txt": padding + moduleCall},
		"unknown include":          {"u/terragrunt.hcl": `include { path = run_cmd("x") }`},
		"source of an include":     {"u/terragrunt.hcl": `include { path = "../common/${run_cmd("x")}.hcl" }`, "common/a.hcl": source},
		"source after a warning":   {"u/terragrunt.hcl": "locals { a = 1 + \"x\" }\nterraform { source = run_cmd(\"x\") }"},
		"step limit before source": {"u/terragrunt.hcl": "locals { a = [for a in range(999) : [for b in range(999) : [for c in [1] : c]]] }\n" + `terraform { source = lower("../shared") }`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := files.override("shared/main.tf", `output "a" { value = 1 }`)
			result := findAffected(t, base, base.override("shared/main.tf", `output "a" { value = 2 }`), planner.Query{})
			assert.Equal(t, []string{"0 direct u"}, summarizeResult(result))
		})
	}
}

func TestFindAffected_UnreadableStackFailsOnAnyChange(t *testing.T) {
	t.Parallel()
	base := fileTree{"live/terragrunt.stack.hcl": strings.Repeat("# a comment\n", 200_000), "shared/main.tf": "# 1"}
	assert.Empty(t, findAffected(t, base, base.override("README.md", "text"), planner.Query{}).Units)

	result := findAffected(t, base, base.override("shared/main.tf", "# 2"), planner.Query{})
	require.Len(t, result.Units, 1)
	assert.Equal(t, "live/terragrunt.stack.hcl: the file is larger than 2 MiB", result.Units[0].Problems[0].String())
	assert.Equal(t, []string{"shared/main.tf → live/.terragrunt-stack (it may be read: Terrace cannot fully analyze live/terragrunt.stack.hcl)"},
		result.Units[0].Reasons)
}

// costlyExpressions have a cost that is quadratic in the length of local.names, in HCL and cty.
var costlyExpressions = map[string]string{
	"distinct":    `distinct(local.names)`,
	"matchkeys":   `matchkeys(local.names, local.names, local.names)`,
	"tolist":      `tolist(local.names)`,
	"sort":        `sort(local.names)`,
	"toset":       `toset(local.names)`,
	"setunion":    `setunion(local.names, local.names)`,
	"tomap":       `tomap(zipmap(local.names, local.names))`,
	"conditional": `local.names[0] != "" ? local.names : []`,
	"objects":     `distinct([for name in local.names : { name = name }])`,
	"contains":    `[for name in local.names : name if contains(local.names, name)]`,
	"index":       `[for name in local.names : name if index(local.names, name) >= 0]`,
	"equality":    `[for name in local.names : name if local.names == local.names]`,
}

// newCostlyTree returns the unit u, which reads the file in sizes that is named after the length of expression.
func newCostlyTree(expression string, nameCount int) fileTree {
	names := make([]string, nameCount)
	for i := range names {
		names[i] = fmt.Sprint("name-", i)
	}
	namesJSON, _ := json.Marshal(names)
	return fileTree{
		"u/names.json": string(namesJSON), fmt.Sprintf("sizes/%d.txt", nameCount): "size",
		"u/terragrunt.hcl": remoteSource + "locals {\nnames = jsondecode(file(\"names.json\"))\nresult = " + expression + "\n}\n" +
			`inputs = { a = file("../sizes/${length(local.result)}.txt") }`,
	}
}

func TestFindAffected_CostlyExpressionKeepsItsReads(t *testing.T) {
	t.Parallel()
	for name, expression := range costlyExpressions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := newCostlyTree(expression, 20_000)
			result := findAffected(t, base, base.override("sizes/20000.txt", "edited"), planner.Query{})
			require.Equal(t, []string{"0 direct u"}, summarizeResult(result))
			assert.Empty(t, result.Units[0].Problems)
			assert.Empty(t, result.Units[0].Warnings)
			isUnknown := strings.Contains(expression, "[for ")
			assert.Equal(t, isUnknown, strings.Contains(result.Units[0].Reasons[0], "it may be read"), result.Units[0].Reasons)
		})
	}
}

func BenchmarkCostlyExpression(b *testing.B) {
	for _, nameCount := range []int{20_000, 200_000} {
		for _, name := range listSortedNames(costlyExpressions) {
			b.Run(fmt.Sprint(name, "/", nameCount), func(b *testing.B) {
				repo := newRepo(b)
				commit := commitTrees(b, repo, newCostlyTree(costlyExpressions[name], nameCount))[0]
				for b.Loop() {
					_, err := planner.New(planner.Options{}).BuildInventory(b.Context(), repo, commit)
					require.NoError(b, err)
				}
			})
		}
	}
}

func TestDescribeUnit_ConfigFileWithUnknownIncludeMayDeclareMocks(t *testing.T) {
	t.Parallel()
	app := describeUnit(t, buildInventory(t, fileTree{
		"net/terragrunt.hcl": remoteSource, "net/other.hcl": `include { path = "../common/${run_cmd("x")}.hcl" }`,
		"app/terragrunt.hcl": remoteSource + `dependency "net" { config_path = "../net/other.hcl" }`,
	}, nil), "app")
	require.Len(t, app.Dependencies, 1)
	assert.True(t, app.Dependencies[0].MocksUnresolved)
	assert.Equal(t, unit.DeepMerge, app.Dependencies[0].MockMerge)
}

func TestFindAffected_FeatureFlagSelectsDependencyOfEitherVersion(t *testing.T) {
	t.Parallel()
	base := fileTree{
		"a/terragrunt.hcl": remoteSource, "b/terragrunt.hcl": remoteSource,
		"root.hcl":           "feature \"net\" { default = \"a\" }\ndependency \"net\" { config_path = \"../${feature.net.value}\" }\n",
		"app/terragrunt.hcl": remoteSource + "include { path = \"../root.hcl\" }\nfeature \"net\" { default = \"b\" }\n",
	}
	for _, upstream := range []string{"a", "b"} {
		result := findAffected(t, base, base.override(upstream+"/terraform.tfvars", "a = 1"), planner.Query{})
		assert.ElementsMatch(t, []string{"0 direct " + upstream, "1 dependent app"}, summarizeResult(result))
	}
}
