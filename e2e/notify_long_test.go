//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/testenv"
)

func TestNotification_HonorsRetryAfterWithAttemptLimit(t *testing.T) {
	t.Parallel()
	newRateLimitedTarget := func(seconds string) (target string, attempts *atomic.Int64) {
		attempts = new(atomic.Int64)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			w.Header().Set("Retry-After", seconds)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		t.Cleanup(server.Close)
		return fmt.Sprintf("{slack_url_file: %q}", writeTempFile(t, "slack", server.URL)), attempts
	}
	shortTarget, shortAttempts := newRateLimitedTarget("1")
	longTarget, longAttempts := newRateLimitedTarget("3600")
	env := testenv.New(t, testenv.Options{Omit: []string{"live"}, Rules: newRulesFile("approvals: 0\nnotifications: [" + shortTarget + ", " + longTarget + "]")})
	pr := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
	pr.WaitForPlanSuccess()
	pr.Apply()

	waitForRowCount(env, "river_job WHERE kind = 'notify' AND state = 'cancelled'", 1)
	assert.EqualValues(t, 8, shortAttempts.Load())
	assert.EqualValues(t, 1, longAttempts.Load())
	waitForRowCount(env, "river_job WHERE kind = 'notify' AND scheduled_at > now() + interval '50 minutes'", 1)
}
