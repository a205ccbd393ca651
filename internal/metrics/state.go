package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const stateTimeout = 3 * time.Second

// State holds counts from the database, so every replica reports the same values.
type State struct {
	LocksHeld           int64
	PullRequestsWaiting int64
	RunsQueued          int64
	// OldestQueuedAge is how long the oldest queued run has waited.
	OldestQueuedAge time.Duration
	DriftedUnits    int64
	// InterruptedApplies counts the units of open pull requests whose latest apply was interrupted. A counter would miss
	// them, because the replica that ran the apply has usually exited.
	InterruptedApplies int64
}

// RegisterState calls readState at each scrape. If it fails, terrace_database_up is 0 and the State metrics are
// omitted. Call it once.
func (m *Metrics) RegisterState(readState func(context.Context) (State, error)) {
	m.registry.MustRegister(stateCollector(readState))
}

type stateCollector func(context.Context) (State, error)

// Describe sends no descriptors, because the set of metrics depends on the database's availability.
func (stateCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	emitGauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), stateTimeout)
	defer cancel()
	state, err := c(ctx)
	const upHelp = "Whether the database query for this scrape succeeded."
	if err != nil {
		emitGauge("terrace_database_up", upHelp, 0)
		return
	}
	emitGauge("terrace_database_up", upHelp, 1)
	emitGauge("terrace_locks_held", "Units locked by a pull request.", float64(state.LocksHeld))
	emitGauge("terrace_pulls_waiting", "Pull requests waiting for a lock.", float64(state.PullRequestsWaiting))
	emitGauge("terrace_runs_queued", "Runs that wait for a replica.", float64(state.RunsQueued))
	emitGauge("terrace_oldest_queued_run_seconds", "How long the oldest queued run has waited.", state.OldestQueuedAge.Seconds())
	emitGauge("terrace_drifted_units", "Units whose latest drift check found changes.", float64(state.DriftedUnits))
	emitGauge("terrace_interrupted_applies", "Units of open pull requests whose latest apply was interrupted.",
		float64(state.InterruptedApplies))
}
