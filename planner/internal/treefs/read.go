package treefs

import (
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/git"
)

// Kind specifies which aspect of a path a read depends on.
type Kind uint8

// The kinds of read. Each also depends on the absence of other matching files.
const (
	// Content is the content of one file.
	Content Kind = iota
	// Existence is whether a path exists.
	Existence
	// Workdir is a working directory or a module directory, excluding Markdown, dotfiles, and subdirectories that are
	// units or modules.
	Workdir
	// CommandArg is a path on a command line: a file, or a directory with its subdirectories, filtered like Workdir. The
	// contents of a directory that contains units are not read.
	CommandArg
	// Glob is the files below Path that match the doublestar Pattern.
	Glob
	// ConfigFiles is the files in a directory that a unit below it might look up.
	ConfigFiles
	// Unresolved is the files below Path that a partially known path may refer to. Pattern is literal except for each
	// [Wildcard].
	Unresolved
	// AnyFile is every file except Markdown. It represents the reads of a file that the planner cannot analyze.
	AnyFile
)

// Wildcard represents an unknown part of a string.
const Wildcard = "\x00"

// Read is a dependency of a unit on the tree. Path is relative to the repository root.
type Read struct {
	Kind    Kind
	Path    string
	Pattern string
}

func (r Read) String() string {
	if r.Pattern == "" {
		return r.Path
	}
	return Join(r.Path, strings.ReplaceAll(r.Pattern, Wildcard, "**"))
}

// NewGlobRead returns a Glob read for pattern, which is relative to the repository root.
func NewGlobRead(pattern string) Read {
	dir, rest := doublestar.SplitPattern(pattern)
	return Read{Kind: Glob, Path: dir, Pattern: rest}
}

// Match is a tree entry that a read matched.
type Match struct {
	git.Entry

	// Name is the path through which the entry was reached.
	Name string
}

// Digest identifies the matches of a read.
type Digest [sha256.Size]byte

// ComputeDigest returns a digest that differs between two views if and only if the matches of read differ.
func (v *View) ComputeDigest(read Read) Digest {
	if digest, ok := v.digests.Get(read); ok {
		return digest
	}
	text := make([]byte, 0, 512)
	for _, match := range v.FindMatches(read) {
		for _, field := range [...]string{match.Name, string(match.Mode), string(match.ID)} {
			text = append(append(text, field...), 0)
		}
	}
	digest := sha256.Sum256(text)
	v.digests.Put(read, digest)
	return digest
}

// FindMatches returns the entries that read matches, and the symbolic links that it traverses. A match has no ID if
// only its existence matters.
func (v *View) FindMatches(read Read) []Match {
	w := walker{view: v, read: read}
	node := v.Stat(read.Path)
	switch {
	case read.Kind == Existence && node.Status == File:
		node.ID, node.Mode = "", git.ModeFile
		w.addNode(read.Path, node)
	case read.Kind > Existence && node.Status == Directory && (read.Kind != CommandArg || !v.unitAncestors[node.Path]):
		w.scanDir(read.Path, "", node)
	default:
		w.addNode(read.Path, node)
	}
	return w.matches
}

type walker struct {
	view    *View
	read    Read
	matches []Match
	// visitedLinks holds the followed links to directories, to terminate cycles.
	visitedLinks []string
}

func (w *walker) addLinks(name string, node Node) {
	for _, link := range node.Links {
		w.matches = append(w.matches, Match{Name: name, Entry: link})
	}
}

func (w *walker) addNode(name string, node Node) {
	w.addLinks(name, node)
	if node.Status == Directory {
		node.ID = ""
	}
	if node.Mode != "" {
		w.matches = append(w.matches, Match{Name: name, Entry: node.Entry})
	}
}

