package testtools

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FindAWSProviderMirror returns a mirror like that of Providers, with hashicorp/aws and hashicorp/archive.
func FindAWSProviderMirror(tb testing.TB) string {
	tb.Helper()
	mirror := JoinToolsDir("aws", "plugins")
	require.DirExists(tb, mirror, "run `make tools`")
	return mirror
}
