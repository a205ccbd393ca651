package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
)

// shortLeaseEnv is for tests that wait for a lease to expire. The values allow for a loaded machine.
var shortLeaseEnv = []string{"TERRACE_LEASE=10s", "TERRACE_GRACE_PERIOD=10s"}

// faultEnv has replicas with private disks, and units whose plans and applies can be blocked at a gate.
type faultEnv struct {
	*testenv.Env

	db *pgxpool.Pool
	// gateDir contains a file for each gate, with a line for each run that reached it.
	gateDir string
}

// newFaultEnv starts the replica named "first".
func newFaultEnv(tb testing.TB, options testenv.Options) *faultEnv {
	tb.Helper()
	gateDir := tb.TempDir()
	require.NoError(tb, os.Mkdir(filepath.Join(gateDir, "blocked"), 0o700))
	// A server does not stop while an apply is blocked.
	context.AfterFunc(tb.Context(), func() { _ = os.RemoveAll(filepath.Join(gateDir, "blocked")) })

	options.Omit = []string{"live/env1/network", "live/env1/database", "modules"}
	options.Env = slices.Concat([]string{"GATES=" + gateDir, "TERRACE_SANDBOX_WRITABLE=" + gateDir, "REPLICA=first"}, options.Env)
	if options.Command == nil {
		options.Command = testenv.BuildPrivateDiskCommand(tb, "")
	}
	env := testenv.New(tb, options)
	return &faultEnv{Env: env, db: pgtest.Connect(tb, env.DatabaseURL), gateDir: gateDir}
}

func getGatedUnitPath(name string) string { return "live/env1/" + name }

// newGatedUnits returns independent units, each with the gates "plan-NAME" and "apply-NAME".
func newGatedUnits(names ...string) forgetest.Files {
	const gateCommand = `"echo $REPLICA >>$GATES/%[1]s; while [ -e $GATES/blocked/%[1]s ]; do sleep 0.2; done"`
	files := forgetest.Files{}
	for _, name := range names {
		maps.Copy(files, forgetest.Files{
			getConfigPath(getGatedUnitPath(name)): fmt.Sprintf(`include "root" {
  path = find_in_parent_folders("root.hcl")
}
terraform {
  before_hook "gate" {
    commands = ["plan"]
    execute  = ["sh", "-c", `+gateCommand+`]
  }
}
`, "plan-"+name),
			getGatedUnitPath(name) + "/main.tf": fmt.Sprintf(`resource "terraform_data" "early" {}
resource "terraform_data" "late" {
  depends_on = [terraform_data.early]
  provisioner "local-exec" { command = `+gateCommand+` }
}
`, "apply-"+name),
		})
	}
	return files
}

// blockRuns blocks the runs that reach gates until release is called.
func (e *faultEnv) blockRuns(gates ...string) (release func()) {
	e.TB.Helper()
	for _, gate := range gates {
		require.NoError(e.TB, os.WriteFile(filepath.Join(e.gateDir, "blocked", gate), nil, 0o600))
	}
	return func() {
		for _, gate := range gates {
			require.NoError(e.TB, os.RemoveAll(filepath.Join(e.gateDir, "blocked", gate)))
		}
	}
}

// listGateArrivals returns the replica name of each run that reached gate.
func (e *faultEnv) listGateArrivals(gate string) []string {
	lines, _ := os.ReadFile(filepath.Join(e.gateDir, gate))
	return strings.Fields(string(lines))
}

// waitForGateArrival waits for run runNumber, counted from 1, to reach gate, and returns its replica name.
func (e *faultEnv) waitForGateArrival(gate string, runNumber int) string {
	e.TB.Helper()
	e.WaitUntil(fmt.Sprintf("run %d at %s", runNumber, gate), func() (bool, string) {
		return len(e.listGateArrivals(gate)) >= runNumber, fmt.Sprint(e.listGateArrivals(gate))
	})
	return e.listGateArrivals(gate)[runNumber-1]
}

// startBlockedApply approves and applies the planned pr, and returns while the apply of unit name is blocked.
func (e *faultEnv) startBlockedApply(pr *testenv.PullRequest, name string) (release func()) {
	e.TB.Helper()
	release = e.blockRuns("apply-" + name)
	pr.Approve()
	pr.PostComment(forgetest.Author, "terrace apply")
	e.waitForGateArrival("apply-"+name, 1)
	return release
}

// queryColumn runs a single-column query, and returns the values as text.
func (e *faultEnv) queryColumn(query string, args ...any) []string {
	e.TB.Helper()
	rows, _ := e.db.Query(e.TB.Context(), "SELECT value::text FROM ("+query+") AS found (value)", args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(e.TB, err)
	return values
}

// getLastApply returns the store and the ID of the latest apply run.
func (e *faultEnv) getLastApply() (*store.Store, rollout.RunID) {
	e.TB.Helper()
	keys, err := encryption.Parse(testenv.EncryptionKey)
	require.NoError(e.TB, err)
	db, err := store.Open(e.TB.Context(), e.db, keys, pullrequest.ServerInfo{})
	require.NoError(e.TB, err)
	var run rollout.RunID
	require.NoError(e.TB, e.db.QueryRow(e.TB.Context(), "SELECT max(id) FROM runs WHERE kind = 'apply'").Scan(&run))
	return db, run
}

func (e *faultEnv) waitUntilIdle() {
	e.WaitUntil("all pull request tasks to finish", func() (bool, string) {
		pendingIDs := e.queryColumn("SELECT pull_id FROM chores WHERE done < asked")
		return len(pendingIDs) == 0, fmt.Sprint(pendingIDs)
	})
}
