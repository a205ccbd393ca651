package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/planner"
)

func TestBuildInventory_RejectsInvalidConfig(t *testing.T) {
	t.Parallel()
	var doublingLocals, aliases strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doublingLocals, "a%d = [local.a%d, local.a%[2]d]\n", i+1, i)
		fmt.Fprintf(&aliases, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	sharedFiles := fileTree{
		"ping.hcl": `locals { a = read_terragrunt_config("pong.hcl") }`, "pong.hcl": `locals { a = read_terragrunt_config("ping.hcl") }`,
		"nested.hcl": `include { path = "nested.hcl" }`, "self.tftpl": `${templatefile("../self.tftpl", {})}`,
		"out": "-> ../elsewhere", "deep.json": strings.Repeat("[", 5000), "aliases.yaml": "a0: &a0 x\n" + aliases.String(),
		"module/main.tf": `module "again" { source = "./" }`,
	}
	for config, expected := range map[string]string{
		`locals { a = read_terragrunt_config("../ping.hcl") }`:                              "pong.hcl:1: files read each other in a cycle: ping.hcl → pong.hcl → ping.hcl",
		`include { path = "../nested.hcl" }`:                                                "nested.hcl:1: an included file cannot include another",
		`include { path = "terragrunt.hcl" }`:                                               "an included file cannot include another",
		`inputs = { a = file("../../secret") }`:                                             "u/terragrunt.hcl:1: the path ../../secret leaves the repository",
		`inputs = { a = upper(file("/etc/hostname")) }`:                                     "the path /etc/hostname leaves the repository",
		`inputs = { a = file("../out") }`:                                                   "leaves the repository",
		`terraform { source = "../../x" }`:                                                  "leaves the repository",
		`dependency "a" { config_path = "../.." }`:                                          "leaves the repository",
		`terraform { source = "../module" }`:                                                "module/main.tf:1: the module module calls itself",
		`locals { a = local.a }`:                                                            "local.a is not defined, or is part of a reference cycle",
		`locals { a = run_cmd("echo", local.a) }`:                                           "local.a is not defined, or is part of a reference cycle",
		"locals {\na = file(local.b)\nb = file(\"${local.a}/x\")\n}":                        "is not defined, or is part of a reference cycle",
		buildLocalsChain(100, `"\""`, "jsonencode(%s)"):                                     "16 MB of text",
		buildLocalsChain(3000, "1", "[%s]"):                                                 "more than 1,000,000 elements",
		buildLocalsChain(1000, `""`, `format("%%s%%9999s", %s, "")`):                        "more than 1,000,000 steps",
		`locals { a = templatefile("../self.tftpl", {}) }`:                                  "templates are nested more than 16 deep",
		`locals { a = jsondecode(file("../deep.json")) }`:                                   "nested more than 200 deep",
		`locals { a = yamldecode(file("../aliases.yaml")) }`:                                "more than 1,000,000 elements",
		`locals { a = "x${1e99999999}" }`:                                                   "more than 1,000 digits",
		`locals { a = format("%999999999d", 1) }`:                                           "16 MB of text",
		`locals { a = setproduct(range(999), range(999), range(999)) }`:                     "more than 1,000,000 elements",
		"locals {\na0 = 1\n" + doublingLocals.String() + "}":                                "more than 1,000,000 elements",
		`locals { a = [for a in range(999) : [for b in range(999) : [for c in [1] : c]]] }`: "more than 1,000,000 steps",
		"a = " + strings.Repeat("(", 100_000):                                               "nested more than 200 deep",
		"a = " + strings.Repeat("!", 100_000):                                               "more than 5,000 operators",
		strings.Repeat("# a comment\n", 200_000):                                            "larger than 2 MiB",
	} {
		t.Run(config[:min(len(config), 50)], func(t *testing.T) {
			t.Parallel()
			affected := describeUnit(t, buildInventory(t, sharedFiles.override("u/terragrunt.hcl", config+"\n"), nil), "u")
			require.NotEmpty(t, affected.Problems, affected.Warnings)
			assert.Contains(t, affected.Problems[0].String(), expected)
		})
	}
}

// buildLocalsChain returns a locals block in which l0 is initialValue and each later local applies format to the
// previous one.
func buildLocalsChain(length int, initialValue, format string) string {
	var chain strings.Builder
	for i := range length {
		fmt.Fprintf(&chain, "l%d = %s\n", i+1, fmt.Sprintf(format, fmt.Sprint("local.l", i)))
	}
	return "locals {\nl0 = " + initialValue + "\n" + chain.String() + "}"
}

func TestFindAffected_FollowsCyclicUnknownPathsOnce(t *testing.T) {
	t.Parallel()
	const backendBlock = "terraform {\nbackend \"local\" {}\n}\n"
	base := fileTree{
		"chain/terragrunt.hcl": buildLocalsChain(300, `run_cmd("x")`, `try(file("../data/${%s}.json"), file("../data/${%[1]s}.yaml"))`),
		"chain/main.tf":        `output "a" { value = 1 }`,
		"itself/main.tf":       backendBlock + "locals {\ndir = \"../data\"\npolicy = file(\"${local.dir}/${local.policy}.json\")\n}",
		"other/main.tf":        backendBlock + buildLocalsChain(300, "var.a", `file("../other-data/${%s}.json")`),
	}
	result := findAffected(t, base, base.override("data/a.json", "{}"), planner.Query{})
	assert.Equal(t, []string{"0 direct chain", "0 direct itself"}, summarizeResult(result))
	for _, u := range result.Units {
		assert.Empty(t, u.Problems, u.ID)
	}
}
