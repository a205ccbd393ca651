package github

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNewEndpoints_ResolvesAPIURLs(t *testing.T) {
	t.Parallel()
	for address, expected := range map[string][3]string{
		"":                               {"https://github.com", "https://api.github.com/", "https://api.github.com/graphql"},
		"https://api.github.com/":        {"https://github.com", "https://api.github.com/", "https://api.github.com/graphql"},
		"https://acme.ghe.com":           {"https://acme.ghe.com", "https://api.acme.ghe.com/", "https://api.acme.ghe.com/graphql"},
		"https://api.example.com/api/v3": {"https://api.example.com", "https://api.example.com/api/v3/", "https://api.example.com/api/graphql"},
	} {
		urls, err := newEndpoints(address, nil)
		require.NoError(t, err)
		assert.Equal(t, expected, [3]string{urls.info.URL, urls.restURL.String(), urls.graphQLURL})
	}
}

func TestNew_RejectsInvalidCredentials(t *testing.T) {
	t.Parallel()
	for expected, config := range map[string]Config{
		"a token is required": {},
		"either a token":      {Token: "t", AppID: 1},
		"an App ID":           {AppKey: "key"},
		"whole .pem file":     {AppID: 1, AppKey: "key"},
	} {
		config.WebhookSecret = "s"
		_, err := New(config)
		assert.ErrorContains(t, err, expected)
	}
}
