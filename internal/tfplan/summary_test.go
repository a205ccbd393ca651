package tfplan_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
)

func TestSummarize_FlattensAttributes(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, buildUpdate(
		`{"same":1,"gone":"x","tags":{"a b":"1"},"shape":"text","policy":"{\"s\":[{\"on\":\"a\",\"is\":1}]}","spaced":"[1]","out":{"a":1}}`,
		`{"same":1,"none":[],"tags":{"a b":"line\n\u0000","mock-id":1},"shape":{"a":1},"policy":"{\"s\":[{\"on\":\"mock-id\",\"is\":1}]}","spaced":"[ 1 ]",
		  "out":"?","url":"db.mock-id:1","subnet":"mock-b"}`))
	summary := plan.Summarize(tfplan.SummaryOptions{Placeholders: []tfplan.Placeholder{newPlaceholder(`"mock-id"`), newPlaceholder(`["mock-a","mock-b"]`)}})
	assert.Equal(t, []string{
		`gone: "x" -> `,
		`none:  -> []`,
		`out: {"a":1} -> (known after apply)`,
		`policy.s[0].on: "a" -> (pending network.id)`,
		`shape: "text" -> `,
		`shape.a:  -> 1`,
		`spaced: "[1]" -> "[ 1 ]"`,
		`subnet:  -> (pending network.id[1])`,
		`tags["a b"]: "1" -> "line\n\x00"`,
		`tags["(pending network.id)"]:  -> 1`,
		`url:  -> "db.(pending network.id):1"`,
	}, formatAttributes(summary.Resources[0].Attributes))
}

func TestSummarize_DistinguishesHiddenValues(t *testing.T) {
	t.Parallel()
	longText := strings.Repeat("é", 3000)
	var fields []string
	for i := range 600 {
		fields = append(fields, fmt.Sprintf(`"k%03d":1`, i))
	}
	for name, c := range map[string]struct {
		buildChange func(string) string
		options     tfplan.SummaryOptions
	}{
		"truncated": {buildChange: func(v string) string { return buildCreate(`{"v":"` + longText + v + `"}`) }},
		"long key":  {buildChange: func(v string) string { return buildCreate(`{"m":{"` + longText + v + `":1}}`) }},
		"omitted":   {buildChange: func(v string) string { return buildCreate(`{` + strings.Join(fields, ",") + `,"z":"` + v + `"}`) }},
		"sensitive": {buildChange: func(v string) string {
			return buildEntry("t.a", "create", "null", `{"v":"`+v+`"}`, `"after_sensitive":{"v":true}`)
		}},
		"redacted": {func(v string) string { return buildCreate(`{"m":{"` + v + `":1}}`) }, tfplan.SummaryOptions{RedactAll: true}},
		"address":  {func(v string) string { return buildEntry(`t.a["`+v+`"]`, "create", "null", "{}") }, tfplan.SummaryOptions{RedactAll: true}},
		"map key":  {func(v string) string { return buildCreate(`{"m":{"` + v + `":1}}`) }, tfplan.SummaryOptions{Secrets: []string{"first", "second"}}},
	} {
		c.options.Key = hashKey
		first, second := parsePlan(t, c.buildChange("first")).Summarize(c.options), parsePlan(t, c.buildChange("second")).Summarize(c.options)
		assert.NotEqual(t, first, second, name)
		assert.Equal(t, first, parsePlan(t, c.buildChange("first")).Summarize(c.options), name)
		assert.NotContains(t, encodeJSON(t, first), "first", name)
	}
}

func TestSummarize_TruncatesAroundChange(t *testing.T) {
	t.Parallel()
	longText := strings.Repeat("é", 3000)
	plan := parsePlan(t, buildUpdate(`{"v":"`+longText+`-old`+longText+`"}`, `{"v":"`+longText+`-new`+longText+`"}`))
	after := plan.Summarize(tfplan.SummaryOptions{}).Resources[0].Attributes[0].After
	assert.True(t, after.Truncated)
	assert.Regexp(t, `^…é+-newé+…$`, after.Text)
	assert.True(t, utf8.ValidString(after.Text))
	assert.Less(t, len(after.Text), 1100)
	assert.Empty(t, after.Hash, "an unkeyed hash would allow guessing values")
}

