package tfplan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
)

func TestParse_UnknownSection(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"deferred_action_invocations", "state_changes"} {
		_, err := tfplan.Parse([]byte(`{"format_version": "1.9", "` + name + `": [{"address": "t.a"}]}`))
		require.ErrorIs(t, err, tfplan.ErrInvalidPlan)
		require.ErrorContains(t, err, name)
	}
	assert.False(t, parsePlan(t, "", `"state_changes": [ ]`, `"policy_results": [{"name": "tags"}]`).HasChanges())
}

func TestCompare_ActionHasAnotherCaller(t *testing.T) {
	t.Parallel()
	parsePlan := func(trigger string) *tfplan.Plan {
		return parsePlan(t, "", `"action_invocations": [{"address": "action.t.a", "invoke_action_trigger": `+trigger+`}]`)
	}
	reviewed, actual := parsePlan(`{"calling_resource_address": "t.a"}`), parsePlan(`{"calling_resource_address": "t.b"}`)
	assert.NotEqual(t, reviewed.ComputeDigest(hashKey, nil), actual.ComputeDigest(hashKey, nil))
	assert.Equal(t, "action.t.a", formatDifferencePaths(tfplan.Compare(reviewed, actual, tfplan.CompareOptions{})))
	assert.Equal(t, parsePlan("null").ComputeDigest(hashKey, nil), parsePlan("{}").ComputeDigest(hashKey, nil), "stored digests must stay valid")
}

func TestCompare_ResourceIdentityDiffers(t *testing.T) {
	t.Parallel()
	parsePlan := func(identity string) *tfplan.Plan {
		return parsePlan(t, buildEntry("t.a", "delete", `{"size": 1}`, "null", `"before_identity": `+identity))
	}
	reviewed := parsePlan(`{"name": "a"}`)
	for identity, expected := range map[string]string{`{"name": "a"}`: "", "null": "", `{"name": "b"}`: "t.a"} {
		assert.Equal(t, expected, formatDifferencePaths(tfplan.Compare(reviewed, parsePlan(identity), tfplan.CompareOptions{})), identity)
	}
}
