package tfplan_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testtools"
	"terrace/internal/tfplan"
)

// Digests and value hashes are stored. If they changed, an upgrade would invalidate approvals.
func TestDigest_MatchesFirstRelease(t *testing.T) {
	t.Parallel()
	key := tfplan.HashKey("test key")
	parseFile := func(name string) *tfplan.Plan {
		planJSON, err := os.ReadFile(testtools.JoinRoot("internal/render/testdata/plans", name+".json"))
		require.NoError(t, err)
		plan, err := tfplan.Parse(planJSON)
		require.NoError(t, err)
		return plan
	}
	for name, expected := range map[string]tfplan.Digest{
		"app": "d50fd6b99dcb5c0a5861a3c1b8d84c83", "database": "01edf1b6096f3007da0ba7782d737886",
		"mixed": "3339d0c656bcea735309f0ab7afe51fe", "network": "d589d5bf2a420174a031d88200dab903",
	} {
		assert.Equal(t, expected, parseFile(name).ComputeDigest(key, nil), name)
	}
	assert.Equal(t, tfplan.OutputHashes{"cidr": "56281881f01164f80ee1bd73e1531cc6", "id": "4cd08f25cb7f69142497131b74573a0e"},
		parseFile("network").HashPlannedOutputs(key))
}
