package runner

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScanHCLLiterals_UnescapesNestedStrings(t *testing.T) {
	t.Parallel()
	actual := scanHCLLiterals([]byte(`pin = 123456
text = "line\n\"quoted\" $${a} %%{b}"
nested = {
  "quoted key" = ["first", { inner = "second" }]
  port = 5432
}
`))
	expected := map[string][]string{"pin": {"123456"}, "text": {"line\n\"quoted\" ${a} %{b}"}, "nested": {"first", "second"}}
	assert.Equal(t, expected, actual)
}

func TestRenderedBlock_ReportsUnknownAttributesThatAreSet(t *testing.T) {
	t.Parallel()
	var block renderedBlock
	require.NoError(t, json.Unmarshal([]byte(`{"name": "up", "config_path": "../up", "unset": null, "defaults": {"id": 1}}`), &block))
	assert.Equal(t, renderedBlock{Path: "../up", UnknownAttributes: []string{"defaults"}}, block)
}
