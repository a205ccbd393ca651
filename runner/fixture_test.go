package runner_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/internal/unit"
	"terrace/runner"
	"terrace/runner/bundle"
)

var buildInterceptBinary = sync.OnceValues(func() (string, error) {
	return testtools.BuildPackage(context.Background(), "./runner/testdata/intercept", false)
})

// toolset is a combination of a Terragrunt binary and an OpenTofu or Terraform binary.
type toolset struct{ terragrunt, engine string }

func (s toolset) String() string {
	return strings.ReplaceAll(path.Dir(s.terragrunt), "/", "-") + "+" + strings.Replace(s.engine, "/bin/", "-", 1)
}

// forEachToolset runs test with the current toolset, and with all supported toolsets under the build tag long.
func forEachToolset(t *testing.T, test func(*fixture)) {
	t.Helper()
	for _, set := range toolsets {
		t.Run(set.String(), func(t *testing.T) {
			t.Parallel()
			test(newFixtureWithToolset(t, set))
		})
	}
}

// fixture is a repository, a state backend and a lazily created runner.
type fixture struct {
	t         testing.TB
	tools     toolset
	dir       string
	backend   *testrepo.Backend
	options   runner.Options
	source    git.Repo
	head      gitid.Commit
	units     []unit.ID
	log       *syncBuffer
	getRunner func() *runner.Runner
}

func newFixture(tb testing.TB) *fixture {
	tb.Helper()
	return newFixtureWithToolset(tb, toolsets[0])
}

func newFixtureWithToolset(tb testing.TB, set toolset) *fixture {
	tb.Helper()
	f := &fixture{t: tb, tools: set, dir: tb.TempDir(), backend: testrepo.NewBackend(), log: &syncBuffer{}}
	tb.Cleanup(f.backend.Close)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(f.log.String())
		}
	})
	for _, program := range []string{set.terragrunt, set.engine} {
		require.FileExists(tb, testtools.JoinToolsDir(program), "run `make tools`")
		require.NoError(tb, os.Symlink(testtools.JoinToolsDir(program), filepath.Join(f.makeDir("bin"), path.Base(program))))
	}
	binary, err := buildInterceptBinary()
	require.NoError(tb, err)
	config, err := testtools.WriteCLIConfig(f.makeDir("config"))
	require.NoError(tb, err)
	f.options = runner.Options{
		DataDir: filepath.Join(f.dir, ".bot", "a__b c", "data"), SelfPath: binary, Sandbox: true, GracePeriod: time.Minute,
		Tool: path.Base(set.engine),
		Env:  []string{"PATH=" + f.makeDir("bin") + ":" + os.Getenv("PATH"), "HOME=" + f.makeDir("home"), "TF_CLI_CONFIG_FILE=" + config},
	}
	f.getRunner = sync.OnceValue(func() *runner.Runner {
		instance, err := runner.New(tb.Context(), f.options)
		require.NoError(tb, err)
		tb.Cleanup(func() { require.NoError(tb, instance.Close()) })
		return instance
	})
	f.source = newRepository(tb, f.makeDir("source"))
	return f
}

