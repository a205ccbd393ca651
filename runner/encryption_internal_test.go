package runner

import (
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplaceFallback_JSONSettings(t *testing.T) {
	t.Parallel()
	for _, reference := range []string{"method.aes_gcm.new", "${method.aes_gcm.new}"} {
		settings := `{"method": {"unencrypted": {"none": {}}},
			"state": {"method": "` + reference + `", "fallback": {"method": "method.unencrypted.none"}}}`
		stateBlocks := findNestedBlocks([]hcl.Body{parseBody([]byte(settings))}, "state")
		require.Len(t, findNestedBlocks(stateBlocks, "fallback"), 1)

		actual, err := replaceFallback(settings, findPrimaryMethod(stateBlocks), true)
		require.NoError(t, err)
		assert.JSONEq(t, `{"method": {"unencrypted": {"none": {}}},
			"state": {"method": "method.aes_gcm.new", "fallback": {"method": "method.aes_gcm.new"}}}`, actual)
	}
}
