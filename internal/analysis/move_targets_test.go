package analysis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/unit"
	"terrace/planner"
)

func TestFindMoveTargets_RequiresSharedState(t *testing.T) {
	t.Parallel()
	repo := git.Repo{Dir: t.TempDir()}
	runGit := func(args ...string) string {
		out, err := repo.Run(t.Context(), args...)
		require.NoError(t, err)
		return out
	}
	commitAll := func() gitid.Commit {
		runGit("add", "--all")
		runGit("-c", "user.name=T", "-c", "user.email=t@localhost", "commit", "--no-gpg-sign", "--message=change")
		return gitid.Commit(runGit("rev-parse", "HEAD"))
	}
	formatRootModule := func(state string) string {
		return "terraform {\n  backend \"http\" { address = \"https://state.test/" + state + "\" }\n}\n"
	}
	runGit("init", "--quiet")
	require.NoError(t, testrepo.WriteFiles(repo.Dir, map[string]string{
		"old/main.tf": formatRootModule("dns"), "gone/main.tf": formatRootModule("mail"),
	}))
	base := commitAll()
	runGit("mv", "old", "new")
	runGit("rm", "-r", "gone")
	prAnalysis, unitPlanner := &pullrequest.Analysis{Commit: commitAll()}, planner.New(planner.Options{})
	emptyBuilder := Builder{Planner: unitPlanner, Repo: git.Repo{Dir: t.TempDir()}}
	require.NoError(t, emptyBuilder.findMoveTargets(t.Context(), prAnalysis), "the repository is not read if no unit is removed")

	query := planner.Query{Base: base, Head: prAnalysis.Commit}
	require.NoError(t, Builder{Planner: unitPlanner, Repo: repo}.AddUnits(t.Context(), &pullrequest.State{}, query, prAnalysis))
	require.Len(t, prAnalysis.Sources, 2)
	assert.Equal(t, map[unit.ID]unit.ID{"old": "new"}, prAnalysis.MoveTargets)
}
