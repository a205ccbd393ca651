package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMigrate_DoesNotOverwriteFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var out bytes.Buffer
	runMigrate := func(flags ...string) error {
		parser := kong.Must(&migrateCommand{}, kong.Writers(&out, &out))
		cli, err := parser.Parse(append([]string{"atlantis", "--dir", dir}, flags...))
		require.NoError(t, err)
		return cli.Run()
	}
	require.ErrorContains(t, runMigrate(), "there is no atlantis.yaml")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "atlantis.yaml"), []byte("automerge: true\nparallel_plan: true"), 0o644))
	require.NoError(t, runMigrate("--dry-run"))
	assert.Contains(t, out.String(), "Dropped as unnecessary:\n  - parallel_plan")
	assert.NoFileExists(t, filepath.Join(dir, "terrace.yaml"))

	require.NoError(t, runMigrate())
	content, err := os.ReadFile(filepath.Join(dir, "terrace.yaml"))
	require.NoError(t, err)
	assert.Equal(t, "automerge: true\n", string(content))
	assert.ErrorContains(t, runMigrate(), "already exists")
}
