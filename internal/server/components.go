package server

import (
	"log/slog"
	"path/filepath"

	"terrace/internal/analysis"
	"terrace/internal/config"
	"terrace/internal/config/serverrules"
	"terrace/internal/execution"
	"terrace/internal/executor/local"
	"terrace/internal/git/mirror"
	"terrace/internal/metrics"
	"terrace/internal/publish"
	"terrace/internal/reconcile"
	"terrace/internal/repository"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/worker"
	"terrace/planner"
	"terrace/runner"
	"terrace/vcs"
	"terrace/webhook"
)

// components are the parts of a server that its worker and its HTTP handler are built from.
type components struct {
	store     *store.Store
	service   *service.Service
	forges    vcs.Forges
	allowlist webhook.Allowlist
	rules     *serverrules.Config
	runner    *runner.Runner
	metrics   *metrics.Metrics
	log       *slog.Logger
}

func (c *components) newWorker(settings *config.Server) (*worker.Worker, error) {
	coordinator, err := execution.NewCoordinator(local.Executor{Runner: c.runner}, c.store.Keys.DigestKey(),
		c.store.Artifacts.LoadPlanArtifact)
	if err != nil {
		return nil, err
	}
	unitPlanner := planner.New(planner.Options{Env: LookupRunEnv})
	repositories := &repository.Opener{
		Forges: c.forges, Mirrors: mirror.New(filepath.Join(settings.DataDir, "mirrors")), IsAllowed: c.allowlist.Allows, Log: c.log,
	}
	return worker.New(worker.Dependencies{
		Store: c.store, Service: c.service, Repositories: repositories, Runner: c.runner, Rules: c.rules, Metrics: c.metrics, Log: c.log,
		Reconciler: &reconcile.Reconciler{
			Store: c.store, Service: c.service, Repositories: repositories, Analyzer: analysis.NewAnalyzer(unitPlanner, c.rules, c.store.Locks),
		},
		Resyncer: &reconcile.Resyncer{
			Store: c.store, Repositories: repositories, Rules: c.rules, Interval: settings.SweepInterval.Duration, Log: c.log,
		},
		Publisher: &publish.Publisher{Store: c.store, Forges: c.forges, Log: c.log},
		Execution: &execution.Dispatcher{
			Store: c.store, Repositories: repositories, Planner: unitPlanner, Rules: c.rules, Coordinator: coordinator,
			LogWriteTimeout: settings.Lease.Duration,
		},
	}, worker.Settings{
		DataDir: settings.DataDir, Parallelism: settings.Parallelism,
		PlanTimeout: settings.PlanTimeout.Duration, ApplyTimeout: settings.ApplyTimeout.Duration,
		LeaseDuration: settings.Lease.Duration, GracePeriod: settings.GracePeriod.Duration,
		ResyncInterval: settings.SweepInterval.Duration, Retention: settings.Retention.Duration,
	}), nil
}
