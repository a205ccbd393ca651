// Package metrics exports the server's Prometheus metrics. Every label has a small fixed set of values: none identifies
// a repository, a pull request or a unit.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"terrace/vcs"
)

// Kind is the kind of a run.
type Kind string

// The run kinds whose series are initialized to zero. Other kinds are converted from the store's run kind.
const (
	Plan  Kind = "plan"
	Apply Kind = "apply"
)

// Outcome is the result of a run.
type Outcome string

// The outcomes. Their values equal the final states of a run.
const (
	Succeeded   Outcome = "succeeded"
	Failed      Outcome = "failed"
	Cancelled   Outcome = "cancelled"
	Interrupted Outcome = "interrupted"
)

// Cache identifies a download cache.
type Cache string

// The caches.
const (
	Providers Cache = "providers"
	Modules   Cache = "modules"
	Tools     Cache = "tools"
)

// Metrics holds the collectors of one server. It is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry

	queueWait      *prometheus.HistogramVec
	runDuration    *prometheus.HistogramVec
	runsInProgress *prometheus.GaugeVec
	diskFull       prometheus.Gauge
	deliveries     *prometheus.CounterVec
	forgeRequests  *prometheus.CounterVec
	forgeDuration  *prometheus.HistogramVec
	rateLimit      *prometheus.GaugeVec
}

// New returns collectors in a new registry. slotCount is the maximum number of concurrent runs on this replica.
func New(version string, slotCount int) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	durationBuckets := []float64{0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200}
	m := &Metrics{
		registry: registry,
		queueWait: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "terrace_run_queue_wait_seconds", Help: "Time from queueing a run to starting it.", Buckets: durationBuckets,
		}, []string{"kind"}),
		runDuration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "terrace_run_duration_seconds", Help: "Time from starting a run to its end.", Buckets: durationBuckets,
		}, []string{"kind", "outcome"}),
		runsInProgress: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "terrace_runs_in_progress", Help: "Runs in progress on this replica.",
		}, []string{"kind"}),
		diskFull: factory.NewGauge(prometheus.GaugeOpts{
			Name: "terrace_disk_full", Help: "Whether this replica declines runs because its disk is full.",
		}),
		deliveries: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "terrace_webhook_deliveries_total", Help: "Webhook deliveries, by response status.",
		}, []string{"forge", "code"}),
		forgeRequests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "terrace_forge_requests_total", Help: "Forge API requests, by response class.",
		}, []string{"forge", "result"}),
		forgeDuration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "terrace_forge_request_duration_seconds", Help: "Latency of forge API requests.",
		}, []string{"forge"}),
		rateLimit: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "terrace_forge_rate_limit_remaining", Help: "Requests remaining in the rate limit, as of the latest response.",
		}, []string{"forge"}),
	}
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "terrace_build_info", Help: "Always 1, with the version as a label.", ConstLabels: prometheus.Labels{"version": version},
	}).Set(1)
	factory.NewGauge(prometheus.GaugeOpts{Name: "terrace_run_slots", Help: "Maximum concurrent runs per replica."}).Set(float64(slotCount))
	// Initialize the series, because Prometheus detects no increase in a series that first appears at 1.
	for _, kind := range []Kind{Plan, Apply} {
		m.queueWait.WithLabelValues(string(kind))
		m.runsInProgress.WithLabelValues(string(kind))
		for _, outcome := range []Outcome{Succeeded, Failed, Cancelled, Interrupted} {
			m.runDuration.WithLabelValues(string(kind), string(outcome))
		}
	}
	return m
}

// Handler serves /metrics. It limits concurrent scrapes, because each is unauthenticated and uses a database
// connection.
func (m *Metrics) Handler() http.Handler {
	const maxConcurrentScrapes = 4
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrentScrapes})
}

// RecordRunStart records the start of a run that was queued for queueWait. Call recordEnd once, when the run ends.
func (m *Metrics) RecordRunStart(kind Kind, queueWait time.Duration) (recordEnd func(Outcome)) {
	start := time.Now()
	m.queueWait.WithLabelValues(string(kind)).Observe(max(queueWait, 0).Seconds())
	m.runsInProgress.WithLabelValues(string(kind)).Inc()
	return func(outcome Outcome) {
		m.runsInProgress.WithLabelValues(string(kind)).Dec()
		m.runDuration.WithLabelValues(string(kind), string(outcome)).Observe(time.Since(start).Seconds())
	}
}

// SetDiskFull records whether the replica has too little disk space to accept runs.
func (m *Metrics) SetDiskFull(isFull bool) {
	if isFull {
		m.diskFull.Set(1)
	} else {
		m.diskFull.Set(0)
	}
}

// InstrumentWebhook wraps the webhook handler next and counts its responses by status code.
func (m *Metrics) InstrumentWebhook(forge vcs.Kind, next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.deliveries.MustCurryWith(prometheus.Labels{"forge": string(forge)}), next)
}

// RegisterCache exports the counts that readCounts returns at each scrape. Call it once per cache.
func (m *Metrics) RegisterCache(cache Cache, readCounts func() (hits, misses int64)) {
	registerCounter := func(result string, getCount func() float64) {
		promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{
			Name: "terrace_cache_requests_total", Help: "Requests to a cache, by hit or miss.",
			ConstLabels: prometheus.Labels{"cache": string(cache), "result": result},
		}, getCount)
	}
	registerCounter("hit", func() float64 { hits, _ := readCounts(); return float64(hits) })
	registerCounter("miss", func() float64 { _, misses := readCounts(); return float64(misses) })
}
