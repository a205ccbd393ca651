package outputs_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terrace/internal/outputs"
	"terrace/internal/outputs/outputstest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// planRun is one plan of a unit that passes each output to the input of the same name.
type planRun struct {
	resolutions []outputs.ResolvedOutputs
	inputs      outputstest.Inputs
	plan        *tfplan.Plan
	record      outputs.Record
}

func runPlan(t *testing.T, root *outputstest.RootModule, spec unit.Spec, upstream outputs.Upstream) planRun {
	t.Helper()
	r := planRun{inputs: outputstest.Inputs{}}
	require.NoError(t, json.Unmarshal([]byte(encodeJSON(t, []outputs.ResolvedOutputs{outputs.Resolve(spec, upstream, hashKey)})), &r.resolutions))
	for name, output := range r.resolutions[0].Outputs {
		// Decode the output the way Terragrunt does.
		outputType, err := ctyjson.UnmarshalType(output.Type)
		require.NoError(t, err, name)
		_, err = ctyjson.Unmarshal(output.Value, outputType)
		require.NoError(t, err, name)
		if spec.Dependencies[0].MayRead(name) {
			r.inputs[name] = string(output.Value)
		}
	}
	r.plan = root.Plan(r.inputs)
	r.record = outputs.Evaluate(spec, r.resolutions, nil, r.plan)
	return r
}

func (r planRun) formatSummary(t *testing.T) string {
	t.Helper()
	return encodeJSON(t, r.plan.Summarize(tfplan.SummaryOptions{
		Key: hashKey, RedactAll: r.record.Redacted, Secrets: outputs.ListSecrets(r.resolutions), Placeholders: r.record.Placeholders,
	}))
}

func (r planRun) listDifferences(actual planRun) []tfplan.Difference {
	return tfplan.Compare(r.plan, actual.plan, tfplan.CompareOptions{Substitutions: outputs.BuildSubstitutions(r.resolutions, actual.resolutions)}).Differences
}

func TestResolve_PropagatesPlaceholdersTransitively(t *testing.T) {
	t.Parallel()
	outputstest.RunWithEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		network := outputstest.New(t, tool, `
			variable "cidr" {}
			resource "terraform_data" "net" {
			  count            = 2
			  triggers_replace = var.cidr
			}
			output "id" { value = terraform_data.net[0].id }
			output "info" { value = { cidr = var.cidr, subnets = toset(["zone", terraform_data.net[1].id]) } }
		`)
		database := outputstest.New(t, tool, `
			variable "id" {}
			variable "info" {}
			resource "terraform_data" "db" {
			  for_each = toset(var.info.subnets)
			  input    = { subnet = each.key, cidr = var.info.cidr, policy = jsonencode({ on = var.id }) }
			}
			output "host" { value = "db.internal" }
			output "url" { value = "db.${var.id}.internal" }
			output "hash" { value = sha1(var.id) }
		`)
		app := outputstest.New(t, tool, `
			variable "url" {}
			resource "terraform_data" "app" { input = ["https://${var.url}", split(".", var.url)[1]] }
		`)
		databaseSpec := newSpec("dev/network", "id", "info")
		databaseSpec.Dependencies[0].Mocks = parseMocks(`{"id": "mock-id", "info": {"cidr": "0.0.0.0/0"}}`)
		appSpec := newSpec("dev/database", "url")

		for _, cidr := range []string{"10.0.0.0/16", "10.1.0.0/16"} {
			inputs := outputstest.Inputs{"cidr": `"` + cidr + `"`}
			db := runPlan(t, database, databaseSpec, outputs.Upstream{ID: "dev/network", Plan: network.Plan(inputs)})
			assert.Equal(t, []string{"network.id", "network.info"}, db.record.Pending)
			assert.Empty(t, db.record.Blockers)
			assert.Contains(t, db.formatSummary(t), cidr)
			assert.Contains(t, db.formatSummary(t), "(pending network.info.subnets[1])")
			assert.NotRegexp(t, "mock-id|terrace-pending", db.formatSummary(t))

			previewUpstream := outputs.Upstream{ID: "dev/database", Plan: db.plan, Record: &db.record}
			web := runPlan(t, app, appSpec, previewUpstream)
			assert.Equal(t, []string{"network.id"}, web.record.Pending)
			assert.Contains(t, web.formatSummary(t), "https://db.(pending network.id).internal")
			assert.Empty(t, evaluateUpstream(newSpec("dev/database", "host"), previewUpstream).Pending)
			assert.Equal(t, []string{"network.id"}, evaluateUpstream(newSpec("dev/database", "hash"), previewUpstream).Pending)

			network.Apply(inputs)
			appliedUpstream := outputs.Upstream{ID: "dev/network", ActualOutputs: network.ReadOutputs()}
			assert.False(t, outputs.MatchesActual(db.record.Upstreams["dev/network"], appliedUpstream.ActualOutputs, hashKey))
			exactDB := runPlan(t, database, databaseSpec, appliedUpstream)
			assert.Empty(t, exactDB.record.Pending)
			assert.True(t, outputs.MatchesActual(exactDB.record.Upstreams["dev/network"], appliedUpstream.ActualOutputs, hashKey))
			differences := db.listDifferences(exactDB)
			require.Len(t, differences, 1)
			differences[0].Values = nil // They are hashes of random IDs.
			assert.Equal(t, tfplan.Difference{Address: "output.hash", Kind: tfplan.DifferentValue}, differences[0])

			plannedRecord := evaluateUpstream(appSpec, outputs.Upstream{ID: "dev/database", Plan: exactDB.plan, Record: &exactDB.record})
			database.Apply(exactDB.inputs)
			appliedUpstream = outputs.Upstream{ID: "dev/database", ActualOutputs: database.ReadOutputs()}
			assert.True(t, outputs.MatchesActual(plannedRecord.Upstreams["dev/database"], appliedUpstream.ActualOutputs, hashKey))
			exactWeb := runPlan(t, app, appSpec, appliedUpstream)
			assert.Empty(t, web.listDifferences(exactWeb))
			app.Apply(exactWeb.inputs)
		}
	})
}

