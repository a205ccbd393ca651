// Package treefs presents a git tree as Terragrunt and OpenTofu would see it on disk, with symbolic links resolved and
// stacks generated, and records the reads from it.
package treefs

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"terrace/internal/git"
	"terrace/internal/git/lfs"
	"terrace/planner/internal/cache"
)

// File and directory names defined by Terragrunt.
const (
	UnitFile     = "terragrunt.hcl"
	JSONUnitFile = "terragrunt.hcl.json"
	StackFile    = "terragrunt.stack.hcl"
	ValuesFile   = "terragrunt.values.hcl"
	StackDir     = ".terragrunt-stack"
)

// maxLinks is the maximum number of symbolic links in one path, as on Linux.
const maxLinks = 40

// Status is the type of a path's target.
type Status uint8

// The statuses of a path.
const (
	Missing Status = iota
	File
	Directory
	// Submodule is any path within a submodule, whose files are not in the tree.
	Submodule
	// Outside is a path outside the repository, or a cycle of symbolic links.
	Outside
)

// Node is the target of a path.
type Node struct {
	// Entry is the tree entry after resolving links and mounts.
	git.Entry

	Status Status
	Links  []git.Entry
}

// Mount is a directory that a stack generates.
type Mount struct {
	// Source is the copied directory in the tree, or empty for a remote source.
	Source string
	// ValuesID identifies the content of the values file.
	ValuesID git.ObjectID
}

// View is a tree with mounts. It is safe for concurrent use.
type View struct {
	*treeState

	mounts  map[string]Mount
	digests cache.Map[Read, Digest]
}

// treeState is the state shared by all views of one tree.
type treeState struct {
	tree       *git.Tree
	parseCache *Cache
	// unitAncestors holds each directory that has a unit or stack in or below it.
	unitAncestors map[string]bool
	// linkTargets caches the targets of followed links, so that they resolve after the tree is closed.
	linkTargets cache.Map[git.ObjectID, string]
	gitErr      atomic.Pointer[error]
}

// NewView returns a view of tree without mounts.
func NewView(tree *git.Tree, parseCache *Cache) *View {
	unitAncestors := map[string]bool{}
	for _, entry := range tree.Entries() {
		if name := path.Base(entry.Path); name == UnitFile || name == JSONUnitFile || name == StackFile {
			for dir := Dir(entry.Path); !unitAncestors[dir]; dir = Dir(dir) {
				unitAncestors[dir] = true
			}
		}
	}
	return &View{treeState: &treeState{tree: tree, parseCache: parseCache, unitAncestors: unitAncestors}}
}

// WithMounts returns a new view with mounts in addition to those of v.
func (v *View) WithMounts(mounts map[string]Mount) *View {
	mergedMounts := maps.Clone(mounts)
	maps.Copy(mergedMounts, v.mounts)
	return &View{treeState: v.treeState, mounts: mergedMounts}
}

// Tree returns the underlying tree.
func (v *View) Tree() *git.Tree { return v.tree }

// Err returns the first git error. If it is not nil, all results are unreliable.
func (v *View) Err() error {
	if err := v.gitErr.Load(); err != nil {
		return *err
	}
	return nil
}

// Dir is like path.Dir for a name that is already clean.
func Dir(name string) string {
	if dir, _, isNested := strings.CutLast(name, "/"); isNested {
		return dir
	}
	return "."
}

