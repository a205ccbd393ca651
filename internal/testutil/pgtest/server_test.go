package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestNewDatabase_IsMigratedAndIsolated(t *testing.T) {
	t.Parallel()
	countTables := func(databaseURL string) (count int) {
		row := pgtest.Connect(t, databaseURL).QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_user_tables")
		require.NoError(t, row.Scan(&count))
		return count
	}
	firstURL := pgtest.NewDatabase(t)
	tableCount := countTables(firstURL)
	_, err := pgtest.Connect(t, firstURL).Exec(t.Context(), "CREATE TABLE one_more ()")
	require.NoError(t, err)

	assert.Positive(t, tableCount)
	assert.Equal(t, tableCount, countTables(pgtest.NewDatabase(t)))
	assert.Zero(t, countTables(pgtest.NewEmptyDatabase(t)))
}
