// Package pgtest gives each test its own PostgreSQL database, cloned from a migrated template.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/embeddedpg"
	_ "terrace/internal/testutil/testtools" // Puts the pinned postgres on PATH.
	"terrace/migrations"
)

const templateDatabase = "migrated"

// Server is a PostgreSQL server with durability disabled. It stops when the test binary exits.
type Server struct {
	dir           string
	postgres      *embeddedpg.Server
	url           url.URL
	migrate       func() error
	databaseCount atomic.Int64
}

var (
	inMain            bool
	runningServer     *Server
	startSharedServer = sync.OnceValues(func() (*Server, error) {
		if !inMain {
			return nil, errors.New("call pgtest.Main from this package's TestMain")
		}
		var err error
		runningServer, err = startServer()
		return runningServer, err
	})
)

// Main runs a package's tests and exits. The shared server starts on first use.
func Main(m *testing.M) {
	os.Exit(Run(m))
}

// Run is like Main, but returns the exit code.
func Run(m *testing.M) int {
	inMain = true
	code := m.Run()
	if runningServer != nil {
		if err := runningServer.stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return code
}

// NewDatabase creates a migrated database that is dropped when the test ends, and returns its URL.
func NewDatabase(tb testing.TB) string {
	tb.Helper()
	return getSharedServer(tb).NewDatabase(tb)
}

// NewEmptyDatabase is like NewDatabase, but runs no migrations.
func NewEmptyDatabase(tb testing.TB) string {
	tb.Helper()
	return getSharedServer(tb).cloneDatabase(tb, "template0")
}

// NewPool returns a connection pool for a database created by NewDatabase.
func NewPool(tb testing.TB) *pgxpool.Pool {
	tb.Helper()
	return Connect(tb, NewDatabase(tb))
}

// Connect returns a connection pool for databaseURL that is closed when the test ends.
func Connect(tb testing.TB, databaseURL string) *pgxpool.Pool {
	tb.Helper()
	config, err := pgxpool.ParseConfig(databaseURL)
	require.NoError(tb, err)
	config.MaxConns = 16
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	require.NoError(tb, err)
	tb.Cleanup(pool.Close)
	return pool
}

// StartDedicated starts a server for one test, which may restart it without affecting other tests. It does not require
// Main.
func StartDedicated(tb testing.TB) *Server {
	tb.Helper()
	server, err := startServer()
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, server.stop()) })
	return server
}

// NewDatabase creates a migrated database on s, and returns its URL.
func (s *Server) NewDatabase(tb testing.TB) string {
	tb.Helper()
	require.NoError(tb, s.migrate())
	return s.cloneDatabase(tb, templateDatabase)
}

// Restart drops every connection, and returns when the server accepts connections at the same address.
func (s *Server) Restart(tb testing.TB) {
	tb.Helper()
	require.NoError(tb, s.postgres.Stop())
	// The setting overrides the port that Start picks, so s.url stays valid.
	postgres, err := embeddedpg.Start(tb.Context(), s.dir, append(listSettings(), "port="+s.url.Port())...)
	require.NoError(tb, err)
	s.postgres = postgres
}

func getSharedServer(tb testing.TB) *Server {
	tb.Helper()
	server, err := startSharedServer()
	require.NoError(tb, err)
	return server
}

func listSettings() []string {
	return []string{
		"fsync=off", "synchronous_commit=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0",
		"max_connections=400", "shared_buffers=64MB",
	}
}

func startServer() (*Server, error) {
	dir, err := os.MkdirTemp("", "pgtest-")
	if err != nil {
		return nil, err
	}
	instance, err := embeddedpg.Start(context.Background(), dir, listSettings()...)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	serverURL, _ := url.Parse(instance.URL) // The URL was formatted from a url.URL.
	s := &Server{dir: dir, postgres: instance, url: *serverURL}
	s.migrate = sync.OnceValue(s.createTemplate)
	return s, nil
}

func (s *Server) stop() error {
	return errors.Join(s.postgres.Stop(), os.RemoveAll(s.dir))
}

func (s *Server) createTemplate() error {
	if err := s.execSQL("CREATE DATABASE " + templateDatabase); err != nil {
		return err
	}
	pool, err := pgxpool.New(context.Background(), s.buildURL(templateDatabase))
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(context.Background(), pool)
}

func (s *Server) cloneDatabase(tb testing.TB, sourceTemplate string) string {
	tb.Helper()
	name := fmt.Sprint("test_", s.databaseCount.Add(1))
	require.NoError(tb, s.execSQL("CREATE DATABASE "+name+" TEMPLATE "+sourceTemplate))
	tb.Cleanup(func() { assert.NoError(tb, s.execSQL("DROP DATABASE "+name+" WITH (FORCE)")) })
	return s.buildURL(name)
}

func (s *Server) buildURL(database string) string {
	databaseURL := s.url
	databaseURL.Path = database
	return databaseURL.String()
}

func (s *Server) execSQL(sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.url.String())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
