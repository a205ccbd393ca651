package modules_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/testutil/testtools"
	"terrace/runner/modules"
)

const token = "read-only-s3cret"

// fakeForge serves one private repository with the default branch trunk, and counts the packs that it sends.
type fakeForge struct {
	t         *testing.T
	repo      git.Repo
	url       string
	packCount atomic.Int64
}

func newFakeForge(t *testing.T) *fakeForge {
	t.Helper()
	root := t.TempDir()
	f := &fakeForge{t: t, repo: git.Repo{Dir: filepath.Join(root, "net.git")}}
	require.NoError(t, os.Mkdir(f.repo.Dir, 0o755))
	f.runGit("init", "--initial-branch=trunk")
	f.commit("one")
	backend := &cgi.Handler{
		Path: testtools.FindProgram(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("want ")) {
			f.packCount.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		backend.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.url = server.URL + "/net.git"
	return f
}

func (f *fakeForge) runGit(args ...string) string {
	f.t.Helper()
	out, err := f.repo.Run(f.t.Context(), append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	require.NoError(f.t, err)
	return out
}

func formatModule(value string) string { return `output "value" { value = "` + value + `" }` }

func (f *fakeForge) commit(value string) {
	f.t.Helper()
	require.NoError(f.t, os.WriteFile(filepath.Join(f.repo.Dir, "main.tf"), []byte(formatModule(value)), 0o644))
	f.runGit("add", ".")
	f.runGit("commit", "--message", value)
}

func (f *fakeForge) credentials() modules.Credentials {
	return modules.Credentials{URL: f.url, User: "reader", Token: token}
}

func openCache(t *testing.T, options modules.Options) *modules.Cache {
	t.Helper()
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	cache, err := modules.Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cache.Close()) })
	return cache
}

// runWithLease runs program with the environment of lease, in a new directory that contains at most one file.
func runWithLease(t *testing.T, lease *modules.Lease, file, content, program string, args ...string) (dir, output string, err error) {
	t.Helper()
	dir = t.TempDir()
	if file != "" {
		if err := os.WriteFile(filepath.Join(dir, file), []byte(content), 0o644); err != nil {
			return dir, "", err
		}
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = lease.BuildEnv([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CHECKPOINT_DISABLE=1", "GIT_TERMINAL_PROMPT=0"})
	out, err := cmd.CombinedOutput()
	return dir, string(out), err
}

// cloneModule returns the cloned main.tf, or git's output if the clone failed.
func cloneModule(t *testing.T, lease *modules.Lease, args ...string) string {
	t.Helper()
	dir, output, _ := runWithLease(t, lease, "", "", "git", append(append([]string{"clone"}, args...), "m")...)
	content, err := os.ReadFile(filepath.Join(dir, "m", "main.tf"))
	if err != nil {
		return output
	}
	return string(content)
}
