package repoconfig

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"terrace/internal/config/yamlfile"
	"terrace/internal/rules"
	"terrace/internal/unit"
)

// Matching time doubles with each {a,b} and grows polynomially with each **.
const (
	maxAlternatives = 4
	maxDoubleStars  = 4
)

func checkFile(f *File, pos yamlfile.Position) error {
	return yamlfile.FirstError(
		yamlfile.CheckEach(pos.Key("ignore"), f.Ignore, checkGlob),
		yamlfile.CheckEach(pos.Key("units"), f.Units, checkUnit),
		checkUniqueNames(pos.Key("units"), f.Units, func(u Unit) string { return u.Name }),
		CheckRules(&f.Config, pos),
		yamlfile.CheckEach(pos.Key("policies"), f.Policies, func(p *rules.Policy, pos yamlfile.Position) error {
			p.Path = string(unit.CleanDir(p.Path))
			return checkInsideRepo(p.Path, pos.Key("path"))
		}),
	)
}

func checkUnit(u *Unit, pos yamlfile.Position) error {
	u.pos = pos.Key("path")
	if err := checkGlob(&u.Path, u.pos); err != nil {
		return err
	}
	shallowestDir := path.Join(slices.DeleteFunc(strings.Split(string(u.Path), "/"), func(s string) bool { return s == "**" })...)
	checkPath := func(target *string, pos yamlfile.Position) error {
		if *target = strings.TrimSpace(*target); *target == "" {
			return pos.Errorf("a path is required")
		}
		return checkInsideRepo(resolvePath(shallowestDir, *target), pos)
	}
	checkLiteralPath := func(target *string, pos yamlfile.Position) error {
		if strings.Contains(*target, "*") {
			return pos.Errorf("%q is a pattern; only literal paths are allowed", *target)
		}
		return checkPath(target, pos)
	}
	return yamlfile.FirstError(
		yamlfile.CheckEach(pos.Key("reads"), u.Reads, checkPath),
		yamlfile.CheckEach(pos.Key("reads"), u.Reads, CheckPattern),
		yamlfile.CheckEach(pos.Key("depends_on"), u.DependsOn, checkLiteralPath),
		yamlfile.CheckEach(pos.Key("var_files"), u.VarFiles, checkLiteralPath),
	)
}

func checkGlob(g *unit.Glob, pos yamlfile.Position) error {
	pattern := string(*g)
	if err := CheckPattern(&pattern, pos); err != nil {
		return err
	}
	*g = unit.Glob(unit.CleanDir(pattern))
	return checkInsideRepo(string(*g), pos)
}

// CheckGlobs normalizes and validates globs, which must not be empty.
func CheckGlobs(globs unit.Globs, pos yamlfile.Position) error {
	if len(globs) == 0 {
		return pos.Errorf(`list at least one directory or glob; "**" matches all`)
	}
	return yamlfile.CheckEach(pos, globs, checkGlob)
}

// CheckPattern trims the doublestar pattern. It rejects a pattern that is malformed, expensive to match, negated, or
// separated by backslashes.
func CheckPattern(pattern *string, pos yamlfile.Position) error {
	*pattern = strings.TrimSpace(*pattern)
	switch p := *pattern; {
	case p == "":
		return pos.Errorf("expected a name or a glob")
	case strings.HasPrefix(p, "!"):
		return pos.Errorf("%q: a glob cannot be negated; list what it should match", p)
	case !doublestar.ValidatePattern(p):
		return pos.Errorf("%q is not a valid glob", p)
	case hasSeparatingBackslash(p):
		return pos.Errorf("%q: separate directories with /", p)
	case strings.Count(p, "{") > maxAlternatives || strings.Count(p, "**") > maxDoubleStars:
		return pos.Errorf("a glob may have at most %d {…} and %d **", maxAlternatives, maxDoubleStars)
	}
	return nil
}

func hasSeparatingBackslash(pattern string) bool {
	for {
		_, rest, found := strings.Cut(pattern, `\`)
		if !found {
			return false
		}
		if rest == "" || strings.HasPrefix(rest, "**") || !strings.ContainsAny(rest[:1], `\*?[]{}`) {
			return true
		}
		pattern = rest[1:]
	}
}

func checkInsideRepo(cleanPath string, pos yamlfile.Position) error {
	if cleanPath == ".." || strings.HasPrefix(cleanPath, "../") {
		return pos.Errorf("the path leaves the repository")
	}
	return nil
}

func checkUniqueNames[T any](pos yamlfile.Position, items []T, getName func(T) string) error {
	seen := map[string]bool{}
	return yamlfile.CheckEach(pos, items, func(item *T, pos yamlfile.Position) error {
		key := strings.ToLower(getName(*item))
		if key != "" && seen[key] {
			return pos.Key("name").Errorf("%q is used twice", getName(*item))
		}
		seen[key] = true
		return nil
	})
}
