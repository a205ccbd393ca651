package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"terrace/internal/metrics"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

const prometheusConfig = `
global: {scrape_interval: 200ms, evaluation_interval: 200ms}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: terrace
    static_configs: [{targets: [%q], labels: {namespace: default}}]
`

// startUnhealthyServer serves the real collectors and, on each scrape, triggers every failure that a running server can
// report.
func startUnhealthyServer(t *testing.T) *httptest.Server {
	t.Helper()
	m := metrics.New("test", 8)
	m.SetDiskFull(true)
	m.RegisterCache(metrics.Providers, func() (int64, int64) { return time.Now().UnixMilli(), 1 })
	m.RegisterState(func(context.Context) (metrics.State, error) {
		return metrics.State{OldestQueuedAge: time.Hour, DriftedUnits: 1, InterruptedApplies: 1}, nil
	})
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.WriteHeader(map[string]int{"/limited": http.StatusForbidden, "/down": http.StatusBadGateway}[r.URL.Path])
	}))
	t.Cleanup(forge.Close)
	client := &http.Client{Transport: m.InstrumentTransport(vcs.GitHub, forge.Client().Transport)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetchBody(client, forge.URL+"/limited")
		fetchBody(client, forge.URL+"/down")
		m.RecordRunStart(metrics.Plan, time.Second)(metrics.Failed)
		m.InstrumentWebhook(vcs.GitHub, http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
		m.Handler().ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// fetchBody returns the response body, or "" if the request failed.
func fetchBody(client *http.Client, address string) string {
	response, err := client.Get(address)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestMonitoring_AlertsFireAndDashboardQueriesMatch(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, formatValuesFlag("production"))
	alerts := objects["PrometheusRule/terrace"].Get("spec")
	dashboard := objects["ConfigMap/terrace-dashboard"].Get(`data.terrace\.json`).Str
	require.True(t, gjson.Valid(dashboard))

	server := startUnhealthyServer(t)
	metricsText := fetchBody(server.Client(), server.URL)
	for _, name := range regexp.MustCompile(`terrace_\w+`).FindAllString(alerts.Raw+dashboard, -1) {
		assert.Regexp(t, "(?m)^"+name+"[{ ]", metricsText)
	}

	dir, address := t.TempDir(), "127.0.0.1:"+findFreePort(t)
	writeFile(t, filepath.Join(dir, "alerts.yaml"), alerts.Raw)
	configPath := writeFile(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(prometheusConfig, server.Listener.Addr()))
	startProcess(t, "prometheus", "--config.file", configPath, "--storage.tsdb.path", dir, "--web.listen-address", address)
	queryPrometheus := func(path string) gjson.Result {
		return gjson.Parse(fetchBody(http.DefaultClient, "http://"+address+"/api/v1/"+path))
	}

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.ElementsMatch(t, []string{
			"TerraceApplyInterrupted", "TerraceQueueSlow", "TerraceForgeFailing", "TerraceForgeRateLimited", "TerraceWebhooksRefused", "TerraceDrift",
			"TerraceDiskFull",
		}, toStrings(queryPrometheus("alerts").Get("data.alerts.#.labels.alertname")))
	}, waitTimeout, pollInterval)

	variables := strings.NewReplacer("$namespace", "default", "$job", "terrace", "$__rate_interval", "5m")
	queries := toStrings(gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten"))
	require.NotEmpty(t, queries)
	for _, query := range queries {
		response := queryPrometheus("query?query=" + url.QueryEscape(variables.Replace(query)))
		assert.NotEmpty(t, response.Get("data.result").Array(), "%s: %s", query, response.Raw)
	}

	server.Close()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, toStrings(queryPrometheus("alerts").Get("data.alerts.#.labels.alertname")), "TerraceDown")
	}, waitTimeout, pollInterval)
}

func TestMonitoring_MetricsAndAlertsAreDocumented(t *testing.T) {
	t.Parallel()
	server := startUnhealthyServer(t)
	findSubmatches := func(pattern, text string) []string {
		var submatches []string
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			submatches = append(submatches, match[1])
		}
		return submatches
	}
	page := readFile(t, testtools.JoinRoot("docs", "metrics.md"))
	assert.ElementsMatch(t, findSubmatches(`# TYPE (terrace_\w+)`, fetchBody(server.Client(), server.URL)), findSubmatches("\\| `(terrace_\\w+)`", page))
	assert.ElementsMatch(t, findSubmatches(`alert: (\w+)`, readFile(t, chartDir+"/files/alerts.yaml")), findSubmatches("\\| `(Terrace\\w+)`", page))
}