func TestSummarize_RedactsSensitiveMapKeys(t *testing.T) {
	t.Parallel()
	buildSecretMapPlan := func(value string) *tfplan.Plan {
		return parsePlan(t, buildEntry("t.a", "delete create", `{"m":{"alice":false}}`, `{"m":{"alice":`+value+`},"copy":{"alice":`+value+`}}`,
			`"after_sensitive":{"m":true}`, `"replace_paths":[["m","alice"]]`))
	}
	assert.NotContains(t, encodeJSON(t, buildSecretMapPlan("true").Summarize(tfplan.SummaryOptions{})), "alice")
	assert.Equal(t, "t.a copy, t.a m", formatDifferencePaths(tfplan.Compare(buildSecretMapPlan("true"), buildSecretMapPlan("1"), tfplan.CompareOptions{})))
}

func TestPlan_NilIsEmpty(t *testing.T) {
	t.Parallel()
	var plan *tfplan.Plan
	assert.False(t, plan.HasChanges())
	assert.False(t, plan.ProviderUsesDataSource())
	assert.Empty(t, plan.ListSensitiveVariables())
	assert.Empty(t, plan.ListSecrets())
	assert.Empty(t, plan.HashPlannedOutputs(hashKey))
	assert.Zero(t, plan.Summarize(tfplan.SummaryOptions{}))
	assert.Equal(t, parsePlan(t, "").ComputeDigest(hashKey, nil), plan.ComputeDigest(hashKey, nil))
}

func TestParse_RejectsInvalidPlan(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		``:                                     "unexpected end",
		`{}`:                                   "format_version",
		`{"format_version":"2.0"}`:             "format_version",
		`{"format_version":"1.0","values":{}}`: "a state",
		`{"format_version":"1.2","errored":true}`:                                                         "planning failed",
		`{"format_version":"1.2","deferred_changes":[{}]}`:                                                "defers",
		`{"format_version":"1.2","output_changes":{"o":{"actions":["melt"]}}}`:                            "unknown action",
		`{"format_version":"1.2","resource_changes":[` + buildEntry("t.a", "melt", "null", "null") + `]}`: "unknown action",
	} {
		_, err := tfplan.Parse([]byte(text))
		require.ErrorIs(t, err, tfplan.ErrInvalidPlan, text)
		assert.ErrorContains(t, err, cause)
	}
}

func TestProviderUsesDataSource_TracesReferences(t *testing.T) {
	t.Parallel()
	const data = `{"mode":"data","type":"t","name":"auth"}`
	for _, c := range []struct {
		module, reference, resources string
		expected                     bool
	}{
		{"", "data.t.auth.token", data, true},
		{"", "local.token", data, true},
		{"", "module.m.token", "", true},
		{"module.m", "var.fromData", data, true},
		{"", "t.a.copy", `{"mode":"managed","type":"t","name":"a","expressions":{"x":{"references":["data.t.auth"]}}}`, true},
		{"", "var.region", data, false},
		{"module.m", "var.fromRoot", data, false},
		{"", "local.region", "", false},
	} {
		plan := parsePlan(t, "", fmt.Sprintf(`"configuration":{
			"provider_config":{"p":{"module_address":%q,"expressions":{"block":[{"token":{"references":[%q]}}]}}},
			"root_module":{"resources":[%s],"module_calls":{"m":{
				"expressions":{"fromData":{"references":["data.t.auth"]},"fromRoot":{"references":["var.region"]}},
				"module":{"outputs":{"token":{"expression":{"references":["var.fromData"]}}}}}}}}`, c.module, c.reference, c.resources))
		assert.Equal(t, c.expected, plan.ProviderUsesDataSource(), c.reference)
	}
}

func BenchmarkPlan(b *testing.B) {
	var entries []string
	for i := range 5000 {
		formatValues := func(net string) string {
			return fmt.Sprintf(`{"id":"i-%d","net":%q,"password":"secret-%d","ports":[80,443],"tags":{"a":"1","b":"2","c":"3"}}`, i, net, i)
		}
		entries = append(entries, buildEntry(fmt.Sprintf("t.a[%d]", i), "update", formatValues("old"), formatValues("mock-id"), `"after_sensitive":{"password":true}`))
	}
	text := strings.Join(entries, ",")
	reviewed, actual := parsePlan(b, text), parsePlan(b, strings.ReplaceAll(text, "mock-id", "real"))
	for name, run := range map[string]func(){
		"Parse":  func() { parsePlan(b, text) },
		"Digest": func() { reviewed.ComputeDigest(hashKey, nil) },
		"Summary": func() {
			reviewed.Summarize(tfplan.SummaryOptions{Key: hashKey, Placeholders: []tfplan.Placeholder{newPlaceholder(`"mock-id"`)}})
		},
		"Compare": func() {
			tfplan.Compare(reviewed, actual, tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, `"real"`)})
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run()
			}
		})
	}
}
