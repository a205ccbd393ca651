package checkout

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/unit"
)

// Request specifies the commit to check out, and the unit that it is for.
type Request struct {
	// Repository and Unit determine the checkout's path.
	Repository string
	Unit       unit.ID
	// PlannedRoot is the Root at which the plan to apply was created, or empty. It takes precedence if it is a checkout of
	// Unit in this pool. The caller must compare it with the resulting Root.
	PlannedRoot string
	Source      git.Repo
	Commit      gitid.Commit
	// Origin is the URL of the checkout's remote. It may be empty.
	Origin string
}

// Checkout is the working tree of one run.
type Checkout struct {
	// Dir contains Root and the run's other files. Release removes it.
	Dir string
	// Root is the repository root. A run must not have access to its parent directory.
	Root string
	// Lock excludes other runs while any process has it open.
	Lock *os.File

	pool     Pool
	request  Request
	snapshot snapshot
}

// Acquire waits until no other process uses the checkout's path, and checks out request.Commit.
func (p Pool) Acquire(ctx context.Context, request Request) (*Checkout, error) {
	dir := p.selectDir(request)
	lock, err := lockDir(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := p.recoverProtectedFile(dir); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	c := &Checkout{Dir: dir, Root: getRepoRoot(dir), Lock: lock, pool: p, request: request}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("check out %s: %w", request.Commit.Short(), err), ctx.Err(), c.Discard())
	}
	return c, nil
}

func (c *Checkout) treeDir() string { return filepath.Dir(c.Root) }

func (c *Checkout) prepare(ctx context.Context) error {
	// Any existing files were left by a killed server.
	leftovers, err := listPaths(c.Dir)
	if err != nil {
		return err
	}
	for _, leftover := range leftovers {
		if err := RemoveAll(leftover); err != nil {
			return err
		}
	}
	snapshotFile := filepath.Join(c.treeDir(), "snapshot")
	if c.takeSpareTree() {
		if c.snapshot, err = loadSnapshot(snapshotFile); err != nil {
			return err
		}
		isIntact, err := c.snapshot.removeChanges(c.Root)
		if err != nil || isIntact && c.snapshot.Commit == c.request.Commit && c.snapshot.Origin == c.request.Origin {
			return err
		}
	}
	spareSnapshot := c.snapshot
	if err := c.update(ctx, snapshotFile); err != nil || spareSnapshot.Commit == "" {
		return err
	}
	if slices.Equal(spareSnapshot.listAttributeFiles(), c.snapshot.listAttributeFiles()) {
		return nil
	}
	// Attributes determine line endings, and git does not rewrite a file when only its attributes change.
	if err := RemoveAll(c.treeDir()); err != nil {
		return err
	}
	return c.update(ctx, snapshotFile)
}

func (c *Checkout) update(ctx context.Context, snapshotFile string) error {
	if err := c.writeFiles(ctx); err != nil {
		return err
	}
	c.snapshot = snapshot{Commit: c.request.Commit, Origin: c.request.Origin}
	return c.snapshot.capture(c.Root, snapshotFile)
}

// sparePrefix returns the "SOURCE-" prefix of a spare tree's path, whose name is "SOURCE-COMMIT-RANDOM".
func (c *Checkout) sparePrefix() string {
	return filepath.Join(c.pool.spareDir(), computeShortHash(c.request.Source.Dir)) + "-"
}

func (c *Checkout) takeSpareTree() bool {
	spares, _ := listPaths(c.pool.spareDir())
	for _, prefix := range []string{c.sparePrefix() + c.request.Commit.Short(), c.sparePrefix()} {
		for _, spare := range spares {
			if strings.HasPrefix(spare, prefix) && os.Rename(spare, c.treeDir()) == nil {
				return true
			}
		}
	}
	return false
}

// writeFiles makes git write the files that are missing or differ. Git uses the source repository's configuration and
// an index outside Root, so no run can have modified either.
func (c *Checkout) writeFiles(ctx context.Context) error {
	if err := errors.Join(os.RemoveAll(filepath.Join(c.Root, ".git")), os.MkdirAll(c.Root, 0o755)); err != nil {
		return err
	}
	source := c.request.Source
	source.Env = slices.Concat(source.Env, []string{"GIT_WORK_TREE=" + c.Root, "GIT_INDEX_FILE=" + filepath.Join(c.treeDir(), "index")})
	source.Env = append(source.Env, "GIT_LFS_SKIP_SMUDGE=1") // An installed git-lfs must not download: the run fetches the objects.
	_, err := source.Run(ctx,
		"-c", "core.autocrlf=false", "-c", "core.symlinks=true", "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false",
		"read-tree", "--reset", "-u", "--no-recurse-submodules", "--end-of-options", string(c.request.Commit))
	if err != nil {
		return err
	}
	return c.writeGitDir(ctx)
}

// ListChangedPaths returns the paths created or modified since the checkout, relative to Root. A new directory is
// listed without its content. All processes of the run must have exited.
func (c *Checkout) ListChangedPaths() ([]string, error) {
	changedPaths, _, err := c.snapshot.findChanges(c.Root)
	return changedPaths, err
}

// ListFiles returns the commit's regular files, relative to Root.
func (c *Checkout) ListFiles() []string { return c.snapshot.listFiles() }

// Release removes the run's changes and keeps the tree as a spare for another run. All processes of the run must have
// exited; if that is uncertain, call Discard instead.
func (c *Checkout) Release() error {
	if err := c.pool.recoverProtectedFile(c.Dir); err != nil {
		return errors.Join(err, c.Lock.Close())
	}
	// A tree that cannot be kept as a spare is removed by Discard.
	if _, err := c.snapshot.removeChanges(c.Root); err == nil && os.MkdirAll(c.pool.spareDir(), 0o700) == nil {
		_ = os.Chtimes(c.treeDir(), time.Time{}, time.Now())
		_ = os.Rename(c.treeDir(), c.sparePrefix()+c.request.Commit.Short()+"-"+rand.Text())
	}
	return c.Discard()
}

// Discard removes the checkout.
func (c *Checkout) Discard() error {
	return c.pool.removeCheckout(c.Dir, c.Lock)
}
