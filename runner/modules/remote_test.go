package modules

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/mirror"
)

func TestParseRoute(t *testing.T) {
	t.Parallel()
	lease := &Lease{cache: &Cache{}, credentials: Credentials{URL: "https://Forge.example:443/acme/live.git", User: "u", Token: "t"}}
	for path, expected := range map[string]mirror.Remote{
		"/https/FORGE.example/a%20b.git":  {URL: "https://forge.example/a%20b.git", User: "u", Token: "t"},
		"/http/forge.example/a":           {URL: "http://forge.example/a"},
		"/https/forge.example:8443/a":     {URL: "https://forge.example:8443/a"},
		"/https/forge.example.org/a":      {URL: "https://forge.example.org/a"},
		"/https/me:p%40ss@other.example/": {URL: "https://other.example/", User: "me", Token: "p@ss"},
		"/scp/forge.example:acme/a.git":   {URL: "ssh://git@forge.example/acme/a.git"},
		"/ssh/git:pw@forge.example:22/a":  {URL: "ssh://git@forge.example:22/a"},
	} {
		address, err := parseRoute(path)
		require.NoError(t, err, path)
		assert.Equal(t, expected, lease.buildRemote(*address), path)
	}
	for _, path := range []string{"/file//tmp/a", "/ext/sh", "/ssh/-v/a", "/ssh/-v@host/a", "/scp/-v:a", "/https//a", "/"} {
		_, err := parseRoute(path)
		require.ErrorIs(t, err, errInvalidURL, path)
	}
}
