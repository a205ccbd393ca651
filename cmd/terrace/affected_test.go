package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/testutil/testrepo"
)

const remoteSource = "terraform { source = \"tfr:///a/b/c\" }\n"

// newTwoUnitCheckout returns the directory of a checkout whose current branch is behind the default branch.
func newTwoUnitCheckout(t *testing.T) string {
	t.Helper()
	repo := git.Repo{Dir: filepath.Join(t.TempDir(), ".hidden", "a [b] c")}
	runGit := func(args ...string) {
		_, err := repo.Run(t.Context(), append([]string{"-c", "user.name=T", "-c", "user.email=t@localhost"}, args...)...)
		require.NoError(t, err)
	}
	require.NoError(t, testrepo.WriteFiles(repo.Dir, map[string]string{
		"net/terragrunt.hcl":  remoteSource + `inputs = { a = fileset(get_repo_root(), "*.yaml") }`,
		`a"pp/terragrunt.hcl`: remoteSource + `dependencies { paths = ["../net"] }`,
	}))
	runGit("init", "--initial-branch=main")
	runGit("add", "--all")
	runGit("commit", "--no-gpg-sign", "--message=first")
	runGit("branch", "topic")
	require.NoError(t, testrepo.WriteFiles(repo.Dir, map[string]string{"later/terragrunt.hcl": remoteSource}))
	runGit("add", "--all")
	runGit("commit", "--no-gpg-sign", "--message=second")
	runGit("switch", "topic")
	return repo.Dir
}

func TestAffected_ComparesWorkingTreeWithDefaultBranch(t *testing.T) {
	t.Parallel()
	dir := newTwoUnitCheckout(t)
	runAffected := func(command affectedCommand) (string, error) {
		var out strings.Builder
		err := command.run(t.Context(), filepath.Join(dir, "net"), &out, io.Discard)
		return out.String(), err
	}
	out, err := runAffected(affectedCommand{JSON: true})
	require.NoError(t, err)
	assert.JSONEq(t, `{"units": []}`, out)

	require.NoError(t, testrepo.WriteFiles(dir, map[string]string{"tags.yaml": "a: 1"}))
	out, err = runAffected(affectedCommand{JSON: true})
	require.NoError(t, err)
	assert.JSONEq(t, `{"units": [
		{"path": "net", "change": "direct", "layer": 0, "reasons": ["tags.yaml → net"]},
		{"path": "a\"pp", "change": "dependent", "layer": 1, "reasons": ["net → a\"pp"]}]}`, out)

	require.NoError(t, testrepo.WriteFiles(dir, map[string]string{"net/terragrunt.hcl": "\ninputs = {"}))
	out, err = runAffected(affectedCommand{})
	require.ErrorContains(t, err, "net cannot be planned: net/terragrunt.hcl:2: ")
	assert.Contains(t, out, "1      dependent  a\"pp  net → a\"pp\n")
}

func TestGraph_OutputFormats(t *testing.T) {
	t.Parallel()
	dir := newTwoUnitCheckout(t)
	runGraph := func(command graphCommand) string {
		var out strings.Builder
		require.NoError(t, command.run(t.Context(), dir, &out, io.Discard))
		return out.String()
	}
	assert.Equal(t, "a\"pp\n  depends on net\nnet\n", runGraph(graphCommand{}))
	assert.Equal(t, "flowchart LR\n  u1[\"a#34;pp\"]\n  u2[\"net\"]\n  u2 --> u1\n", runGraph(graphCommand{Mermaid: true}))
	assert.Contains(t, runGraph(graphCommand{DOT: true}), `"net" -> "a\"pp";`)
	assert.JSONEq(t, `{"units": [
		{"path": "a\"pp", "dependencies": ["net"], "reads": ["a\"pp/terragrunt.hcl"]},
		{"path": "net", "dependencies": [], "reads": ["net/terragrunt.hcl"]}]}`, runGraph(graphCommand{JSON: true}))
}

func TestOutput_EscapesRepositoryText(t *testing.T) {
	t.Parallel()
	const unitDir, escapedDir = "a\x1b[2J\r\n\t\u202e%%{b}", `a\x1b[2J\r\n\t\u202e%%{b}`
	dir := newTwoUnitCheckout(t)
	require.NoError(t, testrepo.WriteFiles(dir, map[string]string{
		unitDir + "/terragrunt.hcl":      remoteSource + `inputs = { a = file("\u001b"), b = {}.c }`,
		unitDir + "/b/terragrunt.hcl":    remoteSource + "dependencies { paths = [\"..\"] }\ninputs = { b = {}.c }",
		unitDir + "/.terragrunt-filters": "type=unit",
	}))
	var out strings.Builder
	err := (&affectedCommand{}).run(t.Context(), dir, &out, &out)
	require.ErrorContains(t, err, escapedDir+" cannot be planned: "+escapedDir+"/terragrunt.hcl:2: "+escapedDir+`/\x1b does not exist`)
	assert.Contains(t, out.String(), "warning: "+escapedDir+"/.terragrunt-filters:1: Terrace supports only")
	assert.Contains(t, out.String(), `attribute named "c"`)
	for _, command := range []graphCommand{{}, {DOT: true}} {
		require.NoError(t, command.run(t.Context(), dir, &out, &out))
	}
	var diagram strings.Builder
	require.NoError(t, (&graphCommand{Mermaid: true}).run(t.Context(), dir, &diagram, io.Discard))
	assert.NotContains(t, diagram.String(), "%%")
	assert.NotRegexp(t, `[\x1b\r\t\x{202e}]`, out.String()+diagram.String())
}
