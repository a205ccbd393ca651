package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFindSettingValues_CoversQuotedLines(t *testing.T) {
	t.Parallel()
	for code, expected := range map[string]string{
		"region = \"eu-west-1\"\ntoken = \"first-part\"\n":             "region = \"eu-west-1\"\ntoken = \"***\"\n",
		"provider \"a\" { token = \"first-part\" }\n":                  "provider \"a\" { token = \"***\" }\n",
		"region = \"eu-west-1\"\ntoken = \"first\"part\nsecond\"\n}\n": "region = \"eu-west-1\"\ntoken = ***\n",
	} {
		assert.Equal(t, expected, NewMaskFunc(findSettingValues(code, "token"))(code))
	}
}

func TestNewMaskFunc_MasksShortSecretAsWholeString(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `pin = *** -> "abcd"`, NewMaskFunc([]string{"abc"})(`pin = "abc" -> "abcd"`))
}

func TestRemoveQuotedValues_KeepsSummaryAndLocation(t *testing.T) {
	t.Parallel()
	const notice, diagnostic = "[details are redacted, since they may quote a secret]\n", "Error: Invalid value\n  on /a.hcl line 2:\n   2: a = local.b\n"
	for message, expected := range map[string]string{
		diagnostic + "with local.b as \"hunter2\".\nNo file at\nhunter2":          diagnostic + notice,
		"2 errors occurred:\n\n* /a.hcl:2,1-5: Invalid value; hunter2\nhunter2\n": "2 errors occurred:\n* /a.hcl:2,1-5: Invalid value\n" + notice,
		"Failed to execute \"login hunter2\" in /a\nhunter2":                      "Failed to execute in /a\n" + notice,
		"Unit failed": "Unit failed\n",
	} {
		assert.Equal(t, expected, removeQuotedValues(message))
	}
}
