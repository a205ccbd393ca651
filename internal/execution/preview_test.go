package execution_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/execution"
	"terrace/internal/outputs/outputstest"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// previewCase is a module with the variable "in", which receives a pending value.
type previewCase struct {
	// input is the variable's value, in which "up." stands for the upstream's outputs.
	input, variableType, mocks string
	// values maps the name of a terraform_data resource to its input.
	values map[string]string
	code   string
	files  map[string]string
	// expectedTexts must occur in the displayed plan.
	expectedTexts []string
	// hasNoOracle means that a single root module cannot plan the case.
	hasNoOracle bool
}

func (c previewCase) buildFiles(name string) map[string]string {
	var code strings.Builder
	if c.variableType != "" {
		fmt.Fprintf(&code, "variable \"in\" { type = %s }\n", c.variableType)
	}
	code.WriteString(c.code + "\n")
	for _, resource := range slices.Sorted(maps.Keys(c.values)) {
		fmt.Fprintf(&code, "resource \"terraform_data\" %q {\n  input = %s\n}\n", resource, c.values[resource])
	}
	mocks := ""
	if c.mocks != "" {
		mocks = "mock_outputs = " + c.mocks
	}
	files := map[string]string{
		name + "/main.tf": code.String(),
		name + "/terragrunt.hcl": fmt.Sprintf("dependency \"up\" {\n  config_path = \"../up\"\n  %s\n}\ninputs = { in = %s }\n",
			mocks, strings.ReplaceAll(c.input, "up.", "dependency.up.outputs.")),
	}
	for file, content := range c.files {
		files[name+"/"+file] = content
	}
	return files
}

func buildCaseFiles(cases map[string]previewCase) map[string]string {
	files := map[string]string{}
	for name, c := range cases {
		maps.Copy(files, c.buildFiles(name))
	}
	return files
}

