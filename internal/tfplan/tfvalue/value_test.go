package tfvalue_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan/tfvalue"
)

func parseValue(t *testing.T, text string) tfvalue.Value {
	t.Helper()
	value, err := tfvalue.Parse([]byte(text))
	require.NoError(t, err)
	return value
}

// The result of formatJSON is compared byte for byte, since hashes depend on it.
func formatJSON(value tfvalue.Value) string { return string(value.JSON()) }

func TestJSON_IsCanonical(t *testing.T) {
	t.Parallel()
	value := parseValue(t, `{ "b": [1.50, 100, 2.0, 12345678901234567890123], "a": "\u0041", "c": null }`)
	assert.Equal(t, `{"a":"A","b":[1.5,100,2,12345678901234567890123],"c":null}`, formatJSON(value)) //nolint:testifylint // The exact bytes matter.
	assert.False(t, parseValue(t, "9007199254740993").Equal(parseValue(t, "9007199254740992")))
	assert.False(t, parseValue(t, "1").Equal(parseValue(t, `"1"`)))
}

func TestParse_RejectsInvalidJSON(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "{", "{} {}", "[1]]", strings.Repeat("[", 200) + strings.Repeat("]", 200)} {
		_, err := tfvalue.Parse([]byte(text))
		assert.Error(t, err, text)
	}
}

func TestValue_AppliesMasks(t *testing.T) {
	t.Parallel()
	value := parseValue(t, `{"l": [null, "k"], "m": "x"}`).WithUnknown(parseValue(t, `{"id": true, "l": [true, false]}`))
	assert.Equal(t, `{"id":?,"l":[?,"k"],"m":"x"}`, formatJSON(value)) //nolint:testifylint // The exact bytes matter.

	maskedValue := value.WithSensitive(parseValue(t, `{"l": [false, true], "m": {"other shape": true}}`))
	var sensitivePaths []string
	for path, part := range maskedValue.All() {
		if part.Sensitive {
			sensitivePaths = append(sensitivePaths, path.String())
		}
	}
	assert.Equal(t, []string{".l[1]", ".m"}, sensitivePaths)
	assert.False(t, value.HasSensitive())
}

func TestValue_FormatsPathAndType(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `.tags["cost centre"][0]["1st"][""]`,
		tfvalue.Path{tfvalue.KeyStep("tags"), tfvalue.KeyStep("cost centre"), tfvalue.IndexStep(0), tfvalue.KeyStep("1st"), tfvalue.KeyStep("")}.String())
	assert.JSONEq(t, `["object",{"a":["tuple",["number","bool","dynamic"]],"b":"string"}]`,
		string(parseValue(t, `{"a": [1, true, null], "b": ""}`).InferTypeJSON()))
}
