//go:build long

package providers_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeregistry"
	"terrace/internal/testutil/testtools"
)

func listTestTools(t *testing.T) map[string]string {
	t.Helper()
	return map[string]string{
		"tofu": testtools.FindProgram(t, "tofu"), "terraform": testtools.FindProgram(t, "terraform"),
		"old tofu": testtools.JoinToolsDir("old", "bin", "tofu"),
		"new tofu": testtools.JoinToolsDir("new", "bin", "tofu"),
	}
}

func TestInit_LargeProviderIsLinkedAndFetchedOnce(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	releases, err := r.server.AddUnpacked(testtools.FindAWSProviderMirror(t))
	require.NoError(t, err)
	aws := releases[slices.IndexFunc(releases, func(release fakeregistry.Release) bool { return release.Type == "aws" })]

	start := time.Now()
	r.fetchProviders(r.openLease(), newLockedRequirement(aws))
	t.Logf("cold fetch of %d MB: %v", len(r.server.GetZip(aws))>>20, time.Since(start))
	start = time.Now()
	r.fetchProviders(r.openLease(), newLockedRequirement(aws))
	t.Logf("warm fetch: %v", time.Since(start))

	for name, lock := range map[string]string{
		"no lock": "", "foreign lock": formatLockEntry("registry.opentofu.org", aws, otherPlatformHash, r.server.GetZipHash(aws)),
	} {
		unit := r.newUnit(testtools.FindProgram(t, "tofu"), files{"main.tf": `provider "aws" {}`, ".terraform.lock.hcl": lock})
		start = time.Now()
		require.NoError(t, unit.runInit())
		t.Logf("init with %s: %v", name, time.Since(start))
		assert.Equal(t, []string{"aws/" + aws.Version}, unit.listInstalled())
	}
	assert.Equal(t, 1, r.server.CountDownloads(aws))
}
