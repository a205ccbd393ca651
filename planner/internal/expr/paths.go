package expr

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/treefs"
)

// ResolvedPath is the target of a path expression.
type ResolvedPath struct {
	// Path is relative to the repository root. If Pattern is set, Path is the directory to which it applies.
	Path      string
	Pattern   string
	IsOutside bool
}

// MatchSuffix returns the pattern for the files below p whose names end in suffix.
func (p ResolvedPath) MatchSuffix(suffix string) ResolvedPath {
	return ResolvedPath{Path: p.Path, Pattern: path.Join(p.Pattern, treefs.Wildcard+suffix)}
}

// MakeAbsolute converts name, which is relative to the repository root, to an absolute path.
func (c *EvalContext) MakeAbsolute(name string) string {
	if name == "." {
		return c.Root
	}
	return c.Root + "/" + name
}

// ResolvePath resolves text, which may contain wildcards for unknown parts, against baseDir.
func (c *EvalContext) ResolvePath(baseDir, text string) ResolvedPath {
	// path.module is absolute here but relative in a run, where "${path.cwd}/${path.module}" is valid.
	if rootIndex := strings.LastIndex(text, c.Root); rootIndex > 0 && text[rootIndex-1] == '/' {
		text = text[rootIndex:]
	}
	knownPrefix, _, hasWildcard := strings.Cut(text, treefs.Wildcard)
	if !hasWildcard {
		if !path.IsAbs(text) {
			text = c.Root + "/" + baseDir + "/" + text
		}
		text = path.Clean(text)
		if !treefs.IsWithin(text, c.Root) {
			return ResolvedPath{Path: text, IsOutside: true}
		}
		return ResolvedPath{Path: cmp.Or(strings.TrimPrefix(text[len(c.Root):], "/"), ".")}
	}
	dir, _ := path.Split(knownPrefix)
	pattern := text[len(dir):]
	if _, rest, hasParentRef := strings.CutLast(pattern, "/.."); hasParentRef {
		return ResolvedPath{Path: ".", Pattern: path.Clean(treefs.Wildcard + rest)}
	}
	if knownPrefix == "" { // The unknown prefix may be absolute or contain "..".
		return ResolvedPath{Path: ".", Pattern: path.Clean(pattern)}
	}
	target := c.ResolvePath(baseDir, dir)
	target.Pattern = path.Clean(pattern)
	return target
}

// RecordPath records a read of name.
func (s *Scope) RecordPath(kind treefs.Kind, name string) {
	s.RecordRead(treefs.Read{Kind: kind, Path: name})
}

// RecordRead records read, unless its path is outside the repository.
func (s *Scope) RecordRead(read treefs.Read) {
	if !treefs.IsOutsideRepo(read.Path) {
		s.Trace.Reads = append(s.Trace.Reads, treefs.TracedRead{Read: read, Chain: s.ReadChain})
	}
}

// Stat records a read of name and resolves it.
func (s *Scope) Stat(kind treefs.Kind, name string) treefs.Node {
	s.RecordPath(kind, name)
	return s.View.Stat(name)
}

// FormatLocation returns the file:line of rng.
func (s *Scope) FormatLocation(rng hcl.Range) string {
	return fmt.Sprintf("%s:%d", s.File, rng.Start.Line)
}

// RecordUnresolvedPath records that the expression at rng may refer to any file that matches target.
func (s *Scope) RecordUnresolvedPath(target ResolvedPath, rng hcl.Range) treefs.Read {
	read := treefs.Read{Kind: treefs.Unresolved, Path: target.Path, Pattern: target.Pattern}
	s.Trace.Reads = append(s.Trace.Reads, treefs.TracedRead{Read: read, Chain: s.ReadChain, UnresolvedAt: s.FormatLocation(rng)})
	s.Trace.HasUntrackedReads = true
	return read
}