// scanDir visits a directory whose path relative to the read's Path is prefix.
func (w *walker) scanDir(dir, prefix string, node Node) {
	if len(node.Links) > 0 {
		link := node.Links[len(node.Links)-1].Path
		if parent := w.view.Stat(Dir(dir)); len(parent.Links) < len(node.Links) {
			if slices.Contains(w.visitedLinks, link) {
				return
			}
			w.visitedLinks = append(w.visitedLinks, link)
		}
		w.addLinks(dir, node)
	}
	for _, name := range w.view.ListDir(dir) {
		child := Join(dir, name)
		switch node := w.view.Stat(child); {
		case node.Status == Directory && w.shouldEnter(child, prefix+name, node):
			w.scanDir(child, prefix+name+"/", node)
		case node.Status == Submodule && w.shouldEnter(child, prefix+name, node),
			node.Status != Directory && w.shouldInclude(prefix+name):
			w.addNode(child, node)
		}
	}
}

func (w *walker) shouldEnter(dir, relPath string, node Node) bool {
	switch w.read.Kind {
	case Workdir:
		return path.Base(dir)[0] != '.' && !w.view.unitAncestors[node.Path] && !slices.ContainsFunc(w.view.ListDir(dir), IsCode)
	case CommandArg:
		return path.Base(dir)[0] != '.'
	case Glob:
		return strings.Contains(w.read.Pattern, "**") || strings.Count(relPath, "/") < strings.Count(w.read.Pattern, "/")
	default:
		return w.read.Kind == Unresolved || w.read.Kind == AnyFile
	}
}

func (w *walker) shouldInclude(relPath string) bool {
	name := path.Base(relPath)
	switch w.read.Kind {
	case Workdir, CommandArg:
		if name[0] == '.' {
			return name == ".terraform.lock.hcl" || name == ".tflint.hcl" || IsAutoVarFile(name)
		}
		return !IsMarkdown(name) && name != StackFile && !strings.HasSuffix(name, ".tftest.hcl") && !strings.HasSuffix(name, ".tofutest.hcl")
	case Glob:
		return doublestar.MatchUnvalidated(w.read.Pattern, relPath)
	case AnyFile:
		return !IsMarkdown(name)
	case ConfigFiles:
		return name[0] != '.' && !slices.Contains(unrelatedConfigFiles, name) &&
			slices.Contains([]string{".hcl", ".yaml", ".yml", ".json", ".tfvars"}, path.Ext(name))
	default:
		// If the suffix is unknown, assume a data file. Unit and stack files match only if the pattern ends in their name.
		if strings.HasSuffix(w.read.Pattern, Wildcard) && (IsMarkdown(name) || IsCode(name)) ||
			(name == UnitFile || name == StackFile) && !strings.HasSuffix(w.read.Pattern, name) {
			return false
		}
		return MatchesPattern(w.read.Pattern, relPath) || MatchesPattern(w.read.Pattern, "/"+relPath)
	}
}

// unrelatedConfigFiles have configuration file extensions, but units do not look them up.
var unrelatedConfigFiles = []string{
	StackFile, ValuesFile, "terrace.yaml", "atlantis.yaml", "digger.yml", "renovate.json", "package.json", "package-lock.json", "mkdocs.yml",
}

// MatchesPattern reports whether text matches pattern, in which each [Wildcard] matches any string.
func MatchesPattern(pattern, text string) bool {
	prefix, pattern, hasWildcard := strings.Cut(pattern, Wildcard)
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !hasWildcard {
		return ok && text == ""
	}
	for {
		var literal string
		if literal, pattern, hasWildcard = strings.Cut(pattern, Wildcard); !hasWildcard {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}

// IsMarkdown reports whether name is a Markdown file. Such a file affects a unit only if the unit references it
// explicitly.
func IsMarkdown(name string) bool {
	ext := path.Ext(name)
	return strings.EqualFold(ext, ".md") || strings.EqualFold(ext, ".markdown")
}

// IsAutoVarFile reports whether OpenTofu or Terraform loads the var file name automatically.
func IsAutoVarFile(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return name == "terraform.tfvars" || strings.HasSuffix(name, ".auto.tfvars")
}

// IsCode reports whether OpenTofu or Terraform loads the file name as part of a module.
func IsCode(name string) bool {
	name = strings.TrimSuffix(path.Base(name), ".json")
	return !strings.HasPrefix(name, ".") && (strings.HasSuffix(name, ".tf") || strings.HasSuffix(name, ".tofu"))
}
