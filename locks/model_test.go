package locks_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/locks"
)

const modelPullRequestCount = 5

// model behaves like the server: a pull request reconciles only when it acts or is notified. It checks the last status
// of each against the database.
type model struct {
	repoFixture

	random         *rand.Rand
	claims         map[int]locks.Claim
	lastStatuses   map[int]locks.Status
	pendingWakeups map[int]bool
	isIdle         map[int]bool
	seenTokens     map[string]bool
}

func TestReconcile_Model(t *testing.T) {
	t.Parallel()
	for seed := range uint64(modelSeedCount) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := model{
				repoFixture: newRepoFixture(t, modelPullRequestCount), random: rand.New(rand.NewPCG(seed, 1)),
				claims: map[int]locks.Claim{}, lastStatuses: map[int]locks.Status{},
				pendingWakeups: map[int]bool{}, isIdle: map[int]bool{}, seenTokens: map[string]bool{},
			}
			for step := range 150 {
				m.runRandomAction(1 + m.random.IntN(modelPullRequestCount))
				if step%4 == 0 {
					m.runUntilIdle()
					m.checkIdleInvariants()
				}
			}
			m.drainQueue()
		})
	}
}

func (m model) runRandomAction(n int) {
	claim := m.claims[n]
	switch action := m.random.IntN(12); {
	case action < 4: // A push.
		claim.Units = slices.Clone(claim.Started)
		for range 1 + m.random.IntN(3) {
			claim.Units = append(claim.Units, unit.ID(fmt.Sprint("u", m.random.IntN(6))))
		}
	case action < 7: // An apply starts, after the pull request has confirmed its locks.
		if m.reconcileAndCheck(n, claim); m.lastStatuses[n].Complete && len(claim.Units) > 0 {
			claim.Applying = []unit.ID{claim.Units[m.random.IntN(len(claim.Units))]}
			claim.Started = slices.Concat(claim.Started, claim.Applying)
		}
	case action < 9:
		claim.Applying = nil
	case action == 9: // An unlock.
		claim = locks.Claim{Units: claim.Applying, Started: claim.Applying, Applying: claim.Applying}
	case action == 10:
		claim.Emergency = !claim.Emergency
	default: // Time passes, which sends no notification.
		m.isIdle[n] = !m.isIdle[n]
		m.setIdleHours(n, map[bool]int{true: 25 + m.random.IntN(9)}[m.isIdle[n]])
		for other := range m.claims {
			m.pendingWakeups[other] = true
		}
	}
	m.reconcileAndCheck(n, claim)
}

// reconcileAndCheck reconciles pull request n and checks the invariants of every transaction.
func (m model) reconcileAndCheck(n int, claim locks.Claim) {
	before := m.listLocks()
	status := m.reconcile(n, claim)
	for unitID, token := range status.Held {
		key := fmt.Sprint(unitID, " ", token)
		require.True(m, m.lastStatuses[n].Held[unitID] == token || !m.seenTokens[key], "a token was reused")
		require.Contains(m, claim.Units, unitID)
		require.True(m, status.Complete || slices.Contains(claim.Started, unitID), "a waiting pull request holds %s", unitID)
		m.seenTokens[key] = true
	}
	for _, unitID := range claim.Units {
		require.True(m, !status.Complete || status.Held[unitID] != 0)
	}
	after := m.listHolders()
	for _, lock := range before {
		if lock.Holder != 0 && lock.Holder != n && after[lock.Unit] != lock.Holder {
			preemptedClaim := m.claims[lock.Holder]
			require.NotContains(m, preemptedClaim.Applying, lock.Unit)
			require.True(m, claim.Emergency || m.isIdle[lock.Holder] && len(preemptedClaim.Started) == 0, "%d preempted %d without priority", n,
				lock.Holder)
			require.Contains(m, status.ChangedIDs, m.getPullRequestID(lock.Holder))
		}
	}
	delete(m.pendingWakeups, n)
	for _, id := range status.ChangedIDs {
		m.pendingWakeups[int(id%1000)] = true
	}
	status.ChangedIDs = nil
	m.claims[n], m.lastStatuses[n] = claim, status
}

func (m model) listHolders() holderMap {
	holderByUnit := holderMap{}
	for _, lock := range m.listLocks() {
		holderByUnit[lock.Unit] = lock.Holder
	}
	return holderByUnit
}

func (m model) runUntilIdle() {
	for rounds := 0; len(m.pendingWakeups) > 0; rounds++ {
		require.Less(m, rounds, 10*modelPullRequestCount, "the pull requests notify each other endlessly")
		pendingNumbers := slices.Sorted(maps.Keys(m.pendingWakeups))
		n := pendingNumbers[m.random.IntN(len(pendingNumbers))]
		m.reconcileAndCheck(n, m.claims[n])
	}
}

func (m model) checkIdleInvariants() {
	require.Empty(m, m.listGrantable(), "a grantable pull request was not notified")
	holderByUnit := m.listHolders()
	for n, claim := range m.claims {
		lastStatus := m.lastStatuses[n]
		require.Equal(m, fmt.Sprint(lastStatus), fmt.Sprint(m.reconcile(n, claim)), "pull request %d was not notified of a change", n)
		for unitID := range lastStatus.Held {
			require.Equal(m, n, holderByUnit[unitID])
		}
		for unitID, holder := range lastStatus.Holders {
			require.Equal(m, holder, holderByUnit[unitID])
		}
		for _, ahead := range lastStatus.Ahead {
			require.False(m, m.isWaitingFor(ahead, n, map[int]bool{}), "%d queues behind %d, which waits on it", n, ahead)
		}
		for _, other := range lastStatus.Deadlocked {
			require.Contains(m, m.lastStatuses[other].Deadlocked, n)
			require.NotEmpty(m, claim.Started)
		}
	}
}

func (m model) isWaitingFor(from, target int, seen map[int]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	next := slices.AppendSeq(slices.Clone(m.lastStatuses[from].Ahead), maps.Values(m.lastStatuses[from].Holders))
	return slices.ContainsFunc(next, func(n int) bool { return n == target || m.isWaitingFor(n, target, seen) })
}

// drainQueue checks that every pull request acquires its locks or is reported deadlocked once those ahead of it merge.
func (m model) drainQueue() {
	for n := 1; n <= modelPullRequestCount; n++ {
		claim := m.claims[n]
		claim.Applying = nil
		m.reconcileAndCheck(n, claim)
	}
	for openNumbers := []int{1, 2, 3, 4, 5}; len(openNumbers) > 0; {
		m.runUntilIdle()
		i := slices.IndexFunc(openNumbers, func(n int) bool { return m.lastStatuses[n].Complete || len(m.lastStatuses[n].Deadlocked) > 0 })
		require.GreaterOrEqual(m, i, 0, "all pull requests wait, but no deadlock is reported")
		m.reconcileAndCheck(openNumbers[i], locks.Claim{})
		openNumbers = slices.Delete(openNumbers, i, i+1)
	}
	require.Empty(m, m.listLocks())
}
