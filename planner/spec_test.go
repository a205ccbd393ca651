package planner_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
)

const remoteSource = "terraform {\n  source = \"tfr:///acme/thing/aws?version=1.0.0\"\n}\n"

func TestDescribeUnit_OutputUses(t *testing.T) {
	t.Parallel()
	const dependencyBlock = "dependency \"net\" {\n  config_path = \"../net\"\n}\n"
	formatInclude := func(strategy string) string {
		return "include \"c\" {\n  path = \"../common.hcl\"\n  expose = true\n  merge_strategy = \"" + strategy + "\"\n}\n"
	}
	newUses := func(usedElsewhere bool, inputs ...string) map[string]unit.OutputUse {
		return map[string]unit.OutputUse{"id": {Inputs: inputs, OutsideInputs: usedElsewhere}}
	}
	for name, c := range map[string]struct {
		config  string
		uses    map[string]unit.OutputUse
		usesAll bool
	}{
		"none":                 {config: dependencyBlock},
		"inputs":               {config: dependencyBlock + `inputs = { a = dependency.net.outputs.id, "b" = [dependency["net"].outputs["id"].x] }`, uses: newUses(false, "a", "b")},
		"merged inputs":        {config: dependencyBlock + `inputs = merge({ a = dependency.net.outputs.id }, {})`, uses: newUses(false, "a")},
		"spread into inputs":   {config: dependencyBlock + `inputs = merge(dependency.net.outputs.id, {})`, uses: newUses(true)},
		"as a key":             {config: dependencyBlock + `inputs = { (dependency.net.outputs.id) = 1 }`, uses: newUses(true)},
		"in a loop":            {config: dependencyBlock + `inputs = { a = [for x in dependency.net.outputs.id : x if x] }`, uses: newUses(false, "a")},
		"in a loop's if":       {config: dependencyBlock + `inputs = { a = [for x in [1] : x if dependency.net.outputs.id] }`, uses: newUses(false, "a")},
		"generate":             {config: dependencyBlock + "generate \"p\" {\n  path = \"p.tf\"\n  contents = dependency.net.outputs.id\n}", uses: newUses(true)},
		"whole outputs":        {config: dependencyBlock + `inputs = { a = lookup(dependency.net.outputs, "id", 1) }`, usesAll: true},
		"computed key":         {config: dependencyBlock + `inputs = { a = dependency.net.outputs[lower("ID")] }`, usesAll: true},
		"every dependency":     {config: dependencyBlock + `inputs = { a = [for d in dependency : d] }`, usesAll: true},
		"included":             {config: formatInclude("shallow") + `inputs = { a = include.c.locals }`, uses: newUses(false, "common")},
		"exposed inputs":       {config: formatInclude("shallow") + `inputs = { a = include.c.inputs.common }`, uses: newUses(true, "common")},
		"exposed dependency":   {config: formatInclude("deep") + `inputs = { a = include.c.dependency.net.outputs }`, uses: newUses(true, "common"), usesAll: true},
		"exposed but unmerged": {config: formatInclude("no_merge") + `inputs = include.c.inputs`, usesAll: true},
		"read":                 {config: `locals { c = read_terragrunt_config("../read/common.hcl") }`, usesAll: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			commonConfig := dependencyBlock + "inputs = { common = dependency.net.outputs.id }"
			app := describeUnit(t, buildInventory(t, fileTree{
				"net/terragrunt.hcl": remoteSource, "app/terragrunt.hcl": remoteSource + c.config + "\n", "common.hcl": commonConfig, "read/common.hcl": commonConfig,
			}, nil), "app")
			assert.Empty(t, app.Problems)
			assert.Empty(t, app.Warnings)
			assert.Equal(t, []unit.Dependency{{Name: "net", ID: "net", Uses: c.uses, UsesAll: c.usesAll}}, app.Dependencies)
		})
	}
}

