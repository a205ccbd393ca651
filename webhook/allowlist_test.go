package webhook

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAllowlist_Allows(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		glob, repo string
		expected   bool
	}{
		{"*/acme/*", "github.com/acme/live", true},
		{"*/acme/*", "gitlab.com/acme/platform/aws/live", true},
		{"*/acme/*", "gitlab.com/other/acme/live", false},
		{"*/acme/*", "github.com/acme-fans/live", false},
		{"gitlab.com/acme/infra/*", "gitlab.com/acme/infra", false},
		{" GitHub.com/Acme/Live\r\n", "github.com/ACME/live", true},
		{"github.com/acme/live", "gitlab.com/acme/live", false},
		{"gitlab.com/acme/live", "gitlab.com/acme/live/nested", false},
		{"*/acme/infra-*", "gitlab.com/acme/infra-live", true},
		{"*/acme/infra-*", "gitlab.com/acme/infra-team/live", false},
		{"gitlab.com/acme/**/live", "gitlab.com/acme/a/b/live", true},
		{"gitlab.com/acme/**", "gitlab.com/acme/a/live", true},
		{"github.com/acme/{live,dns}", "github.com/acme/dns", true},
		{"gitlab.com/**", "gitlab.com/acme/live", true},
		{"*", "gitlab.com/any/thing/at/all", true},
	} {
		allowlist, err := ParseAllowlist([]string{"", test.glob})
		require.NoError(t, err)
		host, name, _ := strings.Cut(test.repo, "/")
		assert.Equal(t, test.expected, allowlist.Allows(host, name), "%q on %s", test.glob, test.repo)
	}
	assert.False(t, Allowlist{}.Allows("github.com", "acme/live"))
}

func TestParseAllowlist_RejectsUnmatchablePattern(t *testing.T) {
	t.Parallel()
	for glob, expected := range map[string]string{
		" ":                           "empty",
		"acme/*":                      "host/owner/name",
		"github.com/acme/":            "host/owner/name",
		"https://github.com/acme/*":   "not a URL",
		"git@github.com:acme/live":    "not a URL",
		"gitea.example.com:3000/a/*":  "port",
		"github.com/acme/live.git":    ".git",
		"!github.com/acme/secret":     "cannot exclude",
		"github.com/a/* gitlab.com/b": "commas",
		"github.com/acme/[":           "not a valid glob",
	} {
		_, err := ParseAllowlist([]string{glob})
		assert.ErrorContains(t, err, expected, glob)
	}
}
