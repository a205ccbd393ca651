package testenv

import (
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
)

// QueryColumn runs a single-column query on the server's database, and returns the values as text.
func (e *Env) QueryColumn(sql string, args ...any) []string {
	e.TB.Helper()
	return queryColumn[string](e, sql, args...)
}

func queryColumn[T any](e *Env, sql string, args ...any) []T {
	e.TB.Helper()
	conn, err := pgx.Connect(e.TB.Context(), e.DatabaseURL)
	require.NoError(e.TB, err)
	defer conn.Close(e.TB.Context())
	rows, err := conn.Query(e.TB.Context(), sql, args...)
	require.NoError(e.TB, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	require.NoError(e.TB, err)
	return values
}

// DumpDatabase returns every row of every table, as readable without the encryption key.
func (e *Env) DumpDatabase() string {
	e.TB.Helper()
	var rows []string
	for _, table := range e.QueryColumn("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()") {
		rows = append(rows, e.QueryColumn("SELECT $1::text || ' ' || to_json(t)::text FROM "+table+" t", table)...)
	}
	return strings.Join(rows, "\n")
}

// ReadRunOutputs returns the decrypted logs of all runs, and the run output that the web UI displays.
func (e *Env) ReadRunOutputs() (logs string, displays pullrequest.RunOutputs) {
	e.TB.Helper()
	ctx := e.TB.Context()
	pool, err := pgxpool.New(ctx, e.DatabaseURL)
	require.NoError(e.TB, err)
	defer pool.Close()
	keys, err := encryption.Parse(EncryptionKey)
	require.NoError(e.TB, err)
	db, err := store.Open(ctx, pool, keys, pullrequest.ServerInfo{})
	require.NoError(e.TB, err)

	runs := queryColumn[rollout.RunID](e, "SELECT id FROM runs ORDER BY id")
	var logText strings.Builder
	for _, run := range runs {
		text, _, err := db.Logs.Read(ctx, run, 0)
		require.NoError(e.TB, err)
		logText.Write(text)
	}
	displays, err = db.Artifacts.LoadRunOutputs(ctx, runs)
	require.NoError(e.TB, err)
	return logText.String(), displays
}
