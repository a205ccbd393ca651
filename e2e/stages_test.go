package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/notification"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/unit"
	"terrace/vcs"
)

func TestStages_ApplyInOrderThenAutomerge(t *testing.T) {
	t.Parallel()
	receiver, slack := newNotificationReceiver(t, 1), newNotificationReceiver(t, 0)
	env := newEmptyRepoEnv(t, testenv.Options{
		Rules: newRulesFile(fmt.Sprintf("approvals: 0\nnotifications:\n  - %s\n  - {slack_url_file: %q, events: [failed]}",
			receiver.formatWebhookRule(t), writeTempFile(t, "slack", slack.URL))),
		Files: forgetest.Files{"terrace.yaml": `automerge: true
stages:
  - {name: staging, units: [staging]}
  - {name: canary, units: [canary]}
  - {name: production, units: [prod], manual: true}
`},
	})
	pr := env.OpenPullRequest(newRootModules(env, newResourceCode("new"), "staging", "canary", "prod"))
	assert.Regexp(t, "(?s)stage `staging`.*stage `canary`.*stage `production`", pr.WaitForPlanSuccess())
	assert.Contains(t, pr.RunCommand("terrace apply -d canary"), "is applied after `staging`")

	restore := env.Backend.FailLocks("staging")
	assert.Contains(t, pr.RunCommand("terrace apply"), "Apply failed")
	require.Empty(t, env.Backend.Writes())
	failureEvent := receiver.waitForEvent(env, notification.Failed)
	assert.Equal(t, []unit.ID{"staging"}, failureEvent.Units)
	assert.Contains(t, failureEvent.Reason, "state")
	slack.waitForNotification(env, "Apply failed")

	restore()
	assert.Contains(t, pr.RunCommand("terrace apply"), "`production` is manual, and needs its own apply command")
	assert.Equal(t, []string{"staging", "canary"}, env.ListWrittenUnits(0))
	pr.WaitForApplyStatus(vcs.Pending)
	assert.Equal(t, []unit.ID{"staging", "canary"}, receiver.waitForEvent(env, notification.Applied).Units)
	signedNotification := receiver.waitForNotification(env, `"kind":"applied"`)
	mac := hmac.New(sha256.New, []byte("receiver-key"))
	fmt.Fprintf(mac, "%s.%s.%s", signedNotification.header.Get("Webhook-Id"), signedNotification.header.Get("Webhook-Timestamp"), signedNotification.body)
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), signedNotification.header.Get("Webhook-Signature"))
	require.Equal(t, vcs.Open, getPullRequestState(env, pr))

	pr.Apply()
	env.WaitUntil("the merge", func() (bool, string) { return getPullRequestState(env, pr) == vcs.Merged, pr.GetComment() })
	assert.Equal(t, "new", env.GetOutput("prod", "value"))
	assert.Len(t, slack.findContaining(""), 1)
}

func getPullRequestState(env *testenv.Env, pr *testenv.PullRequest) vcs.PullRequestState {
	env.TB.Helper()
	state, err := env.Forge.GetState(env.TB.Context(), pr.PullRequest)
	require.NoError(env.TB, err)
	return state
}
