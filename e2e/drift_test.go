package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/notification"
	"terrace/internal/testutil/testenv"
	"terrace/internal/unit"
)

// waitForDriftIssue waits until the repository's only issue has the state isOpen, and contains title in its title and
// texts in its body. Gitea applies the fields of one edit in separate transactions.
func waitForDriftIssue(env *testenv.Env, isOpen bool, title string, texts ...string) {
	env.TB.Helper()
	env.WaitUntil("the drift issue with title "+title, func() (bool, string) {
		issues, err := env.Forge.ListIssues(env.TB.Context(), env.Repo)
		require.NoError(env.TB, err)
		require.LessOrEqual(env.TB, len(issues), 1)
		matches := len(issues) == 1 && issues[0].Open == isOpen && strings.Contains(issues[0].Title, title)
		for _, text := range texts {
			matches = matches && strings.Contains(issues[0].Body, text)
		}
		return matches, fmt.Sprint(issues)
	})
}

func waitForMetric(env *testenv.Env, name string, expected int) {
	env.TB.Helper()
	env.WaitUntil("the metric "+name, func() (bool, string) {
		request, err := http.NewRequestWithContext(env.TB.Context(), http.MethodGet, env.Server.URL()+"/metrics", nil)
		require.NoError(env.TB, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(env.TB, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(env.TB, err)
		return strings.Contains(string(text), fmt.Sprintf("\n%s %d\n", name, expected)), regexp.MustCompile(`(?m)^` + name + `.*`).FindString(string(text))
	})
}

func TestDrift_OneIssueClosesWhenResolved(t *testing.T) {
	t.Parallel()
	receiver := newNotificationReceiver(t, 0)
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: newRulesFile("approvals: 0\ndrift_every: 5s\nnotifications: [" + receiver.formatWebhookRule(t) + "]"),
		Env:   []string{"TERRACE_SWEEP_INTERVAL=2s"},
	})
	env.PushMain(newRootModules(env, newResourceCode("configured"), "dns"))
	waitForDriftIssue(env, true, "Drift in 1 unit", "configured")
	waitForMetric(env, "terrace_drifted_units", 1)
	assert.Equal(t, []unit.ID{"dns"}, receiver.waitForEvent(env, notification.Drifted).Units)

	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("configured")+"# Restored.\n", "dns"))
	pr.WaitForPlanSuccess()
	waitForDriftIssue(env, true, "", "a pull request holds their locks") // A lock does not resolve drift.
	require.Empty(t, env.Backend.Writes())

	pr.Apply()
	pr.Merge()
	waitForDriftIssue(env, false, "No drift in 1 checked unit")
	waitForMetric(env, "terrace_drifted_units", 0)
	assert.Len(t, receiver.findContaining(`"kind":"drifted"`), 1)

	env.PushMain(newRootModules(env, `output "broken" { value = var.missing }`, "dns"))
	waitForDriftIssue(env, true, "incomplete")
}
