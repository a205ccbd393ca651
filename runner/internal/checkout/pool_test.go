package checkout_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/testutil/testrepo"
	"terrace/runner/internal/checkout"
)

// commitFiles commits exactly files to the bare repository source, and returns a request for that commit.
func commitFiles(tb testing.TB, source git.Repo, files map[string]string) checkout.Request {
	tb.Helper()
	stream := "commit refs/heads/main\ncommitter Test <test@example.test> 1 +0000\ndata 0\n"
	var entries strings.Builder
	for name, content := range files {
		fmt.Fprintf(&entries, "M 644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	_, err := source.Run(tb.Context(), "init", "--bare")
	require.NoError(tb, err)
	importer := source.Command(tb.Context(), "fast-import", "--force")
	importer.Stdin = strings.NewReader(stream + entries.String())
	require.NoError(tb, importer.Run())
	id, err := source.Run(tb.Context(), "rev-parse", "main")
	require.NoError(tb, err)
	return checkout.Request{Repository: "gitea/1", Unit: "app", Source: source, Commit: gitid.Commit(id)}
}

func acquireCheckout(tb testing.TB, pool checkout.Pool, request checkout.Request) *checkout.Checkout {
	tb.Helper()
	runCheckout, err := pool.Acquire(tb.Context(), request)
	require.NoError(tb, err)
	return runCheckout
}

// readCheckout returns all files of runCheckout, except its .git directory.
func readCheckout(t *testing.T, runCheckout *checkout.Checkout) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(runCheckout.Root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ".git/") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(runCheckout.Root, name))
		files[name] = string(text)
		return err
	}))
	return files
}

func TestRelease_RemovesRunChanges(t *testing.T) {
	t.Parallel()
	pool, outsideDir := checkout.Pool{Dir: t.TempDir()}, t.TempDir()
	files := map[string]string{"a/edited": "before", "a/kept": "kept", "a-b": "kept", "gone": "x", "linked/file": "x", "locked/file": "x"}
	request := commitFiles(t, git.Repo{Dir: t.TempDir()}, files)
	firstCheckout := acquireCheckout(t, pool, request)
	resolvePath := func(name string) string { return filepath.Join(firstCheckout.Root, name) }
	editedInfo, err := os.Stat(resolvePath("a/edited"))
	require.NoError(t, err)
	unchangedInfo, err := os.Stat(resolvePath("a/kept"))
	require.NoError(t, err)

	require.NoError(t, testrepo.WriteFiles(outsideDir, map[string]string{"file": "outside"}))
	require.NoError(t, testrepo.WriteFiles(firstCheckout.Root, map[string]string{
		"a/edited": "after!", "a/.git/config": "x", "new/deep/file": "x", ".git/hooks/x": "x",
	}))
	require.NoError(t, os.Chtimes(resolvePath("a/edited"), time.Time{}, editedInfo.ModTime()))
	require.NoError(t, os.Remove(resolvePath("gone")))
	require.NoError(t, os.RemoveAll(resolvePath("linked")))
	require.NoError(t, os.Symlink(outsideDir, resolvePath("linked")))
	require.NoError(t, os.Chmod(resolvePath("locked"), 0o500))
	changedPaths, err := firstCheckout.ListChangedPaths()
	require.NoError(t, err)
	assert.Equal(t, []string{".git/hooks", "a/.git", "a/edited", "linked", "locked", "new"}, changedPaths)
	require.NoError(t, firstCheckout.Release())
	assert.FileExists(t, filepath.Join(outsideDir, "file"))

	secondCheckout := acquireCheckout(t, pool, request)
	defer func() { require.NoError(t, secondCheckout.Release()) }()
	assert.Equal(t, files, readCheckout(t, secondCheckout))
	assert.NoDirExists(t, filepath.Join(secondCheckout.Root, ".git/hooks"))
	reusedInfo, err := os.Stat(filepath.Join(secondCheckout.Root, "a/kept"))
	require.NoError(t, err)
	assert.True(t, os.SameFile(unchangedInfo, reusedInfo) && unchangedInfo.ModTime().Equal(reusedInfo.ModTime()),
		"the spare tree must be reused")
}

func TestAcquire_PathIsStableAcrossCommits(t *testing.T) {
	t.Parallel()
	pool, source := checkout.Pool{Dir: t.TempDir()}, git.Repo{Dir: t.TempDir()}
	firstCheckout := acquireCheckout(t, pool, commitFiles(t, source, map[string]string{"old/file": "1", "both": "1"}))
	require.NoError(t, firstCheckout.Release())

	files := map[string]string{"old": "a file now", "both/file": "2"}
	request := commitFiles(t, source, files)
	secondCheckout := acquireCheckout(t, pool, request)
	defer func() { require.NoError(t, secondCheckout.Release()) }()
	assert.Equal(t, firstCheckout.Root, secondCheckout.Root)
	assert.Equal(t, files, readCheckout(t, secondCheckout))
	output, err := git.Repo{Dir: filepath.Join(secondCheckout.Root, "both")}.Run(t.Context(), "rev-parse", "--show-prefix", "HEAD^{commit}")
	require.NoError(t, err)
	assert.Equal(t, "both/\n"+string(request.Commit), output)
}

