// Package migrations embeds the database schema and migrates a database to it.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed *.sql
var files embed.FS

// NewerSchemaError means that a later release has migrated the database.
type NewerSchemaError struct {
	DatabaseVersion, BinaryVersion int64
}

func (e *NewerSchemaError) Error() string {
	return fmt.Sprintf("the database has schema version %d, and this release of Terrace knows only %d: "+
		"run the newer release, or restore the backup from before the upgrade", e.DatabaseVersion, e.BinaryVersion)
}

// Up applies the pending migrations. An advisory lock serializes concurrent replicas.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	pooledConn, err := pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("connect to the database: %w", err)
	}
	// Closing the connection releases the lock.
	lockConn := pooledConn.Hijack()
	defer lockConn.Close(context.WithoutCancel(ctx))
	if _, err := lockConn.Exec(ctx, "SELECT pg_advisory_lock(hashtext('terrace migrations'))"); err != nil {
		return fmt.Errorf("wait for other replicas to migrate: %w", err)
	}

	if err := migrateSchema(ctx, pool); err != nil {
		return err
	}
	queueMigrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = queueMigrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	return nil
}

func migrateSchema(ctx context.Context, pool *pgxpool.Pool) error {
	return withProvider(ctx, pool, func(provider *goose.Provider, _ bool) error {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("migrate the database: %w", err)
		}
		return nil
	})
}

// ErrSchemaOutdated means that no server of this release has migrated the database yet.
var ErrSchemaOutdated = errors.New("the database is not migrated to this release yet: start the server first")

// Check returns ErrSchemaOutdated or a NewerSchemaError unless the schema version matches this release's.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	return withProvider(ctx, pool, func(_ *goose.Provider, isOutdated bool) error {
		if isOutdated {
			return ErrSchemaOutdated
		}
		return nil
	})
}

func withProvider(ctx context.Context, pool *pgxpool.Pool, operation func(provider *goose.Provider, isOutdated bool) error) error {
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()

	provider, err := goose.NewProvider(goose.DialectPostgres, db, files)
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	currentVersion, latestVersion, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	if currentVersion > latestVersion {
		return &NewerSchemaError{DatabaseVersion: currentVersion, BinaryVersion: latestVersion}
	}
	return operation(provider, currentVersion < latestVersion)
}
