package runner_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/runner"
	"terrace/runner/sandbox"
)

// assertCommandAccess runs each key of commands in a Terragrunt hook, and asserts that it succeeds if and only if its
// value is true.
func (f *fixture) assertCommandAccess(modifyRun func(*testRun), commands map[string]bool) {
	f.t.Helper()
	var script strings.Builder
	for command := range commands {
		fmt.Fprintf(&script, "(%s) >/dev/null 2>&1 && echo ok %x\n", command, command)
	}
	f.commitUnit(formatBeforeHook("plan", "sh try.sh; true"), singleResource, map[string]string{"app/try.sh": script.String()})
	run := f.newRun("app")
	modifyRun(&run)
	f.plan(run)
	for command, isAllowed := range commands {
		assert.Equal(f.t, isAllowed, strings.Contains(f.log.String(), fmt.Sprintf("ok %x\n", command)), command)
	}
}

func TestSandbox_HidesServerFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, testrepo.WriteFiles(f.options.DataDir, map[string]string{
		"key": "x", "postgres/password": "x", "mirrors/a/config": "x", "checkouts/in/other/file": "x", "providers/plugin": "x",
	}))
	require.NoError(t, testrepo.WriteFiles(f.dir, map[string]string{
		"secrets/token": "x", "secrets/identity": "x", "home/.aws/credentials": "operator", "home/.aws/hidden": "x", "home/.ssh/config": "x",
	}))
	require.NoError(t, os.Symlink(filepath.Join(f.options.DataDir, "key"), filepath.Join(f.source.Dir, "link")))
	f.options.HiddenPaths = []string{filepath.Join(f.dir, "secrets/token"), filepath.Join(f.dir, "home/.aws/hidden")}
	f.options.WritablePaths = []string{f.makeDir("listed")}
	f.setenv("TERRACE_GITEA_TOKEN=forge", "DATA="+f.options.DataDir, "TOP="+f.dir, fmt.Sprint("SERVER=", os.Getpid()))

	f.assertCommandAccess(func(*testRun) {}, map[string]bool{
		`env | grep ^TERRACE_`:                               false,
		`cat /proc/$SERVER/environ`:                          false,
		`cat "$DATA/key"`:                                    false,
		`cat "$DATA/postgres/password"`:                      false,
		`ls "$DATA/mirrors"`:                                 false,
		`cat "$DATA/checkouts/in/other/file"`:                false,
		`echo >"$DATA/providers/plugin"`:                     false,
		`cat "$TOP/secrets/token"`:                           false,
		`cat ~/.aws/hidden`:                                  false,
		`cat "$(git rev-parse --show-toplevel)/link"`:        false,
		`cat "$(git rev-parse --show-toplevel)/../index"`:    false,
		`echo >"$TOP/source/.git/hooks/post-checkout"`:       false,
		`echo >~/.ssh/config`:                                false,
		`cat "$TOP/secrets/identity"`:                        true,
		`cat "$(git rev-parse --show-toplevel)/root.hcl"`:    true,
		`echo >"$TOP/listed/file"`:                           true,
		`echo >"$(mktemp)"`:                                  true,
		`grep operator ~/.aws/credentials`:                   true,
		`echo refreshed >>~/.aws/credentials`:                true,
		`mkdir -p ~/.cache/tool ~/.aws/cli/cache ~/.kube/ca`: true,
	})
	content, err := os.ReadFile(filepath.Join(f.dir, "home/.aws/credentials"))
	require.NoError(t, err)
	assert.Equal(t, "operator", string(content))
}

func TestSandbox_ProtectsProviderSockets(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, os.MkdirAll(f.options.DataDir, 0o700))
	listener, err := net.Listen("unix", filepath.Join(f.options.DataDir, "s"))
	require.NoError(t, err)
	otherRunServer := httptest.NewUnstartedServer(http.NotFoundHandler())
	otherRunServer.Listener.Close()
	otherRunServer.Listener = listener
	otherRunServer.Start()
	t.Cleanup(otherRunServer.Close)
	f.setenv("DATA=" + f.options.DataDir)

	// Either Landlock or TLS isolates a run from the providers of other runs.
	f.assertCommandAccess(func(*testRun) {}, map[string]bool{
		`curl --silent --unix-socket "$DATA/s" http://localhost/`: !sandbox.CanRestrictSockets(),
		`test -z "$TF_DISABLE_PLUGIN_TLS"`:                        !sandbox.CanRestrictSockets(),
		`curl --version`:                                          true,
	})
}

func TestDropEnv_RemovesOperatorCredentials(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, testrepo.WriteFiles(f.dir, map[string]string{
		"identity/general": "x", "identity/shared": "x", "home/.aws/credentials": "x",
	}))
	sharedVariable := "AZURE_FEDERATED_TOKEN_FILE=" + f.dir + "/identity/shared"
	f.setenv("TOP="+f.dir, "AWS_WEB_IDENTITY_TOKEN_FILE="+f.dir+"/identity/general", sharedVariable, "DATADOG_API_KEY=operators")
	f.assertCommandAccess(func(run *testRun) { run.Credentials.Env, run.Credentials.IsExclusive = []string{sharedVariable}, true },
		map[string]bool{
			`env | grep -e ^AWS_ -e ^DATADOG_`:  false,
			`cat "$TOP/identity/general"`:       false,
			`cat "$TOP/home/.aws/credentials"`:  false,
			`cat ~/.aws/credentials`:            false,
			`cat "$AZURE_FEDERATED_TOKEN_FILE"`: true,
		})
}

func TestPlan_UsesOperatorHomeWithoutSandbox(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.options.Sandbox = false
	f.assertCommandAccess(func(*testRun) {}, map[string]bool{`echo >~/token`: true})
	assert.FileExists(t, filepath.Join(f.dir, "home", "token"))
}

func TestCheck_IsolatesProgram(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.setenv("AWS_SECRET_ACCESS_KEY=operators")
	require.NoError(t, testrepo.WriteFiles(f.options.DataDir, map[string]string{"key": "x"}))

	result, err := f.getRunner().RunCheck(t.Context(), runner.CheckSpec{Program: "sh", Args: []string{
		"-c", `cat policy/main.rego "$0"; echo "$AWS_SECRET_ACCESS_KEY"; exit 3`,
		filepath.Join(f.options.DataDir, "key"),
	}, Files: map[string][]byte{"policy/main.rego": []byte("deny")}})
	require.NoError(t, err)
	assert.Equal(t, "deny\n", string(result.Stdout))
	assert.Contains(t, string(result.Stderr), "Permission denied")
	assert.Equal(t, 3, result.ExitCode)

	_, err = f.getRunner().RunCheck(t.Context(), runner.CheckSpec{Program: "sh", Files: map[string][]byte{"../out": nil}})
	assert.Contains(t, requireFailure(t, err).Summary, "outside the working directory")
	_, err = f.getRunner().RunCheck(t.Context(), runner.CheckSpec{Program: "no-such-program"})
	assert.Contains(t, requireFailure(t, err).Summary, "not installed")
}
