package analysis_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/testutil/apptest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/unit"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func listUnitIDs(state *pullrequest.State) (ids []unit.ID) {
	for _, affected := range state.Analysis.Units {
		ids = append(ids, affected.ID)
	}
	return ids
}

func TestAnalyze_ReadsRulesFromBaseBranch(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	files := apptest.ChangeUnits("app")
	files["terrace.yaml"] = "approvals: 3\n"
	pr := app.OpenPullRequest(files)
	assert.Equal(t, 1, app.LoadState(pr.ID).Analysis.Rules.Approvals)

	app.Push(forgetest.DefaultBranch, forgetest.Files{"terrace.yaml": files["terrace.yaml"]})
	assert.Equal(t, 3, app.Reconcile(pr.ID).Analysis.Rules.Approvals)
}

func TestAnalyze_InvalidRulesBlockOnlyPullRequestsWithUnits(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	app.Push(forgetest.DefaultBranch, forgetest.Files{"terrace.yaml": "approvals: many\n"})

	blocked := app.LoadState(app.OpenPullRequest(apptest.ChangeUnits("app")).ID)
	assert.Contains(t, fmt.Sprint(blocked.Analysis.Problems), "on the base branch")
	assert.Empty(t, blocked.Runs)
	fix := app.LoadState(app.OpenPullRequest(forgetest.Files{"terrace.yaml": "approvals: 2\n"}).ID)
	assert.Empty(t, fix.Analysis.Problems)
}

func TestAnalyze_MergeConflictIsProblem(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	app.Push(forgetest.DefaultBranch, apptest.ChangeUnits("app"))

	state := app.Reconcile(pr.ID)
	require.Len(t, state.Analysis.Problems, 1)
	assert.Equal(t, "app/main.tf", state.Analysis.Problems[0].File)
	assert.Empty(t, state.Runs)
}

func TestAnalyze_DriftCheckExcludesLockedUnits(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, "")
	pr := app.OpenPullRequest(apptest.ChangeUnits("app"))
	assert.Equal(t, []unit.ID{"app"}, listUnitIDs(app.LoadState(pr.ID)))

	check := app.Reconcile(app.EnsurePullRequest(pullrequest.DriftNumber))
	assert.Equal(t, []unit.ID{"dns"}, listUnitIDs(check))
	assert.Empty(t, check.Workflow.Locks.Held)
}
