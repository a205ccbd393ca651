// Package server wires and runs the components of `terrace server`.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"terrace/internal/config"
	"terrace/internal/config/serverrules"
	"terrace/internal/metrics"
	"terrace/internal/pullrequest"
	"terrace/internal/service"
	"terrace/internal/worker"
	"terrace/runner"
	"terrace/webhook"
)

// Run serves until ctx is cancelled and the applies in progress have finished.
func Run(ctx context.Context, settings *config.Server, version string, log *slog.Logger) (err error) {
	parts := &components{log: log, metrics: metrics.New(version, settings.Parallelism)}
	if parts.allowlist, err = webhook.ParseAllowlist(settings.RepoAllowlist); err != nil {
		return err
	}
	if parts.rules, err = serverrules.Load(settings.RulesFile); err != nil {
		return err
	}
	if parts.forges, err = NewForges(settings, parts.metrics.InstrumentTransport); err != nil {
		return err
	}
	dataDir, err := runner.LockDataDir(settings.DataDir)
	if errors.Is(err, runner.ErrDataDirInUse) {
		return fmt.Errorf("%w: stop it, or give each replica its own volume at that path", err)
	} else if err != nil {
		return fmt.Errorf("%w: set TERRACE_DATA_DIR to a directory that this user can write to", err)
	}
	defer dataDir.Close()
	if parts.runner, err = NewRunner(ctx, settings, parts.rules); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, parts.runner.Close()) }()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("%w: set TERRACE_LISTEN to a free address", err)
	}
	defer listener.Close()
	db, err := startDatabase(ctx, settings, log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	parts.store, parts.service = db.Store, service.New(db.Store, parts.forges, log)
	parts.service.ReadersMayViewLogs = settings.RunLogAccess == "read"
	parts.metrics.RegisterState(db.ReadGauges)
	parts.metrics.RegisterCache(metrics.Providers, parts.runner.ProviderStats)
	parts.metrics.RegisterCache(metrics.Modules, parts.runner.ModuleStats)
	parts.metrics.RegisterCache(metrics.Tools, parts.runner.ToolStats)
	jobWorker, err := parts.newWorker(settings)
	if err != nil {
		return err
	}
	handler, err := parts.newRouter(ctx, jobWorker.ReceiveEvent, settings)
	if err != nil {
		return err
	}
	log.InfoContext(ctx, "ready", "address", listener.Addr().String(), "version", version, "parallelism", settings.Parallelism)
	return serveUntilDrained(ctx, listener, handler, jobWorker, db)
}

// serveUntilDrained runs the HTTP server and the workers. It keeps accepting and storing webhooks while the workers drain, since
// forges do not redeliver them.
func serveUntilDrained(ctx context.Context, listener net.Listener, handler http.Handler, jobWorker *worker.Worker, db *Database) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve HTTP: %w", err)
		}
		return nil
	})
	group.Go(func() error { return db.watchEmbedded(ctx) })
	context.AfterFunc(ctx, func() { jobWorker.Log.InfoContext(ctx, "stopping once the applies in progress have finished") })
	group.Go(func() error {
		err := jobWorker.Work(ctx)
		const timeout = 5 * time.Second
		shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		if server.Shutdown(shutdownCtx) != nil {
			// Only a live-updating page keeps a connection open that long.
			return errors.Join(err, server.Close())
		}
		return err
	})
	return group.Wait()
}

func newServerInfo(settings *config.Server) pullrequest.ServerInfo {
	return pullrequest.ServerInfo{CommandPrefix: settings.CommandWord, URL: strings.TrimRight(settings.PublicURL, "/")}
}

// shim is set by the linker in race detector builds, whose binary is too slow to start several times per unit. Empty
// means this binary.
var shim string

// NewRunner returns a runner for settings, after checking the required binaries and the sandbox.
func NewRunner(ctx context.Context, settings *config.Server, serverRules *serverrules.Config) (*runner.Runner, error) {
	return runner.New(ctx, runner.Options{
		DataDir: settings.DataDir, SelfPath: shim, Env: os.Environ(), GracePeriod: settings.GracePeriod.Duration,
		Sandbox: settings.Sandbox.Enabled(), WritablePaths: settings.SandboxWritable,
		HiddenPaths: slices.Concat(settings.ListSecretFiles(), serverRules.ListSecretFiles()), Secrets: settings.ListSecretValues(),
		Tool: settings.Tool, ToolMirror: settings.ToolMirror, ProviderCacheLimit: int64(settings.ProviderCacheSize),
		ModuleSSHKeyFile: settings.ModuleSSHKeyFile, ModuleKnownHostsFile: settings.ModuleKnownHostsFile,
	})
}

// LookupRunEnv is os.LookupEnv for a run's environment, which excludes the TERRACE_ variables.
func LookupRunEnv(name string) (string, bool) {
	if strings.HasPrefix(name, "TERRACE_") {
		return "", false
	}
	return os.LookupEnv(name)
}
