package locks_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/locks"
)

type holderMap = map[unit.ID]int

func TestReconcile_GrantsInQueueOrder(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 3)
	firstStatus := r.requestLocks(1, "a")
	require.True(t, firstStatus.Complete)

	secondStatus := r.requestLocks(2, "a b")
	assert.Empty(t, secondStatus.Held, "all or nothing")
	assert.Equal(t, holderMap{"a": 1}, secondStatus.Holders)
	assert.Equal(t, 1, secondStatus.QueuePosition)

	thirdStatus := r.requestLocks(3, "b")
	assert.Equal(t, []int{2}, thirdStatus.Ahead, "b is free, but acquiring it could starve the second pull request")
	assert.Equal(t, 2, thirdStatus.QueuePosition)

	assert.Equal(t, []int64{r.getPullRequestID(2)}, r.requestLocks(1, "").ChangedIDs)
	secondStatus = r.requestLocks(2, "a b")
	assert.True(t, secondStatus.Complete)
	assert.NotEqual(t, firstStatus.Held["a"], secondStatus.Held["a"])
	assert.Equal(t, []int64{r.getPullRequestID(3)}, secondStatus.ChangedIDs)

	reducedStatus := r.requestLocks(2, "a")
	assert.Equal(t, map[unit.ID]int64{"a": secondStatus.Held["a"]}, reducedStatus.Held)
	assert.True(t, r.requestLocks(3, "b").Complete)
}

func TestReconcile_HolderSkipsItsOwnWaiters(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 3)
	r.requestLocks(1, "a+")
	r.requestLocks(2, "a b")
	require.Equal(t, []int{2}, r.requestLocks(3, "b c").Ahead)
	assert.True(t, r.requestLocks(1, "a+ b c").Complete)
}

func TestReconcile_WaiterKeepsOnlyStartedUnits(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 2)
	r.requestLocks(1, "a+ b")
	r.requestLocks(2, "c")
	assert.Equal(t, []unit.ID{"a"}, slices.Collect(maps.Keys(r.requestLocks(1, "a+ b c").Held)))
}

func TestReconcile_ReportsDeadlockToBoth(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 3)
	r.requestLocks(1, "a+")
	r.requestLocks(2, "b+")
	assert.Empty(t, r.requestLocks(1, "a+ b").Deadlocked)

	secondStatus := r.requestLocks(2, "a b+")
	assert.Equal(t, []int{1}, secondStatus.Deadlocked)
	assert.Equal(t, []int64{r.getPullRequestID(1)}, secondStatus.ChangedIDs)
	assert.Equal(t, []int{2}, r.requestLocks(1, "a+ b").Deadlocked)
	assert.Empty(t, r.requestLocks(3, "a").Deadlocked)

	r.requestLocks(2, "")
	assert.True(t, r.requestLocks(1, "a+ b").Complete)
}

func TestReconcile_PreemptsIdleHolderUnlessStarted(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 4)
	r.requestLocks(1, "a b")
	r.requestLocks(2, "c+")
	r.requestLocks(3, "a")
	r.requestLocks(4, "c")
	r.setIdleHours(1, 23)
	assert.Empty(t, r.listGrantable())

	r.setIdleHours(1, 26)
	r.setIdleHours(2, 26)
	r.setIdleHours(3, 25)
	assert.Equal(t, []int64{r.getPullRequestID(3)}, r.listGrantable())
	assert.Equal(t, []int64{r.getPullRequestID(1)}, r.requestLocks(3, "a").ChangedIDs)
	preemptedStatus := r.requestLocks(1, "a b")
	assert.Empty(t, preemptedStatus.Held)
	assert.Equal(t, holderMap{"a": 3}, preemptedStatus.Holders, "the lock is not reacquired, although the new holder is also idle")
	assert.Equal(t, holderMap{"c": 2}, r.requestLocks(4, "c").Holders)
}

func TestReconcile_EmergencyPreemptsUnlessApplying(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 4)
	r.requestLocks(1, "a+ b! c")
	r.requestLocks(2, "a")
	assert.Equal(t, holderMap{"b": 1}, r.requestEmergencyLocks(3, "a b").Holders)

	assert.Contains(t, r.requestLocks(1, "a+ b+ c").ChangedIDs, r.getPullRequestID(3))
	assert.True(t, r.requestEmergencyLocks(3, "a b").Complete)
	assert.Empty(t, r.requestLocks(1, "a+ b+ c").Held)

	assert.True(t, r.requestEmergencyLocks(4, "a").Complete)
	assert.Equal(t, holderMap{"a": 4}, r.requestEmergencyLocks(3, "a b").Holders, "the later emergency wins")
}

func TestReconcile_UnlockKeepsApplyingUnit(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 2)
	before := r.requestLocks(1, "a! b+")
	after := r.reconcile(1, locks.Claim{Started: []unit.ID{"a", "b"}, Applying: []unit.ID{"a"}})
	assert.Equal(t, map[unit.ID]int64{"a": before.Held["a"]}, after.Held)
}

func TestList_SeparatesRepositories(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 3)
	otherRepo := r.addRepo(1)
	r.requestLocks(1, "a!")
	r.requestLocks(3, "a b")
	r.requestLocks(2, "a")
	require.True(t, otherRepo.requestLocks(1, "a").Complete)

	allLocks, err := locks.List(t.Context(), r.pool, locks.AllRepos)
	require.NoError(t, err)
	require.Len(t, allLocks, 3)
	assert.Equal(t, allLocks[:2], r.listLocks())
	assert.NotZero(t, allLocks[0].Since)
	allLocks[0].Since = time.Time{}
	assert.Equal(t, []locks.Lock{
		{RepoID: 1, Repo: "forge.test/acme/r1", Unit: "a", Holder: 1, Started: true, Applying: true, Queue: []int{3, 2}},
		{RepoID: 1, Repo: "forge.test/acme/r1", Unit: "b", Queue: []int{3}},
	}, allLocks[:2])
}

func TestSchema_RejectsSecondHolder(t *testing.T) {
	t.Parallel()
	r := newRepoFixture(t, 2)
	r.requestLocks(1, "a")
	r.requestLocks(2, "a")
	_, err := r.pool.Exec(t.Context(), `INSERT INTO locks (repo_id, unit, pull_id, token) VALUES ($1, 'a', $2, 9)`, r.id,
		r.getPullRequestID(2))
	assert.ErrorContains(t, err, "one_holder_for_each_unit")
}

func BenchmarkThousandUnits(b *testing.B) {
	r := newRepoFixture(b, 1)
	var claim locks.Claim
	for i := range 1000 {
		claim.Units = append(claim.Units, unit.ID(fmt.Sprintf("live/env%d/app%d", i/50, i)))
	}
	b.Run("acquire and release", func(b *testing.B) {
		for b.Loop() {
			r.reconcile(1, claim)
			r.requestLocks(1, "")
		}
	})
	r.reconcile(1, claim)
	b.Run("unchanged", func(b *testing.B) {
		for b.Loop() {
			r.reconcile(1, claim)
		}
	})
}
