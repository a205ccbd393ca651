package server

import (
	"context"
	"log/slog"
	"net"
	"net/url"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"terrace/internal/config"
	"terrace/internal/testutil/pgtest"
	"terrace/runner"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestRun_RejectsDataDirInUse(t *testing.T) {
	t.Parallel()
	settings := &config.Server{RepoAllowlist: []string{"*/acme/*"}, DataDir: t.TempDir(), DatabaseURL: pgtest.NewDatabase(t)}
	dataDir, err := runner.LockDataDir(settings.DataDir)
	require.NoError(t, err)
	defer dataDir.Close()

	err = Run(t.Context(), settings, "test", slog.New(slog.DiscardHandler))
	require.ErrorIs(t, err, runner.ErrDataDirInUse)
	require.ErrorContains(t, err, settings.DataDir)
}

func TestWaitForDatabase_RetriesOnlyTransientErrors(t *testing.T) {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	address := pgtest.NewDatabase(t)
	poolConfig, err := pgxpool.ParseConfig(address)
	require.NoError(t, err)
	var isUp atomic.Bool
	dial := poolConfig.ConnConfig.DialFunc
	poolConfig.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !isUp.Swap(true) {
			return nil, syscall.ECONNREFUSED
		}
		return dial(ctx, network, address)
	}
	pool, err := pgxpool.NewWithConfig(t.Context(), poolConfig)
	require.NoError(t, err)
	defer pool.Close()

	require.ErrorIs(t, waitForDatabase(t.Context(), pool, -time.Second, log), syscall.ECONNREFUSED)
	isUp.Store(false)
	require.NoError(t, waitForDatabase(t.Context(), pool, time.Hour, log))

	wrongURL, err := url.Parse(address)
	require.NoError(t, err)
	wrongURL.User = url.UserPassword(wrongURL.User.Username(), "mistyped")
	rejectedPool, err := pgxpool.New(t.Context(), wrongURL.String())
	require.NoError(t, err)
	defer rejectedPool.Close()
	require.ErrorContains(t, waitForDatabase(t.Context(), rejectedPool, time.Hour, log), "check TERRACE_DATABASE_URL")
}
