package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestSecrets_RandomFlowsAreNotPublished(t *testing.T) {
	t.Parallel()
	runRandomSecretFlows(t, 1)
}

// secretSource is an expression that returns value. No file in the repository contains value.
type secretSource struct {
	expression, value string
	upstreams         []string
}

// secretTransformation is an HCL expression with %s for its operand, and its equivalent in Go.
type secretTransformation struct {
	format string
	apply  func(string) string
}

// secretRoute is a unit with SECRET in place of the expression, and STATE_URL in place of the vault's state address.
type secretRoute struct {
	inlineUnit

	// source replaces the random source for a route that starts in the module.
	source *secretSource
	// isStored is true if the value ends in the output "out".
	isStored bool
}

const (
	flowRegion    = "eu-west-3"
	flowAccountID = "210987654321"
	// flowInputs are the ordinary inputs of every unit, which flowModule stores.
	flowInputs = `region = get_env("AWS_REGION")
account_id = run_cmd("--terragrunt-quiet", "printenv", "CURRENT")`
	flowModule = `
variable "region" {}
variable "account_id" {}
resource "terraform_data" "ordinary" { input = { region = var.region, account_id = var.account_id } }`
	sensitiveFlowModule = "variable \"in\" { sensitive = true }\nresource \"terraform_data\" \"this\" { input = var.in }"
	remoteStateCode     = `data "terraform_remote_state" "vault" {
  backend = "http"
  config  = { address = "STATE_URL" }
}
`
	storeLocalCode = "resource \"terraform_data\" \"this\" { input = local.in }\noutput \"out\" { value = local.in }\n"
)

func listSecretEnv() []string {
	return []string{
		"DB_PASS=first-Env-s3cret", "UPSTREAM=second-Env-s3cret", "COMMAND=third-Command-s3cret", "TF_VAR_db_password=fourth-Variable-s3cret",
		"AWS_REGION=" + flowRegion, "CURRENT=" + flowAccountID,
	}
}

func listSecretSources() []secretSource {
	return []secretSource{
		{expression: `yamldecode(sops_decrypt_file("${get_terragrunt_dir()}/../secrets.yaml")).greeting`, value: sopsGreeting},
		{expression: `get_env("DB_PASS")`, value: "first-Env-s3cret"},
		{expression: `get_env("UPSTREAM", "")`, value: "second-Env-s3cret"},
		{expression: `run_cmd("--terragrunt-quiet", "printenv", "COMMAND")`, value: "third-Command-s3cret"},
		{expression: "dependency.vault.outputs.password", value: remotePassword, upstreams: []string{"vault"}},
	}
}

func listSecretTransformations() []secretTransformation {
	return []secretTransformation{
		{"%s", func(text string) string { return text }},
		{"base64encode(%s)", func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }},
		{"sha256(%s)", func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }},
		{`join(".", split("", %s))`, func(text string) string { return strings.Join(strings.Split(text, ""), ".") }},
		{"substr(%s, 1, 12)", func(text string) string { return text[1:13] }},
		{`[for part in [%s] : lower(part)][0]`, strings.ToLower},
	}
}

func formatGenerateBlock(path, contents string) string {
	return fmt.Sprintf("generate \"secret\" {\n  path = %q\n  if_exists = \"overwrite\"\n  contents = <<EOF\n%s\nEOF\n}", path, contents)
}

