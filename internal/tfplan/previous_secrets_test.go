package tfplan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
)

func TestListPreviousSecrets_ReturnsReplacedValues(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, buildUpdate(
		`{"password":"old-1","size":"small","script":"start\nlogin old-2","json":"{\"a\":\"old-3\",\"b\":1}","set":["old-4","same"]}`,
		`{"password":"new-secret","size":"large","script":"start\nlogin new-secret","json":"{\"a\":\"new-secret\",\"b\":2}","set":["same","new-secret"]}`))
	assert.Equal(t, []string{"login old-2", "old-1", "old-3", "old-4"}, plan.ListPreviousSecrets([]string{"new-secret"}))
}

func TestChangesUnmarkedSecret_RequiresNewValueAndNewMark(t *testing.T) {
	t.Parallel()
	const newMark, oldMark = `"after_sensitive": {"a": true}`, `"before_sensitive": {"a": true}`
	assert.True(t, parsePlan(t, buildEntry("t.a", "update", `{"a":"x"}`, `{"a":"y"}`, newMark)).ChangesUnmarkedSecret())
	assert.False(t, parsePlan(t, buildEntry("t.a", "update", `{"a":"x"}`, `{"a":"x"}`, newMark)).ChangesUnmarkedSecret())
	assert.False(t, parsePlan(t, buildEntry("t.a", "update", `{"a":"x"}`, `{"a":"y"}`, newMark, oldMark)).ChangesUnmarkedSecret())
}

func TestSummarize_RedactedShowsOnlyPublicTexts(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, buildUpdate(`{"a":"old"}`, `{"a":"eu-west-1","b":{"team":"data","derived":"data","in":"secret"}}`),
		`"variables": {"region": {"value": "eu-west-1"}, "team": {"value": "data"}, "in": {"value": "secret"}}`,
		`"configuration": {"root_module": {"variables": {"region": {}, "team": {}, "in": {}}}}`)
	summary := plan.Summarize(tfplan.SummaryOptions{RedactAll: true, PublicTexts: plan.ListPublicTexts([]string{"in"}, false)})
	assert.Equal(t, []string{`a: (redacted) -> "eu-west-1"`, `b:  -> (redacted)`, `b.team:  -> "data"`}, formatAttributes(summary.Resources[0].Attributes))
	assert.Equal(t, []string{"region", "eu-west-1"}, plan.ListPublicTexts(nil, true))
}
