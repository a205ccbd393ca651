package tfplan_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
)

var hashKey = tfplan.HashKey("a key for tests")

func TestMain(m *testing.M) {
	// These are only defaults, since the command line is parsed later.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// buildEntry returns one element of resource_changes. In after, "?" denotes an unknown value. extraFields are added to
// the change object.
func buildEntry(address, actions, before, after string, extraFields ...string) string {
	value, err := tfvalue.Parse([]byte(after))
	if err != nil {
		panic(err)
	}
	names := strings.Split(strings.Split(address, "[")[0], ".")
	return fmt.Sprintf(`{"address": %q, "mode": "managed", "type": %q, "name": %q, "change": {%s}}`, address, names[0], names[1],
		strings.Join(append(extraFields, fmt.Sprintf(`"actions": ["%s"], "before": %s, "after": %s, "after_unknown": %s`,
			strings.ReplaceAll(actions, " ", `","`), before, after, buildUnknownMask(value).JSON())), ","))
}

func buildUnknownMask(value tfvalue.Value) tfvalue.Value {
	if value.IsEmpty() {
		return tfvalue.Value{Kind: tfvalue.Bool, Text: map[bool]string{true: "true", false: "false"}[value.Text == "?"]}
	}
	return value.Map(func(_ tfvalue.Step, child tfvalue.Value) tfvalue.Value { return buildUnknownMask(child) })
}

func addField(field, entry string) string { return "{" + field + "," + entry[1:] }

func buildCreate(after string) string         { return buildEntry("t.a", "create", "null", after) }
func buildUpdate(before, after string) string { return buildEntry("t.a", "update", before, after) }

func parsePlan(t require.TestingT, entries string, fields ...string) *tfplan.Plan {
	fields = append(fields, `"format_version": "1.2"`, `"resource_changes": [`+entries+`]`)
	plan, err := tfplan.Parse([]byte("{" + strings.Join(fields, ",") + "}"))
	require.NoError(t, err)
	return plan
}

func newPlaceholder(value string, inputs ...string) tfplan.Placeholder {
	return tfplan.Placeholder{Name: "network.id", Value: json.RawMessage(value), Inputs: inputs}
}

// buildSubstitutions takes alternating placeholder and actual values.
func buildSubstitutions(pairs ...string) []tfplan.Substitution {
	var substitutions []tfplan.Substitution
	for i := 0; i+1 < len(pairs); i += 2 {
		substitutions = append(substitutions, tfplan.Substitution{Placeholder: newPlaceholder(pairs[i]), Actual: json.RawMessage(pairs[i+1])})
	}
	return substitutions
}

func encodeJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func formatAttributes(attributes []tfplan.Attribute) []string {
	var lines []string
	for _, attribute := range attributes {
		lines = append(lines, attribute.Path+": "+attribute.Before.Text+" -> "+attribute.After.Text)
	}
	return lines
}

func formatDifferencePaths(comparison tfplan.Comparison) string {
	var paths []string
	for _, difference := range comparison.Differences {
		paths = append(paths, strings.TrimSpace(difference.Address+" "+difference.Attribute))
	}
	return strings.Join(paths, ", ")
}
