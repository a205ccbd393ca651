package unit

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob is a doublestar pattern for directories, relative to the repository root.
type Glob string

// EscapeGlob returns a glob that matches only dir.
func EscapeGlob(dir Dir) Glob {
	var escaped strings.Builder
	for _, r := range dir {
		if strings.ContainsRune(`\*?[]{}`, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return Glob(escaped.String())
}

// Matches reports whether g matches dir itself.
func (g Glob) Matches(dir Dir) bool {
	return doublestar.MatchUnvalidated(string(g), string(dir))
}

// Globs is a set of directories and their descendants, so a rule for "live/prod" applies to the units below it.
type Globs []Glob

// Covers reports whether a glob matches dir or one of its ancestors.
func (gs Globs) Covers(dir Dir) bool {
	return slices.ContainsFunc(gs, func(g Glob) bool {
		if g == "." || g.Matches(dir) {
			return true
		}
		for ancestor := path.Dir(string(dir)); ancestor != "." && ancestor != "/"; ancestor = path.Dir(ancestor) {
			if g.Matches(Dir(ancestor)) {
				return true
			}
		}
		return false
	})
}
