package locks_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terrace/internal/unit"
	"terrace/locks"
)

// runContention makes each pull request concurrently claim up to three units and release them once acquired. It hangs
// if a pull request starves or misses a notification.
func runContention(tb testing.TB, r repoFixture, pullRequestCount, unitCount int) (reconcileCount int64) {
	tb.Helper()
	wakeups := make([]chan struct{}, pullRequestCount+1)
	for n := range wakeups {
		wakeups[n] = make(chan struct{}, 1)
	}
	var count atomic.Int64
	reconcile := func(n int, claim locks.Claim) (bool, error) {
		count.Add(1)
		status, err := r.tryReconcile(n, claim)
		for _, id := range status.ChangedIDs {
			select {
			case wakeups[id%1000] <- struct{}{}:
			default:
			}
		}
		return status.Complete, err
	}

	var inUse sync.Map
	var firstAttempts sync.WaitGroup
	firstAttempts.Add(pullRequestCount)
	var group errgroup.Group
	random := rand.New(rand.NewPCG(1, 1))
	for n := 1; n <= pullRequestCount; n++ {
		var claim locks.Claim
		for _, i := range random.Perm(unitCount)[:1+random.IntN(3)] {
			claim.Units = append(claim.Units, unit.ID(fmt.Sprint("u", i)))
		}
		group.Go(func() error {
			complete, err := reconcile(n, claim)
			firstAttempts.Done()
			for ; err == nil && !complete; complete, err = reconcile(n, claim) {
				<-wakeups[n]
			}
			for _, unitID := range claim.Units {
				if otherHolder, isInUse := inUse.LoadOrStore(unitID, n); isInUse || err != nil {
					tb.Errorf("pull request %d holds %s concurrently with %v (error: %v)", n, unitID, otherHolder, err)
				}
			}
			firstAttempts.Wait()
			for _, unitID := range claim.Units {
				inUse.Delete(unitID)
			}
			_, err = reconcile(n, locks.Claim{})
			return err
		})
	}
	require.NoError(tb, group.Wait())
	require.Empty(tb, r.listLocks())
	return count.Load()
}

func TestReconcile_NoStarvationUnderContention(t *testing.T) {
	t.Parallel()
	runContention(t, newRepoFixture(t, 30), 30, 8)
}

func BenchmarkContention(b *testing.B) {
	r := newRepoFixture(b, 200)
	for b.Loop() {
		b.ReportMetric(float64(runContention(b, r, 200, 50)), "reconciles/op")
	}
}
