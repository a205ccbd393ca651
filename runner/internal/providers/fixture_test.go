package providers_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeregistry"
	"terrace/runner/internal/providers"
	"terrace/runner/internal/providers/protocol"
)

type files = map[string]string

var (
	alpha1 = fakeregistry.Release{Namespace: "hashicorp", Type: "alpha", Version: "1.0.0"}
	alpha2 = fakeregistry.Release{Namespace: "hashicorp", Type: "alpha", Version: "2.0.0"}
	alpha3 = fakeregistry.Release{Namespace: "hashicorp", Type: "alpha", Version: "3.0.0-beta1"}
	beta   = fakeregistry.Release{Namespace: "acme", Type: "beta", Version: "1.0.0"}
	gamma  = fakeregistry.Release{Namespace: "hashicorp", Type: "gamma", Version: "1.0.0"}
)

// replica is a provider cache backed by a fake registry that counts downloads.
type replica struct {
	*providers.Cache

	t       *testing.T
	server  *fakeregistry.Server
	options providers.Options
}

func newReplica(t *testing.T, modifiers ...func(*replica)) *replica {
	t.Helper()
	r := &replica{t: t, server: fakeregistry.Start()}
	t.Cleanup(r.server.Close)
	for _, release := range []fakeregistry.Release{alpha1, alpha2, alpha3, beta, gamma} {
		require.NoError(t, r.server.AddStub(release))
	}
	environ, err := r.server.WriteClientConfig(t.TempDir())
	require.NoError(t, err)
	r.options = providers.Options{
		Dir: filepath.Join(t.TempDir(), ".bot", "a__b c"), Client: r.server.Client(),
		Environ: append(environ, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "CHECKPOINT_DISABLE=1"),
	}
	for _, modify := range modifiers {
		modify(r)
	}
	r.Cache, err = providers.Open(r.options)
	require.NoError(t, err)
	return r
}

// withConfig replaces the CLI configuration with text, in which "URL" is replaced by the server's URL.
func withConfig(text string, environ ...string) func(*replica) {
	return func(r *replica) {
		dir := writeTempFiles(r.t, files{"config": strings.ReplaceAll(text, "URL", r.server.URL)})
		r.options.Environ = append(append(r.options.Environ, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "config")), environ...)
	}
}

func writeTempFiles(t *testing.T, contents files) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range contents {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
	}
	return dir
}

func (r *replica) openLease() *providers.Lease {
	lease := r.NewLease()
	r.t.Cleanup(lease.Close)
	return lease
}

func (r *replica) fetchProviders(lease *providers.Lease, requirements ...protocol.Requirement) protocol.Response {
	r.t.Helper()
	response, err := lease.FetchProviders(r.t.Context(), protocol.Request{Requirements: requirements})
	require.NoError(r.t, err)
	return response
}

func newLockedRequirement(release fakeregistry.Release) protocol.Requirement {
	return protocol.Requirement{Source: "registry.opentofu.org/" + release.Namespace + "/" + release.Type, LockedVersion: release.Version}
}

// testUnit is a unit directory and the real binary that runs in it.
type testUnit struct {
	replica   *replica
	tool, dir string
	output    bytes.Buffer
	commands  []string
}

func (r *replica) newUnit(tool string, contents files) *testUnit {
	return &testUnit{replica: r, tool: tool, dir: writeTempFiles(r.t, contents)}
}

func (u *testUnit) exec(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	u.commands = append(u.commands, args[0])
	cmd := exec.CommandContext(ctx, u.tool, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = u.dir, stdout, stderr
	if cmd.Env, err = u.replica.BuildEnv(u.replica.options.Environ); err != nil {
		return err
	}
	return cmd.Run()
}

func (u *testUnit) runInit(args ...string) error {
	err := providers.Init(u.replica.t.Context(), providers.InitCall{
		Dir: u.dir, Args: append([]string{"init", "-no-color", "-input=false"}, args...), IsOpenTofu: isOpenTofu(u.tool),
		Stdout: &u.output, Stderr: &u.output, Run: u.exec, FetchProviders: u.replica.openLease().FetchProviders,
	})
	if err != nil {
		return fmt.Errorf("%w: %s", err, &u.output)
	}
	return nil
}

func (u *testUnit) mustExec(args ...string) {
	u.replica.t.Helper()
	require.NoError(u.replica.t, u.exec(u.replica.t.Context(), args, &u.output, &u.output), "%s", &u.output)
}

// listInstalled returns TYPE/VERSION for each installed provider, with the suffix " (copied)" if it is not a symbolic
// link.
func (u *testUnit) listInstalled() []string {
	paths, _ := filepath.Glob(filepath.Join(u.dir, ".terraform/providers/*/*/*/*", fakeregistry.Platform))
	var names []string
	for _, path := range paths {
		name := filepath.Base(filepath.Join(path, "../..")) + "/" + filepath.Base(filepath.Dir(path))
		if _, err := os.Readlink(path); err != nil {
			name += " (copied)"
		}
		names = append(names, name)
	}
	return names
}

func isOpenTofu(tool string) bool { return filepath.Base(tool) == "tofu" }

func getDefaultRegistry(tool string) string {
	if isOpenTofu(tool) {
		return "registry.opentofu.org"
	}
	return "registry.terraform.io"
}

const otherPlatformHash = "h1:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="

func formatLockEntry(host string, release fakeregistry.Release, hashes ...string) string {
	return fmt.Sprintf("provider \"%s/%s/%s\" {\n  version = %q\n  hashes = [\n    \"%s\",\n  ]\n}\n",
		host, release.Namespace, release.Type, release.Version, strings.Join(hashes, "\",\n    \""))
}

// forEachTool runs test with the pinned OpenTofu and Terraform, and with the oldest supported OpenTofu under the build
// tag long.
func forEachTool(t *testing.T, test func(t *testing.T, tool string)) {
	t.Helper()
	for name, tool := range listTestTools(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, tool)
		})
	}
}
