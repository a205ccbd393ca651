package e2e

import (
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/embeddedpg"
	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
)

// Fake secrets, one of each kind that is masked.
const (
	operatorToken = "only-in-the-token-file"
	cloudAPIKey   = "only-in-the-environment"
	sopsGreeting  = "only-in-the-sops-file"
)

const isolatedRules = `repos:
  - repo: "**"
    notifications: [{slack_url_file: %s, events: [frozen]}]
    hooks: [{name: Pause, when: before_plan, command: %q}]
`

const probeUnitConfig = `include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  before_hook "probe" {
    commands = ["plan"]
    execute  = ["sh", "probe.sh"]
  }
}

inputs = {
  known    = "` + operatorToken + `"
  variable = get_env("CLOUD_API_KEY")
  greeting = yamldecode(sops_decrypt_file("secrets.yaml")).greeting
}
`

const probeModule = `variable "known" {}
variable "variable" { sensitive = true }
variable "greeting" { sensitive = true }

resource "terraform_data" "all" { input = ["in plain sight", var.known, nonsensitive(var.variable), nonsensitive(var.greeting)] }
`

// The runner's tests cover the sandbox. This test verifies that the server passes it every path and variable to hide.
func TestIsolation_RunCannotReadServerSecrets(t *testing.T) {
	t.Parallel()
	pause, operatorDir := testenv.NewPause(t), t.TempDir()
	require.NoError(t, testrepo.WriteFiles(operatorDir, map[string]string{
		"token": operatorToken, "slack": "http://127.0.0.1/never-called", "identity": "for the cloud", "home/.aws/credentials": "for the cloud",
	}))
	ageKey, err := filepath.Abs("testdata/sops/age-key.txt")
	require.NoError(t, err)
	sopsFile, err := os.ReadFile("testdata/sops/secrets.yaml")
	require.NoError(t, err)
	env := testenv.New(t, testenv.Options{
		Forge: testenv.StartGitHub(t, fakegithub.Options{}), EmbeddedDatabase: true, Omit: []string{network, database},
		Rules: fmt.Sprintf(isolatedRules, operatorDir+"/slack", `[ "$TERRACE_UNIT" != other ] || { `+pause.Command()+"; }"),
		Env: []string{
			"TERRACE_SANDBOX_WRITABLE=" + pause.Dir, "TERRACE_OPERATOR_TOKEN_FILE=" + operatorDir + "/token", "HOME=" + operatorDir + "/home",
			"CLOUD_API_KEY=" + cloudAPIKey, "SOPS_AGE_KEY_FILE=" + ageKey, "TG_BACKEND_BOOTSTRAP=true",
		},
	})
	databaseURL, err := embeddedpg.FindURL(env.DataDir)
	require.NoError(t, err)
	pool := pgtest.Connect(t, databaseURL)

	release := pause.Block()
	env.OpenPullRequest(env.NewRootModule("other", "other", "another team's"))
	probes := buildProbes(t, env, operatorDir, env.WaitForPause(pause), databaseURL)
	var script strings.Builder
	for command := range probes {
		fmt.Fprintf(&script, "(%s) >/dev/null 2>&1 && echo %x >>%s/succeeded\n", command, command, pause.Dir)
	}
	comment := env.OpenPullRequest(forgetest.Files{
		"live/env1/probe/terragrunt.hcl": probeUnitConfig, "live/env1/probe/main.tf": probeModule, "live/env1/probe/secrets.yaml": string(sopsFile),
		"live/env1/probe/probe.sh": script.String() + `echo "a hook prints $CLOUD_API_KEY"`,
	}).WaitForPlanSuccess()
	release()

	succeededProbes, err := os.ReadFile(filepath.Join(pause.Dir, "succeeded"))
	require.NoError(t, err)
	for command, allowed := range probes {
		assert.Equal(t, allowed, strings.Contains(string(succeededProbes), hex.EncodeToString([]byte(command))+"\n"), command)
	}
	logs := readStoredLogs(t, env, pool)
	assert.Contains(t, comment, "in plain sight")
	assert.Contains(t, logs, "a hook prints ***")
	for location, text := range map[string]string{"comment": comment, "runs' logs": logs, "server's log": env.Server.ReadLog(), "tables": dumpAllRows(t, pool)} {
		for _, secret := range []string{operatorToken, cloudAPIKey, sopsGreeting} {
			assert.NotContains(t, text, secret, "in the %s", location)
		}
	}
}

