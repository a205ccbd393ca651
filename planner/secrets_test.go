package planner_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
)

// describeConfigs returns the unit for each of configs, the text of a Terragrunt file with a remote module.
func describeConfigs(t *testing.T, configs []string) []unit.Affected {
	t.Helper()
	files := fileTree{
		"secrets.yaml": "password: ENC[x]\n", "text.tftpl": "text ${value}",
		"common.hcl": "locals {\n  password = get_env(\"DB_PASS\")\n  account = get_aws_account_id()\n}\n",
	}
	for i, config := range configs {
		files[fmt.Sprintf("u%d/terragrunt.hcl", i)] = config + "\n"
		files[fmt.Sprintf("u%d/main.tf", i)] = "variable \"in\" {}\nvariable \"other\" {}\noutput \"out\" { value = 1 }\n"
	}
	inventory := buildInventory(t, files, map[string]string{"DB_PASS": "Hunter-2", "AWS_REGION": "eu-west-1"})
	units := make([]unit.Affected, len(configs))
	for i := range configs {
		units[i] = describeUnit(t, inventory, unit.ID(fmt.Sprintf("u%d", i)))
	}
	return units
}

func TestSecretInputs_FollowEveryTransformation(t *testing.T) {
	t.Parallel()
	var configs []string
	for _, source := range []string{
		`get_env("DB_PASS")`, `get_env("UNSET_TOKEN", "x")`, `run_cmd("--terragrunt-quiet", "vault")`, `sops_decrypt_file("../secrets.yaml")`,
		`read_terragrunt_config("../common.hcl").locals.password`,
	} {
		for _, format := range []string{
			"%s", "base64encode(%s)", "md5(%s)", `replace(%s, "a", "b")`, `format("%%s!", %s)`, "jsonencode({ a = [%s] })", "yamlencode([%s])",
			`try(%s, "")`, `coalesce(%s, "a")`, `lookup({ a = %s }, "a")`, `one([%s])`, `join("", sort(toset([%s])))`, "keys({ (%s) = 1 })",
			`templatefile("../text.tftpl", { value = %s })`, `"${get_aws_account_id()}${%s}"`, "base64gzip(%s)", `run_cmd("--terragrunt-quiet", "date", %s)`,
			`[for item in get_aws_account_id() : %s]`, `[for item in split("-", %s) : item]`, `true ? %s : ""`, `"%%{ for a in [1] }${%s}%%{ endfor }"`,
			"element(distinct(flatten([[%s]])), 0)", "merge({ a = %s }, {})", "indent(2, %s)", "file(\"/${%s}\")",
		} {
			const config = "locals { secret = %[1]s }\ninputs = { in = local.secret, direct = %[1]s, other = [get_env(\"AWS_REGION\"), get_aws_account_id()] }"
			configs = append(configs, fmt.Sprintf(config, fmt.Sprintf(format, source)))
		}
	}
	for i, actual := range describeConfigs(t, configs) {
		assert.Equal(t, []string{"direct", "in"}, actual.SecretInputs, configs[i])
		assert.False(t, actual.Secrets.OutsideInputs, configs[i])
		unitJSON, err := json.Marshal(actual)
		require.NoError(t, err)
		assert.NotContains(t, string(unitJSON), "Hunter", configs[i])
	}
}

func TestSecretFlow_DescribesRoute(t *testing.T) {
	t.Parallel()
	const secret = `upper(sops_decrypt_file("../secrets.yaml"))`
	formatGenerate := func(path, contents string) string {
		return fmt.Sprintf("generate \"a\" {\n  path = %q\n  contents = <<EOF\n%s\nEOF\n}", path, contents)
	}
	formatArguments := func(setting string) string {
		return "terraform {\n  extra_arguments \"a\" {\n    commands = [\"plan\"]\n    " + setting + "\n  }\n}"
	}
	exposed := unit.SecretFlow{IsRead: true, OutsideInputs: true}
	cases := []struct {
		config string
		inputs []string
		flow   unit.SecretFlow
	}{
		{config: `inputs = { in = run_cmd("./a.sh"), account_id = run_cmd("--terragrunt-quiet", "./b.sh"), other = get_env("AWS_REGION") }`},
		{`inputs = { in = get_env("EXTRA", "") }`, nil, unit.SecretFlow{UnsetEnv: []string{"EXTRA"}}},
		{
			`inputs = merge(read_terragrunt_config("../common.hcl").locals, { in = 1 })`,
			[]string{"password"},
			unit.SecretFlow{IsRead: true, Env: []string{"DB_PASS"}},
		},
		{`inputs = jsondecode(run_cmd("--terragrunt-quiet", "vault"))`, []string{"in", "other"}, unit.SecretFlow{IsRead: true}},
		{
			`inputs = { for key, value in yamldecode(sops_decrypt_file("../secrets.yaml")) : "db_${key}" => value }`,
			[]string{"in", "other", "password"},
			unit.SecretFlow{IsRead: true},
		},
		{
			formatGenerate("a.tf", "provider \"a\" {\n  id = \"${get_aws_account_id()}\"\n  token = \"${"+secret+"}\"\n}"), nil,
			unit.SecretFlow{IsRead: true, Settings: []string{"token"}, Files: []string{"a.tf"}},
		},
		{
			"remote_state {\n  backend = \"http\"\n  config = { address = \"a\", password = " + secret + " }\n}", nil,
			unit.SecretFlow{IsRead: true, Settings: []string{"password"}},
		},
		{
			formatArguments("env_vars = { TF_VAR_in = " + secret + ", KEY = " + secret + ", ID = get_aws_account_id() }"),
			[]string{"in"},
			unit.SecretFlow{IsRead: true, Env: []string{"KEY"}},
		},
		{formatGenerate("a.tf", `locals { a = "${`+secret+`}" }`), nil, exposed},
		{formatGenerate("a.tf", "provider \"a\" {\n  token = upper(\"${"+secret+"}\")\n}"), nil, exposed},
		{formatGenerate("a.txt", "${"+secret+"}"), nil, exposed},
		{`generate = { a = { path = "a.auto.tfvars.json", contents = jsonencode({ in = ` + secret + ` }) } }`, nil, exposed},
		{formatArguments(`arguments = ["-var=in=${` + secret + `}"]`), nil, exposed},
		{formatArguments("env_vars = yamldecode(" + secret + ")"), nil, exposed},
		{`locals { a = run_cmd("echo", ` + secret + `) }`, nil, exposed},
	}
	var configs []string
	for _, testCase := range cases {
		configs = append(configs, testCase.config)
	}
	for i, actual := range describeConfigs(t, configs) {
		assert.Equal(t, cases[i].inputs, actual.SecretInputs, configs[i])
		assert.Equal(t, cases[i].flow, actual.Secrets, configs[i])
	}
}
