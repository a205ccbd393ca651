package atlantis_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"terrace/internal/atlantis"
	"terrace/internal/config/serverrules"
)

var update = flag.Bool("update", false, "rewrite the last file of each case")

func TestMigrate(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"testdata/terragrunt.txtar", "testdata/roots.txtar"} {
		archive, err := txtar.ParseFile(name)
		require.NoError(t, err)
		repository, err := txtar.FS(archive)
		require.NoError(t, err)
		readSource := func(name string) atlantis.Source {
			data, _ := fs.ReadFile(repository, name)
			return atlantis.Source{Name: name, Data: data}
		}
		result, err := atlantis.Migrate(repository, readSource("atlantis.yaml"), readSource("repos.yaml"))
		require.NoError(t, err)

		actual := fmt.Appendf(nil, "# terrace.yaml\n%s# rules\n%s", result.RepoFile, result.RulesFile)
		for _, note := range result.Notes {
			actual = fmt.Appendf(actual, "%s %s\n", map[bool]string{true: "needless", false: "to do"}[note.Informational], note)
		}
		expected := &archive.Files[len(archive.Files)-1]
		if *update {
			expected.Data = actual
			require.NoError(t, os.WriteFile(name, txtar.Format(archive), 0o644))
		}
		assert.Equal(t, string(expected.Data), string(actual))
		assert.NotContains(t, string(actual), "hunter2")

		rulesFile := filepath.Join(t.TempDir(), "rules.yaml")
		require.NoError(t, os.WriteFile(rulesFile, result.RulesFile, 0o644))
		_, err = serverrules.Load(rulesFile)
		assert.NoError(t, err)
	}
}

func TestMigrate_ErrorIncludesLine(t *testing.T) {
	t.Parallel()
	source := atlantis.Source{Name: "atlantis.yaml", Data: []byte("version: 3\nprojects: none")}
	_, err := atlantis.Migrate(fstest.MapFS{}, source, atlantis.Source{})
	assert.ErrorContains(t, err, "atlantis.yaml:2:")
}
