package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// backendRequestLog records state backend requests as "METHOD unit by user".
type backendRequestLog struct {
	mu    sync.Mutex
	calls map[string]bool
}

// recordBackendRequests routes the repository's state through a proxy that records each request.
func recordBackendRequests(env *testenv.Env) *backendRequestLog {
	env.TB.Helper()
	target, err := url.Parse(env.Backend.URL)
	require.NoError(env.TB, err)
	requestLog, backend := &backendRequestLog{calls: map[string]bool{}}, httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); r.Method == http.MethodGet || r.Method == http.MethodPost {
			requestLog.mu.Lock()
			requestLog.calls[r.Method+" "+strings.Trim(r.URL.Path, "/")+" by "+user] = true
			requestLog.mu.Unlock()
		}
		backend.ServeHTTP(w, r)
	}))
	env.TB.Cleanup(proxy.Close)
	env.PushMain(forgetest.Files{"root.hcl": strings.ReplaceAll(env.Files["root.hcl"], env.Backend.URL, proxy.URL)})
	return requestLog
}

func (l *backendRequestLog) drain() (calls []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for call := range l.calls {
		calls = append(calls, call)
	}
	clear(l.calls)
	return calls
}

var operatorCredentialsEnv = []string{"TF_HTTP_USERNAME=operator", "TF_HTTP_PASSWORD=of-the-operator", "AWS_PROFILE=operator"}

func TestCredentials_ScopedByUnitAndPhase(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Env: operatorCredentialsEnv, Rules: newRulesFile(`
approvals: 0
hooks: [{name: Who, when: after_plan, command: 'echo "profile ${AWS_PROFILE:-unset}"', show_output: true}]
credentials:
  - units: [live/*/network]
    plan: {env: {TF_HTTP_USERNAME: network-plan, TF_HTTP_PASSWORD: for-reading}}
    apply: {command: ["false"]}
  - units: [live/*/database]
    plan: &printed
      env: {TF_HTTP_PASSWORD: for-the-database}
      command: [sh, -c, 'echo "TF_HTTP_USERNAME=${TERRACE_UNIT##*/}-$TERRACE_PHASE"']
    apply: *printed`)})
	env.ApplyDirectly(nil, network)
	requestLog := recordBackendRequests(env)

	pr := env.OpenPullRequest(env.EditFile(getConfigPath(database), "small", "large"))
	assert.Contains(t, pr.WaitForPlanSuccess(), "profile unset")
	reads := []string{"GET " + network + " by network-plan"}
	assert.ElementsMatch(t, append(reads, "GET "+database+" by database-plan"), requestLog.drain())
	pr.Apply()
	assert.ElementsMatch(t, append(reads, "GET "+database+" by database-apply", "POST "+database+" by database-apply"), requestLog.drain())

	pr.Push(env.EditFile("modules/network/main.tf", "var.tags", `"retagged"`))
	pr.WaitForPlanSuccess()
	assert.Contains(t, pr.RunCommand("terrace apply"), "the credentials command false failed")
	pr.WaitForApplyStatus(vcs.Failure)
	assert.Len(t, env.Backend.Versions(network), 1)
}
