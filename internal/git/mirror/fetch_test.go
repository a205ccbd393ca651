package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
)

func TestFetch_TracksRefUpdates(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			o, m := newOrigin(t, "--object-format="+format), newMirror(t)
			firstCommit, secondCommit := o.commit(files{"a": "1"}), o.commit(files{"a": "2"})
			o.runGit("branch", "topic", string(firstCommit))
			tips, err := m.Fetch(t.Context(), o.remote(), mainRef, "refs/heads/topic", mainRef)
			require.NoError(t, err)
			assert.Equal(t, map[string]gitid.Commit{mainRef: secondCommit, "refs/heads/topic": firstCommit}, tips)
			_, err = mirror.Merge(t.Context(), m.Repo(), firstCommit, secondCommit)
			require.NoError(t, err)

			o.runGit("branch", "--move", "topic", "topic/nested")
			o.runGit("reset", "--hard", string(firstCommit))
			tips, err = m.Fetch(t.Context(), o.remote(), mainRef, "refs/heads/topic/nested")
			require.NoError(t, err)
			assert.Equal(t, map[string]gitid.Commit{mainRef: firstCommit, "refs/heads/topic/nested": firstCommit}, tips)

			_, err = m.Fetch(t.Context(), o.remote(), mainRef, "refs/heads/topic")
			assert.Equal(t, &mirror.MissingRefError{Ref: "refs/heads/topic"}, err)
		})
	}
}

func TestFetch_RejectsInvalidRefs(t *testing.T) {
	t.Parallel()
	o, m := newOrigin(t), newMirror(t)
	for _, ref := range []string{"--all", "main", "refs/heads/*", "refs/heads/a:refs/heads/b", "refs/a\nrefs/b"} {
		_, err := m.Fetch(t.Context(), o.remote(), ref)
		require.ErrorContains(t, err, "not the full name")
	}
	require.ErrorContains(t, m.Ensure(t.Context(), o.getRemote, "--all"), "not a full commit id")
}

func TestFetch_ConcurrentCallsDownloadOnce(t *testing.T) {
	t.Parallel()
	o, m := newOrigin(t), newMirror(t)
	tip := o.commit(files{"a": "1"})
	var group sync.WaitGroup
	for range 12 {
		group.Go(func() {
			tips, err := m.Fetch(t.Context(), o.remote(), mainRef)
			assert.NoError(t, err) //nolint:testifylint // require must not be called outside the test goroutine.
			assert.Equal(t, tip, tips[mainRef])
		})
	}
	group.Wait()
	assert.Len(t, globMirror(t, m, "objects/pack/*.pack"), 1)
}

func TestEnsure_FetchesOnlyMissingCommits(t *testing.T) {
	t.Parallel()
	o, m := newOrigin(t), newMirror(t)
	firstCommit, secondCommit := o.commit(files{"a": "1"}), o.commit(files{"a": "2"})
	require.NoError(t, m.Ensure(t.Context(), o.getRemote, firstCommit))

	errRemoteRequested := errors.New("remote requested")
	failingRemote := func(context.Context) (mirror.Remote, error) { return mirror.Remote{}, errRemoteRequested }
	require.NoError(t, m.Ensure(t.Context(), failingRemote, firstCommit))
	require.ErrorIs(t, m.Ensure(t.Context(), failingRemote, firstCommit, secondCommit), errRemoteRequested)
	require.NoError(t, m.Ensure(t.Context(), o.getRemote, firstCommit, secondCommit))
	require.Error(t, m.Ensure(t.Context(), o.getRemote, gitid.Commit(strings.Repeat("a", 40))))
	require.NoError(t, m.Ensure(t.Context(), failingRemote, firstCommit, secondCommit), "a missing commit must not delete the mirror")
}

func globMirror(t *testing.T, m *mirror.Mirror, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.Repo().Dir, pattern))
	require.NoError(t, err)
	return paths
}

func TestFetch_RepairsCorruptMirror(t *testing.T) {
	t.Parallel()
	corruptFile := func(path string) error {
		return errors.Join(os.Remove(path), os.WriteFile(path, []byte("[garbage"), 0o600))
	}
	createLockFile := func(path string) error { return os.WriteFile(path+".lock", nil, 0o600) }
	for name, corruption := range map[string]struct {
		pattern string
		corrupt func(string) error
	}{
		"mirror deleted":  {".", os.RemoveAll},
		"objects deleted": {"objects", os.RemoveAll},
		"pack":            {"objects/pack/*.pack", corruptFile},
		"index":           {"objects/pack/*.idx", corruptFile},
		"config":          {"config", corruptFile},
		"HEAD":            {"HEAD", corruptFile},
		"ref":             {"refs/terrace/*/*", corruptFile},
		"stale lock":      {"refs/terrace/*/*", createLockFile},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, m := newOrigin(t), newMirror(t)
			o.commit(files{"old": "1"})
			for range 4 {
				fetchMain(t, m, o.remote())
			}
			paths := globMirror(t, m, corruption.pattern)
			require.NotEmpty(t, paths)
			for _, path := range paths {
				require.NoError(t, corruption.corrupt(path))
			}
			tip := o.commit(files{"new": "2"})
			require.Equal(t, tip, fetchMain(t, m, o.remote()))
			contents, err := m.ReadFiles(t.Context(), tip, "old", "new")
			require.NoError(t, err)
			assert.Len(t, contents, 2)
		})
	}
}