func TestResolve_PropagatesPlaceholdersInBase64(t *testing.T) {
	t.Parallel()
	network := outputstest.New(t, "tofu", `
		resource "terraform_data" "net" {}
		output "id" { value = terraform_data.net.id }
	`)
	template := outputstest.New(t, "tofu", `
		variable "id" {}
		output "script" { value = base64encode("join ${var.id} now") }
	`)
	server := outputstest.New(t, "tofu", `
		variable "script" {}
		resource "terraform_data" "server" { input = var.script }
	`)
	templateSpec, serverSpec := newSpec("dev/network", "id"), newSpec("dev/template", "script")
	templatePreview := runPlan(t, template, templateSpec, outputs.Upstream{ID: "dev/network", Plan: network.Plan(nil)})
	previewUpstream := outputs.Upstream{ID: "dev/template", Plan: templatePreview.plan, Record: &templatePreview.record}
	preview := runPlan(t, server, serverSpec, previewUpstream)
	assert.Equal(t, []string{"network.id"}, preview.record.Pending)

	network.Apply(nil)
	template.Apply(runPlan(t, template, templateSpec, outputs.Upstream{ID: "dev/network", ActualOutputs: network.ReadOutputs()}).inputs)
	actual := runPlan(t, server, serverSpec, outputs.Upstream{ID: "dev/template", ActualOutputs: template.ReadOutputs()})
	assert.Empty(t, preview.listDifferences(actual))
}

func TestEvaluate_RedactsRotatedPassword(t *testing.T) {
	t.Parallel()
	outputstest.RunWithEachTool(t, func(t *testing.T, tool string) {
		t.Helper()
		database := outputstest.New(t, tool, `
			variable "password" {}
			output "password" {
			  value     = var.password
			  sensitive = true
			}
		`)
		const resourceCode = `
			resource "terraform_data" "app" { input = base64encode(var.password) }
			resource "terraform_data" "plain" { input = "visible" }
		`
		app := outputstest.New(t, tool, `variable "password" {}`+resourceCode)
		database.Apply(outputstest.Inputs{"password": `"hunter-old"`})
		app.Apply(outputstest.Inputs{"password": `"hunter-old"`}, "-target=terraform_data.app")
		upstream := outputs.Upstream{ID: "db", Plan: database.Plan(outputstest.Inputs{"password": `"hunter-new"`})}
		const leakPattern = "hunter|aHVudGVy"

		unmarkedRun := runPlan(t, app, newSpec("db", "password"), upstream)
		assert.True(t, unmarkedRun.record.Redacted)
		assert.Equal(t, []string{"password"}, unmarkedRun.record.UnmarkedVariables)
		assert.Equal(t, []string{"hunter-new", "hunter-old"}, outputs.ListSecrets(unmarkedRun.resolutions))
		assert.NotRegexp(t, leakPattern+"|visible", unmarkedRun.formatSummary(t)+encodeJSON(t, unmarkedRun.record))

		app.WriteFile("main.tf", `variable "password" { sensitive = true }`+resourceCode)
		markedRun := runPlan(t, app, newSpec("db", "password"), upstream)
		assert.False(t, markedRun.record.Redacted)
		assert.Contains(t, markedRun.formatSummary(t), "visible")
		assert.NotRegexp(t, leakPattern, markedRun.formatSummary(t))
	})
}
