package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/gitid"
)

// Checkout is a user's clone. Its methods never modify its index, refs or files.
type Checkout struct {
	// Repo.Dir is the root of the working tree.
	Repo
}

// OpenCheckout returns the clone that contains dir.
func OpenCheckout(ctx context.Context, dir string) (Checkout, error) {
	topLevel, err := Repo{Dir: dir}.Run(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return Checkout{}, fmt.Errorf("run this inside a git checkout: %w", err)
	}
	return Checkout{Repo{Dir: topLevel}}, nil
}

// ResolveBase resolves rev as the base of a comparison. An empty rev means the default branch.
func (c Checkout) ResolveBase(ctx context.Context, rev string) (_ gitid.Commit, err error) {
	if rev == "" {
		if rev, err = c.FindDefaultBranch(ctx); err != nil {
			return "", err
		}
	}
	return c.ResolveRevision(ctx, rev)
}

// ResolveRevision resolves a git revision expression to a commit. An empty rev means a snapshot of the working tree.
func (c Checkout) ResolveRevision(ctx context.Context, rev string) (gitid.Commit, error) {
	if rev == "" {
		return c.CreateSnapshot(ctx)
	}
	id, err := c.Run(ctx, "rev-parse", "--verify", "--end-of-options", rev+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q names no commit in this checkout: %w", rev, err)
	}
	return gitid.Commit(id), nil
}

// FindDefaultBranch returns the ref that pull requests target, preferring the remote's default branch.
func (c Checkout) FindDefaultBranch(ctx context.Context) (string, error) {
	candidates := []string{
		"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master",
		"refs/heads/main", "refs/heads/master",
	}
	listing, err := c.Run(ctx, slices.Concat([]string{"for-each-ref", "--format=%(refname)", "refs/heads"}, candidates)...)
	if err != nil {
		return "", err
	}
	refs := strings.Fields(listing)
	for _, ref := range candidates {
		if slices.Contains(refs, ref) {
			return ref, nil
		}
	}
	if len(refs) == 1 {
		return refs[0], nil
	}
	return "", errors.New("cannot determine the default branch: specify it with --base")
}

// CreateSnapshot returns an unreferenced commit on top of HEAD that contains the working tree, including uncommitted
// and untracked files but not ignored ones. It returns HEAD if nothing differs.
func (c Checkout) CreateSnapshot(ctx context.Context) (gitid.Commit, error) {
	tree, err := c.writeWorkingTree(ctx)
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "Working tree", tree}
	// Before the first commit there is no HEAD, and the snapshot has no parent.
	if ids, err := c.Run(ctx, "rev-parse", "HEAD^{commit}", "HEAD^{tree}"); err == nil {
		head, headTree, _ := strings.Cut(ids, "\n")
		if headTree == tree {
			return gitid.Commit(head), nil
		}
		args = append(args, "-p", head)
	}
	id, err := c.withEnv(
		"GIT_AUTHOR_NAME=Terrace", "GIT_AUTHOR_EMAIL=terrace@localhost",
		"GIT_COMMITTER_NAME=Terrace", "GIT_COMMITTER_EMAIL=terrace@localhost",
	).Run(ctx, args...)
	return gitid.Commit(id), err
}

func (c Checkout) withEnv(env ...string) Repo {
	return Repo{Dir: c.Dir, Env: slices.Concat(c.Env, env)}
}

func (c Checkout) writeWorkingTree(ctx context.Context) (string, error) {
	index, err := c.Run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return "", err
	}
	tempDir, err := os.MkdirTemp("", "terrace-index-")
	if err != nil {
		return "", fmt.Errorf("snapshot the working tree: %w", err)
	}
	defer os.RemoveAll(tempDir)
	tempIndex := filepath.Join(tempDir, "index")
	if err := copyIndex(index, tempIndex); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("snapshot the working tree: %w", err)
	}
	repo := c.withEnv("GIT_INDEX_FILE=" + tempIndex)
	// Terragrunt's and Terraform's caches are large, and not every repository ignores them.
	if _, err := repo.Run(ctx, "add", "--all", "--", ".",
		":(exclude,glob)**/.terragrunt-cache/**", ":(exclude,glob)**/.terraform/**",
		":(exclude,glob)**/.terragrunt-stack/**"); err != nil {
		return "", err
	}
	return repo.Run(ctx, "write-tree")
}

// copyIndex preserves the modification time, which git needs to detect files modified at the same timestamp as the
// index.
func copyIndex(source, destination string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(destination, content, 0o600), os.Chtimes(destination, info.ModTime(), info.ModTime()))
}
