package serverrules_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/serverrules"
	"terrace/internal/notification"
	"terrace/internal/rules"
)

const host, repoName = "github.com", "acme/infra"

func loadRules(t *testing.T, text string) (*serverrules.Config, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"rules.yaml":        {Data: []byte(text)},
		"policy/main.rego":  {},
		"secrets/slack-url": {Data: []byte("\uFEFFhttps://slack.test/hunter2\r\n")},
		"secrets/webhook":   {Data: []byte("hunter2\n")},
	}))
	return serverrules.Load(filepath.Join(dir, "rules.yaml"))
}

func newServer(t *testing.T, entry string) *serverrules.Config {
	t.Helper()
	s, err := loadRules(t, "repos:\n- {repo: '*/acme/*', "+strings.Join(strings.Fields(entry), " ")+"}")
	require.NoError(t, err)
	return s
}

func mergeRules(t *testing.T, entry, repo string) rules.Rules {
	t.Helper()
	file, err := repoconfig.Parse([]byte(repo))
	require.NoError(t, err)
	return newServer(t, entry).ResolveRules(host, repoName, file)
}

func TestLoad_Defaults(t *testing.T) {
	t.Parallel()
	s, err := serverrules.Load("")
	require.NoError(t, err)
	r := s.ResolveRules(host, repoName, repoconfig.File{})
	assert.Equal(t, rules.Rules{Approvals: 1}, r)
	assert.True(t, r.AllowsApply("main", "main"))
	assert.False(t, r.AllowsApply("dev", "main"))
}

func TestResolveRules_LaterEntriesOverride(t *testing.T) {
	t.Parallel()
	s, err := loadRules(t, `repos:
- {repo: "**", approvals: 2, mergeable: true, drift_every: 12h, emergency_team: "@acme/oncall"}
- {repo: GitHub.com/Acme/Solo, approvals: 0, drift_every: 0, emergency_team: ""}`)
	require.NoError(t, err)
	assert.Equal(t, rules.Rules{Mergeable: true}, s.ResolveRules(host, "ACME/solo", repoconfig.File{}))
	assert.Equal(t, rules.Rules{Approvals: 2, Mergeable: true, DriftInterval: 12 * time.Hour, EmergencyTeam: "acme/oncall"}, s.ResolveRules(host, "a/b/c", repoconfig.File{}))
}

func TestResolveRules_RepoCanOnlyTighten(t *testing.T) {
	t.Parallel()
	const strictRules = "approvals: 2, mergeable: true, plan_only: true, automerge: false, max_applies: 1"
	const looseRules = "approvals: 0, mergeable: false, plan_only: false, automerge: true, max_applies: 9"
	expected := rules.Rules{Approvals: 2, Mergeable: true, PlanOnly: true, MaxApplies: 1}
	assert.Equal(t, expected, mergeRules(t, strictRules, "{"+looseRules+"}"))
	assert.Equal(t, expected, mergeRules(t, looseRules, "{"+strictRules+"}"))
	assert.Equal(t, rules.Rules{Approvals: 1, Automerge: true}, mergeRules(t, "mergeable: false", "{approvals: 0, automerge: true}"))

	r := mergeRules(t, "apply_branches: [release/*], policies: [{path: policy}]", "apply_branches: [release/1, dev]\npolicies: []")
	assert.Len(t, r.Policies, 1)
	for branch, expected := range map[string]bool{"main": true, "release/1": true, "release/2": false, "dev": false} {
		assert.Equal(t, expected, r.AllowsApply(branch, "main"), branch)
	}
}

func TestFindStage_PreservesServerOrder(t *testing.T) {
	t.Parallel()
	r := mergeRules(t, "stages: [{name: staging, units: [staging]}, {name: prod, units: [prod], manual: true}]",
		"stages: [{name: early, units: [prod/eu]}, {name: late, units: ['*/*']}]")
	assert.Zero(t, r.FindStage("global"))
	assert.Equal(t, rules.StagePosition{Order: 5, Name: "staging/late"}, r.FindStage("staging/app"))
	assert.Equal(t, rules.StagePosition{Order: 7, Name: "prod/early", Manual: true}, r.FindStage("prod/eu/app"))
	assert.Equal(t, rules.StagePosition{Order: 8, Name: "prod/late", Manual: true}, r.FindStage("prod/us/app"))
}

func TestRules_RoundTripJSONWithoutSecrets(t *testing.T) {
	t.Parallel()
	r := mergeRules(t, `owners: [{units: [a], users: [x], approvals: 0, destroy_approvals: 1}], policies: [{path: policy, owners: {teams: [a/b]}}],
		notifications: [{slack_url_file: secrets/slack-url}], credentials: [{units: [a], plan: {}, apply: {env: {KEY: hunter2}}}]`,
		"hooks: [{name: a, when: after_plan, command: x}]\nstages: [{name: a, units: [a]}]")
	data, err := json.Marshal(r)
	require.NoError(t, err)
	assert.NotContains(t, string(data), "hunter2")
	var decodedRules rules.Rules
	require.NoError(t, json.Unmarshal(data, &decodedRules))
	assert.Equal(t, r, decodedRules)
	assert.Len(t, decodedRules.ListHooks(rules.AfterPlan), 1)
	assert.Empty(t, decodedRules.ListHooks(rules.BeforePlan))
}

