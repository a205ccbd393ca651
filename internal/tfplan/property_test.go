package tfplan_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
)

const derivedText = tfplan.DerivedPrefix + "0123abcd"

func newString(s string) tfvalue.Value { return tfvalue.Value{Kind: tfvalue.String, Text: s} }

// generateObjects draws attributes from a small alphabet, so that values often coincide.
func generateObjects(depth int, extraStrings ...string) *rapid.Generator[tfvalue.Value] {
	leaves := []tfvalue.Value{{}, newString(""), newString("a"), newString("b"), {Kind: tfvalue.Bool, Text: "true"}, {Kind: tfvalue.Number, Text: "1"}}
	for _, extraString := range extraStrings {
		leaves = append(leaves, newString(extraString))
	}
	children := rapid.SampledFrom(leaves)
	if depth > 0 {
		nestedValues := rapid.OneOf(children, generateObjects(depth-1, extraStrings...))
		children = rapid.OneOf(nestedValues, rapid.Map(rapid.SliceOfN(nestedValues, 0, 3), func(items []tfvalue.Value) tfvalue.Value {
			return tfvalue.Value{Kind: tfvalue.List, Items: items}
		}))
	}
	return rapid.Map(rapid.MapOfN(rapid.SampledFrom([]string{"k", "l", "m"}), children, 1, 3), func(fields map[string]tfvalue.Value) tfvalue.Value {
		return tfvalue.Value{Kind: tfvalue.Object, Fields: fields}
	})
}

type changeSample struct {
	action        string
	before, after tfvalue.Value
}

func drawChange(t *rapid.T, extraStrings ...string) changeSample {
	sample := changeSample{action: rapid.SampledFrom([]string{"create", "update", "delete create"}).Draw(t, "action")}
	sample.after = generateObjects(2, extraStrings...).Draw(t, "after")
	if sample.action != "create" {
		// Derive the old value from the new one, so that they are similar.
		sample.before = mapLeaves(sample.after, func(leaf tfvalue.Value) tfvalue.Value {
			if slices.Contains(extraStrings, leaf.Text) || rapid.Bool().Draw(t, "changes") {
				return newString("old")
			}
			return leaf
		})
	}
	return sample
}

func (sample changeSample) buildPlan(t *rapid.T) *tfplan.Plan {
	return parsePlan(t, buildEntry("t.a", sample.action, string(sample.before.JSON()), string(sample.after.JSON())))
}

func mapLeaves(value tfvalue.Value, leaf func(tfvalue.Value) tfvalue.Value) tfvalue.Value {
	if value.IsEmpty() {
		return leaf(value)
	}
	return value.Map(func(_ tfvalue.Step, child tfvalue.Value) tfvalue.Value { return mapLeaves(child, leaf) })
}

// mutateLeaf replaces one leaf of value with a string that occurs nowhere else.
func mutateLeaf(t *rapid.T, value tfvalue.Value) tfvalue.Value {
	count := 0
	mapLeaves(value, func(leaf tfvalue.Value) tfvalue.Value { count++; return leaf })
	target := rapid.IntRange(1, count).Draw(t, "leaf")
	return mapLeaves(value, func(leaf tfvalue.Value) tfvalue.Value {
		if target--; target == 0 {
			return newString("unseen")
		}
		return leaf
	})
}

func resolveValues(sample changeSample, value string) changeSample {
	sample.after = mapLeaves(sample.after, func(leaf tfvalue.Value) tfvalue.Value {
		if leaf.Text == "?" {
			return newString("computed")
		}
		leaf.Text = strings.NewReplacer("mock-id", value, derivedText, "hash of "+value).Replace(leaf.Text)
		return leaf
	})
	return sample
}

func TestCompare_PreviewMatchesResolvedPlan(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		preview := drawChange(t, "?", "mock-id", "arn:mock-id/mock-id", derivedText, "v"+derivedText+"x/mock-id")
		value := rapid.OneOf(rapid.Just("old"), rapid.String()).Filter(func(s string) bool { return s != "?" }).Draw(t, "real")
		options := tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, encodeJSON(t, value))}
		require.Empty(t, tfplan.Compare(preview.buildPlan(t), resolveValues(preview, value).buildPlan(t), options).Differences)
		require.Empty(t, tfplan.Compare(preview.buildPlan(t), preview.buildPlan(t), tfplan.CompareOptions{}).Differences)
	})
}