func TestAcquire_WaitsForLock(t *testing.T) {
	t.Parallel()
	pool := checkout.Pool{Dir: t.TempDir()}
	request := commitFiles(t, git.Repo{Dir: t.TempDir()}, map[string]string{"file": "1"})
	firstCheckout := acquireCheckout(t, pool, request)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := pool.Acquire(ctx, request)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.True(t, pool.IsLocked(request.Repository, request.Unit))
	assert.False(t, pool.IsLocked(request.Repository, "other"))
	assert.False(t, pool.IsLocked("gitea/2", request.Unit))
	require.NoError(t, pool.Prune())
	assert.FileExists(t, filepath.Join(firstCheckout.Root, "file"))

	// Simulate a killed server, which releases the lock and leaves its files.
	require.NoError(t, os.WriteFile(filepath.Join(firstCheckout.Root, "file"), []byte("2"), 0o600))
	require.NoError(t, firstCheckout.Lock.Close())
	assert.False(t, pool.IsLocked(request.Repository, request.Unit))
	secondCheckout := acquireCheckout(t, pool, request)
	assert.Equal(t, map[string]string{"file": "1"}, readCheckout(t, secondCheckout))
	require.NoError(t, secondCheckout.Release())

	spares, err := filepath.Glob(filepath.Join(pool.Dir, "spare", "*"))
	require.NoError(t, err)
	require.Len(t, spares, 1)
	require.NoError(t, os.Chtimes(spares[0], time.Time{}, time.Now().Add(-48*time.Hour)))
	require.NoError(t, testrepo.WriteFiles(pool.Dir, map[string]string{"in/6b86b273ff34fce1/name": "1"})) // From the first release.
	require.NoError(t, pool.Prune())
	leftovers, err := filepath.Glob(filepath.Join(pool.Dir, "*", "*"))
	require.NoError(t, err)
	assert.Empty(t, leftovers)
}

func TestAcquire_SelectsPath(t *testing.T) {
	t.Parallel()
	pool := checkout.Pool{Dir: t.TempDir()}
	request := commitFiles(t, git.Repo{Dir: t.TempDir()}, map[string]string{"file": "1"})
	// States contain this path, so it must be the same in every release.
	unitRoot := pool.Dir + "/in/6d05e76eacb8436e/a172cedcae47474b/tree/repo"
	earlierRoot := pool.Dir + "/in/6b86b273ff34fce1/a172cedcae47474b/tree/repo"
	for name, test := range map[string]struct{ plannedRoot, expected string }{
		"a plan":                          {"", unitRoot},
		"an apply":                        {unitRoot, unitRoot},
		"a plan of the first release":     {earlierRoot, earlierRoot},
		"a plan of another unit":          {pool.Dir + "/in/6b86b273ff34fce1/0123456789abcdef/tree/repo", unitRoot},
		"a plan in another pool":          {"/other" + earlierRoot, unitRoot},
		"a path that leaves the checkout": {earlierRoot + "/../../..", unitRoot},
	} {
		request.PlannedRoot = test.plannedRoot
		runCheckout := acquireCheckout(t, pool, request)
		assert.Equal(t, test.expected, runCheckout.Root, name)
		require.NoError(t, runCheckout.Release())
	}
}

func BenchmarkAcquire_2000Units(b *testing.B) {
	source := git.Repo{Dir: b.TempDir()}
	files := testrepo.GenerateFiles(testrepo.Options{State: "/state", Envs: 100, Apps: 18})
	requests := []checkout.Request{commitFiles(b, source, files)}
	files["README.md"] = "Edited."
	requests = append(requests, commitFiles(b, source, files))
	for name, commitCount := range map[string]int{"same commit": 1, "other commit": 2} {
		b.Run(name, func(b *testing.B) {
			pool := checkout.Pool{Dir: b.TempDir()}
			require.NoError(b, acquireCheckout(b, pool, requests[0]).Release())
			for i := 1; b.Loop(); i++ {
				require.NoError(b, acquireCheckout(b, pool, requests[i%commitCount]).Release())
			}
		})
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, acquireCheckout(b, checkout.Pool{Dir: b.TempDir()}, requests[0]).Release())
		}
	})
}

func TestAcquire_SpareTreeAppliesNewAttributes(t *testing.T) {
	t.Parallel()
	pool, source := checkout.Pool{Dir: t.TempDir()}, git.Repo{Dir: t.TempDir()}
	for _, step := range []struct{ attributes, expected string }{{"", "a\n"}, {"* text eol=crlf", "a\r\n"}, {"* text", "a\n"}} {
		files := map[string]string{"app/script": "a\n"}
		if step.attributes != "" {
			files["app/.gitattributes"] = step.attributes
		}
		runCheckout := acquireCheckout(t, pool, commitFiles(t, source, files))
		assert.Equal(t, step.expected, readCheckout(t, runCheckout)["app/script"], step.attributes)
		require.NoError(t, runCheckout.Release())
	}
}
