package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
)

func TestSensitiveOutput_IsRedacted(t *testing.T) {
	t.Parallel()
	// No file contains the passwords, so text that quotes the repository cannot contain them.
	const firstPassword, secondPassword = "DROWSSAP-TSRIF", "DROWSSAP-DNOCES"
	vault := inlineUnit{name: "vault", inputs: `seed = "first-password"`, module: `
variable "seed" { type = string }
output "password" {
  value     = upper(strrev(var.seed))
  sensitive = true
}`}
	unmarkedUnit := newPassthroughUnit("unmarked", "vault", "password")
	unmarkedUnit.module = `
variable "in" { type = string }
resource "terraform_data" "login" { input = base64encode(var.in) }
output "out" { value = base64encode(var.in) }`
	markedUnit := newPassthroughUnit("marked", "vault", "password")
	markedUnit.inputs += "\ndir = get_terragrunt_dir()"
	markedUnit.module = `
variable "in" { sensitive = true }
variable "dir" { type = string }
resource "terraform_data" "login" { input = var.in }
resource "terraform_data" "note" { input = ["in plain sight", var.dir] }`

	env := testenv.New(t, testenv.Options{})
	var prs []*testenv.PullRequest
	openPR := func(files forgetest.Files) *testenv.PullRequest {
		prs = append(prs, env.OpenPullRequest(files))
		return prs[len(prs)-1]
	}
	pr := openPR(renderUnits(vault, unmarkedUnit, markedUnit, newPassthroughUnit("transitive", "unmarked", "out")))
	comment := pr.WaitForPlanSuccess()
	assert.Regexp(t, "unmarked.*transitive.*values are redacted.*set `sensitive = true` on the variable `in`", comment)
	assert.Contains(t, comment, "terraform_data.login")
	assert.Contains(t, comment, "in plain sight")
	assert.NotContains(t, comment, env.DataDir)
	comments := []string{comment}
	pr.Approve()
	pr.Apply()

	pr.Push(renderUnits(vault.withInputs(`seed = "second-password"`)))
	comments = append(comments, pr.WaitForPlanSuccess())
	pr.Approve()
	pr.Apply()
	encodeBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	require.Equal(t, encodeBase64(secondPassword), env.GetOutput(getUnitPath("transitive"), "out"))
	pr.Merge()

	// The code no longer contains a secret, but the states still do.
	vault.module = `output "other" { value = 1 }`
	unmarkedUnit.upstreams, unmarkedUnit.inputs = nil, `in = "none"`
	markedUnit.upstreams, markedUnit.inputs = nil, "in = \"unset\"\ndir = \".\""
	openPR(renderUnits(vault, unmarkedUnit, markedUnit)).WaitForPlanSuccess()

	for _, pr := range prs {
		comments = append(append(comments, pr.GetComment()), pr.ListReplies()...)
	}
	logs, runOutputs := env.ReadRunOutputs()
	runOutputsJSON, err := json.Marshal(runOutputs)
	require.NoError(t, err)
	dump := env.DumpDatabase()
	require.Contains(t, logs, "in plain sight")
	require.Contains(t, dump, getUnitPath("transitive"))
	for location, text := range map[string]string{
		"comments": strings.Join(comments, "\n"), "the runs' logs": logs, "web UI": string(runOutputsJSON), "the database": dump, "the server's log": env.Server.ReadLog(),
	} {
		for _, secret := range []string{firstPassword, secondPassword, encodeBase64(firstPassword), encodeBase64(secondPassword)} {
			assert.Empty(t, findLinesContaining(text, secret), "in %s", location)
		}
	}
	assert.Empty(t, findLinesContaining(logs+string(runOutputsJSON), env.DataDir))
}

const (
	remotePassword = "DROWSSAP-ETOMER"
	vaultHost      = `output "host" { value = "vault.internal" }`
	vaultPassword  = `
output "password" {
  value     = upper(strrev("remote-password"))
  sensitive = true
}`
)

func newRemoteVault(t *testing.T, module string) inlineUnit {
	t.Helper()
	return inlineUnit{name: "vault", blocks: fmt.Sprintf("terraform {\n  source = %q\n}\n", serveRemoteSource(t, "vault.tf", module))}
}