func TestFetch_SendsTokenOnlyToRemoteHost(t *testing.T) {
	t.Parallel()
	const token = "s3cret $(token) %s"
	o, m := newOrigin(t), newMirror(t)
	tip := o.commit(files{"a": "1"})
	gitPath, err := exec.LookPath("git")
	require.NoError(t, err)
	backend := &cgi.Handler{
		Path: gitPath, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + o.Dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	var wasRedirected, tokenLeaked atomic.Bool
	redirectTarget := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wasRedirected.Store(true)
		tokenLeaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
		backend.ServeHTTP(w, r)
	}))
	defer redirectTarget.Close()
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "bot" || password != token:
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/echo"):
			http.Error(w, "bad token "+password, http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, redirectTarget.URL+"/.git/info/refs?service=git-upload-pack", http.StatusFound)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	defer forge.Close()
	credentialStore := filepath.Join(t.TempDir(), "store")
	configFile := filepath.Join(t.TempDir(), "gitconfig")
	require.NoError(t, os.WriteFile(configFile, fmt.Appendf(nil, "[credential]\nhelper = store --file=%s\n", credentialStore), 0o600))
	newRemote := func(path string) mirror.Remote {
		return mirror.Remote{URL: forge.URL + path, User: "bot", Token: token, Env: []string{"GIT_CONFIG_GLOBAL=" + configFile}}
	}

	assert.Equal(t, tip, fetchMain(t, m, newRemote("/.git")))
	assert.NoFileExists(t, credentialStore)

	_, err = m.Fetch(t.Context(), newRemote("/echo"), mainRef)
	require.ErrorContains(t, err, "bad token ***")

	_, _ = newMirror(t).Fetch(t.Context(), newRemote("/moved"), mainRef)
	assert.True(t, wasRedirected.Load())
	assert.False(t, tokenLeaked.Load())

	_, err = m.Fetch(t.Context(), mirror.Remote{URL: forge.URL + "/.git"}, mainRef)
	require.Error(t, err)
	assert.NotEmpty(t, globMirror(t, m, "objects/pack/*.pack"), "an authentication error must not delete the mirror")
}

func TestPrune_RemovesIdleMirrorsAndRefs(t *testing.T) {
	t.Parallel()
	o, mirrors := newOrigin(t), mirror.New(t.TempDir())
	base := o.commit(files{"a": "1"})
	head := o.commitOn(base, files{"b": "1"})
	idleMirror, activeMirror := mirrors.Open(t.Context(), "idle"), mirrors.Open(t.Context(), "busy")
	fetchMain(t, idleMirror, o.remote())
	require.NoError(t, activeMirror.Ensure(t.Context(), o.getRemote, head))
	for _, path := range append(globMirror(t, activeMirror, "refs/terrace/*/*"), idleMirror.Repo().Dir) {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour)))
	}
	fetchMain(t, activeMirror, o.remote())
	mergeCommit, err := mirror.Merge(t.Context(), activeMirror.Repo(), base, head)
	require.NoError(t, err)

	require.NoError(t, mirrors.Prune(t.Context(), time.Hour))
	assert.NoDirExists(t, idleMirror.Repo().Dir)
	assert.Len(t, globMirror(t, activeMirror, "refs/terrace/*/*"), 1)

	_, err = activeMirror.Repo().Run(t.Context(), "gc")
	require.NoError(t, err)
	contents, err := activeMirror.ReadFiles(t.Context(), mergeCommit, "a", "b")
	require.NoError(t, err)
	assert.Len(t, contents, 2, "a merge commit must survive garbage collection")
}

func TestReadFiles(t *testing.T) {
	t.Parallel()
	o, m := newOrigin(t), newMirror(t)
	require.NoError(t, os.Symlink("docs/owners", filepath.Join(o.Dir, "CODEOWNERS")))
	require.NoError(t, os.Symlink("../outside", filepath.Join(o.Dir, "escape")))
	tip := o.commit(files{
		"docs/owners": "* @ops\n", "policies/a b.rego": "a", "policies/deep/empty": "", "policies2": "other",
		"big": strings.Repeat("x", mirror.MaxFileBytes+1),
	})
	fetchMain(t, m, o.remote())

	contents, err := m.ReadFiles(t.Context(), tip, "CODEOWNERS", "policies", "absent", "b*")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{
		"CODEOWNERS": []byte("* @ops\n"), "policies/a b.rego": []byte("a"), "policies/deep/empty": {},
	}, contents)

	for _, path := range []string{"big", "escape"} {
		var unreadableErr *mirror.UnreadableError
		_, err = m.ReadFiles(t.Context(), tip, path)
		require.ErrorAs(t, err, &unreadableErr)
		assert.Equal(t, path, unreadableErr.Path)
	}
}
