package pgtest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/pgtest"
)

func TestRestart_KeepsURLAndData(t *testing.T) {
	t.Parallel()
	server := pgtest.StartDedicated(t)
	databaseURL := server.NewDatabase(t)
	_, err := pgtest.Connect(t, databaseURL).Exec(t.Context(), "CREATE TABLE sample AS SELECT 'naïve' AS value")
	require.NoError(t, err)

	server.Restart(t)

	var actual string
	require.NoError(t, pgtest.Connect(t, databaseURL).QueryRow(t.Context(), "SELECT value FROM sample").Scan(&actual))
	assert.Equal(t, "naïve", actual)
}
