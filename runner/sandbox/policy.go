// Package sandbox runs a program with file access restricted by a policy, and ensures that neither it nor its children
// outlive the caller.
package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Policy restricts a program's file access. It may read everything that is not hidden, and write only to WritablePaths.
// All paths are absolute.
type Policy struct {
	// HiddenPaths stay hidden inside a readable or writable directory.
	HiddenPaths []string `json:"hidden"`
	// ReadablePaths and WritablePaths may be inside a hidden directory.
	ReadablePaths []string `json:"readable"`
	WritablePaths []string `json:"writable"`
}

// IsHidden reports whether path resolves to a hidden path or a location under one.
func (p Policy) IsHidden(path string) bool {
	path = resolveSymlinks(path)
	return slices.ContainsFunc(p.HiddenPaths, func(hiddenPath string) bool { return ContainsPath(resolveSymlinks(hiddenPath), path) })
}

// ContainsPath reports whether path, which must be clean, is dir or is under it.
func ContainsPath(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// grant allows access to path, recursively.
type grant struct {
	path  string
	isDir bool
}

// computeGrants covers paths, except hiddenPaths. Landlock has only allow rules, so a directory that contains a hidden
// path is replaced by its other entries.
func computeGrants(paths, hiddenPaths []string) []grant {
	resolvedHidden := make([]string, len(hiddenPaths))
	for i, path := range hiddenPaths {
		resolvedHidden[i] = resolveSymlinks(path)
	}
	var grants []grant
	for _, path := range paths {
		path = resolveSymlinks(path)
		if info, err := os.Stat(path); err == nil {
			grants = append(grants, excludeHidden(grant{path, info.IsDir()}, resolvedHidden)...)
		}
	}
	return grants
}

func excludeHidden(parent grant, hiddenPaths []string) []grant {
	var excludedNames []string
	for _, path := range hiddenPaths {
		if path == parent.path {
			return nil
		}
		if ContainsPath(parent.path, path) {
			name, _, _ := strings.Cut(strings.TrimPrefix(path[len(parent.path):], "/"), "/")
			excludedNames = append(excludedNames, name)
		}
	}
	if len(excludedNames) == 0 {
		return []grant{parent}
	}
	var grants []grant
	// A directory that cannot be listed may still be traversable.
	entries, _ := os.ReadDir(parent.path)
	for _, entry := range entries {
		// A rule on a symbolic link would grant its target, which is covered only through its real path.
		if entry.Type() != os.ModeSymlink && !slices.Contains(excludedNames, entry.Name()) {
			grants = append(grants, grant{filepath.Join(parent.path, entry.Name()), entry.IsDir()})
		}
	}
	slices.Sort(excludedNames)
	for _, name := range slices.Compact(excludedNames) {
		grants = append(grants, excludeHidden(grant{filepath.Join(parent.path, name), true}, hiddenPaths)...)
	}
	return grants
}

// resolveSymlinks resolves the symbolic links in the longest existing prefix of path.
func resolveSymlinks(path string) string {
	path = filepath.Clean(path)
	if resolvedPath, err := filepath.EvalSymlinks(path); err == nil {
		return resolvedPath
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveSymlinks(parent), filepath.Base(path))
	}
	return path
}
