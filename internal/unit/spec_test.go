package unit_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
)

func TestSpec_DirDefaultsToID(t *testing.T) {
	t.Parallel()
	for stored, expected := range map[string]unit.Dir{
		`{"path":"live/app","kind":"root"}`:                "live/app",
		`{"path":"staging","dir":"service","kind":"root"}`: "service",
	} {
		var spec unit.Spec
		require.NoError(t, json.Unmarshal([]byte(stored), &spec))
		assert.Equal(t, expected, spec.Dir())
		actual, err := json.Marshal(spec)
		require.NoError(t, err)
		assert.Equal(t, stored, string(actual))
	}
}