func TestLoad_RejectsInvalidEntries(t *testing.T) {
	t.Parallel()
	for entry, expected := range map[string]string{
		"repo: acme/*":                                                                      "host/owner/name",
		"repo: 'https://github.com/acme/x'":                                                 "host/owner/name",
		"repo: '**', aprovals: 2":                                                           `unknown field "aprovals"`,
		"repo: '**', drift_every: daily":                                                    "such as 30m",
		"repo: '**', volatile_attributes: [x]":                                              "lacks a part",
		"repo: '**', policies: [{path: gone}]":                                              "no such file",
		"repo: '**', credentials: [{units: [a], plan: {}}]":                                 "apply: set env or command",
		"repo: '**', notifications: [{webhook_url: 'http://a'}]":                            "webhook_url and secret_file",
		"repo: '**', notifications: [{slack_url_file: secrets/webhook}]":                    "not an http",
		"repo: '**', notifications: [{slack_url_file: secrets/slack-url, events: [apply]}]": "not one of",
	} {
		_, err := loadRules(t, "repos:\n- {"+entry+"}")
		require.ErrorContains(t, err, expected)
		require.ErrorContains(t, err, "rules.yaml:2:")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestResolveCredentials(t *testing.T) {
	t.Setenv("TERRACE_ENCRYPTION_KEY", "hunter2")
	s := newServer(t, `credentials: [{units: [prod], plan: {env: {ACCOUNT: 012345670123}},
		apply: {env: {A: fixed}, command: [sh, -c, 'echo "export B=\"$TERRACE_REPO $TERRACE_UNIT $TERRACE_PHASE\""; echo C=$TERRACE_ENCRYPTION_KEY']}}]`)

	env, matched, err := s.ResolveCredentials(t.Context(), host, repoName, "prod/app", serverrules.PlanPhase)
	require.NoError(t, err)
	assert.True(t, matched)
	assert.Equal(t, []string{"ACCOUNT=012345670123"}, env)

	env, _, err = s.ResolveCredentials(t.Context(), host, repoName, "prod/$(id)", serverrules.ApplyPhase)
	require.NoError(t, err)
	assert.Equal(t, []string{"A=fixed", "B=github.com/acme/infra prod/$(id) apply", "C="}, env)

	_, matched, err = s.ResolveCredentials(t.Context(), host, "other/infra", "prod/app", serverrules.ApplyPhase)
	require.NoError(t, err)
	assert.False(t, matched)
}

func TestResolveCredentials_ErrorOmitsSecrets(t *testing.T) {
	t.Parallel()
	for script, expected := range map[string]string{
		"echo A=hunter2; echo hunter2 >&2; exit 3": "exit status 3",
		"echo hunter2":  "line 1 of its output",
		"true":          "no variables",
		"yes A=hunter2": "more than 256 KiB",
	} {
		s := newServer(t, "credentials: [{units: [.], apply: {}, plan: {command: [sh, -c, '"+script+"']}}]")
		env, matched, err := s.ResolveCredentials(t.Context(), host, repoName, "a", serverrules.PlanPhase)
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.True(t, matched)
		assert.Empty(t, env)
	}
}

func TestListNotificationTargets_FiltersByKind(t *testing.T) {
	t.Parallel()
	s := newServer(t, "notifications: [{slack_url_file: secrets/slack-url, events: [failed]}, {webhook_url: 'https://hook.test', secret_file: secrets/webhook}]")
	for kind, expected := range map[notification.Kind]int{notification.Failed: 2, notification.Applied: 1} {
		targets, err := s.ListNotificationTargets(host, repoName, kind)
		require.NoError(t, err)
		assert.Len(t, targets, expected)
	}
	require.Len(t, s.ListSecretFiles(), 3, "the rules file and the two that it names")
	for _, file := range s.ListSecretFiles() {
		assert.FileExists(t, file)
	}
}

func TestLoad_AcceptsDocumentedExamples(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/rules.md")
	require.NoError(t, err)
	blocks := strings.Split(string(page), "```yaml\n")[1:]
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		example, _, _ := strings.Cut(block, "```")
		if strings.HasPrefix(example, "# "+repoconfig.FileName) {
			_, err = repoconfig.Parse([]byte(example))
		} else {
			_, err = loadRules(t, example)
		}
		assert.NoError(t, err, example)
	}
}

func TestResolveRules_MatchesSubgroups(t *testing.T) {
	t.Parallel()
	s, err := loadRules(t, `repos: [{repo: "*/acme/*", approvals: 2}]`)
	require.NoError(t, err)
	assert.Equal(t, 2, s.ResolveRules(host, "acme/platform/live", repoconfig.File{}).Approvals)
	assert.Equal(t, 1, s.ResolveRules(host, "other/acme/live", repoconfig.File{}).Approvals)
}
