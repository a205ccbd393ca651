package toolchain

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"
	"golang.org/x/mod/semver"
)

// versionPin is the requirement in a version file. Only an exact version is ever downloaded: a range could resolve
// differently between replicas, or between a plan and its apply.
type versionPin struct {
	exactVersion string
	allows       func(installedVersion string) bool
}

// parsePin parses the version syntax of tfenv, tenv, asdf and mise.
func parsePin(text string) (versionPin, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	normalized := strings.TrimLeft(strings.ToLower(text), "=v ")
	switch normalized {
	case "", "system", "latest", "latest-stable", "latest-allowed", "min-required":
		return versionPin{allows: func(string) bool { return true }}, nil
	case strings.TrimPrefix(semver.Canonical("v"+normalized), "v"):
		return versionPin{exactVersion: normalized, allows: func(installedVersion string) bool { return installedVersion == normalized }}, nil
	}
	if semver.IsValid("v" + normalized) { // Such as 1.9.
		return versionPin{allows: func(installedVersion string) bool { return strings.HasPrefix(installedVersion, normalized+".") }}, nil
	}
	if expression, ok := strings.CutPrefix(text, "latest:"); ok {
		if pattern, err := regexp.Compile(expression); err == nil {
			return versionPin{allows: pattern.MatchString}, nil
		}
	}
	constraints, err := version.NewConstraint(text)
	if err != nil {
		return versionPin{}, fmt.Errorf("%.80q is not a version. Write one such as 1.9.1", text)
	}
	return versionPin{allows: func(installedVersion string) bool {
		parsedVersion, err := version.NewVersion(installedVersion)
		return err == nil && constraints.Check(parsedVersion)
	}}, nil
}