// Join is like path.Join for a clean dir and a base name.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// IsWithin reports whether name is dir or a descendant of it.
func IsWithin(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// IsOutsideRepo reports whether the clean path name is outside the repository.
func IsOutsideRepo(name string) bool { return IsWithin(name, "..") || path.IsAbs(name) }

// Stat resolves name, a clean path relative to the repository root.
func (v *View) Stat(name string) Node {
	if dir, mount, ok := v.findMount(name); ok {
		rest := name[len(dir):]
		if rest == "/"+ValuesFile && mount.ValuesID != "" {
			return Node{Status: File, Path: name, Mode: git.ModeFile, ID: mount.ValuesID}
		}
		if mount.Source != "" {
			if node := v.resolveLinks(path.Clean(mount.Source + rest)); node.Status != Missing {
				return node
			}
		}
	}
	return v.resolveLinks(name)
}

func (v *View) findMount(name string) (string, Mount, bool) {
	for ; len(v.mounts) > 0 && name != "." && name != ""; name = Dir(name) {
		if mount, ok := v.mounts[name]; ok {
			return name, mount, true
		}
	}
	return "", Mount{}, false
}

func (v *View) resolveLinks(name string) Node {
	var links []git.Entry
	for len(links) <= maxLinks && !IsOutsideRepo(name) {
		entry, ok := v.tree.Lookup(name)
		for ancestor := name; !ok; {
			ancestor = Dir(ancestor)
			entry, ok = v.tree.Lookup(ancestor)
		}
		switch {
		case entry.Mode == git.ModeSubmodule:
			return Node{Status: Submodule, Entry: entry, Links: links}
		case entry.Mode == git.ModeSymlink:
			links = append(links, entry)
			target := v.readLink(entry)
			if path.IsAbs(target) {
				return Node{Status: Outside, Links: links}
			}
			name = path.Join(Dir(entry.Path), target, name[len(entry.Path):])
		case entry.Path != name:
			return Node{Status: Missing, Links: links}
		case entry.Mode == git.ModeDir:
			return Node{Status: Directory, Entry: entry, Links: links}
		default:
			return Node{Status: File, Entry: entry, Links: links}
		}
	}
	return Node{Status: Outside, Links: links}
}

func (v *View) readLink(link git.Entry) string {
	target, ok := v.linkTargets.Get(link.ID)
	if !ok {
		content, _ := v.readBlob(link)
		target = string(content)
		v.linkTargets.Put(link.ID, target)
	}
	return target
}

// ListDir returns the sorted names in dir.
func (v *View) ListDir(dir string) []string {
	entries := v.tree.Children(v.Stat(dir).Path)
	if _, _, isMounted := v.findMount(dir); isMounted {
		entries = slices.Concat(entries, v.tree.Children(dir))
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = path.Base(entry.Path)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// FindUnitConfig returns the path of the file that Terragrunt would load in dir.
func (v *View) FindUnitConfig(dir string) string {
	if name := Join(dir, JSONUnitFile); v.Stat(name).Status == File && v.Stat(Join(dir, UnitFile)).Status != File {
		return name
	}
	return Join(dir, UnitFile)
}

// ListNestedUnits returns the descendants of dir in the tree that contain a unit file.
func (v *View) ListNestedUnits(dir string) []string {
	var unitDirs []string
	for _, child := range v.tree.Children(dir) {
		if !v.unitAncestors[child.Path] {
			continue
		}
		if v.Stat(v.FindUnitConfig(child.Path)).Status == File {
			unitDirs = append(unitDirs, child.Path)
		}
		unitDirs = append(unitDirs, v.ListNestedUnits(child.Path)...)
	}
	return unitDirs
}

// ReadText returns the content of entry. An error other than [git.ErrTooLarge], [lfs.ErrPointer] and [ErrGenerated] is
// also recorded in [View.Err].
func (v *View) ReadText(entry git.Entry) (string, error) {
	return ParseCached(v, entry, textFormat, func(content []byte) string { return string(content) })
}

// readBlob returns the blob of entry, or ErrGenerated for a generated values file.
func (v *View) readBlob(entry git.Entry) ([]byte, error) {
	if treeEntry, _ := v.tree.Lookup(entry.Path); treeEntry.ID != entry.ID || entry.ID == "" {
		return nil, ErrGenerated
	}
	content, err := v.tree.Read(entry.ID)
	if err != nil && !errors.Is(err, git.ErrTooLarge) {
		v.gitErr.CompareAndSwap(nil, &err)
	}
	if _, isPointer := lfs.ParsePointer(content); isPointer {
		return nil, lfs.ErrPointer
	}
	return content, err
}

// ErrGenerated is returned when reading a file that only a stack generates.
var ErrGenerated = errors.New("the file is generated by a stack")

// ListChangedFiles returns the sorted files that differ between base and head.
func ListChangedFiles(base, head *git.Tree) []string {
	var changedFiles []string
	for _, pair := range [][2]*git.Tree{{base, head}, {head, base}} {
		for _, entry := range pair[0].Entries() {
			if otherEntry, _ := pair[1].Lookup(entry.Path); entry.Mode != git.ModeDir && otherEntry != entry {
				changedFiles = append(changedFiles, entry.Path)
			}
		}
	}
	slices.Sort(changedFiles)
	return slices.Compact(changedFiles)
}
