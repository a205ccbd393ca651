// Package store persists all of Terrace's state in PostgreSQL, through the named queries in queries/. Data that may
// contain a secret is encrypted before it is stored.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
	"terrace/internal/tfplan"
)

// ErrNotFound means that there is no such row.
var ErrNotFound = errors.New("not found")

// Store is the database, with one field for each kind of data. It is safe for concurrent use.
type Store struct {
	*database

	Repos        Repos
	PullRequests PullRequests
	Inbox        Inbox
	Outbox       Outbox
	Tasks        Tasks
	Runs         Runs
	Jobs         Jobs
	Artifacts    Artifacts
	Logs         Logs
	Locks        Locks
	Audit        Audit
	Freezes      Freezes
	Sessions     Sessions
	Keys         Keys
	Retention    Retention
}

// database is the connection pool and the keys, which all parts of a Store share.
type database struct {
	pool      *pgxpool.Pool
	queries   *query.Queries
	jobs      *river.Client[pgx.Tx]
	keys      *encryption.Keyring
	digestKey tfplan.HashKey
}

const (
	analysisCacheSize = 128
	digestKeyContext  = "digest key"
)

// Open returns the store of a migrated database. It fails if keys cannot decrypt the database's digest key.
func Open(ctx context.Context, pool *pgxpool.Pool, keys *encryption.Keyring, serverInfo pullrequest.ServerInfo) (*Store, error) {
	db := &database{pool: pool, queries: query.New(pool), keys: keys}
	var err error
	db.jobs, err = Jobs{db}.NewClient(&river.Config{Logger: slog.New(slog.DiscardHandler), FetchCooldown: river.FetchCooldownMin})
	if err != nil {
		return nil, err
	}
	analysisCache, err := lru.New[int64, *pullrequest.Analysis](analysisCacheSize)
	if err != nil {
		return nil, fmt.Errorf("create the analysis cache: %w", err)
	}

	ciphertext, err := keys.Encrypt([]byte(rand.Text()+rand.Text()), digestKeyContext)
	if err != nil {
		return nil, err
	}
	if ciphertext, err = db.queries.EnsureDigestKey(ctx, query.EnsureDigestKeyParams{KeyID: db.keyID(), Ciphertext: ciphertext}); err != nil {
		return nil, err
	}
	if db.digestKey, err = keys.Decrypt(ciphertext, digestKeyContext); err != nil {
		return nil, fmt.Errorf("the encryption key is not the one that this database was written with: %w", err)
	}
	return &Store{
		database: db, PullRequests: PullRequests{database: db, serverInfo: serverInfo, analysisCache: analysisCache},
		Repos: Repos{db}, Inbox: Inbox{db}, Outbox: Outbox{db}, Tasks: Tasks{db}, Runs: Runs{db}, Jobs: Jobs{db}, Artifacts: Artifacts{db},
		Logs: Logs{db}, Locks: Locks{db}, Audit: Audit{db}, Freezes: Freezes{db}, Sessions: Sessions{db}, Keys: Keys{db},
		Retention: Retention{db},
	}, nil
}

// Ping returns an error if the database is unreachable.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.pool.Ping(ctx); err != nil {
		return fmt.Errorf("ping the database: %w", err)
	}
	return nil
}

// ServerInfo returns the server's public URL and command prefix.
func (s *Store) ServerInfo() pullrequest.ServerInfo { return s.PullRequests.serverInfo }

func (s *database) keyID() string { return string(s.keys.KeyID()) }

func (s *database) withTx(ctx context.Context, operation func(tx pgx.Tx, queries *query.Queries) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return operation(tx, s.queries.WithTx(tx)) })
}

func mapNotFound(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return err
}

func convertSeconds(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second))
}

func convertIDs[T ~int64](ids []T) []int64 {
	keys := make([]int64, len(ids))
	for i, id := range ids {
		keys[i] = int64(id)
	}
	return keys
}

// sanitizeText replaces invalid UTF-8 and NUL bytes, which a text column rejects.
func sanitizeText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