func listValidSecretRoutes() []secretRoute {
	formatArguments := func(setting string) string {
		return "terraform {\n  extra_arguments \"secret\" {\n    commands = [\"plan\"]\n    " + setting + "\n  }\n}"
	}
	const hook = "terraform {\n  before_hook \"print\" {\n    commands = [\"plan\", \"apply\"]\n    execute = [\"echo\", SECRET]\n  }\n}"
	return []secretRoute{
		{name: "input", inputs: "in = SECRET", module: passthroughModule, isStored: true},
		{name: "sensitive", inputs: "in = SECRET", module: sensitiveFlowModule},
		{name: "code", blocks: formatGenerateBlock("in.tf", `locals { in = "${SECRET}" }`), module: storeLocalCode, isStored: true},
		{name: "tfvars", blocks: formatGenerateBlock("in.auto.tfvars", "in = \"${SECRET}\""), module: passthroughModule, isStored: true},
		{name: "env", blocks: formatArguments("env_vars = { TF_VAR_in = SECRET }"), module: passthroughModule, isStored: true},
		{name: "argument", blocks: formatArguments(`arguments = ["-var", "in=${SECRET}"]`), module: passthroughModule, isStored: true},
		{name: "hook", blocks: hook},
		{
			name: "state", module: remoteStateCode + "locals { in = SECRET }\n" + storeLocalCode, isStored: true,
			source: &secretSource{expression: "data.terraform_remote_state.vault.outputs.password", value: remotePassword},
		},
		{
			name: "variable", module: "variable \"db_password\" {}\nlocals { in = SECRET }\n" + storeLocalCode, isStored: true,
			source: &secretSource{expression: "var.db_password", value: "fourth-Variable-s3cret"},
		},
	}
}

func listFailingSecretRoutes() []secretRoute {
	return []secretRoute{
		{name: "provider-error", blocks: formatGenerateBlock("in.tf", "provider \"terraform\" {\n  token = \"${SECRET}\"\n}")},
		{name: "code-error", blocks: formatGenerateBlock("in.tf", `locals { in = unknown_function("${SECRET}") }`), module: storeLocalCode},
		{name: "terragrunt-error", inputs: `in = tonumber("x${SECRET}")`, module: sensitiveFlowModule},
		{
			name: "state-error", module: remoteStateCode + `output "out" { value = tonumber("x${SECRET}") }`,
			source: &secretSource{expression: "data.terraform_remote_state.vault.outputs.password", value: remotePassword},
		},
	}
}

// secretFlowGenerator combines routes with random sources and transformations.
type secretFlowGenerator struct {
	random   *rand.Rand
	stateURL string
	// secrets holds each source's value and each transformed value so far.
	secrets []string
}

// generateFlows returns a unit for each of routes, and the expected output of each unit that stores its value.
func (g *secretFlowGenerator) generateFlows(t *testing.T, routes []secretRoute) (forgetest.Files, map[string]string) {
	t.Helper()
	sources, transformations := listSecretSources(), listSecretTransformations()
	files, expectedOutputs := forgetest.Files{}, map[string]string{}
	for _, route := range routes {
		source, transformation := sources[g.random.IntN(len(sources))], transformations[g.random.IntN(len(transformations))]
		if route.source != nil {
			source = *route.source
		}
		expression, value := fmt.Sprintf(transformation.format, source.expression), transformation.apply(source.value)
		t.Logf("%s: %s", route.name, expression)
		replacer := strings.NewReplacer("SECRET", expression, "STATE_URL", g.stateURL)
		files = mergeFiles(files, renderUnits(inlineUnit{
			name: route.name, upstreams: source.upstreams, blocks: replacer.Replace(route.blocks),
			inputs: replacer.Replace(route.inputs) + "\n" + flowInputs, module: replacer.Replace(route.module) + flowModule,
		}))
		if g.secrets = append(g.secrets, source.value, value); route.isStored {
			expectedOutputs[route.name] = value
		}
	}
	return files, expectedOutputs
}