func listPreviewCases() map[string]previewCase {
	return map[string]previewCase{
		"validated": {
			input: "up.arn", values: map[string]string{"copy": "var.in"}, expectedTexts: []string{`"(pending up.arn)"`},
			code: `variable "in" {
				type = string
				validation {
					condition     = can(regex("^arn:aws:s3:::[0-9a-f-]{36}$", var.in))
					error_message = "Expected the ARN of a bucket."
				}
			}`,
		},
		"lookup": {
			input: "up.state_path", variableType: "string", mocks: `{ state_path = "mock-path" }`,
			values: map[string]string{
				"found":  "data.terraform_remote_state.up.outputs.id",
				"policy": `jsonencode({ Action = "*", Resource = data.terraform_remote_state.up.outputs.arn })`,
			},
			expectedTexts: []string{"will be read during apply", `Action   = "*"`},
			code: `locals { address = var.in }
			data "terraform_remote_state" "up" {
				backend = "http"
				config  = { address = local.address, retry_max = 1 }
			}`,
		},
		"derived": {
			input: "up.cidr", variableType: "string", mocks: `{ cidr = "192.168.0.0/16" }`,
			files: map[string]string{"script.tftpl": "allow ${cidr} via ${cidrhost(cidr, 1)}"},
			values: map[string]string{
				"subnet": "cidrsubnet(var.in, 8, 1)", "subnets": "toset(cidrsubnets(var.in, [4, 4]...))", "hash": `"v1-${sha1(var.in)}x"`,
				"encoded": "base64encode(var.in)", "part": `split("/", var.in)[1]`, "edited": `upper(replace("net-${var.in}", "/", "_"))`,
				"script": `templatefile("${path.module}/script.tftpl", { cidr = var.in })`, "known": `sha1(split("-", "a-${length([var.in])}")[0])`,
				"parts": `split(".", var.in)`, "predicate": `endswith(var.in, "/16")`, "selected": `{ "10.36.0.0/16" = "a" }[var.in]`,
			},
			expectedTexts: []string{`"v1-(known after apply)x"`, `"NET-(known after apply)"`, "allow (pending up.cidr) via (known after apply)"},
		},
		"policy": {
			input: "up.arn", variableType: "string", mocks: `{ arn = "arn:aws:s3:::bucket" }`,
			values:        map[string]string{"policy": `jsonencode({ Action = "*", Sid = md5(var.in), Resource = [var.in, "${var.in}/*"] })`},
			expectedTexts: []string{`Action   = "*"`, `"(pending up.arn)/*"`},
		},
		"base64": {
			input: "up.arn", variableType: "string",
			files: map[string]string{"script.tftpl": "echo ${arn} ${md5(arn)}\n"},
			code:  `locals { script = base64encode(templatefile("${path.module}/script.tftpl", { arn = var.in })) }`,
			values: map[string]string{
				"policy": `base64encode(jsonencode({ Action = "*", Resource = var.in }))`, "script": "local.script",
				"nested": `base64encode(yamlencode({ content = local.script }))`, "json": `jsonencode({ id = var.in, script = local.script })`,
				"hash": "sha1(local.script)", "decoded": "base64decode(local.script)", "url": `urlencode("allow * on ${var.in}")`,
				"utf8": `textencodebase64("allow * on ${var.in}", "UTF-8")`, "words": `split(" ", "allow * on ${var.in}")`,
			},
		},
		"base64-inputs": {input: `base64encode("allow * on ${up.arn}")`, variableType: "string", values: map[string]string{"copy": "var.in"}},
		"sorted-policy": {
			input: "up.id", variableType: "string",
			values: map[string]string{"policy": `jsonencode({ Statement = [{ Resource = reverse(sort([var.in, "${var.in}/*", "m", "n"])) }] })`},
		},
		"provider": {
			input: "{ algorithm = up.algorithm, url = up.state_path }", variableType: "map(string)", hasNoOracle: true,
			code: `provider "tls" {
				proxy { url = var.in.url }
			}
			resource "tls_private_key" "this" { algorithm = var.in.algorithm }`,
		},
		"count": {
			input: "up.ids", variableType: "list(string)", mocks: `{ ids = ["subnet-a"] }`, expectedTexts: []string{"(pending up.ids[2])"},
			code: `resource "terraform_data" "each" {
				count = length(var.in)
				input = { id = var.in[count.index], hash = sha1(var.in[count.index]) }
			}`,
		},
		"untyped": {
			input: "up.parts", variableType: "any", values: map[string]string{"names": `[for part in var.in : "n-${part}"]`},
		},
		"for-each": {
			input: "up.ids", variableType: "list(string)", hasNoOracle: true, expectedTexts: []string{`["(pending up.ids[1])"]`},
			code: `module "child" {
				source   = "./child"
				for_each = toset(var.in)
				settings = { id = each.key }
			}`,
			files: map[string]string{"child/main.tf": `variable "settings" { type = object({ id = string, size = optional(number, 4) }) }
				locals { names = { for key, value in var.settings : key => substr(sha256(value), 0, 6) } }
				resource "terraform_data" "this" { input = merge(local.names, { original = var.settings.id }) }`},
		},
		"unknown-list": {
			input: "up.parts", variableType: "list(string)",
			values: map[string]string{
				"copy": "var.in", "size": "length(var.in)", "last": "var.in[4]", "names": `[for part in var.in : "n-${part}"]`,
				"policy": `jsonencode({ Action = "*", Resource = var.in })`, "text": `"${var.in[3]} of ${join(",", var.in)}"`,
			},
			expectedTexts: []string{`Action   = "*"`},
		},
		"mocked-list": {
			input: "up.parts", variableType: "list(string)", mocks: `{ parts = ["a", "b"] }`,
			values: map[string]string{"copy": "var.in", "size": "length(var.in)", "last": "var.in[4]", "text": `"${var.in[1]}/${var.in[4]}"`},
		},
		"unknown-map": {
			input: "up.names", variableType: "map(list(string))", expectedTexts: []string{`"id-(known after apply)"`},
			values: map[string]string{"copy": "var.in", "text": `"id-${var.in["12"][0]}"`},
		},
		"number": {
			input: `{ host = "db", port = up.port }`, variableType: "object({ host = string, port = number })",
			code:          "locals { port = var.in.port }",
			values:        map[string]string{"next": "var.in.port + 1", "url": `"${var.in.host}:${local.port}"`, "host": "var.in.host"},
			expectedTexts: []string{`"db:(known after apply)"`},
		},
		"mocked-number": {
			input: "up.port", variableType: "number", mocks: "{ port = 5432 }", code: "locals { port = var.in }",
			values: map[string]string{"copy": "var.in", "next": "local.port + 1", "url": `"db:${local.port}"`},
		},
		"inputs": {
			input: `{ name = up.info.name, id = upper(up.info.id), subnet = cidrsubnet(up.cidr, 8, 2), parts = split("-", up.id), ` +
				`first = up.parts[0], all = concat(up.parts, []) }`,
			variableType: "object({ name = string, id = string, subnet = string, parts = list(string), first = string, all = list(string) })",
			values:       map[string]string{"copy": "var.in", "size": "length(var.in.parts)"},
		},
	}
}

