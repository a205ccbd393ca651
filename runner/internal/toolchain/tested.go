package toolchain

import (
	"fmt"

	"golang.org/x/mod/semver"
)

// newestTested has the display name and the newest minor version of each tool that the test suite runs.
var newestTested = map[Name]struct{ displayName, minorVersion string }{
	Terragrunt: {"Terragrunt", "1.2"},
	OpenTofu:   {"OpenTofu", "1.13"},
	Terraform:  {"Terraform", "1.15"},
}

// IsAtLeast reports whether the program's minor version is minorVersion, such as "1.12", or later.
// A prerelease counts as its minor version. The result is false if the version is unknown.
func (p Program) IsAtLeast(minorVersion string) bool {
	return semver.Compare(semver.MajorMinor("v"+p.Version), "v"+minorVersion) >= 0
}

// ListVersionWarnings returns one sentence for each program whose minor version is newer than any tested.
func (t Tools) ListVersionWarnings() []string {
	var warnings []string
	for _, program := range []Program{t.Terragrunt, t.Engine} {
		tested := newestTested[program.Name]
		if semver.Compare(semver.MajorMinor("v"+program.Version), "v"+tested.minorVersion) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s %s is newer than %s, the latest version that Terrace is tested with.",
				tested.displayName, program.Version, tested.minorVersion))
		}
	}
	return warnings
}
