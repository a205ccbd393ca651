package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"terrace/internal/config"
	"terrace/internal/embeddedpg"
	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/migrations"
)

// defaultMaxConns is the pool size unless the URL sets pool_max_conns.
const defaultMaxConns = 16

// startupTimeout is how long a server waits for its database. The chart's startup probe allows longer.
const startupTimeout = 3 * time.Minute

// Database is an open store and, if one is used, its embedded PostgreSQL.
type Database struct {
	*store.Store

	pool     *pgxpool.Pool
	embedded *embeddedpg.Server
}

func startDatabase(ctx context.Context, settings *config.Server, log *slog.Logger) (db *Database, err error) {
	db = &Database{}
	url := settings.DatabaseURL
	if url == "" {
		if db.embedded, err = embeddedpg.Start(ctx, settings.DataDir); err != nil {
			return nil, err
		}
		url = db.embedded.URL
	}
	prepare := func(ctx context.Context, pool *pgxpool.Pool) error {
		if err := waitForDatabase(ctx, pool, startupTimeout, log); err != nil {
			return err
		}
		return migrations.Up(ctx, pool)
	}
	if err := db.open(ctx, url, settings.Storage, newServerInfo(settings), settings.Lease.Duration, prepare); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// waitForDatabase pings pool until it responds or timeout expires, for a database that starts along with the server. It
// fails immediately if the database rejects the login.
func waitForDatabase(ctx context.Context, pool *pgxpool.Pool, timeout time.Duration, log *slog.Logger) error {
	const (
		pingTimeout          = 15 * time.Second
		retryDelay           = 2 * time.Second
		codeCannotConnectNow = "57P03"
	)
	for deadline := time.Now().Add(timeout); ; {
		pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := pool.Ping(pingCtx)
		cancel()
		if err == nil {
			return nil
		}
		if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code != codeCannotConnectNow || time.Now().After(deadline) {
			return fmt.Errorf("connect to the database (check TERRACE_DATABASE_URL): %w", err)
		}
		log.WarnContext(ctx, "waiting for the database", "error", err)
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the database: %w", ctx.Err())
		case <-time.After(retryDelay):
		}
	}
}

// Connect opens a server's database for an operator command. It neither starts nor migrates the database.
func Connect(ctx context.Context, storage config.Storage, serverInfo pullrequest.ServerInfo) (db *Database, err error) {
	url := storage.DatabaseURL
	if url == "" {
		if url, err = embeddedpg.FindURL(storage.DataDir); err != nil {
			return nil, err
		}
	}
	db = &Database{}
	if err := db.open(ctx, url, storage, serverInfo, time.Minute, migrations.Check); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// open connects to url, calls prepare and opens the store. PostgreSQL terminates transactions that are idle for
// leaseDuration; otherwise a suspended or unreachable process would keep its rows locked and block failover.
func (d *Database) open(
	ctx context.Context, url string, storage config.Storage, serverInfo pullrequest.ServerInfo, leaseDuration time.Duration,
	prepare func(context.Context, *pgxpool.Pool) error,
) error {
	keys, err := encryption.Load(storage.EncryptionKey, storage.DataDir)
	if err != nil {
		return err
	}
	poolConfig, err := pgxpool.ParseConfig(url)
	if err != nil {
		return fmt.Errorf("read TERRACE_DATABASE_URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		poolConfig.MaxConns = defaultMaxConns
	}
	poolConfig.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		if _, err := conn.Exec(ctx, fmt.Sprint("SET idle_in_transaction_session_timeout = ", leaseDuration.Milliseconds())); err != nil {
			return fmt.Errorf("set up a connection: %w", err)
		}
		return nil
	}
	if d.pool, err = pgxpool.NewWithConfig(ctx, poolConfig); err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	if err := prepare(ctx, d.pool); err != nil {
		return err
	}
	d.Store, err = store.Open(ctx, d.pool, keys, serverInfo)
	return err
}

// watchEmbedded returns an error if the embedded PostgreSQL exits, so that the supervisor restarts both it and the
// server.
func (d *Database) watchEmbedded(ctx context.Context) error {
	if d.embedded == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return nil
	case <-d.embedded.Exited():
		return errors.New("the embedded PostgreSQL has stopped: its log is in the data directory")
	}
}

// Close closes the connections, and stops the embedded PostgreSQL.
func (d *Database) Close() error {
	if d.pool != nil {
		d.pool.Close()
	}
	if d.embedded == nil {
		return nil
	}
	return d.embedded.Stop()
}
