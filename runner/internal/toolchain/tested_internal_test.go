package toolchain

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/semver"

	"terrace/internal/testutil/testtools"
)

func TestNewestTested_MatchesPinnedTools(t *testing.T) {
	t.Parallel()
	makefile, err := os.ReadFile(testtools.JoinRoot("Makefile"))
	require.NoError(t, err)
	for name, packageName := range map[Name]string{Terragrunt: "terragrunt", OpenTofu: "opentofu", Terraform: "terraform"} {
		var expected string
		// A pin is a conda package (NAME=1.2.3) or a Go module (NAME@v1.2.3).
		for _, pin := range regexp.MustCompile(`\b`+packageName+`(?:=|@v)(\d+\.\d+)`).FindAllSubmatch(makefile, -1) {
			if version := "v" + string(pin[1]); semver.Compare(version, expected) > 0 {
				expected = version
			}
		}
		assert.Equal(t, expected, "v"+newestTested[name].minorVersion, name)
	}
}

func TestListVersionWarnings_ComparesMinorVersions(t *testing.T) {
	t.Parallel()
	tested := newestTested[Terraform].minorVersion
	for version, expectedCount := range map[string]int{"": 0, "1.5.7": 0, tested + ".99": 0, "1.100.0-rc1": 1, "2.0.0": 1} {
		actual := Tools{Engine: Program{Name: Terraform, Version: version}}.ListVersionWarnings()
		assert.Len(t, actual, expectedCount, version)
	}
}