// runRandomSecretFlows applies a secret through every route, then plans to replace each with another secret or with a
// literal. It asserts that nothing published contains an old or new value, and that ordinary values are shown.
func runRandomSecretFlows(t *testing.T, seed uint64) {
	t.Helper()
	ageKey, err := filepath.Abs("testdata/sops/age-key.txt")
	require.NoError(t, err)
	encrypted, err := os.ReadFile("testdata/sops/secrets.yaml")
	require.NoError(t, err)
	env := testenv.New(t, testenv.Options{
		Env: append(listSecretEnv(), "SOPS_AGE_KEY_FILE="+ageKey), Rules: noApprovalRules,
		Files: mergeFiles(renderUnits(inlineUnit{name: "vault", module: vaultHost + vaultPassword}), forgetest.Files{getUnitPath("secrets.yaml"): string(encrypted)}),
	})
	env.ApplyDirectly(nil, getUnitPath("vault"))
	generator := &secretFlowGenerator{random: rand.New(rand.NewPCG(seed, 0)), stateURL: env.Backend.URL + "/" + getUnitPath("vault")}

	files, expectedOutputs := generator.generateFlows(t, listValidSecretRoutes())
	pr := env.OpenPullRequest(mergeFiles(files, renderUnits(inlineUnit{
		name: "ordinary", inputs: flowInputs, module: strings.ReplaceAll(remoteStateCode, "STATE_URL", generator.stateURL) + flowModule +
			"\noutput \"out\" { value = upper(data.terraform_remote_state.vault.outputs.host) }",
	})))
	comments := []string{pr.WaitForPlanSuccess()}
	assert.Contains(t, comments[0], "VAULT.INTERNAL")
	assert.Contains(t, comments[0], `input.region = "`+flowRegion+`"`, "a redacted plan shows its ordinary inputs")
	assertOrdinaryValuesShown(t, env)
	pr.Apply()
	for name, expected := range expectedOutputs {
		require.Equal(t, expected, env.GetOutput(getUnitPath(name), "out"), name)
	}
	pr.Merge()

	routes := listValidSecretRoutes()
	for i := range routes {
		if generator.random.IntN(3) == 0 {
			routes[i].inlineUnit = newIndependentUnit(routes[i].name)
		}
	}
	files, _ = generator.generateFlows(t, append(routes, listFailingSecretRoutes()...))
	rotationPR := env.OpenPullRequest(files)
	comments = append(comments, rotationPR.WaitForPlanStatus(vcs.Failure), pr.GetComment())
	env.WaitUntil("all runs to end", func() (bool, string) {
		unitIDs := env.QueryColumn("SELECT unit FROM runs WHERE state IN ('queued', 'running')")
		return len(unitIDs) == 0, fmt.Sprint(unitIDs)
	})
	rotationComment := rotationPR.WaitForComment("terragrunt-error")
	assert.Contains(t, rotationComment, "Unsupported argument", "an error in a provider block is masked, not hidden")
	assert.Contains(t, rotationComment, "Invalid function argument", "Terragrunt's error keeps its summary")
	assertSecretsNotPublished(t, env, slices.Concat(comments, pr.ListReplies(), []string{rotationComment}), generator.secrets)
}

// assertOrdinaryValuesShown asserts that every plan so far, redacted or not, shows the region and the account ID.
func assertOrdinaryValuesShown(t *testing.T, env *testenv.Env) {
	t.Helper()
	_, runOutputs := env.ReadRunOutputs()
	require.NotEmpty(t, runOutputs)
	for _, output := range runOutputs {
		summaryJSON, err := json.Marshal(output.Summary)
		require.NoError(t, err)
		assert.Contains(t, string(summaryJSON), flowRegion)
		assert.Contains(t, string(summaryJSON), flowAccountID)
	}
}

func assertSecretsNotPublished(t *testing.T, env *testenv.Env, comments, secrets []string) {
	t.Helper()
	logs, runOutputs := env.ReadRunOutputs()
	runOutputsJSON, err := json.Marshal(runOutputs)
	require.NoError(t, err)
	for location, text := range map[string]string{
		"comments": strings.Join(comments, "\n"), "run logs": logs, "web UI": string(runOutputsJSON),
		"database": env.DumpDatabase(), "server log": env.Server.ReadLog(),
	} {
		for _, secret := range secrets {
			assert.Empty(t, findLinesContaining(text, secret), location)
		}
	}
}
