package terragrunt

import (
	"cmp"
	"slices"
	"strings"

	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

const (
	toolVersionsFile = ".tool-versions"
	versionFiles     = ".{tool-versions,terragrunt-version,opentofu-version,terraform-version}"
)

var tools = [...]string{"terragrunt", "opentofu", "terraform"}

// pinnedVersions holds the versions that the files of one directory pin, indexed like tools.
type pinnedVersions struct {
	fromVersionFile, fromToolVersions [len(tools)]string
}

// findVersions returns each tool's version from the nearest directory that pins it.
func (l *loader) findVersions() unit.Versions {
	var versions [len(tools)]string
	scope := l.newScope("")
	for dir := l.dir; slices.Contains(versions[:], ""); dir = treefs.Dir(dir) {
		dirVersions := l.readPinnedVersions(dir)
		// Most directories pin nothing. Recording one read instead of four makes every unit cheaper.
		if dirVersions == (pinnedVersions{}) && versions == [len(tools)]string{} {
			scope.RecordRead(treefs.Read{Kind: treefs.Glob, Path: dir, Pattern: versionFiles})
		} else {
			for i, tool := range tools {
				if versions[i] != "" {
					continue
				}
				if scope.RecordPath(treefs.Content, treefs.Join(dir, "."+tool+"-version")); dirVersions.fromVersionFile[i] == "" {
					scope.RecordPath(treefs.Content, treefs.Join(dir, toolVersionsFile))
				}
				versions[i] = cmp.Or(dirVersions.fromVersionFile[i], dirVersions.fromToolVersions[i])
			}
		}
		if dir == "." {
			break
		}
	}
	return unit.Versions{Terragrunt: versions[0], OpenTofu: versions[1], Terraform: versions[2]}
}

func (l *loader) readPinnedVersions(dir string) pinnedVersions {
	versions, ok := l.versionCache.Get(dir)
	if ok {
		return versions
	}
	for _, name := range l.View.ListDir(dir) {
		for i, tool := range tools {
			switch name {
			case toolVersionsFile:
				versions.fromToolVersions[i] = findToolVersion(l.readTokenLines(treefs.Join(dir, name)), tool)
			case "." + tool + "-version":
				if lines := l.readTokenLines(treefs.Join(dir, name)); len(lines) > 0 {
					versions.fromVersionFile[i] = lines[0][0]
				}
			}
		}
	}
	if dir != l.dir {
		l.versionCache.Put(dir, versions)
	}
	return versions
}

func findToolVersion(lines [][]string, tool string) string {
	for _, tokens := range lines {
		if len(tokens) > 1 && tokens[0] == tool {
			return tokens[1]
		}
	}
	return ""
}

// readTokenLines returns the tokens of each non-empty line of the file name, without comments.
func (l *loader) readTokenLines(name string) [][]string {
	node := l.View.Stat(name)
	if node.Status != treefs.File {
		return nil
	}
	text, _ := l.View.ReadText(node.Entry)
	var lines [][]string
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		line, _, _ = strings.Cut(line, "#")
		if tokens := strings.Fields(line); len(tokens) > 0 {
			lines = append(lines, tokens)
		}
	}
	return lines
}
