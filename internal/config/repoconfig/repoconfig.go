// Package repoconfig parses terrace.yaml, in which a repository declares what the planner cannot infer, and the rules
// that it adds to the server's.
package repoconfig

import (
	"cmp"
	"path"
	"strings"

	"terrace/internal/config/yamlfile"
	"terrace/internal/rules"
	"terrace/internal/unit"
)

// FileName is the name of the file in the repository root.
const FileName = "terrace.yaml"

// Error is a syntax or validation error in the file. It embeds a unit.Problem.
type Error = yamlfile.Error

// File is a parsed terrace.yaml. The zero File represents a repository without one.
type File struct {
	// Ignore matches directories that contain no units.
	Ignore unit.Globs `yaml:"ignore,omitempty"`
	Units  []Unit     `yaml:"units,omitempty"`

	rules.Config `yaml:",inline"`
}

// Unit configures the units that Path matches. Its other paths are relative to the repository root, or to the unit's
// directory if they start with "./" or "../". File.GetSettings resolves them.
type Unit struct {
	Path      unit.Glob `yaml:"path"`
	Name      string    `yaml:"name,omitempty"`
	Reads     []string  `yaml:"reads,omitempty"`
	DependsOn []string  `yaml:"depends_on,omitempty"`
	Workspace string    `yaml:"workspace,omitempty"`
	VarFiles  []string  `yaml:"var_files,omitempty"`

	pos yamlfile.Position
}

// Line returns the line number of the entry's path.
func (u Unit) Line() int { return u.pos.Line() }

// Settings is the merged configuration of one unit. Its paths are relative to the repository root.
type Settings struct {
	// Reads are doublestar patterns.
	Reads     []string
	DependsOn []unit.Dir
	Workspace string
	VarFiles  []string
}

// Parse decodes and validates data. The error is an *Error.
func Parse(data []byte) (File, error) {
	var file File
	doc, err := yamlfile.Parse(FileName, data)
	if err != nil {
		return File{}, err
	}
	if err := doc.Decode(&file); err != nil {
		return File{}, err
	}
	if err := checkFile(&file, doc.Root()); err != nil {
		return File{}, err
	}
	return file, nil
}

// Ignores reports whether dir or one of its ancestors is ignored.
func (f File) Ignores(dir unit.Dir) bool { return f.Ignore.Covers(dir) }

// GetSettings merges the entries that match dir. Lists are concatenated, and the last workspace takes precedence.
func (f File) GetSettings(dir unit.Dir) Settings {
	var settings Settings
	for _, entry := range f.Units {
		if !entry.Path.Matches(dir) {
			continue
		}
		settings.Workspace = cmp.Or(entry.Workspace, settings.Workspace)
		for _, read := range entry.Reads {
			settings.Reads = append(settings.Reads, resolvePath(string(unit.EscapeGlob(dir)), read))
		}
		for _, file := range entry.VarFiles {
			settings.VarFiles = append(settings.VarFiles, resolvePath(string(dir), file))
		}
		for _, upstream := range entry.DependsOn {
			if upstream := unit.Dir(resolvePath(string(dir), upstream)); upstream != dir {
				settings.DependsOn = append(settings.DependsOn, upstream)
			}
		}
	}
	return settings
}

func resolvePath(dir, target string) string {
	if firstSegment, _, _ := strings.Cut(target, "/"); firstSegment == "." || firstSegment == ".." {
		return path.Join(dir, target)
	}
	return string(unit.CleanDir(target))
}
