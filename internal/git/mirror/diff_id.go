package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// ComputeDiffID returns a hash of the changes in head since it diverged from base. A clean rebase or a merge of base
// preserves the ID. Any other edit changes it: whitespace, a mode, binary content, or the same lines at another
// location.
//
// Line numbers and wide context change with base, so an edit is located by one context line on each side, to which git
// merges no change, and by the first lines of the enclosing blocks. If base renames such a block or adds an identical
// one above it, the ID changes too, which is the conservative result.
func ComputeDiffID(ctx context.Context, repo git.Repo, base, head gitid.Commit) (string, error) {
	if err := validateIDs(base, head); err != nil {
		return "", err
	}
	repo = withDeterministicConfig(repo, base)
	mergeBases, err := findMergeBases(ctx, repo, base, head)
	if err != nil {
		return "", err
	}
	fromCommit, toCommit := gitid.Commit(mergeBases[0]), head
	if len(mergeBases) > 1 {
		// After criss-cross merges, no single merge base shows all changes that head introduces.
		fromCommit = base
		if toCommit, err = Merge(ctx, repo, base, head); err != nil {
			return "", err
		}
	}
	patch, err := runGit(ctx, repo, "", "diff-tree", "-r", "--patch", "--unified=268435456", "--full-index",
		"--find-renames", "-l1000", "--diff-algorithm=myers", "--indent-heuristic", "--ignore-submodules=none",
		string(fromCommit), string(toCommit))
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for file := range strings.SplitSeq(string(patch), "\ndiff --git ") {
		writeFileSignature(sum, file)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// writeFileSignature writes the hash input for one file's patch, whose single hunk has the whole file as context.
func writeFileSignature(w io.Writer, patch string) {
	header, hunk, isText := strings.Cut(strings.TrimSuffix(patch, "\n"), "\n@@ ")
	for line := range strings.SplitSeq(header, "\n") {
		// Blob IDs are the only content information for a binary file. For a text file they also reflect changes in base.
		if strings.HasPrefix(line, "similarity index ") || isText && strings.HasPrefix(line, "index ") {
			continue
		}
		_, _ = fmt.Fprintf(w, "%q\n", line)
	}
	if isText {
		_, body, _ := strings.Cut(hunk, "\n")
		writeEditSignatures(w, body)
	}
}

// edit replaces the old file's lines in the range [start, end) with addedLines.
type edit struct {
	start, end int
	addedLines []string
}

// parseHunk returns the old file's lines, padded with an empty string at each end, and the edits to them.
func parseHunk(body string) ([]string, []edit) {
	oldLines := []string{""}
	var edits []edit
	// The "no newline" marker becomes part of its line, as a NUL byte that a text file cannot contain.
	for line := range strings.SplitSeq(strings.ReplaceAll(body, "\n\\", "\x00"), "\n") {
		prefix, text := line[0], line[1:]+"\n"
		if prefix != ' ' && (len(edits) == 0 || edits[len(edits)-1].end != len(oldLines)) {
			edits = append(edits, edit{start: len(oldLines), end: len(oldLines)})
		}
		switch prefix {
		case '+':
			lastEdit := &edits[len(edits)-1]
			lastEdit.addedLines = append(lastEdit.addedLines, text)
		case '-':
			oldLines = append(oldLines, text)
			edits[len(edits)-1].end = len(oldLines)
		default:
			oldLines = append(oldLines, text)
		}
	}
	return append(oldLines, ""), edits
}

func writeEditSignatures(w io.Writer, body string) {
	oldLines, edits := parseHunk(body)
	type anchor struct {
		scope          scope
		line, nextLine string
	}
	occurrences := map[anchor]int{}
	var tracker scopeTracker
	for i := 0; len(edits) > 0; i++ {
		currentAnchor := anchor{tracker.advance(oldLines[i]), oldLines[i], oldLines[i+1]}
		if nextEdit := edits[0]; nextEdit.start == i+1 {
			_, _ = fmt.Fprintf(w, "%x %d %q %q\n", currentAnchor.scope, occurrences[currentAnchor], oldLines[i:nextEdit.end+1], nextEdit.addedLines)
			edits = edits[1:]
		}
		occurrences[currentAnchor]++
	}
}

// scope is a digest of the first lines of the blocks that enclose a line.
type scope [sha256.Size]byte

// scopeTracker tracks block nesting by indentation, which works for HCL, YAML and JSON.
type scopeTracker struct {
	openBlocks []block
	lastScope  scope
}

type block struct {
	indent     int
	innerScope scope
}

// advance consumes line and returns its scope. A closing bracket belongs to its block, and a blank line to the previous
// line's scope.
func (s *scopeTracker) advance(line string) scope {
	text := strings.TrimLeft(line, " \t")
	if strings.TrimSpace(text) == "" {
		return s.lastScope
	}
	indent, closesBlock := len(line)-len(text), strings.ContainsAny(text[:1], "}])")
	s.lastScope = scope{}
	for len(s.openBlocks) > 0 {
		if top := s.openBlocks[len(s.openBlocks)-1]; top.indent < indent || top.indent == indent && closesBlock {
			s.lastScope = top.innerScope
			break
		}
		s.openBlocks = s.openBlocks[:len(s.openBlocks)-1]
	}
	if !closesBlock {
		// Normalize whitespace: formatters realign a block's first line when adjacent lines change.
		innerScope := sha256.Sum256(append(s.lastScope[:], strings.Join(strings.Fields(text), " ")...))
		s.openBlocks = append(s.openBlocks, block{indent, innerScope})
	}
	return s.lastScope
}
