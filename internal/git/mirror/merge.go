package mirror

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// ConflictError means that a head does not merge into its base.
type ConflictError struct {
	// Files may be empty: some directory rename conflicts involve no file.
	Files []string
}

func (e *ConflictError) Error() string {
	if len(e.Files) == 0 {
		return "merge conflict"
	}
	return "merge conflict in " + strings.Join(e.Files, ", ")
}

// UnrelatedError means that two commits share no history.
type UnrelatedError struct{ Base, Head gitid.Commit }

func (e *UnrelatedError) Error() string {
	return fmt.Sprintf("%s and %s have no history in common", e.Base.Short(), e.Head.Short())
}

// mergeCommitTemplate has a fixed author and date, so that every replica computes the same commit ID.
const mergeCommitTemplate = `tree %s
parent %s
parent %s
author Terrace <terrace@terrace.invalid> 946684800 +0000
committer Terrace <terrace@terrace.invalid> 946684800 +0000

Merge for planning
`

// Merge merges head into base without modifying any ref, index or working tree. Each call protects the result from
// git's garbage collection for another two weeks.
func Merge(ctx context.Context, repo git.Repo, base, head gitid.Commit) (gitid.Commit, error) {
	if err := validateIDs(base, head); err != nil {
		return "", err
	}
	if base == head {
		return base, nil
	}
	repo = withDeterministicConfig(repo, base)
	out, err := runGit(ctx, repo, "",
		"merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", string(base), string(head))
	fields := strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
	switch {
	case len(fields) == 0:
		if _, cause := findMergeBases(ctx, repo, base, head); cause != nil {
			return "", cause
		}
		return "", fmt.Errorf("merge %s into %s: %w", head.Short(), base.Short(), err)
	case isExitCodeOne(err):
		return "", &ConflictError{Files: slices.Compact(fields[1:])}
	case err != nil:
		return "", err
	}
	out, err = runGit(ctx, repo, fmt.Sprintf(mergeCommitTemplate, fields[0], base, head), "hash-object", "-t", "commit", "-w", "--stdin")
	if err != nil {
		return "", err
	}
	return gitid.Commit(strings.TrimSpace(string(out))), nil
}

func findMergeBases(ctx context.Context, repo git.Repo, base, head gitid.Commit) ([]string, error) {
	out, err := runGit(ctx, repo, "", "merge-base", "--all", string(base), string(head))
	if isExitCodeOne(err) {
		return nil, &UnrelatedError{Base: base, Head: head}
	}
	return strings.Fields(string(out)), err
}

// withDeterministicConfig overrides every setting and attribute that could affect a merge or a diff. The length of
// sampleCommit selects the object format.
func withDeterministicConfig(repo git.Repo, sampleCommit gitid.Commit) git.Repo {
	emptyTree := "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	if len(sampleCommit) == sha256Length {
		emptyTree = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
	}
	// Git before 2.40 ignores GIT_ATTR_SOURCE and reads the attributes of its working directory.
	if info, err := os.Stat(filepath.Join(repo.Dir, ".git")); err == nil && info.IsDir() {
		repo.Dir = filepath.Join(repo.Dir, ".git")
	}
	repo = withEnv(repo, "GIT_ATTR_SOURCE="+emptyTree, "GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_DIFF_OPTS=")
	return withConfig(repo,
		Setting{"core.attributesFile", os.DevNull},
		Setting{"core.bigFileThreshold", "8m"},
		Setting{"core.quotePath", "true"},
		Setting{"diff.algorithm", "histogram"},
		Setting{"diff.suppressBlankEmpty", "false"},
		Setting{"merge.conflictStyle", "merge"},
		Setting{"merge.default", "text"},
		Setting{"merge.directoryRenames", "conflict"},
		Setting{"merge.renameLimit", "7000"},
		Setting{"merge.renames", "true"},
		Setting{"merge.renormalize", "false"},
		Setting{"safe.bareRepository", "all"},
	)
}
