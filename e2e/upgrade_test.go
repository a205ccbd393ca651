package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/render"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
)

const (
	storedPlanDump = "testdata/stored-plan.sql"
	// A plan contains absolute paths, so this directory must be the same on every machine.
	fixedMountDir = "/srv"
)

var dumpUnitFiles = forgetest.Files{
	"dns/terragrunt.hcl": "inputs = { zone = \"example.test\" }\n",
	"dns/main.tf": `terraform {
  backend "local" { path = "` + fixedMountDir + `/state/dns.tfstate" }
}
variable "zone" { type = string }
resource "terraform_data" "zone" { input = var.zone }
`,
}

func TestUpgrade_AppliesPlanFromFirstRelease(t *testing.T) {
	t.Parallel()
	env, forge := newDumpEnv(t, restoreDump(t, storedPlanDump))
	forge.DropDeliveries(true)
	pr := env.OpenPullRequest(dumpUnitFiles)
	const setCommentIDSQL = `UPDATE publications SET publication = jsonb_set(publication::jsonb, '{comment}', to_jsonb($1::bigint), false)`
	_, err := env.db.Exec(t.Context(), setCommentIDSQL, pr.PostComment(forgetest.Bot, render.CommentMarker))
	require.NoError(t, err)
	forge.DropDeliveries(false)
	pr.PostComment(forgetest.Author, "terrace help")
	pr.WaitForPlanSuccess()
	pr.WaitForReply(0)
	pr.Approve()
	pr.Apply()

	assert.Equal(t, []string{"plan succeeded", "apply succeeded 1"}, env.queryColumn("SELECT concat_ws(' ', kind, state, applies_plan) FROM runs ORDER BY id"))
	state, err := os.ReadFile(testenv.ResolveServerPath(env.Server, fixedMountDir, "state", "dns.tfstate"))
	require.NoError(t, err)
	assert.Contains(t, string(state), "example.test")
}

// newDumpEnv uses a fake forge, which assigns the same repository and pull request IDs every time.
func newDumpEnv(t *testing.T, url string) (*faultEnv, *fakegitlab.Server) {
	t.Helper()
	forge := testenv.StartGitLab(t, fakegitlab.Options{})
	env := testenv.New(t, testenv.Options{
		Forge: forge, DatabaseURL: url, Omit: []string{"live", "modules"}, Command: testenv.BuildPrivateDiskCommand(t, fixedMountDir),
		Env: []string{"TERRACE_DATA_DIR=" + fixedMountDir + "/terrace", "TERRACE_SANDBOX_WRITABLE=" + fixedMountDir + "/state"},
	})
	return &faultEnv{Env: env, db: pgtest.Connect(t, url)}, forge
}