func newEncodingUnit(name string) inlineUnit {
	return newPassthroughUnit(name, "vault", "password").withInputs("in = base64encode(dependency.vault.outputs.password)")
}

func newIndependentUnit(name string) inlineUnit {
	return inlineUnit{name: name, inputs: `in = "none"`, module: passthroughModule}
}

func assertRemotePasswordRedacted(t *testing.T, env *testenv.Env, comments ...string) {
	t.Helper()
	logs, runOutputs := env.ReadRunOutputs()
	runOutputsJSON, err := json.Marshal(runOutputs)
	require.NoError(t, err)
	for location, text := range map[string]string{"comments": strings.Join(comments, "\n"), "logs": logs, "web UI": string(runOutputsJSON)} {
		assert.Empty(t, findLinesContaining(text, remotePassword), "in %s", location)
		assert.Empty(t, findLinesContaining(text, base64.StdEncoding.EncodeToString([]byte(remotePassword))), "in %s", location)
	}
}

// Nothing in the repository marks the vault's output as sensitive, and no plan requests it.
func TestSensitiveOutput_RedactedFromRemoteModule(t *testing.T) {
	t.Parallel()
	encodedPassword := base64.StdEncoding.EncodeToString([]byte(remotePassword))
	vault := newRemoteVault(t, vaultHost+vaultPassword)
	env := testenv.New(t, testenv.Options{Files: renderUnits(vault, newEncodingUnit("middle"), newEncodingUnit("detached"), newPassthroughUnit("nonsecret", "vault", "host"))})
	env.ApplyDirectly(nil, getUnitPath("vault"), getUnitPath("middle"), getUnitPath("detached"), getUnitPath("nonsecret"))
	require.Equal(t, encodedPassword, env.GetOutput(getUnitPath("middle"), "out"))

	pr := env.OpenPullRequest(renderUnits(newPassthroughUnit("indirect", "middle", "out"), newPassthroughUnit("open", "nonsecret", "out"), newIndependentUnit("detached")))
	comment := pr.WaitForPlanSuccess()
	assert.Contains(t, comment, "vault.internal", "values not derived from the secret are shown")
	pr.Approve()
	pr.Apply()
	require.Equal(t, encodedPassword, env.GetOutput(getUnitPath("indirect"), "out"))
	pr.Merge()

	// With the vault removed from the code, its outputs cannot be queried.
	files := renderUnits(newIndependentUnit("middle"), newIndependentUnit("nonsecret"))
	removalPR := env.OpenPullRequestWith(forgetest.Change{Files: files, Delete: slices.Collect(maps.Keys(renderUnits(vault)))}, forgetest.PullRequestSpec{})
	assert.Contains(t, removalPR.WaitForPlanSuccess(), "values are redacted")
	assertRemotePasswordRedacted(t, env, comment, pr.GetComment(), removalPR.GetComment())
}

// After the vault is applied, its state no longer shows that the dependent's state contains a secret.
func TestSensitiveOutput_RedactedAfterRemovalFromRemoteModule(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Files: renderUnits(newRemoteVault(t, vaultHost+vaultPassword), newEncodingUnit("detached"))})
	env.ApplyDirectly(nil, getUnitPath("vault"), getUnitPath("detached"))

	pr := env.OpenPullRequest(renderUnits(newRemoteVault(t, vaultHost), newIndependentUnit("detached")))
	firstComment := pr.WaitForPlanSuccess()
	pr.Approve()
	pr.RunCommand("terrace apply -d " + getUnitPath("vault"))
	require.NotContains(t, env.Backend.Outputs(getUnitPath("vault")), "password")

	pr.Push(renderUnits(newIndependentUnit("detached").withInputs(`in = "edited"`)))
	assertRemotePasswordRedacted(t, env, firstComment, pr.WaitForPlanSuccess())
}

func findLinesContaining(text, substring string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if index := strings.Index(line, substring); index >= 0 {
			lines = append(lines, line[max(0, index-80):index+len(substring)])
		}
	}
	return lines
}