func TestDescribeUnit_Spec(t *testing.T) {
	t.Parallel()
	inventory := buildInventory(t, parseTree(`
-- .tool-versions --
terragrunt 1.0.6 # pinned
opentofu 1.9.1
-- live/.opentofu-version --
1.11.5
-- secrets.yaml --
db: {password: "ENC[x]"}
sops: {mac: x}
-- module/main.tf --
variable "name" {}
variable "token" { sensitive = true }
output "open" { value = 1 }
output "key" {
  value     = 1
  sensitive = true
}
-- live/net/terragrunt.hcl --
terraform { source = "tfr:///a/b/c" }
inputs = merge({ plain = 1 }, yamldecode(sops_decrypt_file("../../secrets.yaml")))
-- live/app/terragrunt.hcl --
terraform { source = "../../module" }
terraform_binary = "tofu"
prevent_destroy  = true
locals {
  secrets = try(yamldecode(sops_decrypt_file("../../secrets.yaml")), {})
  mixed   = { password = lookup(local.secrets.db, "password"), user = "admin" }
}
exclude {
  if      = true
  actions = ["apply"]
}
dependency "net" {
  config_path  = "../net"
  mock_outputs = { id = "mock", list = [1, null], env = upper(get_env("TOKEN")), secret = local.mixed.password, unset = get_env("UNSET", "default") }

  mock_outputs_merge_strategy_with_state  = "shallow"
  mock_outputs_allowed_terraform_commands = ["plan", "apply"]
}
dependency "off" {
  config_path  = "../${get_env("TOKEN")}"
  enabled      = false
  mock_outputs = jsondecode(get_env("MOCKS"))
}
inputs = { name = local.mixed.user, token = "x${local.mixed.password}" }
-- live/lost/terragrunt.hcl --
terraform { source = "tfr:///a/b/c" }
dependency "lost" { config_path = "../${get_env("TOKEN")}" }
inputs = { a = tonumber(get_env("TOKEN")) }
`), map[string]string{"TOKEN": "hunter2", "MOCKS": `{"hunter2": 1}`})

	app := describeUnit(t, inventory, "live/app")
	assert.Empty(t, app.Problems)
	assert.Equal(t, unit.Spec{
		ID: "live/app", Kind: unit.Terragrunt, Binary: "tofu", BackendHash: app.BackendHash,
		Versions:       unit.Versions{Terragrunt: "1.0.6", OpenTofu: "1.11.5"},
		PreventDestroy: true, ExcludedFromApply: true, SecretInputs: []string{"token"},
		Secrets: unit.SecretFlow{IsRead: true, Env: []string{"MOCKS", "TOKEN"}, UnsetEnv: []string{"UNSET"}, OutsideInputs: true},
		Module:  &unit.Module{NonSensitiveVariables: []string{"name"}, SensitiveOutputs: []string{"key"}},
		Dependencies: []unit.Dependency{
			{Name: "net", ID: "live/net", MockMerge: unit.ShallowMerge, MocksAllowedForApply: true, Mocks: map[string]json.RawMessage{
				"id": []byte(`"mock"`), "list": []byte(`[1,null]`), "env": nil, "secret": nil, "unset": []byte(`"default"`),
			}},
			{Name: "off", Disabled: true, MocksUnresolved: true},
		},
	}, app.Spec)

	net := describeUnit(t, inventory, "live/net")
	assert.Nil(t, net.Module)
	assert.Equal(t, []string{"db", "password"}, net.SecretInputs)

	brokenUnit := describeUnit(t, inventory, "live/lost")
	assert.NotEmpty(t, brokenUnit.Problems)
	unitJSON, err := json.Marshal(brokenUnit)
	require.NoError(t, err)
	assert.NotContains(t, string(unitJSON), "hunter2")
}

func TestFindUnitsByState(t *testing.T) {
	t.Parallel()
	formatStateConfig := func(config string) string {
		return remoteSource + "remote_state {\n  backend = \"s3\"\n  config = " + config + "\n}\n"
	}
	inventory := buildInventory(t, fileTree{
		"a/terragrunt.hcl":       formatStateConfig(`{ bucket = "b", key = "one" }`),
		"parked/terragrunt.hcl":  formatStateConfig(`{ bucket = "b", key = "one", encrypt = true }`) + "skip = true\n",
		"root/main.tf":           "terraform {\n  backend \"s3\" {\n    bucket = \"b\"\n    key = \"one\"\n  }\n}\n",
		"other/terragrunt.hcl":   formatStateConfig(`{ bucket = "b", key = "two" }`),
		"unknown/terragrunt.hcl": formatStateConfig(`{ bucket = get_aws_account_id(), key = "one" }`),
	}, nil)
	assert.Equal(t, []unit.ID{"a", "parked", "root"}, inventory.FindUnitsByState(describeUnit(t, inventory, "a").BackendHash))
	assert.Empty(t, describeUnit(t, inventory, "unknown").BackendHash)
	assert.Empty(t, inventory.FindUnitsByState(""))
}