func TestCompare_DetectsAnyUnreviewedValue(t *testing.T) {
	t.Parallel()
	// The non-synthetic mocks resolve to the same value that mutateLeaf injects.
	options := tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, `"real"`, `""`, `"unseen"`, `true`, `"unseen"`, `1`, `"unseen"`, `[]`, `"unseen"`)}
	rapid.Check(t, func(t *rapid.T) {
		preview := drawChange(t, "mock-id", "arn:mock-id/mock-id", "v"+derivedText, derivedText+"/mock-id")
		actual := resolveValues(preview, "real")
		mutant := actual
		if actual.action != "create" && rapid.Bool().Draw(t, "drift") {
			mutant.before = mutateLeaf(t, actual.before)
		} else {
			mutant.after = mutateLeaf(t, actual.after)
		}
		require.NotEmpty(t, tfplan.Compare(preview.buildPlan(t), mutant.buildPlan(t), options).Differences)
		require.NotEqual(t, actual.buildPlan(t).ComputeDigest(hashKey, nil), mutant.buildPlan(t).ComputeDigest(hashKey, nil))
		summaryOptions := tfplan.SummaryOptions{Key: hashKey, RedactAll: rapid.Bool().Draw(t, "withhold")}
		require.NotEqual(t, actual.buildPlan(t).Summarize(summaryOptions), mutant.buildPlan(t).Summarize(summaryOptions))
	})
}

// Approvals are tied to the digest, so it must reflect every difference.
func TestComputeDigest_EqualImpliesNoDifference(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		first := drawChange(t, "?")
		second := first
		addDrift := func(value tfvalue.Value) tfvalue.Value {
			return mapLeaves(value, func(leaf tfvalue.Value) tfvalue.Value {
				if leaf.Text == rapid.SampledFrom([]string{"a", "old", "nothing"}).Draw(t, "word") {
					return newString("drifted")
				}
				return leaf
			})
		}
		second.before, second.after = addDrift(first.before), addDrift(first.after)
		if first.buildPlan(t).ComputeDigest(hashKey, nil) == second.buildPlan(t).ComputeDigest(hashKey, nil) {
			require.Empty(t, tfplan.Compare(first.buildPlan(t), second.buildPlan(t), tfplan.CompareOptions{}).Differences)
		}
	})
}

func TestSummarize_NeverRevealsSecrets(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringOfN(rapid.RuneFrom([]rune("\"\\<$%{é /\n")), 0, 3, -1).Draw(t, "prefix") + "hunter2"
		encodings := []string{secret, "postgres://u:" + secret + "@db", encodeJSON(t, map[string]string{"password": secret})}
		options := tfplan.SummaryOptions{Key: hashKey, RedactAll: rapid.Bool().Draw(t, "withhold")}
		base64Secret := base64.RawURLEncoding.EncodeToString([]byte(secret))
		if options.RedactAll {
			encodings = append(encodings, base64Secret)
		}
		encoding := rapid.SampledFrom(encodings).Draw(t, "form")
		drawValue := func(label string) string {
			value := generateObjects(2, encodings...).Draw(t, label)
			value.Fields["keyed"] = tfvalue.Value{Kind: tfvalue.Object, Fields: map[string]tfvalue.Value{encoding: newString(label)}}
			return string(value.JSON())
		}
		address := strings.NewReplacer("${", "$${", "%{", "%%{").Replace(fmt.Sprintf("t.a[%q]", encoding))
		resource := addField(fmt.Sprintf(`"previous_address":%q`, "module.m."+address), buildEntry(address, "delete create", drawValue("before"), drawValue("after"),
			`"importing":{"id":`+encodeJSON(t, encoding)+`}`, `"replace_paths":[["keyed",`+encodeJSON(t, encoding)+`]]`))

		source := rapid.SampledFrom([]string{
			`"variables":{"p":{"value":%s}},"configuration":{"root_module":{"variables":{"p":{"sensitive":true}}}}`,
			`"output_changes":{"p":{"actions":["delete"],"before":{"old":%s},"before_sensitive":true}}`,
			`"prior_state":{"values":{"root_module":{"child_modules":[{"resources":[{"values":{"p":%s},"sensitive_values":{"p":true}}]}]}}}`,
		}).Draw(t, "source")
		plan := parsePlan(t, resource, fmt.Sprintf(source, encodeJSON(t, secret)), `"resource_drift":[`+buildEntry(address, "update", drawValue("x"), drawValue("y"))+`]`)
		otherPlan := parsePlan(t, buildEntry(address, "delete create", drawValue("other before"), drawValue("other after")))

		output := encodeJSON(t, plan.Summarize(options)) + encodeJSON(t, tfplan.Compare(plan, otherPlan, tfplan.CompareOptions{RedactAll: options.RedactAll}))
		require.NotContains(t, output, "hunter2")
		require.NotContains(t, output, base64Secret)
	})
}
