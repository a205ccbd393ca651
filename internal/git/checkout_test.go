package git_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/testutil/testrepo"
)

func mustRunGit(t *testing.T, repo git.Repo, args ...string) string {
	t.Helper()
	out, err := repo.Run(t.Context(), args...)
	require.NoError(t, err)
	return out
}

func newClone(t *testing.T, branch string, files map[string]string) git.Repo {
	t.Helper()
	repo := git.Repo{Dir: t.TempDir(), Env: []string{
		"GIT_AUTHOR_NAME=T", "GIT_AUTHOR_EMAIL=t@localhost", "GIT_COMMITTER_NAME=T", "GIT_COMMITTER_EMAIL=t@localhost",
	}}
	mustRunGit(t, repo, "init", "--quiet", "--initial-branch="+branch)
	require.NoError(t, testrepo.WriteFiles(repo.Dir, files))
	mustRunGit(t, repo, "add", "--all")
	mustRunGit(t, repo, "commit", "--no-gpg-sign", "--message=first")
	return repo
}

func readTree(t *testing.T, repo git.Repo, commit gitid.Commit) map[string]string {
	t.Helper()
	tree, err := repo.OpenTree(t.Context(), string(commit))
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range tree.Entries() {
		if entry.IsFile() {
			content, err := tree.Read(entry.ID)
			if files[entry.Path] = string(content); err != nil {
				files[entry.Path] = err.Error()
			}
		}
	}
	require.NoError(t, tree.Close())
	return files
}

func TestTreeRead_ContinuesAfterOversizedFile(t *testing.T) {
	t.Parallel()
	repo := newClone(t, "main", map[string]string{"a": strings.Repeat("x", git.MaxBlobSize+1), "b c/ü\tx": "small", "empty": ""})
	assert.Equal(t, map[string]string{"a": git.ErrTooLarge.Error(), "b c/ü\tx": "small", "empty": ""}, readTree(t, repo, "HEAD"))
}

func TestCreateSnapshot_DoesNotModifyCheckout(t *testing.T) {
	t.Parallel()
	const gitignore = "*.log\n.terraform/\n"
	repo := newClone(t, "main", map[string]string{".gitignore": gitignore, "sub/edited": "1", "deleted": "1"})
	checkout, err := git.OpenCheckout(t.Context(), filepath.Join(repo.Dir, "sub"))
	require.NoError(t, err)
	base, err := checkout.ResolveBase(t.Context(), "")
	require.NoError(t, err)
	head, err := checkout.ResolveRevision(t.Context(), "")
	require.NoError(t, err)
	assert.Equal(t, base, head)

	require.NoError(t, os.Remove(filepath.Join(repo.Dir, "deleted")))
	require.NoError(t, testrepo.WriteFiles(repo.Dir, map[string]string{
		"sub/edited": "2", "new": "1", "a.log": "1", ".terraform/x": "1", "sub/.terragrunt-cache/x": "1",
	}))
	captureState := func() string {
		return mustRunGit(t, repo, "ls-files", "--stage") + mustRunGit(t, repo, "show-ref", "--head") + mustRunGit(t, repo, "status", "--porcelain")
	}
	stateBefore := captureState()
	head, err = checkout.CreateSnapshot(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{".gitignore": gitignore, "sub/edited": "2", "new": "1"}, readTree(t, repo, head))
	assert.Equal(t, string(base), mustRunGit(t, repo, "rev-parse", string(head)+"^"))
	assert.Equal(t, stateBefore, captureState())
}

func TestFindDefaultBranch(t *testing.T) {
	t.Parallel()
	checkout := git.Checkout{Repo: newClone(t, "trunk", map[string]string{"a": "1"})}
	assertDefaultBranch := func(expected string) {
		t.Helper()
		actual, err := checkout.FindDefaultBranch(t.Context())
		require.NoError(t, err)
		assert.Equal(t, expected, actual)
	}
	assertDefaultBranch("refs/heads/trunk")
	mustRunGit(t, checkout.Repo, "branch", "topic")
	_, err := checkout.FindDefaultBranch(t.Context())
	require.ErrorContains(t, err, "--base")
	mustRunGit(t, checkout.Repo, "branch", "master")
	assertDefaultBranch("refs/heads/master")
	mustRunGit(t, checkout.Repo, "update-ref", "refs/remotes/origin/trunk", "HEAD")
	mustRunGit(t, checkout.Repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
	assertDefaultBranch("refs/remotes/origin/HEAD")

	_, err = checkout.ResolveRevision(t.Context(), "--all")
	require.ErrorContains(t, err, "names no commit")
}
