package tfplan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
)

func TestSummarize_ListsRelevantDrift(t *testing.T) {
	t.Parallel()
	buildDrift := func(address string) string {
		return buildEntry(address, "update", `{"v":1,"noise":1,"tags":null,"m":{"x":1,"y":1}}`, `{"v":5,"noise":2,"tags":{},"m":{"x":2,"y":2}}`)
	}
	plan := parsePlan(t,
		buildUpdate(`{"v":5,"noise":2,"tags":{}}`, `{"v":1,"noise":"?","tags":{"team":"a"}}`)+","+buildEntry("t.gone", "create", "null", "{}"),
		`"resource_drift":[`+strings.Join([]string{
			buildDrift("t.a"), buildDrift("t.read"), buildDrift("t.unrelated"), buildDrift("t.normalized"), buildDrift("t.whole"),
			buildEntry("t.gone", "delete", `{"v":1}`, "null"), buildEntry("t.gone_read", "delete", `{"v":1}`, "null"),
			buildEntry("t.secret", "update", `{"m":{"alice":"a","bob":"b"}}`, `{"m":{"alice":"c","bob":"d"}}`, `"after_sensitive":{"m":true}`),
		}, ",")+`]`,
		`"relevant_attributes":[{"resource":"t.read","attribute":["v"]},{"resource":"t.read","attribute":["m","y"]},
			{"resource":"t.normalized","attribute":["tags"]},{"resource":"t.whole","attribute":[]},
			{"resource":"t.gone_read","attribute":["v"]},{"resource":"t.secret","attribute":["m"]}]`)
	listDrift := func(options tfplan.SummaryOptions) (lines []string) {
		for _, resource := range plan.Summarize(options).Drift {
			lines = append(lines, fmt.Sprint(resource.Address, " ", resource.Action, " ", formatAttributes(resource.Attributes)))
		}
		return lines
	}

	expected := []string{
		"t.gone_read destroy []",
		"t.read change [m.y: 1 -> 2 v: 1 -> 5]",
		"t.secret change [m: (sensitive) -> (sensitive)]",
		"t.whole change [m.x: 1 -> 2 m.y: 1 -> 2 noise: 1 -> 2 v: 1 -> 5]",
	}
	assert.Equal(t, expected, listDrift(tfplan.SummaryOptions{}))
	assert.Equal(t, append([]string{"t.a change [v: 1 -> 5]", "t.gone destroy []"}, expected...),
		listDrift(tfplan.SummaryOptions{IncludeRevertedDrift: true}))
	assert.Contains(t, listDrift(tfplan.SummaryOptions{RedactAll: true}), "t.read change [m: (redacted) -> (redacted) v: (redacted) -> (redacted)]")
}
