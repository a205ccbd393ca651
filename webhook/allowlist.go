package webhook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terrace/vcs"
)

// Allowlist matches the repositories that Terrace serves. Its zero value allows none.
type Allowlist struct {
	patterns []vcs.RepoPattern
}

// ParseAllowlist parses patterns, which are globs on host/owner/name.
func ParseAllowlist(patterns []string) (Allowlist, error) {
	var allowlist Allowlist
	for _, pattern := range patterns {
		if strings.TrimSpace(pattern) == "" {
			continue
		}
		if err := vcs.RepoPattern(pattern).Check(); err != nil {
			return Allowlist{}, fmt.Errorf("allowlist entry %q: %w", pattern, err)
		}
		allowlist.patterns = append(allowlist.patterns, vcs.RepoPattern(pattern))
	}
	if len(allowlist.patterns) == 0 {
		return Allowlist{}, errors.New("the repository allowlist is empty: set a glob such as github.com/acme/*")
	}
	return allowlist, nil
}

// Allows reports whether the repository name on host matches a pattern.
func (a Allowlist) Allows(host, name string) bool {
	return slices.ContainsFunc(a.patterns, func(pattern vcs.RepoPattern) bool { return pattern.Matches(host, name) })
}
