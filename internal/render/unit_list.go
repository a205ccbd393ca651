package render

import (
	"path"
	"slices"
	"strings"

	"terrace/internal/unit"
)

const (
	// minPatternUnits is the minimum number of units that are shown as a pattern.
	minPatternUnits = 4
	// maxAlternatives is the maximum number of names within one pair of braces.
	maxAlternatives = 20
)

// bracePattern matches each of bases in each of dirs.
type bracePattern struct{ dirs, bases []string }

// formatUnitList lists paths, compressing many into patterns such as live/{dev, prod}/{app, db} that match exactly
// those units. After about limit names, it counts the rest.
func formatUnitList(unitIDs []unit.ID, limit int) Text {
	if len(unitIDs) < minPatternUnits || limit < minPatternUnits {
		return formatCodeList(unitIDs, limit)
	}
	var entries []string
	remaining := len(unitIDs)
	for _, p := range buildPatterns(unitIDs) {
		if limit <= 0 {
			break
		}
		unitCount := len(p.dirs) * len(p.bases)
		entries = append(entries, p.format()...)
		remaining, limit = remaining-unitCount, limit-min(unitCount, len(p.dirs)+len(p.bases))
	}
	return appendOmittedCount(formatCodeList(entries, len(entries)), remaining)
}

func buildPatterns(unitIDs []unit.ID) []bracePattern {
	var basesByDir, dirsByBases multimap[string, string]
	for _, p := range unitIDs {
		basesByDir.add(path.Split(string(p)))
	}
	for dir, bases := range basesByDir.all() {
		dirsByBases.add(strings.Join(bases, "/"), dir)
	}
	var patterns []bracePattern
	for _, matchingDirs := range dirsByBases.all() {
		for dirs := range slices.Chunk(matchingDirs, maxAlternatives) {
			for bases := range slices.Chunk(basesByDir.values[matchingDirs[0]], maxAlternatives) {
				patterns = append(patterns, bracePattern{dirs: dirs, bases: bases})
			}
		}
	}
	return patterns
}

// format returns the pattern as one string, or its individual paths if those are more readable.
func (p bracePattern) format() []string {
	var paths []string
	for _, dir := range p.dirs {
		for _, base := range p.bases {
			paths = append(paths, dir+base)
		}
	}
	prefix, suffix := findCommonAffixes(p.dirs, func(c byte) bool { return c == '/' })
	infixes := make([]string, len(p.dirs))
	for i, dir := range p.dirs {
		infixes[i] = dir[len(prefix) : len(dir)-len(suffix)]
	}
	combined := prefix + formatAlternatives(infixes) + suffix + formatAlternatives(p.bases)
	if len(paths) < minPatternUnits || len(combined) > maxInlineBytes || slices.Contains(infixes, "") && len(infixes) > 1 {
		return paths
	}
	return []string{combined}
}

func formatAlternatives(alternatives []string) string {
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	return "{" + strings.Join(alternatives, ", ") + "}"
}

// findCommonAffixes returns the longest common prefix of texts that ends with a boundary, and the longest common suffix
// that starts with one. The two do not overlap.
func findCommonAffixes(texts []string, isBoundary func(byte) bool) (prefix, suffix string) {
	prefix = texts[0]
	for _, text := range texts {
		for prefix != "" && (!strings.HasPrefix(text, prefix) || !isBoundary(prefix[len(prefix)-1])) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	suffix = texts[0][len(prefix):]
	for _, text := range texts {
		for suffix != "" && (!strings.HasSuffix(text[len(prefix):], suffix) || !isBoundary(suffix[0])) {
			suffix = suffix[1:]
		}
	}
	return prefix, suffix
}
