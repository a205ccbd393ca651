package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terrace/internal/render"
	"terrace/internal/unit"
)

func TestFormatUnitList_MatchesExactlyTheUnits(t *testing.T) {
	t.Parallel()
	var allIDs []unit.ID
	for _, dir := range []string{"", "a/", "b/", "ab/", "a/a/", "a/b/", "b/a/", "a/b/a/"} {
		allIDs = append(allIDs, unit.ID(dir+"x"), unit.ID(dir+"y"), unit.ID(dir+"z"))
	}
	rapid.Check(t, func(t *rapid.T) {
		unitIDs := slices.DeleteFunc(slices.Clone(allIDs), func(unit.ID) bool { return rapid.Bool().Draw(t, "omitted") })
		list := render.FormatReply("%s", unitIDs)
		patterns := strings.Split(strings.ReplaceAll(strings.Trim(list, "`"), ", ", ","), "`,`")
		for _, p := range allIDs {
			isMatched := slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, string(p)) })
			require.Equal(t, slices.Contains(unitIDs, p), isMatched, "%s in %s", p, list)
		}
	})
}
