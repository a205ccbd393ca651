package testenv

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testrepo"
)

// RunTerragrunt runs Terragrunt with args in unit, on a copy of the repository's files with edits applied.
func (e *Env) RunTerragrunt(edits forgetest.Files, unit string, args ...string) (string, error) {
	e.TB.Helper()
	dir := e.TB.TempDir()
	require.NoError(e.TB, testrepo.WriteFiles(dir, e.Files))
	require.NoError(e.TB, testrepo.WriteFiles(dir, edits))
	_, err := forgetest.NewGitRepo(dir).Run(e.TB.Context(), "init")
	require.NoError(e.TB, err)

	cmd := exec.CommandContext(e.TB.Context(), "terragrunt", args...)
	cmd.Dir = filepath.Join(dir, unit)
	cmd.Env = slices.Concat(os.Environ(), e.Server.Env, []string{"TG_NON_INTERACTIVE=true", "TERRAGRUNT_NON_INTERACTIVE=true", "GOGC=400"})
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// ApplyDirectly applies units in order, without Terrace.
func (e *Env) ApplyDirectly(edits forgetest.Files, units ...string) {
	e.TB.Helper()
	for _, unit := range units {
		output, err := e.RunTerragrunt(edits, unit, "apply", "-auto-approve", "-no-color")
		require.NoError(e.TB, err, output)
	}
}

// GetOutput returns the output name of the latest state of unit as text, or "" if it is absent.
func (e *Env) GetOutput(unit, name string) string {
	value, exists := e.Backend.Outputs(unit)[name]
	if text, isText := value.(string); isText || !exists {
		return text
	}
	encoded, err := json.Marshal(value)
	require.NoError(e.TB, err)
	return string(encoded)
}

// AssertStateNeverContained asserts that no version of any state contains any of texts.
func (e *Env) AssertStateNeverContained(texts ...string) {
	e.TB.Helper()
	for _, unit := range e.Backend.Writes() {
		for i, version := range e.Backend.Versions(unit) {
			for _, text := range texts {
				require.NotContains(e.TB, string(version), text, "version %d of the state of %s", i, unit)
			}
		}
	}
}

// ListWrittenUnits returns the units written after the first writeOffset writes, ordered by their first write.
func (e *Env) ListWrittenUnits(writeOffset int) []string {
	var units []string
	for _, unit := range e.Backend.Writes()[writeOffset:] {
		if !slices.Contains(units, unit) {
			units = append(units, unit)
		}
	}
	return units
}
