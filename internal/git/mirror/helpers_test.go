package mirror_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
)

const mainRef = "refs/heads/main"

type files = map[string]string

// origin is a repository with a working tree, on branch main.
type origin struct {
	git.Repo

	t *testing.T
}

func newOrigin(t *testing.T, initArgs ...string) origin {
	t.Helper()
	o := origin{t: t, Dir: t.TempDir(), Env: []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
	}}
	o.runGit(append([]string{"init", "--initial-branch=main", "--template="}, initArgs...)...)
	return o
}

func (o origin) runGit(args ...string) string {
	o.t.Helper()
	out, err := o.Run(o.t.Context(), args...)
	require.NoError(o.t, err)
	return out
}

func (o origin) getHead() gitid.Commit { return gitid.Commit(o.runGit("rev-parse", "HEAD")) }

func (o origin) commit(contents files) gitid.Commit {
	o.t.Helper()
	for name, content := range contents {
		path := filepath.Join(o.Dir, name)
		require.NoError(o.t, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(o.t, os.WriteFile(path, []byte(content), 0o600))
	}
	o.runGit("add", "--all")
	o.runGit("commit", "--allow-empty", "--message=edit")
	return o.getHead()
}

// commitOn commits contents on top of parent and leaves HEAD detached.
func (o origin) commitOn(parent gitid.Commit, contents files) gitid.Commit {
	o.t.Helper()
	o.runGit("checkout", "--detach", string(parent))
	return o.commit(contents)
}

func (o origin) remote() mirror.Remote { return mirror.Remote{URL: "file://" + o.Dir} }

func (o origin) getRemote(context.Context) (mirror.Remote, error) { return o.remote(), nil }

func newMirror(t *testing.T) *mirror.Mirror {
	t.Helper()
	return mirror.New(filepath.Join(t.TempDir(), ".bot", "a__b c")).Open(t.Context(), "forge/acme/../live")
}

func fetchMain(t *testing.T, m *mirror.Mirror, remote mirror.Remote) gitid.Commit {
	t.Helper()
	tips, err := m.Fetch(t.Context(), remote, mainRef)
	require.NoError(t, err)
	return tips[mainRef]
}
