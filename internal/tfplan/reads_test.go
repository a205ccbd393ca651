package tfplan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
)

// parseDeferredRead returns a plan that defers the instance key of a data source, with the argument owner.
func parseDeferredRead(t *testing.T, key, owner string) *tfplan.Plan {
	t.Helper()
	return parsePlan(t, fmt.Sprintf(`{"address": %q, "mode": "data", "change":
		{"actions": ["read"], "after": {"owner": %q}, "after_unknown": {"id": true}}}`, "data.t.a["+key+"]", owner))
}

func parseCompletedRead(t *testing.T, key, owner, sensitiveMask string) *tfplan.Plan {
	t.Helper()
	return parsePlan(t, "", fmt.Sprintf(`"prior_state": {"values": {"root_module": {"resources": [{"address": %q, "mode": "data",
		"values": {"id": "i", "owner": %q}, "sensitive_values": %s}]}}}`, "data.t.a["+key+"]", owner, sensitiveMask))
}

func TestCompare_DeferredReadWithAnotherKey(t *testing.T) {
	t.Parallel()
	options := tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, `"vpc-1"`)}
	for reviewedKey, actualKey := range map[string]string{`"mock-id"`: `"vpc-1"`, `"terracederived0123abcd"`: `"a[\"b\"]"`, "0": "1"} {
		reviewed := parseDeferredRead(t, reviewedKey, "self")
		assert.Empty(t, tfplan.Compare(reviewed, parseCompletedRead(t, actualKey, "self", "{}"), options).Differences, reviewedKey)

		actual := tfplan.Compare(reviewed, parseCompletedRead(t, actualKey, "anyone", "{}"), options).Differences
		require.Len(t, actual, 1, reviewedKey)
		assert.Equal(t, tfplan.DifferentArgument, actual[0].Kind)
		assert.Equal(t, "owner", actual[0].Attribute)
	}
}

func TestCompare_SensitiveArgumentOfRead(t *testing.T) {
	t.Parallel()
	options := tfplan.CompareOptions{Substitutions: buildSubstitutions(`"mock-id"`, `"vpc-1"`)}
	actual := tfplan.Compare(parseDeferredRead(t, "0", "self"), parseCompletedRead(t, "0", "x", `{"owner": true}`), options).Differences
	require.Len(t, actual, 1)
	assert.Equal(t, tfplan.Sensitive, actual[0].Values[0].Actual.Kind)
}

func TestComputePreviewDigest_CoversDeferredArguments(t *testing.T) {
	t.Parallel()
	key := tfplan.HashKey("key")
	expected := parseDeferredRead(t, "0", "self").ComputePreviewDigest(key, nil)
	assert.Equal(t, expected, parseDeferredRead(t, "0", "self").ComputePreviewDigest(key, nil))
	assert.NotEqual(t, expected, parseDeferredRead(t, "0", "anyone").ComputePreviewDigest(key, nil))

	planWithoutReads := parsePlan(t, buildCreate(`{"a": 1}`))
	assert.Equal(t, planWithoutReads.ComputeDigest(key, nil), planWithoutReads.ComputePreviewDigest(key, nil))
}
