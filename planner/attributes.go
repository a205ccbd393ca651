package planner

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

const attributesFile = ".gitattributes"

// conversion is how a checkout changes the content of a blob.
type conversion uint8

const (
	noConversion conversion = iota
	// textConversion changes line endings or the encoding, or expands $Id$.
	textConversion
	// lfsConversion replaces a pointer with its Git LFS object.
	lfsConversion
)

// findConvertedFiles returns the files that attributeFiles may convert. It ignores rules that unset an attribute.
func findConvertedFiles(view *treefs.View, attributeFiles []git.Entry) map[string]conversion {
	convertedFiles := map[string]conversion{}
	conversionByAttribute := map[string]conversion{
		"filter=lfs": lfsConversion, "eol=crlf": textConversion, "ident": textConversion, "working-tree-encoding": textConversion,
	}
	for _, file := range attributeFiles {
		text, _ := view.ReadText(file)
		for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
			pattern, attributes := parseAttributesLine(line)
			kind := noConversion
			for _, attribute := range attributes {
				name, _, _ := strings.Cut(attribute, "=")
				kind = max(kind, conversionByAttribute[attribute], conversionByAttribute[name])
			}
			if macro, isMacro := strings.CutPrefix(pattern, "[attr]"); isMacro {
				conversionByAttribute[macro] = kind
			} else if kind != noConversion {
				for _, name := range matchAttributePattern(view.Tree(), treefs.Dir(file.Path), pattern) {
					convertedFiles[name] = max(convertedFiles[name], kind)
				}
			}
		}
	}
	return convertedFiles
}

func parseAttributesLine(line string) (pattern string, attributes []string) {
	line = strings.TrimSpace(line)
	if quotedPattern, err := strconv.QuotedPrefix(line); err == nil {
		pattern, _ = strconv.Unquote(quotedPattern)
		return pattern, strings.Fields(line[len(quotedPattern):])
	}
	if line == "" || line[0] == '#' {
		return "", nil
	}
	fields := strings.Fields(line)
	return fields[0], fields[1:]
}

// matchAttributePattern returns the files of tree that match pattern in the .gitattributes of dir.
func matchAttributePattern(tree *git.Tree, dir, pattern string) []string {
	pattern = strings.NewReplacer("[[:space:]]", " ", "{", `\{`, "}", `\}`).Replace(pattern)
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	pattern = treefs.Join(string(unit.EscapeGlob(unit.Dir(dir))), strings.TrimPrefix(pattern, "/"))
	var names []string
	for _, entry := range tree.Entries() {
		if entry.IsFile() && doublestar.MatchUnvalidated(pattern, entry.Path) {
			names = append(names, entry.Path)
		}
	}
	return names
}

// applyAttributes makes each unit that may read a converted file read the .gitattributes files above it, and sets the
// lfsPaths of each unit.
func (inv *Inventory) applyAttributes() {
	if len(inv.convertedFiles) == 0 && inv.view.Stat(".gitmodules").Status != treefs.File {
		return
	}
	matchesByRead, lfsPaths := map[treefs.Read][]treefs.Match{}, map[unit.ID][]string{}
	for _, n := range inv.nodes {
		attributeDirs := map[string]bool{}
		for _, read := range n.listReadsWithStacks() {
			for _, match := range inv.findConvertedMatches(read.Read, matchesByRead) {
				if match.Mode == git.ModeSubmodule {
					// The planner cannot see the files of a submodule, so any below the path that is read may be a pointer.
					if read.Kind != treefs.Existence && read.UnresolvedAt == "" {
						lfsPaths[n.id] = append(lfsPaths[n.id], match.Name)
					}
					continue
				}
				if inv.convertedFiles[match.Path] == lfsConversion {
					lfsPaths[n.id] = append(lfsPaths[n.id], match.Path)
				}
				addParentDirs(attributeDirs, match.Path)
			}
		}
		for _, dir := range slices.Sorted(maps.Keys(attributeDirs)) {
			n.configuredReads = append(n.configuredReads, treefs.TracedRead{Path: treefs.Join(dir, attributesFile)})
		}
	}
	inv.assignLFSPaths(lfsPaths)
}

// findConvertedMatches returns the converted files and the submodules that read matches. It caches them in matchesByRead.
func (inv *Inventory) findConvertedMatches(read treefs.Read, matchesByRead map[treefs.Read][]treefs.Match) []treefs.Match {
	matches, isCached := matchesByRead[read]
	if !isCached {
		matches = slices.DeleteFunc(inv.view.FindMatches(read), func(match treefs.Match) bool {
			return match.Mode != git.ModeSubmodule && (match.ID == "" || inv.convertedFiles[match.Path] == noConversion)
		})
		matchesByRead[read] = matches
	}
	return matches
}

// addParentDirs adds each ancestor directory of file to dirs.
func addParentDirs(dirs map[string]bool, file string) {
	for dir := treefs.Dir(file); !dirs[dir]; dir = treefs.Dir(dir) {
		dirs[dir] = true
	}
}

// assignLFSPaths gives each unit its own paths and those of its upstreams, whose configuration its runs evaluate.
func (inv *Inventory) assignLFSPaths(ownPaths map[unit.ID][]string) {
	dependents := inv.graph.Reverse()
	for id, paths := range ownPaths {
		paths = sortUnique(paths)
		for _, readerID := range append(slices.Collect(maps.Keys(dependents.FindReachable(id))), id) {
			reader := inv.byID[readerID]
			reader.lfsPaths = sortUnique(append(reader.lfsPaths, paths...))
		}
	}
}