// RecordFiles records a read of each file that texts may refer to.
func (s *Scope) RecordFiles(kind treefs.Kind, baseDir string, texts StringSet) {
	for _, text := range texts.Values {
		switch target := s.ResolvePath(baseDir, text); {
		case target.IsOutside || isHomePath(text):
		case target.Pattern != "":
			s.RecordUnresolvedPath(target, texts.Range)
		default:
			s.RecordPath(kind, target.Path)
		}
	}
}

// RecordGlob records a read of the files that match pattern, or of the directory's contents if pattern is literal.
func (s *Scope) RecordGlob(baseDir, pattern string, rng hcl.Range) treefs.Read {
	if strings.Contains(pattern, treefs.Wildcard) {
		if wildcardIndex := strings.IndexAny(pattern, "*?[{"); wildcardIndex >= 0 {
			pattern = pattern[:wildcardIndex] + treefs.Wildcard + pattern[strings.LastIndexAny(pattern, "*?]}"+treefs.Wildcard)+1:]
		}
		s.RecordFiles(treefs.Content, baseDir, StringSet{Values: []string{pattern}, Range: rng})
		return treefs.Read{}
	}
	literalPrefix := pattern
	if wildcardIndex := strings.IndexAny(pattern, "*?[{"); wildcardIndex >= 0 {
		literalPrefix, _ = path.Split(pattern[:wildcardIndex])
	}
	target := s.ResolvePath(baseDir, literalPrefix)
	if target.IsOutside {
		return treefs.Read{}
	}
	read := treefs.Read{Kind: treefs.Glob, Path: target.Path, Pattern: "**"}
	if literalPrefix != pattern {
		// In Terragrunt and Atlantis, "**.tf" matches across directories.
		read.Pattern = strings.ReplaceAll(path.Clean(pattern[len(literalPrefix):]), "**.", "**/*.")
	}
	s.RecordRead(read)
	return read
}

// SplitCommandLine splits text at each character that can delimit a path.
func SplitCommandLine(text string) []string {
	tokens := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`=;,&|<>()@:", r) })
	if !slices.Contains(tokens, text) && !strings.Contains(text, "\n") {
		tokens = append(tokens, text)
	}
	return tokens
}

// RecordCommand records the files that command refers to, such as its script. It ignores baseDir and its ancestors.
func (s *Scope) RecordCommand(baseDir string, command StringSet) {
	s.Trace.HasUntrackedReads = true
	for _, text := range command.Values {
		for _, token := range SplitCommandLine(text) {
			target := s.ResolvePath(baseDir, token)
			switch isPath := strings.Contains(token, "/"); {
			case target.IsOutside || strings.HasPrefix(token, "-"):
			case target.Pattern != "":
				if isPath && !strings.HasSuffix(token, treefs.Wildcard) {
					s.RecordUnresolvedPath(target, command.Range)
				}
			case isPath && strings.Contains(token, "*"):
				s.RecordGlob(baseDir, token, command.Range)
			case !treefs.IsWithin(baseDir, target.Path):
				s.RecordPath(treefs.CommandArg, target.Path)
			}
		}
	}
}

// RecordPathReferences records the files and directories that value refers to by absolute path, because the recipient
// may read them. It ignores ownDir and its ancestors, which only serve as base paths.
func (s *Scope) RecordPathReferences(value cty.Value, ownDir string) {
	VisitStrings(value, func(text string) {
		if !strings.Contains(text, s.Root) {
			return
		}
		for _, token := range SplitCommandLine(text) {
			switch target := s.ResolvePath(".", token); {
			case !path.IsAbs(token) || target.IsOutside || target.Pattern != "" || treefs.IsWithin(ownDir, target.Path):
			case strings.Contains(token, "*"):
				s.RecordGlob(".", token, hcl.Range{})
			default:
				s.RecordRead(treefs.Read{Kind: treefs.Glob, Path: target.Path, Pattern: "**"})
			}
		}
	})
}

func isHomePath(text string) bool { return text == "~" || strings.HasPrefix(text, "~/") }
