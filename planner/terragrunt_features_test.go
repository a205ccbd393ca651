package planner_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/planner"
)

const (
	networkDependency = "dependency \"net\" { config_path = \"../net\" }\n"
	networkOutputs    = `outputs {
  mock_strategy { merge_with_state = "shallow" }
  output "id" { mock_value = "mock-id" }
  output "zone" {}
}
`
)

func TestOutputsBlock_MocksReachTheEdge(t *testing.T) {
	t.Parallel()
	const ownOutputs = "outputs {\n  output \"own\" { mock_value = 1 }\n}\n"
	include := func(strategy string) string {
		return "include {\n  path = \"../outputs.hcl\"\n  merge_strategy = \"" + strategy + "\"\n}\n"
	}
	for name, c := range map[string]struct {
		overrides     []string
		expectedMocks string
		expectedMerge unit.MockMerge
	}{
		"own block":       {nil, `{"id": "mock-id"}`, unit.ShallowMerge},
		"include":         {[]string{"net/terragrunt.hcl", remoteSource + include("shallow")}, `{"id": "mock-id"}`, unit.ShallowMerge},
		"shallow include": {[]string{"net/terragrunt.hcl", remoteSource + include("shallow") + ownOutputs}, `{"own": 1}`, unit.NoMerge},
		"deep include":    {[]string{"net/terragrunt.hcl", remoteSource + include("deep") + ownOutputs}, `{"id": "mock-id", "own": 1}`, unit.ShallowMerge},
		"autoinclude":     {[]string{"net/terragrunt.autoinclude.hcl", ownOutputs}, `{"own": 1}`, unit.NoMerge},
		"JSON with a strategy for one output": {[]string{"net/terragrunt.hcl", "", "net/terragrunt.hcl.json", `{
			"terraform": {"source": "tfr:///a/b/c"},
			"outputs": {"output": {"id": {"mock_value": "${run_cmd(\"id\")}", "mock_strategy": {"merge_with_state": "deep_map_only"}}}}
		}`}, `{"id": null}`, unit.DeepMerge},
		"config_path names another file": {[]string{
			"net/terragrunt.hcl", remoteSource, "net/other.hcl", remoteSource + include("shallow"),
			"app/terragrunt.hcl", remoteSource + `dependency "net" { config_path = "../net/other.hcl" }`,
		}, `{"id": "mock-id"}`, unit.ShallowMerge},
		"overridden by the dependent": {[]string{"app/terragrunt.hcl", remoteSource + `dependency "net" {
			config_path = "../net"
			mock_outputs = { id = "own-id" }
			mock_outputs_merge_strategy_with_state = "no_merge"
		}`}, `{"id": "own-id"}`, unit.NoMerge},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := fileTree{"outputs.hcl": networkOutputs, "net/terragrunt.hcl": remoteSource + networkOutputs, "app/terragrunt.hcl": remoteSource + networkDependency}
			inventory := buildInventory(t, files.override(c.overrides...), nil)
			assert.Empty(t, describeUnit(t, inventory, "net").UnknownSyntax)
			edge := describeUnit(t, inventory, "app").Dependencies[0]
			actualMocks, err := json.Marshal(edge.Mocks)
			require.NoError(t, err)
			assert.JSONEq(t, c.expectedMocks, string(actualMocks))
			assert.Equal(t, c.expectedMerge, edge.MockMerge)
		})
	}
}

func TestFingerprint_DependsOnUpstreamMocksAndUnknownSyntax(t *testing.T) {
	t.Parallel()
	getFingerprint := func(upstream string) unit.Fingerprint {
		files := fileTree{"net/terragrunt.hcl": remoteSource + upstream, "app/terragrunt.hcl": remoteSource + networkDependency}
		return describeUnit(t, buildInventory(t, files, nil), "app").Fingerprint
	}
	plain := getFingerprint("")
	assert.Equal(t, plain, getFingerprint("inputs = { a = 1 }"))
	assert.NotEqual(t, plain, getFingerprint(networkOutputs))
	assert.NotEqual(t, plain, getFingerprint("future {}"))

	files := fileTree{
		"net/terragrunt.hcl": remoteSource, "net/other.hcl": remoteSource,
		"app/terragrunt.hcl": remoteSource + `dependency "net" { config_path = "../net/other.hcl" }`,
	}
	withMocks := files.override("net/other.hcl", remoteSource+networkOutputs)
	assert.NotEqual(t, describeUnit(t, buildInventory(t, files, nil), "app").Fingerprint,
		describeUnit(t, buildInventory(t, withMocks, nil), "app").Fingerprint)
}

