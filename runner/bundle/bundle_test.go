package bundle_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/runner/bundle"
)

func newRoot(t *testing.T, files map[string]string) *os.Root {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, testrepo.WriteFiles(dir, files))
	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	t.Cleanup(func() { root.Close() })
	return root
}

func newSpool(t *testing.T) *bundle.Spool {
	t.Helper()
	spool, err := bundle.NewSpool(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { spool.Close() })
	return spool
}

func TestBundle_RoundTrip(t *testing.T) {
	t.Parallel()
	outsideRoot := newRoot(t, map[string]string{"secret": "outside"})
	sourceRoot := newRoot(t, map[string]string{
		"a/one": "same", "a/twin": "same", "a/run": "", "a/.git/config": "x", "a/skipped/x": "x", "other": "x",
	})
	require.NoError(t, sourceRoot.Chmod("a/run", 0o755))
	require.NoError(t, sourceRoot.Mkdir("a/empty", 0o755))
	require.NoError(t, sourceRoot.Symlink(filepath.Join(outsideRoot.Name(), "secret"), "a/link"))
	require.NoError(t, syscall.Mkfifo(filepath.Join(sourceRoot.Name(), "a/pipe"), 0o600))

	spool := newSpool(t)
	packFiles := func(root *os.Root) []bundle.File {
		files, err := spool.Pack(t.Context(), root, bundle.Selection{
			Paths:      []string{"a"},
			ShouldSkip: func(path string) bool { return path == "a/skipped" },
			ShouldPin:  func(path string, _ fs.FileInfo) bool { return path == "a/run" },
		})
		require.NoError(t, err)
		return files
	}
	files := packFiles(sourceRoot)
	const emptyDigest = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	sharedDigest := files[3].Digest
	assert.Equal(t, []bundle.File{
		{Path: "a"},
		{Path: "a/empty"},
		{Path: "a/link", Link: filepath.Join(outsideRoot.Name(), "secret")},
		{Path: "a/one", Digest: sharedDigest},
		{Path: "a/run", Digest: emptyDigest, IsExecutable: true, IsPinned: true},
		{Path: "a/twin", Digest: sharedDigest},
	}, files)
	assert.ElementsMatch(t, []bundle.Digest{sharedDigest, emptyDigest}, bundle.Manifest{Files: files}.ListDigests())

	targetRoot := newRoot(t, map[string]string{"a/one/in-the-way": "x", "a/empty": "in the way"})
	require.NoError(t, targetRoot.Symlink(filepath.Join(outsideRoot.Name(), "secret"), "a/twin"))
	require.NoError(t, bundle.Bundle{Open: spool.Open}.Unpack(t.Context(), targetRoot, files))
	assert.Equal(t, files, packFiles(targetRoot))
	secret, err := outsideRoot.ReadFile("secret")
	require.NoError(t, err)
	assert.Equal(t, "outside", string(secret))
}

func TestUnpack_RejectsPathsOutsideRoot(t *testing.T) {
	t.Parallel()
	outsideDir, spool := t.TempDir(), newSpool(t)
	digest, err := spool.Add(strings.NewReader("planted"))
	require.NoError(t, err)
	for _, files := range [][]bundle.File{
		{{Path: "../planted", Digest: digest}},
		{{Path: outsideDir + "/planted", Digest: digest}},
		{{Path: "link", Link: outsideDir}, {Path: "link/planted", Digest: digest}},
		{{Path: ".GIT/hooks/planted", Digest: digest}},
	} {
		require.Error(t, bundle.Bundle{Open: spool.Open}.Unpack(t.Context(), newRoot(t, nil), files), files)
	}
	assert.NoFileExists(t, filepath.Join(outsideDir, "planted"))
}