// buildProbes maps shell commands to whether they should succeed in a run. They target only resources that the test
// created.
func buildProbes(t *testing.T, env *testenv.Env, operatorDir, otherCheckout, databaseURL string) map[string]bool {
	t.Helper()
	address, err := url.Parse(databaseURL)
	require.NoError(t, err)
	address.User = url.User(address.User.Username())
	mirrors, err := filepath.Glob(env.DataDir + "/mirrors/*/config")
	require.NoError(t, err)
	require.Len(t, mirrors, 1)

	probes := map[string]bool{
		"env | grep ^TERRACE_":                                                  false,
		fmt.Sprintf("cat /proc/%d/environ", env.Server.PID()):                   false,
		fmt.Sprintf("psql -w '%s' -c 'SELECT 1'", address):                      false,
		fmt.Sprintf("echo >>'%s'", mirrors[0]):                                  false,
		fmt.Sprintf("echo >'%s/planted.tf'", otherCheckout):                     false,
		fmt.Sprintf("echo >'%s/providers/x'", env.DataDir):                      false,
		fmt.Sprintf("echo >%s/planted", operatorDir):                            false,
		`test "$TG_BACKEND_BOOTSTRAP" = true`:                                   false,
		"cat " + operatorDir + "/identity":                                      true,
		"cat ~/.aws/credentials && mkdir -p ~/.cache/tool":                      true,
		`echo >own-file && echo >"$(mktemp)"`:                                   true,
		fmt.Sprintf("psql -w '%s' 2>&1 | grep 'no password supplied'", address): true,
	}
	files := []string{
		operatorDir + "/token", operatorDir + "/slack", encryption.KeyFile(env.DataDir), embeddedpg.Dir(env.DataDir) + "/password",
		embeddedpg.Dir(env.DataDir) + "/data/PG_VERSION", mirrors[0], otherCheckout + "/main.tf",
	}
	for _, variable := range env.Server.Env {
		if rules, ok := strings.CutPrefix(variable, "TERRACE_RULES_FILE="); ok {
			files = append(files, rules)
		}
	}
	for _, file := range files {
		require.FileExists(t, file)
		probes[fmt.Sprintf("cat '%s'", file)] = false
	}
	return probes
}

func readStoredLogs(t *testing.T, env *testenv.Env, pool *pgxpool.Pool) (logs string) {
	t.Helper()
	keys, err := encryption.Load("", env.DataDir)
	require.NoError(t, err)
	db, err := store.Open(t.Context(), pool, keys, pullrequest.ServerInfo{})
	require.NoError(t, err)
	rows, _ := pool.Query(t.Context(), "SELECT id FROM runs")
	runs, err := pgx.CollectRows(rows, pgx.RowTo[rollout.RunID])
	require.NoError(t, err)
	for _, run := range runs {
		log, _, err := db.Logs.Read(t.Context(), run, 0)
		require.NoError(t, err)
		logs += string(log)
	}
	return logs
}

func dumpAllRows(t *testing.T, pool *pgxpool.Pool) string {
	t.Helper()
	rows, err := pool.Query(t.Context(), `SELECT query_to_xml(format('SELECT t::text FROM %I t', tablename), true, false, '')::text
		FROM pg_tables WHERE schemaname = current_schema()`)
	require.NoError(t, err)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	dump := strings.Join(tables, "\n")
	require.Contains(t, dump, "live/env1/probe")
	return dump
}

func TestIsolation_UnauthorizedForkCannotReadEnv(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}, Env: []string{"CLOUD_API_KEY=" + cloudAPIKey}})
	fork, err := env.Forge.ForkRepo(t.Context(), env.Repo)
	require.NoError(t, err)
	const probeConfig = "exclude {\n  if      = startswith(get_env(\"CLOUD_API_KEY\", \"\"), \"only\")\n  actions = [\"all\"]\n}\n"
	files := forgetest.Files{"guess/terragrunt.hcl": probeConfig, "guess/main.tf": `resource "terraform_data" "it" {}`}
	pr := env.OpenPullRequestWith(forgetest.Change{Files: files}, forgetest.PullRequestSpec{Fork: fork})

	command := fmt.Sprint("terrace plan --commit ", pr.Head)
	pr.WaitForComment(command)
	pr.RunCommand(command)
	assert.NotContains(t, pr.WaitForPlanSuccess(), "guess", "the variable is evaluated once the commit is authorized")
}