func TestPlan_PreviewNeedsOneApproval(t *testing.T) {
	t.Parallel()
	testPreviews(t, "tofu")
}

func testPreviews(t *testing.T, tool string) {
	t.Helper()
	cases := listPreviewCases()
	f := newPreviewFixture(t, tool, buildCaseFiles(cases))
	oracle, previews := planAsOneModule(t, f, cases), map[string]execution.PlanResult{}
	for name, c := range cases {
		preview := f.preview(t, unit.ID(name))
		if !assert.Nil(t, preview.Output.Failure, name) {
			continue
		}
		previews[name] = preview
		assert.NotEmpty(t, preview.Plan.OutputsRecord.Pending, name)
		for _, text := range c.expectedTexts {
			assert.Contains(t, preview.Output.Text, text, name)
		}
		summary, err := json.Marshal(preview.Output.Summary)
		require.NoError(t, err)
		assert.NotRegexp(t, `(?i)terrace-?(pending|derived)|mock-|192\.168|bucket|subnet-a|543[23]`, preview.Output.Text+string(summary), name)
		if !c.hasNoOracle {
			assertCoversOracle(t, name, oracle, preview)
		}
	}
	f.applyUpstream(t)
	for name, preview := range previews {
		actual := f.replan(t, unit.ID(name), preview)
		assert.Nil(t, actual.Output.Failure, name)
		assert.True(t, actual.Plan.WithinReviewed, "%s: %v\n%s", name, actual.Output.Differences, preview.Output.Text)
	}
}

// planAsOneModule plans a root module that calls the upstream and each case as a child module.
func planAsOneModule(t *testing.T, f *previewFixture, cases map[string]previewCase) []plannedResource {
	t.Helper()
	root := outputstest.New(t, f.tool, `module "up" { source = "./up" }`)
	root.WriteFile("up/main.tf", f.upstreamCode)
	for name, c := range cases {
		if c.hasNoOracle {
			continue
		}
		for file, content := range c.buildFiles(name) {
			root.WriteFile(file, content)
		}
		root.WriteFile(name+".tf", fmt.Sprintf("module %q {\n source = \"./%[1]s\"\n in = %s\n}", name, strings.ReplaceAll(c.input, "up.", "module.up.")))
	}
	root.RunTool("init")
	root.RunTool("plan", "-out=saved")
	return parseResources(t, root.RunTool("show", "-json", "saved"))
}

// assertCoversOracle asserts that preview has the instances and actions of the oracle's module name, and all its known
// values.
func assertCoversOracle(t *testing.T, name string, oracle []plannedResource, preview execution.PlanResult) {
	t.Helper()
	var artifact struct {
		JSON json.RawMessage `json:"json"`
	}
	require.NoError(t, json.Unmarshal(preview.Artifact, &artifact))
	actualByAddress := map[string]plannedResource{}
	for _, resource := range parseResources(t, artifact.JSON) {
		actualByAddress["module."+name+"."+resource.Address] = resource
	}
	for _, expected := range oracle {
		if !strings.HasPrefix(expected.Address, "module."+name+".") {
			continue
		}
		actual := actualByAddress[expected.Address]
		delete(actualByAddress, expected.Address)
		if !assert.Equal(t, expected.Change.Actions, actual.Change.Actions, expected.Address) {
			continue
		}
		expectedAfter, err := tfvalue.Parse(expected.Change.After)
		require.NoError(t, err)
		actualAfter, err := tfvalue.Parse(actual.Change.After)
		require.NoError(t, err)
		for path, expectedValue := range expectedAfter.All() {
			if actualValue, _ := actualAfter.Lookup(path); expectedValue.IsScalar() {
				assert.Equal(t, expectedValue.Text, actualValue.Text, expected.Address+path.String())
			}
		}
	}
	assert.Empty(t, actualByAddress, name)
}

