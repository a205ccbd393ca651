package vcs

import (
	"errors"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// RepoPattern is a case-insensitive glob on host/owner/name. A * matches within one path segment, but a final segment
// that is only * also matches nested groups.
type RepoPattern string

func (p RepoPattern) normalize() string { return strings.ToLower(strings.TrimSpace(string(p))) }

// Matches reports whether p matches the repository name (owner/name) on host.
func (p RepoPattern) Matches(host, name string) bool {
	glob := p.normalize()
	if glob == "*" || strings.HasSuffix(glob, "/*") {
		glob += "*/*"
	}
	return doublestar.MatchUnvalidated(glob, strings.ToLower(host+"/"+name))
}

// Check rejects a pattern that cannot match any repository, and so would silently have no effect.
func (p RepoPattern) Check() error {
	const minSegmentCount = 3
	glob := p.normalize()
	segments := strings.Split(glob, "/")
	switch {
	case glob == "*":
		return nil
	case strings.Contains(glob, "://"), strings.Contains(segments[0], "@"):
		return errors.New("write host/owner/name, not a URL")
	case strings.Contains(segments[0], ":"):
		return errors.New("omit the port")
	case strings.HasPrefix(glob, "!"):
		return errors.New("entries cannot exclude: list what is allowed")
	case strings.HasSuffix(glob, ".git"):
		return errors.New(`omit ".git"`)
	case strings.ContainsAny(glob, " \t\r\n\"'"):
		return errors.New("the glob contains whitespace or a quote: separate entries with commas")
	case len(segments) < minSegmentCount && !slices.Contains(segments, "**"), slices.Contains(segments, ""):
		return errors.New("write host/owner/name, such as github.com/acme/*")
	case !doublestar.ValidatePattern(glob):
		return errors.New("the pattern is not a valid glob")
	default:
		return nil
	}
}
