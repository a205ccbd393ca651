package mirror

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"terrace/internal/git"
	"terrace/internal/gitid"
)

// AddsChanges reports whether moving a branch from before to after changed its code relative to base. A clean merge of
// base, a clean rebase onto it and an empty commit do not. Resolving a conflict does. before is empty for a new branch.
func AddsChanges(ctx context.Context, repo git.Repo, base, before, after gitid.Commit) (bool, error) {
	isUnchanged, err := isBaseUpdate(ctx, repo, base, before, after)
	_, isConflict := errors.AsType[*ConflictError](err)
	_, isUnrelated := errors.AsType[*UnrelatedError](err)
	if isConflict || isUnrelated {
		return true, nil
	}
	return !isUnchanged, err
}

// isBaseUpdate reports whether after contains only the changes of base and before.
func isBaseUpdate(ctx context.Context, repo git.Repo, base, before, after gitid.Commit) (bool, error) {
	if err := validateIDs(base, cmp.Or(before, base), after); err != nil {
		return false, err
	}
	mergeBases, err := findMergeBases(ctx, repo, base, after)
	if err != nil {
		return false, err
	}
	newBase := gitid.Commit(mergeBases[0])
	if isEmpty, err := haveSameTree(ctx, repo, newBase, after); err != nil || isEmpty || before == "" {
		return isEmpty, err
	}
	if mergeBases, err = findMergeBases(ctx, repo, base, before); err != nil {
		return false, err
	}
	// The same tree on an older base has a larger diff, which can restore code that base has since reverted.
	if _, err := runGit(ctx, repo, "", "merge-base", "--is-ancestor", mergeBases[0], string(newBase)); isExitCodeOne(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	expected, err := Merge(ctx, repo, newBase, before)
	if err != nil {
		return false, err
	}
	return haveSameTree(ctx, repo, expected, after)
}

func haveSameTree(ctx context.Context, repo git.Repo, first, second gitid.Commit) (bool, error) {
	out, err := runGit(ctx, repo, "", "rev-parse", string(first)+"^{tree}", string(second)+"^{tree}")
	firstTree, secondTree, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return err == nil && firstTree == secondTree, err
}

// FindFirstParent returns the first parent of commit, or "" for a root commit.
func FindFirstParent(ctx context.Context, repo git.Repo, commit gitid.Commit) (gitid.Commit, error) {
	if err := validateIDs(commit); err != nil {
		return "", err
	}
	out, err := runGit(ctx, repo, "", "rev-parse", string(commit)+"^@")
	parent, _, _ := strings.Cut(string(out), "\n")
	return gitid.Commit(parent), err
}
