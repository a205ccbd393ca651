package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/servertest"
	"terrace/internal/testutil/testenv"
)

func TestReplicas_SharePullRequestAndRetainOnlyAudit(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{Env: []string{"TERRACE_PARALLELISM=1"}})
	replicas := []*servertest.Server{env.Server, env.StartServer(env.NewReplicaOptions("REPLICA=second")), env.StartServer(env.NewReplicaOptions("REPLICA=third"))}
	release := env.blockRuns("plan-a", "plan-b", "plan-c")
	pr := env.OpenPullRequest(newGatedUnits("a", "b", "c"))
	assert.ElementsMatch(t, []string{"first", "second", "third"}, []string{env.waitForGateArrival("plan-a", 1), env.waitForGateArrival("plan-b", 1), env.waitForGateArrival("plan-c", 1)})
	release()
	pr.WaitForPlanSuccess()

	for _, replica := range replicas {
		require.NoError(t, replica.Stop(t.Context()))
	}
	env.RestartServer("REPLICA=fourth", "TERRACE_RETENTION=1s", "TERRACE_SWEEP_INTERVAL=3s")
	pr.Approve()
	pr.Apply()
	for _, name := range []string{"a", "b", "c"} {
		assert.Len(t, env.listGateArrivals("plan-"+name), 1, "the stored plan was applied")
		assert.Equal(t, []string{"fourth"}, env.listGateArrivals("apply-"+name))
	}

	listCheckouts := func() []string {
		paths, err := filepath.Glob(testenv.ResolveServerPath(env.Server, env.DataDir, "checkouts", "in", "*"))
		require.NoError(t, err)
		return paths
	}
	require.DirExists(t, testenv.ResolveServerPath(env.Server, env.DataDir, "checkouts", "in"))
	pr.Merge()
	env.WaitUntil("the pull request to be pruned", func() (bool, string) {
		leftovers := slices.Concat(listCheckouts(), env.queryColumn(`SELECT 'pull' FROM pulls UNION SELECT 'run' FROM runs UNION SELECT 'log' FROM logs
			UNION SELECT 'blob' FROM blobs UNION SELECT 'lock' FROM locks UNION SELECT 'job' FROM river_job WHERE finalized_at IS NULL`))
		return len(leftovers) == 0, fmt.Sprint(leftovers)
	})
	assert.Equal(t, []string{"planned by author {}", "apply began by author {reviewer}", "applied by author {}"},
		env.queryColumn("SELECT action || ' by ' || actor || ' ' || approvers::text FROM audit WHERE unit = $1 AND head = $2 ORDER BY id", getGatedUnitPath("a"), pr.Head))
}

func TestScheduling_LargePullRequestDoesNotStarveSmall(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{Env: []string{"TERRACE_PARALLELISM=2"}})
	var names, gates []string
	for i := range 600 {
		names, gates = append(names, fmt.Sprintf("slow%03d", i)), append(gates, fmt.Sprintf("plan-slow%03d", i))
	}
	env.blockRuns(gates...)
	largePR := env.OpenPullRequest(newGatedUnits(names...))
	env.waitForGateArrival(gates[0], 1)

	smallPR := env.OpenPullRequest(newGatedUnits("quick"))
	smallPR.WaitForPlanSuccess()
	smallPR.Approve()
	smallPR.Apply()
	assert.Equal(t, []string{"32"}, env.queryColumn("SELECT count(*) FROM runs WHERE finished_at IS NULL"), "the rest of the 600 are not even queued")

	largePR.PostComment(forgetest.Author, "terrace cancel")
	env.WaitUntil("the large pull request's runs to end", func() (bool, string) {
		leftovers := env.queryColumn("SELECT unit FROM runs WHERE finished_at IS NULL")
		return len(leftovers) == 0, fmt.Sprint(leftovers)
	})
}

func TestReplicas_MigrateOnceAndRejectNewerSchema(t *testing.T) {
	t.Parallel()
	env := newFaultEnv(t, testenv.Options{})
	const versionsQuery = "SELECT version_id FROM goose_db_version ORDER BY id"
	expected := env.queryColumn(versionsQuery)

	emptyDatabaseURL := pgtest.NewEmptyDatabase(t)
	replicas := make([]*servertest.Server, 3)
	var group errgroup.Group
	for i := range replicas {
		options := env.NewReplicaOptions("TERRACE_DATABASE_URL=" + emptyDatabaseURL)
		group.Go(func() (err error) {
			replicas[i], err = servertest.Start(t.Context(), options)
			return err
		})
	}
	err := group.Wait()
	for _, replica := range replicas {
		if replica != nil {
			err = errors.Join(err, replica.Stop(t.Context()))
		}
	}
	require.NoError(t, err)
	env.db = pgtest.Connect(t, emptyDatabaseURL)
	assert.Equal(t, expected, env.queryColumn(versionsQuery))

	_, err = env.db.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
	require.NoError(t, err)
	_, err = servertest.Start(t.Context(), env.NewReplicaOptions("TERRACE_DATABASE_URL="+emptyDatabaseURL))
	require.ErrorContains(t, err, "exit status 1")
	require.ErrorContains(t, err, "the database has schema version 9999, and this release of Terrace knows only")
}
