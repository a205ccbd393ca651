package web

import (
	"cmp"
	"slices"
	"time"

	"terrace/internal/pullrequest"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/view"
	"terrace/locks"
)

// pullRequestRow is a list entry. Its ID is 0 if only the number is known.
type pullRequestRow struct {
	store.PullRequestRow

	Repo service.Repo
}

// renderList renders a page that spans the viewer's repositories.
func (s *server) renderList(req *request, scope *service.Scope, p page) (err error) {
	if p.FreezeReason, err = s.Service.GetFreezeReason(req.Context(), scope); err != nil {
		return err
	}
	p.Partial, p.Tab = scope.Partial, cmp.Or(p.Tab, p.View)
	return s.renderPage(req, p)
}

// listOpenPullRequests returns the viewer's repositories, and their open pull requests and drift checks.
func (s *server) listOpenPullRequests(req *request) (*service.Scope, []pullRequestRow, error) {
	scope, err := s.Service.GetScope(req.Context(), req.viewer.getActor())
	if err != nil {
		return nil, nil, err
	}
	storedRows, err := s.Service.ListOpenPullRequests(req.Context(), scope)
	rows := make([]pullRequestRow, len(storedRows))
	for i, row := range storedRows {
		rows[i] = pullRequestRow{PullRequestRow: row, Repo: scope.GetRepo(row.Repo)}
	}
	return scope, rows, err
}

func (s *server) servePullRequests(req *request) error {
	scope, rows, err := s.listOpenPullRequests(req)
	if err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(row pullRequestRow) bool { return row.Number == pullrequest.DriftNumber })
	return s.renderList(req, scope, page{View: "pull_requests", Title: "Pull requests", Body: rows})
}

func (s *server) serveDrift(req *request) error {
	scope, rows, err := s.listOpenPullRequests(req)
	if err != nil {
		return err
	}
	var body struct {
		Checks         []pullRequestRow
		UncheckedRepos []service.Repo
	}
	byNumber := indexPullRequests(rows)
	for _, repo := range scope.Repos {
		if check, found := byNumber[pullRequestKey{repo.Key, pullrequest.DriftNumber}]; found {
			check.Published.Drifted = view.SortNatural(check.Published.Drifted)
			body.Checks = append(body.Checks, check)
		} else {
			body.UncheckedRepos = append(body.UncheckedRepos, repo)
		}
	}
	slices.SortStableFunc(body.Checks, func(a, b pullRequestRow) int { return len(b.Published.Drifted) - len(a.Published.Drifted) })
	return s.renderList(req, scope, page{View: "drift", Title: "Drift", Body: body})
}

type pullRequestKey struct {
	repo   int64
	number int
}

func indexPullRequests(rows []pullRequestRow) map[pullRequestKey]pullRequestRow {
	byNumber := make(map[pullRequestKey]pullRequestRow, len(rows))
	for _, row := range rows {
		byNumber[pullRequestKey{row.Repo.Key, row.Number}] = row
	}
	return byNumber
}

// lockGroup is the locks of one pull request or, if Number is 0, the unlocked units that have waiters.
type lockGroup struct {
	pullRequestRow

	Since  time.Time
	Locks  []lockRow
	Unlock *actionForm
}

type lockRow struct {
	locks.Lock

	Waiters []pullRequestRow
}

func (s *server) serveLocks(req *request) error {
	scope, rows, err := s.listOpenPullRequests(req)
	if err != nil {
		return err
	}
	unitLocks, err := s.Service.ListLocks(req.Context(), scope)
	if err != nil {
		return err
	}
	return s.renderList(req, scope, page{View: "locks", Title: "Locks", Body: groupLocks(unitLocks, scope, indexPullRequests(rows))})
}

func groupLocks(unitLocks []locks.Lock, scope *service.Scope, rowsByKey map[pullRequestKey]pullRequestRow) []*lockGroup {
	findRow := func(repo service.Repo, number int) pullRequestRow {
		if row, found := rowsByKey[pullRequestKey{repo.Key, number}]; found && number != pullrequest.DriftNumber {
			return row
		}
		return pullRequestRow{Repo: repo, Number: number}
	}
	var groups []*lockGroup
	byHolder := map[pullRequestKey]*lockGroup{}
	for _, lock := range unitLocks {
		repo := scope.GetRepo(lock.RepoID)
		key := pullRequestKey{repo.Key, lock.Holder}
		group := byHolder[key]
		if group == nil {
			group = &lockGroup{pullRequestRow: findRow(repo, lock.Holder), Since: lock.Since}
			byHolder[key], groups = group, append(groups, group)
		}
		row := lockRow{Lock: lock}
		for _, number := range lock.Queue {
			row.Waiters = append(row.Waiters, findRow(repo, number))
		}
		group.Locks = append(group.Locks, row)
		if lock.Since.Before(group.Since) {
			group.Since = lock.Since
		}
	}
	for _, group := range groups {
		if group.Repo.Writable {
			group.Unlock = &actionForm{PullRequestID: group.ID, ReturnURL: "/locks"}
		}
		// Locks with the most waiters come first.
		slices.SortStableFunc(group.Locks, func(a, b lockRow) int {
			return cmp.Or(len(b.Queue)-len(a.Queue), view.CompareNatural(a.Unit, b.Unit))
		})
	}
	return groups
}