func TestOutputsBlock_ChangeAffectsDependentThatSkipsOutputs(t *testing.T) {
	t.Parallel()
	base := fileTree{
		"net/terragrunt.hcl": remoteSource + networkOutputs,
		"app/terragrunt.hcl": remoteSource + "dependency \"net\" {\n  config_path = \"../net\"\n  skip_outputs = true\n}\n",
	}
	head := base.override("net/terragrunt.hcl", remoteSource+"outputs {\n  output \"id\" { mock_value = \"other\" }\n}\n")
	assert.Equal(t, []string{"1 direct app", "0 direct net"}, summarizeResult(findAffected(t, base, head, planner.Query{})))
}

func TestSkipOutputs_MocksAreUnresolvedIfUpstreamMayHideThem(t *testing.T) {
	t.Parallel()
	for upstream, expected := range map[string]bool{
		networkOutputs: false, "future {}": true, `include { path = run_cmd("find-config") }`: true,
	} {
		inventory := buildInventory(t, fileTree{
			"net/terragrunt.hcl": remoteSource + upstream,
			"app/terragrunt.hcl": remoteSource + "dependency \"net\" {\n  config_path = \"../net\"\n  skip_outputs = true\n}\n",
		}, nil)
		assert.Equal(t, expected, describeUnit(t, inventory, "app").Dependencies[0].MocksUnresolved, upstream)
	}
}

func TestVariablesBlock_TracksSecretsAndUses(t *testing.T) {
	t.Parallel()
	app := describeUnit(t, buildInventory(t, parseTree(`
-- secrets.yaml --
password: "ENC[x]"
-- root.hcl --
variables {
  inputs = { included = sops_decrypt_file("../secrets.yaml") }
}
-- net/main.tf --
-- net/terragrunt.hcl --
-- app/main.tf --
-- app/terragrunt.hcl --
include { path = "../root.hcl" }
dependency "net" { config_path = "../net" }
inputs = { first = sops_decrypt_file("../secrets.yaml") }
variables {
  kind   = "json"
  inputs = { second = sops_decrypt_file("../secrets.yaml"), network = dependency.net.outputs.id }
}
`), nil), "app")
	assert.Empty(t, app.Warnings)
	assert.Equal(t, []string{"first", "included", "second"}, app.SecretInputs)
	assert.Equal(t, map[string]unit.OutputUse{"id": {Inputs: []string{"network"}}}, app.Dependencies[0].Uses)
}

func TestUnknownSyntax_IsRecordedWithItsLocation(t *testing.T) {
	t.Parallel()
	inventory := buildInventory(t, parseTree(`
-- root.hcl --
future {
  type = string
  nested { text = file("data.txt") }
}
-- data.txt --
-- net/main.tf --
-- net/terragrunt.hcl --
outputs {
  output "id" { fallback = 1 }
}
-- app/main.tf --
-- app/terragrunt.hcl --
include { path = "../root.hcl" }
dependency "net" {
  config_path = "../net"
  defaults    = {}
}
-- indirect/main.tf --
-- indirect/terragrunt.hcl --
dependency "net" { config_path = "../net" }
link "net" {}
inputs = { id = link.net.id }
`), nil)
	app := describeUnit(t, inventory, "app")
	assert.Empty(t, app.Warnings)
	assert.Contains(t, inventory.ListReadFiles("app"), "data.txt")
	assert.Equal(t, []unit.SyntaxElement{{Kind: unit.BlockSyntax, Name: "future", File: "root.hcl", Line: 1}}, app.UnknownSyntax)
	assert.Equal(t, []unit.Dependency{{
		Name: "net", ID: "net", UnknownSyntax: []unit.SyntaxElement{{Kind: unit.AttributeSyntax, Name: "defaults", File: "app/terragrunt.hcl", Line: 4}},
	}}, app.Dependencies)
	assert.Equal(t, []unit.SyntaxElement{{Kind: unit.AttributeSyntax, Name: "fallback", File: "net/terragrunt.hcl", Line: 2}},
		describeUnit(t, inventory, "net").UnknownSyntax)
	assert.True(t, describeUnit(t, inventory, "indirect").Dependencies[0].UsesAll)
}

func TestUnitConfig_BothFormatsCount(t *testing.T) {
	t.Parallel()
	app := describeUnit(t, buildInventory(t, fileTree{
		"net/terragrunt.hcl": remoteSource, "dns/terragrunt.hcl": remoteSource, "app/terragrunt.hcl": remoteSource + networkDependency,
		"app/terragrunt.hcl.json": `{"dependency": {"dns": {"config_path": "../dns"}}}`,
	}, nil), "app")
	require.Len(t, app.Dependencies, 2)
	assert.Equal(t, []unit.ID{"net", "dns"}, []unit.ID{app.Dependencies[0].ID, app.Dependencies[1].ID})
	assert.True(t, app.IsIncomplete())
}
