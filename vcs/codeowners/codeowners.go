// Package codeowners parses CODEOWNERS files in the dialect of each forge.
package codeowners

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	hmarr "github.com/hmarr/codeowners"

	"terrace/vcs"
)

// ListPaths returns the paths where forge looks for CODEOWNERS. The first file that exists is used.
func ListPaths(forge vcs.Kind) []string {
	if forge == vcs.GitHub {
		return []string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"}
	}
	return []string{"CODEOWNERS", "docs/CODEOWNERS", "." + string(forge) + "/CODEOWNERS"}
}

const maxFileBytes = 1 << 20

var (
	errEmpty    = errors.New("the base branch has no such file, or an empty one")
	errTooLarge = fmt.Errorf("the file is larger than %d KiB", maxFileBytes>>10)

	// A GitLab section starts with a line such as "^[Name][2] @default-owner".
	sectionHeaderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\^?)\[([^\]]+)\](?:\[(\d+)\])?(\s.*)?$`) })
	// A field ends at a space or comment that no backslash escapes.
	fieldOrCommentPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#.*|(?:\\.|[^\s#])+`) })
	escapedRunePattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\(.)`) })
)

// File is a parsed CODEOWNERS file. In each section the last matching line determines the owners. On Gitea every
// matching line applies, so each line is its own section.
type File struct {
	forge    vcs.Kind
	sections []*section
}

// Owners are the users and teams that one section assigns to a file.
type Owners struct {
	Users, Teams []string
	// MinApprovals is the number of approvals that a GitLab section requires, or 0 if it specifies none.
	MinApprovals int
}

type section struct {
	name      string
	required  bool
	approvals int
	lines     []ownerLine
	// exclusions match files that have no owner in this section, regardless of later lines.
	exclusions []func(file string) bool
}

type ownerLine struct {
	number  int
	matches func(file string) bool
	owners  []string
}

// Parse parses text in the dialect of forge. An empty text is an error.
func Parse(forge vcs.Kind, text string) (*File, error) {
	text = strings.TrimPrefix(text, "\uFEFF")
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errEmpty
	case len(text) > maxFileBytes:
		return nil, errTooLarge
	}
	currentSection := &section{required: true}
	file := &File{forge: forge, sections: []*section{currentSection}}
	var defaultOwners []string
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if header := sectionHeaderPattern().FindStringSubmatch(strings.TrimSpace(line)); header != nil && forge != vcs.Gitea {
			currentSection, defaultOwners = file.openSection(header), splitFields(header[4])
			continue
		}
		lineFields := splitFields(line)
		if len(lineFields) == 0 {
			continue
		}
		pattern, isExclusion := lineFields[0], false
		if forge == vcs.GitLab {
			pattern, isExclusion = strings.CutPrefix(pattern, "!")
		}
		matches, err := compileMatcher(forge, pattern)
		if err != nil {
			return nil, fmt.Errorf("its line %d is invalid (%w)", i+1, err)
		}
		if isExclusion {
			currentSection.exclusions = append(currentSection.exclusions, matches)
			continue
		}
		owners := lineFields[1:]
		if len(owners) == 0 {
			owners = defaultOwners
		}
		if forge == vcs.Gitea {
			currentSection = &section{required: true}
			file.sections = append(file.sections, currentSection)
		}
		currentSection.lines = append(currentSection.lines, ownerLine{i + 1, matches, owners})
	}
	return file, nil
}

// openSection returns the section named in header, creating it if necessary.
func (f *File) openSection(header []string) *section {
	i := slices.IndexFunc(f.sections, func(s *section) bool { return strings.EqualFold(s.name, header[2]) })
	if i < 0 {
		i, f.sections = len(f.sections), append(f.sections, &section{name: header[2]})
	}
	s := f.sections[i]
	approvals, _ := strconv.Atoi(header[3]) // The number is optional.
	s.required, s.approvals = s.required || header[1] == "", max(s.approvals, approvals)
	return s
}

func splitFields(line string) []string {
	return slices.DeleteFunc(fieldOrCommentPattern().FindAllString(line, -1), func(field string) bool { return field[0] == '#' })
}

func compileMatcher(forge vcs.Kind, pattern string) (func(file string) bool, error) {
	if forge == vcs.Gitea {
		expression, negated := strings.CutPrefix(escapedRunePattern().ReplaceAllString(pattern, "$1"), "!")
		re, err := regexp.Compile("^" + expression + "$")
		if err != nil {
			return nil, fmt.Errorf("on Gitea a pattern is a regular expression: %w", err)
		}
		return func(file string) bool { return re.MatchString(file) != negated }, nil
	}
	switch {
	case pattern == "/":
		pattern = "*" // The library panics on "/". Matching everything errs toward requiring approval.
	case forge == vcs.GitLab && !strings.HasPrefix(pattern, "/"):
		pattern = "**/" + pattern
	}
	ruleset, err := hmarr.ParseFile(strings.NewReader(toASCII(pattern)))
	if err != nil || len(ruleset) != 1 {
		return nil, fmt.Errorf("the pattern %.80q is not supported", pattern)
	}
	return func(file string) bool {
		matched, err := ruleset[0].Match(toASCII(file))
		return matched || err != nil
	}, nil
}

// toASCII escapes non-ASCII runes, which the library rejects in a pattern.
func toASCII(text string) string {
	isNonASCII := func(r rune) bool { return r > unicode.MaxASCII }
	if !strings.ContainsFunc(text, isNonASCII) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if isNonASCII(r) {
			fmt.Fprintf(&out, "(%x)", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// FindOwners returns the owners of file in each required section that assigns any.
func (f *File) FindOwners(file string) ([]Owners, error) {
	var ownersBySection []Owners
	for _, s := range f.sections {
		line := s.findLastMatch(file)
		if !s.required || len(line.owners) == 0 {
			continue
		}
		users, teams := line.parseOwners(f.forge)
		if len(users)+len(teams) == 0 {
			return nil, fmt.Errorf("its line %d names no @user or @org/team", line.number)
		}
		ownersBySection = append(ownersBySection, Owners{Users: users, Teams: teams, MinApprovals: s.approvals})
	}
	return ownersBySection, nil
}

func (s *section) findLastMatch(file string) ownerLine {
	if slices.ContainsFunc(s.exclusions, func(matches func(string) bool) bool { return matches(file) }) {
		return ownerLine{}
	}
	for _, line := range slices.Backward(s.lines) {
		if line.matches(file) {
			return line
		}
	}
	return ownerLine{}
}

// parseOwners omits e-mail addresses and GitLab's @@roles, which cannot be matched to a review.
func (l ownerLine) parseOwners(forge vcs.Kind) (users, teams []string) {
	for _, owner := range l.owners {
		switch name, hasAtSign := strings.CutPrefix(owner, "@"); {
		case (!hasAtSign && forge != vcs.Gitea) || strings.Contains(name, "@"):
		case strings.Contains(name, "/"):
			teams = append(teams, name)
		case forge == vcs.GitLab:
			// Users and top-level groups share a namespace, so name may be either.
			users, teams = append(users, name), append(teams, name)
		default:
			users = append(users, name)
		}
	}
	return users, teams
}