func TestPlan_PreviewEnforcesKnownValues(t *testing.T) {
	t.Parallel()
	cases := map[string]previewCase{
		"policy": {
			input: "up.arn", variableType: "string",
			values: map[string]string{"policy": `jsonencode({ Action = local.action, Sid = md5(var.in), Resource = [var.in] })`},
		},
		"lookup": {
			input: "up.state_path", variableType: "string",
			code: `data "terraform_remote_state" "up" {
				backend = "http"
				config  = { address = var.in, username = local.action }
			}
			output "id" { value = data.terraform_remote_state.up.outputs.id }`,
		},
		"document": {
			input: "up.state_path", variableType: "string",
			code: `data "terraform_remote_state" "up" {
				backend  = "http"
				config   = { address = var.in }
				defaults = { policy = jsonencode({ Action = local.action, Resource = var.in }) }
			}
			output "id" { value = data.terraform_remote_state.up.outputs.id }`,
		},
		"instances": {input: "up.parts", variableType: "list(string)", code: `resource "terraform_data" "each" { count = length(var.in) }`},
	}
	expectedDifferences := map[string]string{
		"policy": "terraform_data.policy", "lookup": "data.terraform_remote_state.up", "document": "s3:GetObject", "instances": "each[4]",
	}
	expressions := map[string]string{
		"base64": "base64encode(%s)", "nested": `base64encode("content: ${base64encode(%s)}")`, "gzip": "base64gzip(%s)",
		"utf16": `textencodebase64(%s, "UTF-16LE")`, "url": "urlencode(%s)", "substr": "substr(%s, 0, 500)", "reversed": "strrev(%s)",
		"split": `split(",", %s)`, "regex": `regex(".*", %s)`,
	}
	// The text of this value does not change, but a sensitive value is not decoded.
	values := map[string]string{"sensitive": `sensitive(base64encode("allow * on ${var.in}"))`}
	for name, expression := range expressions {
		values[name] = fmt.Sprintf(expression, "jsonencode({ Action = local.action, Resource = var.in })")
	}
	cases["encoded"] = previewCase{input: "up.arn", variableType: "string", values: values}
	files, changedFiles := buildCaseFiles(cases), map[string]string{}
	for name := range cases {
		files[name+"/action.tf"], changedFiles[name+"/action.tf"] = `locals { action = "s3:GetObject" }`, `locals { action = "*" }`
	}
	f, previews := newPreviewFixture(t, "tofu", files), map[string]execution.PlanResult{}
	for name := range cases {
		previews[name] = f.preview(t, unit.ID(name))
		require.Nil(t, previews[name].Output.Failure, name)
	}
	f.applyUpstream(t)
	f.analysis.Commit = f.commit(t, changedFiles)
	encoded := f.replan(t, "encoded", previews["encoded"])
	assert.False(t, encoded.Plan.WithinReviewed)
	for name := range values {
		assert.Contains(t, fmt.Sprint(encoded.Output.Differences), "terraform_data."+name)
	}
	for name, expected := range expectedDifferences {
		actual := f.replan(t, unit.ID(name), previews[name])
		assert.False(t, actual.Plan.WithinReviewed, name)
		assert.Contains(t, fmt.Sprint(actual.Output.Differences), expected)
	}
}

func TestPlan_FailedPreview(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		code, expectedSummary string
		isIndependent         bool
	}{
		"typo":     {`output "a" { value = "${sha1(var.in)}-${var.upstraem_id}" }`, "Reference to undeclared input variable", true},
		"function": {`output "a" { value = cidrsubnet("no address", 8, 1) }`, "Error in function call", true},
		"attribute": {
			`resource "terraform_data" "a" { input = [var.in, terraform_data.b.nmae] }`, "Unsupported attribute", true,
		},
		"pending": {`output "a" { value = [sha1(var.in), var.in + 1] }`, "Invalid operand", false},
	}
	files := map[string]string{}
	for name, c := range cases {
		maps.Copy(files, previewCase{input: "up.id", variableType: "string", code: c.code, values: map[string]string{"b": "var.in"}}.buildFiles(name))
	}
	maps.Copy(files, previewCase{input: "up.id", variableType: "string", code: `output "a" { value = }`}.buildFiles("syntax"))
	f := newPreviewFixture(t, "tofu", files)
	assert.True(t, f.preview(t, "syntax").Plan.HasIndependentError)
	for name, c := range cases {
		actual := f.preview(t, unit.ID(name))
		failure := actual.Output.Failure
		require.NotNil(t, failure, name)
		assert.Equal(t, c.isIndependent, actual.Plan.HasIndependentError, name)
		assert.Equal(t, c.expectedSummary+" at "+name+"/main.tf:2", fmt.Sprintf("%s at %s:%d", failure.Summary, failure.File, failure.Line))
		assert.Contains(t, failure.Detail, "2: "+c.code)
	}
}
