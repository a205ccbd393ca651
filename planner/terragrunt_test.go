package planner_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/internal/unit"
	"terrace/planner"
)

func readTree(tb testing.TB, name string) fileTree {
	tb.Helper()
	content, err := os.ReadFile(name)
	require.NoError(tb, err)
	return parseTree(string(content))
}

// runTerragrunt runs the Terragrunt binary in dir and returns its standard output.
func runTerragrunt(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), testtools.FindProgram(tb, "terragrunt"), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_TF_FORWARD_STDOUT=true", "TG_TF_PATH="+testtools.FindProgram(tb, "tofu"))
	out, err := cmd.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		require.NoError(tb, err, string(exitErr.Stderr))
	}
	require.NoError(tb, err)
	return string(out)
}

func TestFunctions_MatchTerragrunt(t *testing.T) {
	t.Parallel()
	files, repo := readTree(t, "testdata/functions.txtar"), newRepo(t)
	root, err := filepath.EvalSymlinks(repo.Dir)
	require.NoError(t, err)
	require.NoError(t, testrepo.WriteFiles(root, files))
	var renderedConfig struct {
		Dependency map[string]struct {
			Mocks map[string]json.RawMessage `json:"mock_outputs"`
		} `json:"dependency"`
	}
	require.NoError(t, json.Unmarshal([]byte(runTerragrunt(t, filepath.Join(root, "live", "app"), "render", "--json")), &renderedConfig))

	inventory, err := planner.New(planner.Options{Root: root}).BuildInventory(t.Context(), repo, commitTrees(t, repo, files)[0])
	require.NoError(t, err)
	app := describeUnit(t, inventory, "live/app")
	assert.Empty(t, app.Problems)
	assert.Empty(t, app.Warnings)
	require.NotEmpty(t, renderedConfig.Dependency["up"].Mocks)
	for name, expected := range renderedConfig.Dependency["up"].Mocks {
		assert.JSONEq(t, string(expected), string(app.Dependencies[0].Mocks[name]), name)
	}
}

func TestFeatureFlag_ScopeDependsOnTerragruntVersion(t *testing.T) {
	t.Parallel()
	_, base, _ := loadCase(t, "testdata/affected/feature-in-every-file.txtar")
	base = base.override("sizes/large.txt", "the-large-size", "sizes/small.txt", "the-small-size")
	root := t.TempDir()
	require.NoError(t, testrepo.WriteFiles(root, base))
	_, err := forgetest.NewGitRepo(root).Run(t.Context(), "init")
	require.NoError(t, err)
	sizesByPin := map[string][]string{"1.0.6": {"sizes/large.txt"}, "1.2.4": {"sizes/small.txt"}, "": {"sizes/large.txt", "sizes/small.txt"}}
	for _, path := range []unit.ID{"own", "reads-with-own", "second-include"} {
		assert.Contains(t, runTerragrunt(t, filepath.Join(root, string(path)), "plan"), "the-small-size", path)
		for pin, expected := range sizesByPin {
			reads := buildInventory(t, base.override(".terragrunt-version", pin), nil).ListReadFiles(path)
			actual := slices.DeleteFunc(reads, func(name string) bool { return !strings.HasPrefix(name, "sizes/") })
			assert.Equal(t, expected, actual, "%s with pin %q", path, pin)
		}
	}
}

func TestExperimentalFeatures_AgreeWithTerragrunt(t *testing.T) {
	t.Parallel()
	files, repo := readTree(t, "testdata/features.txtar"), newRepo(t)
	root, err := filepath.EvalSymlinks(repo.Dir)
	require.NoError(t, err)
	require.NoError(t, testrepo.WriteFiles(root, files))
	var experiments []string
	for _, name := range []string{"values-block", "path-variable", "commands-variable", "slash-fns"} {
		experiments = append(experiments, "--experiment="+name)
	}
	runTerragrunt(t, filepath.Join(root, "stack"), append([]string{"stack", "generate"}, experiments...)...)
	inventory, err := planner.New(planner.Options{Root: root}).BuildInventory(t.Context(), repo, commitTrees(t, repo, files)[0])
	require.NoError(t, err)
	require.Equal(t, []unit.ID{"live/app", "stack/.terragrunt-stack/app", "up"}, inventory.ListUnitIDs())

	for _, path := range inventory.ListUnitIDs()[:2] {
		var renderedConfig struct {
			Dependency map[string]struct {
				Mocks json.RawMessage `json:"mock_outputs"`
			} `json:"dependency"`
		}
		output := runTerragrunt(t, filepath.Join(root, string(path)), append([]string{"render", "--json"}, experiments...)...)
		require.NoError(t, json.Unmarshal([]byte(output), &renderedConfig))
		app := describeUnit(t, inventory, path)
		assert.Empty(t, app.Problems, path)
		assert.Empty(t, app.Warnings, path)
		actual, err := json.Marshal(app.Dependencies[0].Mocks)
		require.NoError(t, err)
		assert.JSONEq(t, string(renderedConfig.Dependency["up"].Mocks), string(actual), path)
	}
}
