package worker

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/internal/testutil/apptest"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/pgtest"
	"terrace/vcs"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// newTestWorker returns a worker that cannot execute runs, and a pull request with a queued plan of the unit app.
func newTestWorker(t *testing.T) (*Worker, *apptest.App, apptest.PullRequest) {
	t.Helper()
	app := apptest.New(t, "")
	deps := Dependencies{Store: app.Store, Service: app.Service, Reconciler: app.Reconciler, Log: app.Log}
	return New(deps, Settings{DataDir: "/var/lib/terrace", LeaseDuration: time.Minute}), app, app.OpenPullRequest(apptest.ChangeUnits("app"))
}

func claimPlan(t *testing.T, app *apptest.App, pr apptest.PullRequest, leaseDuration time.Duration) *store.Lease {
	t.Helper()
	lease, err := app.Store.Runs.Claim(t.Context(), app.LoadState(pr.ID).Runs["app"].ID, 0, leaseDuration)
	require.NoError(t, err)
	return lease
}

func getRunState(t *testing.T, app *apptest.App, lease *store.Lease) store.RunState {
	t.Helper()
	run, err := app.Store.Runs.Get(t.Context(), lease.Run)
	require.NoError(t, err)
	return run.State
}

func TestFinish_RetriesAccordingToCause(t *testing.T) {
	t.Parallel()
	rateLimitErr := &vcs.RateLimitError{RetryAfter: time.Minute}
	for name, test := range map[string]struct {
		causes   []error
		expected store.RunState
	}{
		"an unexplained error is retried": {slices.Repeat([]error{assert.AnError}, maxAttempts-1), store.Queued},
		"attempts are limited":            {slices.Repeat([]error{assert.AnError}, maxAttempts), store.Failed},
		"a shutdown uses no attempt":      {append(slices.Repeat([]error{errShuttingDown}, maxAttempts), assert.AnError), store.Queued},
		"a preemption uses no attempt":    {append(slices.Repeat([]error{errPreempted}, maxAttempts), assert.AnError), store.Queued},
		"a rate limit uses no attempt":    {append(slices.Repeat([]error{rateLimitErr}, maxAttempts), assert.AnError), store.Queued},
		"a timeout is not retried":        {[]error{errTimedOut}, store.Failed},
		"a superseded run is cancelled":   {[]error{pullrequest.ErrSuperseded}, store.Cancelled},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, app, pr := newTestWorker(t)
			var lease *store.Lease
			for _, cause := range test.causes {
				lease = claimPlan(t, app, pr, time.Hour)
				_, err := w.newRunAttempt(lease).finish(t.Context(), cause)
				require.NoError(t, err)
			}
			assert.Equal(t, test.expected, getRunState(t, app, lease))
		})
	}
}

func TestRecoverLostRuns_RequeuesPlanAndRejectsLateResult(t *testing.T) {
	t.Parallel()
	w, app, pr := newTestWorker(t)
	expiredLease := claimPlan(t, app, pr, 0)
	require.NoError(t, w.recoverLostRuns(t.Context()))

	_, err := w.newRunAttempt(expiredLease).finish(t.Context(), errTimedOut)
	require.ErrorIs(t, err, store.ErrLeaseLost)
	assert.Equal(t, store.Queued, getRunState(t, app, expiredLease))
}

func TestBeginApply_FailsIfForgeIsUnavailable(t *testing.T) {
	t.Parallel()
	w, app, pr := newTestWorker(t)
	app.Forge.InjectFault(fakeforge.Fault{Match: "GET .*/reviews", Status: http.StatusUnprocessableEntity})

	require.ErrorIs(t, w.newRunAttempt(claimPlan(t, app, pr, time.Hour)).beginApply(t.Context()), errForgeUnavailable)
	assert.False(t, app.LoadState(pr.ID).Runs["app"].ApplyStarted)
}

func TestFinishTask_ReportsRepeatedFailuresWithoutDataDir(t *testing.T) {
	t.Parallel()
	w, app, pr := newTestWorker(t)
	for range failuresBeforeReport {
		require.Empty(t, app.LoadState(pr.ID).Workflow.SyncError)
		task := app.ClaimReconcile(pr.ID, time.Hour)
		require.NoError(t, w.finishTask(t.Context(), *task, errors.New("open /var/lib/terrace/mirrors:\nfailed"), false))
		app.ExecSQL("UPDATE chores SET busy_until = now()")
	}
	assert.Equal(t, "open …/mirrors: failed", app.LoadState(pr.ID).Workflow.SyncError)
	assert.Empty(t, app.Reconcile(pr.ID).Workflow.SyncError)
}

func TestStartLeaseRenewal_SurvivesOutageShorterThanLease(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := New(Dependencies{}, Settings{LeaseDuration: time.Minute})
		start := time.Now()
		leaseCtx, _, stop := w.startLeaseRenewal(t.Context(), func(context.Context) error {
			if time.Since(start) == 50*time.Second {
				return nil
			}
			return assert.AnError
		})
		defer stop()

		<-leaseCtx.Done()
		require.ErrorIs(t, context.Cause(leaseCtx), store.ErrLeaseLost)
		assert.Equal(t, 50*time.Second+time.Minute, time.Since(start), "the lease expires a minute after its only renewal")
	})
}
