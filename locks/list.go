package locks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"terrace/internal/unit"
	"terrace/locks/internal/query"
)

// DB is a pool, a connection or a transaction.
type DB = query.DBTX

// AllRepos makes List list every repository.
const AllRepos int64 = 0

// Lock is a unit that a pull request holds or waits for.
type Lock struct {
	RepoID int64
	// Repo is host/owner/name.
	Repo string
	Unit unit.ID
	// Holder is a pull request number, or 0 if the unit only has waiters.
	Holder   int
	Since    time.Time
	Started  bool
	Applying bool
	// Queue holds the numbers of the waiting pull requests, in queue order.
	Queue []int
}

// List returns the locks of one repository or of AllRepos, sorted by repository and unit.
func List(ctx context.Context, db DB, repo int64) ([]Lock, error) {
	q := query.New(db)
	repos, err := q.ListReposWithClaims(ctx, repo)
	if err != nil {
		return nil, fmt.Errorf("list the repositories with locks: %w", err)
	}
	var result []Lock
	for _, repo := range repos {
		rows, err := q.ListRepoStates(ctx, repo.ID)
		if err != nil {
			return nil, fmt.Errorf("read the locks of %s: %w", repo.Name, err)
		}
		byUnit := indexLocksByUnit(rows)
		for _, unitID := range slices.Sorted(maps.Keys(byUnit)) {
			lock := byUnit[unitID]
			lock.RepoID, lock.Repo, lock.Unit = repo.ID, repo.Name, unitID
			result = append(result, lock)
		}
	}
	return result, nil
}

func indexLocksByUnit(rows []query.LockState) map[unit.ID]Lock {
	claims, byUnit := newClaimTable(rows), map[unit.ID]Lock{}
	for i, c := range claims {
		for j, heldUnit := range rows[i].Held {
			unitID := unit.ID(heldUnit)
			byUnit[unitID] = Lock{Holder: c.number, Since: rows[i].AcquiredAt[j], Started: c.started[unitID], Applying: c.applying[unitID]}
		}
	}
	for _, c := range claims.buildWaitQueue() {
		for unitID := range c.requested {
			if lock := byUnit[unitID]; !c.holdsLock(unitID) {
				lock.Queue = append(lock.Queue, c.number)
				byUnit[unitID] = lock
			}
		}
	}
	return byUnit
}

// ListGrantable returns the IDs of the waiting pull requests that can now acquire their locks. Call it periodically,
// since no Reconcile call reports that a holder has been idle for a day.
func ListGrantable(ctx context.Context, db DB) ([]int64, error) {
	q := query.New(db)
	repos, err := q.ListReposWithWaiters(ctx)
	if err != nil {
		return nil, fmt.Errorf("list repositories with waiting pull requests: %w", err)
	}
	var grantableIDs []int64
	for _, repo := range repos {
		claims, err := loadClaims(ctx, q, repo)
		if err != nil {
			return nil, err
		}
		for pullRequestID, view := range claims.computeWaitStatuses() {
			if view.isNext() {
				grantableIDs = append(grantableIDs, pullRequestID)
			}
		}
	}
	slices.Sort(grantableIDs)
	return grantableIDs, nil
}
