package modules_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/runner/modules"
)

func TestCache_AllToolsShareOneClone(t *testing.T) {
	t.Parallel()
	f, cacheDir := newFakeForge(t), t.TempDir()
	cache := openCache(t, modules.Options{Dir: cacheDir})
	f.runGit("tag", "--annotate", "--message=v1", "v1")
	firstCommit := f.runGit("rev-parse", "HEAD")
	f.commit("two")

	var group sync.WaitGroup
	assertFetch := func(file, content, modulePattern, expected, program string, args ...string) {
		group.Go(func() {
			dir, output, err := runWithLease(t, cache.NewLease(f.credentials()), file, content, program, args...)
			assert.NoError(t, err, output) //nolint:testifylint // require must not be called outside the test goroutine.
			paths, _ := filepath.Glob(filepath.Join(dir, modulePattern, "main.tf"))
			if assert.Len(t, paths, 1, content) {
				actual, _ := os.ReadFile(paths[0])
				assert.Equal(t, formatModule(expected), string(actual), content)
			}
			assertNoToken(t, dir)
		})
	}
	for query, expected := range map[string]string{"": "two", "?ref=v1": "one", "?ref=" + firstCommit: "one", "?ref=v1&depth=1": "one"} {
		source := `{ source = "git::` + f.url + query + `" }`
		assertFetch("main.tf", `module "m" `+source, ".terraform/modules/m", expected, "tofu", "get")
		assertFetch("main.tf", `module "m" `+source, ".terraform/modules/m", expected, "terraform", "get")
		if !strings.Contains(query, "depth") { // Terragrunt 1.0 cannot clone a tag shallowly from any remote.
			assertFetch("terragrunt.hcl", "terraform "+source, ".terragrunt-cache/*/*", expected, "terragrunt", "init")
		}
	}
	assertFetch("", "", "m", "two", "git", "-c", "protocol.version=0", "clone", f.url, "m")
	group.Wait()
	assert.EqualValues(t, 1, f.packCount.Load())
	hits, misses := cache.Stats()
	assert.Positive(t, hits)
	assert.EqualValues(t, 1, misses)
	assertNoToken(t, cacheDir)
}

func assertNoToken(t *testing.T, dir string) {
	t.Helper()
	assert.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		assert.NotContains(t, string(content), token, path)
		return err
	}))
}

func TestCache_TracksRefUpdates(t *testing.T) {
	t.Parallel()
	f := newFakeForge(t)
	lease := openCache(t, modules.Options{}).NewLease(f.credentials())
	f.runGit("tag", "v1")
	f.runGit("branch", "gone")
	assert.Equal(t, formatModule("one"), cloneModule(t, lease, "--branch=v1", f.url))

	f.runGit("branch", "--delete", "gone")
	f.runGit("checkout", "-b", "gone/new-default")
	f.commit("two")
	f.runGit("tag", "--force", "v1")
	assert.Equal(t, formatModule("two"), cloneModule(t, lease, "--branch=v1", f.url))
	assert.Equal(t, formatModule("two"), cloneModule(t, lease, f.url))
	assert.Contains(t, cloneModule(t, lease, "--branch=gone", f.url), "not found")
}

func TestCache_CachedModuleRequiresCredentials(t *testing.T) {
	t.Parallel()
	f, cache := newFakeForge(t), openCache(t, modules.Options{})
	authorizedLease := cache.NewLease(f.credentials())
	require.Equal(t, formatModule("one"), cloneModule(t, authorizedLease, f.url))
	assert.NotContains(t, strings.Join(authorizedLease.BuildEnv(nil), " "), token)

	for name, credentials := range map[string]modules.Credentials{
		"none": {}, "wrong": {URL: f.url, Token: "other"}, "for another forge": {URL: "http://127.0.0.1/", Token: token},
	} {
		assert.Contains(t, cloneModule(t, cache.NewLease(credentials), f.url), "remote error: cannot fetch "+f.url, name)
	}
	assert.Equal(t, formatModule("one"),
		cloneModule(t, cache.NewLease(modules.Credentials{}), strings.Replace(f.url, "//", "//me:"+token+"@", 1)))

	// Simulate a run that skips the ref advertisement.
	unauthorizedLease := cache.NewLease(modules.Credentials{})
	_, proxyURL, err := runWithLease(t, unauthorizedLease, "", "", "git", "ls-remote", "--get-url", f.url)
	require.NoError(t, err)
	proxyURL = strings.TrimSpace(proxyURL)
	_, header, err := runWithLease(t, unauthorizedLease, "", "", "git", "config", "--get-urlmatch", "http.extraHeader", proxyURL)
	require.NoError(t, err)
	name, leaseToken, _ := strings.Cut(strings.TrimSpace(header), ": ")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, proxyURL+"/git-upload-pack", strings.NewReader("0000"))
	require.NoError(t, err)
	request.Header.Set(name, leaseToken)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	assert.Equal(t, http.StatusForbidden, response.StatusCode)

	_, output, err := runWithLease(t, authorizedLease, "", "", "git", "-C", f.repo.Dir, "push", proxyURL, "trunk:pushed")
	require.Error(t, err)
	assert.Contains(t, output, "for cloning only")
	authorizedLease.Close()
	assert.Contains(t, cloneModule(t, authorizedLease, f.url), "This run has ended.")
}

func TestBuildEnv_PreservesGitConfigAndPushURL(t *testing.T) {
	t.Parallel()
	f := newFakeForge(t)
	f.runGit("remote", "add", "origin", f.url)
	f.repo.Env = openCache(t, modules.Options{}).NewLease(f.credentials()).BuildEnv([]string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=kept",
	})
	assert.Equal(t, "kept", f.runGit("config", "a.b"))
	assert.Equal(t, f.url, f.runGit("remote", "get-url", "--push", "origin"))
}

func TestCache_RefetchesAfterDeletion(t *testing.T) {
	t.Parallel()
	f, dir := newFakeForge(t), t.TempDir()
	cache := openCache(t, modules.Options{Dir: dir})
	lease := cache.NewLease(f.credentials())
	require.Equal(t, formatModule("one"), cloneModule(t, lease, f.url))
	require.NoError(t, cache.Prune(t.Context(), 0))
	require.Equal(t, formatModule("one"), cloneModule(t, lease, f.url))
	require.NoError(t, os.RemoveAll(dir))
	require.Equal(t, formatModule("one"), cloneModule(t, lease, f.url))
	assert.EqualValues(t, 3, f.packCount.Load())
}

func TestCache_FallsBackToOperatorCredentials(t *testing.T) {
	f := newFakeForge(t)
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "credential.helper")
	t.Setenv("GIT_CONFIG_VALUE_0", "!echo username=operator; echo password="+token+" #")
	lease := openCache(t, modules.Options{}).NewLease(modules.Credentials{URL: f.url, Token: "too-narrow"})
	assert.Equal(t, formatModule("one"), cloneModule(t, lease, f.url))
}
