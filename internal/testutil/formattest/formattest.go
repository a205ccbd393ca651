// Package formattest checks types against the JSON that a release wrote.
package formattest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// AssertRoundTrip decodes each line of testdata/formats/NAME.jsonl into a T, and checks that it encodes to the same
// bytes. Commit 11309bc wrote those files, each with a value that has every field set and with a zero value. They are
// never regenerated, so a renamed, removed or reordered field fails the test, and a new field must be optional.
// neverWritten lists the JSON fragments of deleted fields that no release ever set.
func AssertRoundTrip[T any](t *testing.T, name string, neverWritten ...string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "formats", name+".jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, content)
	for expected := range strings.Lines(string(content)) {
		var value T
		require.NoError(t, json.Unmarshal([]byte(expected), &value), name)
		for _, fragment := range neverWritten {
			expected = strings.ReplaceAll(expected, fragment, "")
		}
		actual, err := json.Marshal(value)
		require.NoError(t, err, name)
		assert.Equal(t, expected, string(actual)+"\n", name)
	}
}