func newRepository(tb testing.TB, dir string) git.Repo {
	tb.Helper()
	repo := git.Repo{Dir: dir, Env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	_, err := repo.Run(tb.Context(), "init", "--initial-branch=main")
	require.NoError(tb, err)
	return repo
}

func commitFiles(tb testing.TB, repo git.Repo, files map[string]string) gitid.Commit {
	tb.Helper()
	require.NoError(tb, testrepo.WriteFiles(repo.Dir, files))
	var output string
	for _, args := range [][]string{
		{"add", "--all", "--force"},
		{"-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--allow-empty", "--message=Edit the repository"},
		{"rev-parse", "HEAD"},
	} {
		var err error
		output, err = repo.Run(tb.Context(), args...)
		require.NoError(tb, err)
	}
	return gitid.Commit(output)
}

func (f *fixture) isLegacyTerragrunt() bool { return strings.HasPrefix(f.tools.terragrunt, "old") }

func (f *fixture) makeDir(name string) string {
	dir := filepath.Join(f.dir, name)
	require.NoError(f.t, os.MkdirAll(dir, 0o700))
	return dir
}

func (f *fixture) setenv(pairs ...string) { f.options.Env = append(f.options.Env, pairs...) }

// commit commits files, replacing $STATE with the backend's URL.
func (f *fixture) commit(files map[string]string) {
	f.t.Helper()
	for name, text := range files {
		files[name] = strings.ReplaceAll(text, "$STATE", f.backend.URL)
		if path.Base(name) == "terragrunt.hcl" {
			f.units = append(f.units, unit.CleanDir(path.Dir(name)).DefaultID())
		}
	}
	f.head = commitFiles(f.t, f.source, files)
}

const (
	rootConfig = `
remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    address        = "$STATE/${path_relative_to_include()}"
    lock_address   = "$STATE/${path_relative_to_include()}"
    unlock_address = "$STATE/${path_relative_to_include()}"
  }
}
`
	includeRoot    = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"
	singleResource = "resource \"terraform_data\" \"x\" { input = \"hello\" }\n"
)

// commitUnit commits the unit "app", with its module in the unit's directory, and extraFiles.
func (f *fixture) commitUnit(config, module string, extraFiles ...map[string]string) {
	f.t.Helper()
	files := map[string]string{"root.hcl": rootConfig, "app/terragrunt.hcl": includeRoot + config, "app/main.tf": module}
	for _, fileSet := range extraFiles {
		maps.Copy(files, fileSet)
	}
	f.commit(files)
}

func formatBeforeHook(command, script string) string {
	quotedScript, _ := json.Marshal(script)
	const format = "terraform {\n before_hook \"hook\" {\n commands = [%q]\n execute = [\"sh\", \"-c\", %s]\n}\n}\n"
	return fmt.Sprintf(format, command, quotedScript)
}

// testRun is a RunSpec and the server that it runs against.
type testRun struct {
	runner.RunSpec
	server fakeServer
}

func (f *fixture) newRun(unitID unit.ID) testRun {
	run := testRun{
		Repository: "gitea/1", Commit: f.head, Unit: unit.Spec{ID: unitID, Kind: unit.Terragrunt},
		server: fakeServer{source: f.source, log: f.log},
	}
	for _, id := range f.units {
		run.UnitDirs = append(run.UnitDirs, unit.Spec{ID: id}.Dir())
	}
	return run
}

// execute runs the spec of run as kind, after a JSON round trip such as a remote executor makes.
func (f *fixture) execute(ctx context.Context, kind runner.RunKind, run testRun) (runner.Result, error) {
	run.Kind = kind
	result, err := f.getRunner().Run(ctx, roundTripJSON(f.t, run.RunSpec), run.server)
	f.t.Cleanup(func() { require.NoError(f.t, result.Close()) })
	return result, err
}

func roundTripJSON[T any](tb testing.TB, value T) (decoded T) {
	tb.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(tb, err)
	require.NoError(tb, json.Unmarshal(encoded, &decoded))
	return decoded
}

func (f *fixture) tryPlan(run testRun) (runner.Result, error) {
	return f.execute(f.t.Context(), runner.PlanRun, run)
}

func (f *fixture) tryApply(run testRun, planBundle bundle.Bundle) (runner.Result, error) {
	return f.execute(f.t.Context(), runner.ApplyRun, run.withBundle(planBundle))
}

func (r testRun) withBundle(planBundle bundle.Bundle) testRun {
	r.Manifest, r.server.openBlob = planBundle.Manifest, planBundle.Open
	return r
}

func (r testRun) withOperation(kind runner.OperationKind, args ...string) testRun {
	r.Operation = runner.Operation{Kind: kind, Args: args}
	return r
}

func (f *fixture) plan(run testRun) runner.Result {
	f.t.Helper()
	planResult, err := f.tryPlan(run)
	require.NoError(f.t, err)
	return planResult
}

func (f *fixture) planExpectingFailure(run testRun) *runner.Failure {
	f.t.Helper()
	_, err := f.tryPlan(run)
	return requireFailure(f.t, err)
}

func requireFailure(tb testing.TB, err error) *runner.Failure {
	tb.Helper()
	var failure *runner.Failure
	require.ErrorAs(tb, err, &failure)
	return failure
}

// storeBundle returns a copy of the plan's bundle, serialized as in the database.
func (f *fixture) storeBundle(planResult runner.Result) bundle.Bundle {
	f.t.Helper()
	blobs := map[bundle.Digest][]byte{}
	for _, digest := range planResult.Plan.Bundle.Manifest.ListDigests() {
		var content bytes.Buffer
		require.NoError(f.t, planResult.Plan.Bundle.CopyBlob(f.t.Context(), &content, digest))
		blobs[digest] = content.Bytes()
	}
	openBlob := func(_ context.Context, digest bundle.Digest) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(blobs[digest])), nil
	}
	return bundle.Bundle{Manifest: roundTripJSON(f.t, planResult.Plan.Bundle.Manifest), Open: openBlob}
}

// apply applies from the stored bundle only, and asserts that BeginApply is called once.
func (f *fixture) apply(run testRun, planResult runner.Result) runner.Result {
	f.t.Helper()
	require.NoError(f.t, os.RemoveAll(filepath.Join(f.options.DataDir, "checkouts")))
	startCount := 0
	run.server.beginApply = func() error {
		startCount++
		return nil
	}
	applyResult, err := f.tryApply(run, f.storeBundle(planResult))
	require.NoError(f.t, err)
	require.Equal(f.t, 1, startCount)
	require.True(f.t, applyResult.Apply.IsComplete)
	return applyResult
}

func (f *fixture) planAndApply(run testRun) runner.Result {
	f.t.Helper()
	return f.apply(run, f.plan(run))
}

// syncBuffer is a log that can be read and observed while a run writes to it.
type syncBuffer struct {
	mutex   sync.Mutex
	text    strings.Builder
	onWrite func(text string)
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.onWrite != nil {
		b.onWrite(string(data))
	}
	return b.text.Write(data)
}

func (b *syncBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.text.String()
}
