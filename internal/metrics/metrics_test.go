package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/metrics"
	"terrace/vcs"
)

func scrapeMetrics(t *testing.T, m *metrics.Metrics) []string {
	t.Helper()
	return strings.Split(assert.HTTPBody(m.Handler().ServeHTTP, http.MethodGet, "/metrics", nil), "\n")
}

func TestRecordRunStart(t *testing.T) {
	t.Parallel()
	m := metrics.New("1.2.3", 8)
	recordEnd := m.RecordRunStart(metrics.Apply, 3*time.Second)
	assert.Subset(t, scrapeMetrics(t, m), []string{
		`terrace_build_info{version="1.2.3"} 1`,
		`terrace_run_slots 8`,
		`terrace_runs_in_progress{kind="apply"} 1`,
		`terrace_run_queue_wait_seconds_sum{kind="apply"} 3`,
		`terrace_run_duration_seconds_count{kind="apply",outcome="failed"} 0`,
	})
	recordEnd(metrics.Failed)
	assert.Subset(t, scrapeMetrics(t, m), []string{
		`terrace_runs_in_progress{kind="apply"} 0`,
		`terrace_run_duration_seconds_count{kind="apply",outcome="failed"} 1`,
	})
}

func TestInstrumentTransport(t *testing.T) {
	t.Parallel()
	m := metrics.New("", 1)
	sendRequest := func(ctx context.Context, forge vcs.Kind, status int, header ...string) {
		transport := m.InstrumentTransport(forge, promhttp.RoundTripperFunc(func(*http.Request) (*http.Response, error) {
			if status == 0 {
				return nil, errors.New("no response")
			}
			recorder := httptest.NewRecorder()
			for i := 0; i < len(header); i += 2 {
				recorder.Header().Set(header[i], header[i+1])
			}
			recorder.WriteHeader(status)
			return recorder.Result(), nil
		}))
		if response, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)); err == nil {
			require.NoError(t, response.Body.Close())
		}
	}
	ctx := t.Context()
	cancelledCtx, cancel := context.WithCancel(ctx)
	cancel()
	sendRequest(ctx, vcs.GitHub, http.StatusForbidden, "X-RateLimit-Remaining", "0")
	sendRequest(ctx, vcs.GitHub, http.StatusForbidden, "X-RateLimit-Remaining", "4999", "X-RateLimit-Resource", "core")
	sendRequest(ctx, vcs.GitHub, http.StatusOK, "X-RateLimit-Remaining", "29", "X-RateLimit-Resource", "search")
	sendRequest(ctx, vcs.GitLab, http.StatusBadGateway, "RateLimit-Remaining", "1999")
	sendRequest(ctx, vcs.Gitea, http.StatusUnauthorized)
	sendRequest(ctx, vcs.Gitea, 0)
	sendRequest(cancelledCtx, vcs.Gitea, 0)

	assert.Subset(t, scrapeMetrics(t, m), []string{
		`terrace_forge_requests_total{forge="github",result="rate_limited"} 1`,
		`terrace_forge_requests_total{forge="github",result="client_error"} 1`,
		`terrace_forge_requests_total{forge="github",result="ok"} 1`,
		`terrace_forge_requests_total{forge="gitlab",result="server_error"} 1`,
		`terrace_forge_requests_total{forge="gitea",result="unauthorized"} 1`,
		`terrace_forge_requests_total{forge="gitea",result="unreachable"} 1`,
		`terrace_forge_rate_limit_remaining{forge="github"} 4999`,
		`terrace_forge_rate_limit_remaining{forge="gitlab"} 1999`,
	})
	assert.NotContains(t, scrapeMetrics(t, m), `terrace_forge_rate_limit_remaining{forge="gitea"} 0`)
}

func TestMetrics_CountDeliveriesAndCacheRequests(t *testing.T) {
	t.Parallel()
	m := metrics.New("", 1)
	m.RegisterCache(metrics.Providers, func() (int64, int64) { return 7, 2 })
	m.RegisterCache(metrics.Tools, func() (int64, int64) { return 1, 0 })
	assert.HTTPStatusCode(t, m.InstrumentWebhook(vcs.Gitea, http.NotFoundHandler()).ServeHTTP, http.MethodPost, "/", nil, http.StatusNotFound)
	assert.Subset(t, scrapeMetrics(t, m), []string{
		`terrace_webhook_deliveries_total{code="404",forge="gitea"} 1`,
		`terrace_cache_requests_total{cache="providers",result="hit"} 7`,
		`terrace_cache_requests_total{cache="providers",result="miss"} 2`,
		`terrace_cache_requests_total{cache="tools",result="hit"} 1`,
	})
}

func TestRegisterState_ReflectsDatabaseAvailability(t *testing.T) {
	t.Parallel()
	m := metrics.New("", 1)
	databaseErr := errors.New("the database is down")
	m.RegisterState(func(context.Context) (metrics.State, error) {
		return metrics.State{LocksHeld: 4, OldestQueuedAge: time.Minute}, databaseErr
	})
	assert.Subset(t, scrapeMetrics(t, m), []string{"terrace_database_up 0", "terrace_run_slots 1"})
	assert.NotContains(t, scrapeMetrics(t, m), "terrace_locks_held 4")
	databaseErr = nil
	assert.Subset(t, scrapeMetrics(t, m), []string{"terrace_database_up 1", "terrace_locks_held 4", "terrace_oldest_queued_run_seconds 60"})
}
