package service

import (
	"context"
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/unit"
	"terrace/locks"
)

// PullRequest is the state of a pull request that an actor may read.
type PullRequest struct {
	*pullrequest.State

	Repo Repo
}

// GetPullRequest returns pull request id.
func (s *Service) GetPullRequest(ctx context.Context, actor Actor, id pullrequest.ID) (PullRequest, error) {
	repo, err := s.authorizeRepo(ctx, actor, id, s.authorizer.getAccess)
	if err != nil {
		return PullRequest{}, err
	}
	state, err := s.store.PullRequests.Load(ctx, id)
	return PullRequest{State: state, Repo: repo}, err
}

// FindPullRequest returns the ID of the pull request with number in repo.
func (s *Service) FindPullRequest(ctx context.Context, repo Repo, number int) (pullrequest.ID, error) {
	return s.store.PullRequests.Find(ctx, repo.Key, number)
}

// LoadRunOutputs returns the outputs of those of runIDs that are visible runs of pr.
func (s *Service) LoadRunOutputs(ctx context.Context, pr PullRequest, runIDs []rollout.RunID) (pullrequest.RunOutputs, error) {
	visibleIDs := slices.DeleteFunc(pr.ListVisibleRuns(), func(id rollout.RunID) bool { return !slices.Contains(runIDs, id) })
	return s.store.Artifacts.LoadRunOutputs(ctx, visibleIDs)
}

// ListUnitRuns returns the latest limit runs of unitID in pr.
func (s *Service) ListUnitRuns(ctx context.Context, pr PullRequest, unitID unit.ID, limit int) ([]store.RunRow, error) {
	return s.store.Runs.ListByUnit(ctx, pr.ID, unitID, limit)
}

// RunLog is a run and a part of its log.
type RunLog struct {
	Run  store.RunRow
	Repo Repo
	Text []byte
	// End is the cursor after Text.
	End          store.LogCursor
	FreezeReason string
}

// ReadRunLog returns run id and its log after the cursor from. If the run has ended, the log is complete. A log contains
// more than the comment, such as all output of hooks and providers, so it requires write access by default.
func (s *Service) ReadRunLog(ctx context.Context, actor Actor, id rollout.RunID, from store.LogCursor) (log RunLog, err error) {
	if log.Run, err = s.store.Runs.Get(ctx, id); err != nil {
		return RunLog{}, err
	}
	if log.Repo, err = s.authorizeRepo(ctx, actor, log.Run.PullRequestID, s.authorizer.getAccess); err != nil {
		return RunLog{}, err
	}
	if !log.Repo.Writable && !s.ReadersMayViewLogs {
		return RunLog{}, &ForbiddenError{Repo: log.Repo.Name}
	}
	if log.Text, log.End, err = s.store.Logs.Read(ctx, id, from); err != nil {
		return RunLog{}, err
	}
	log.FreezeReason, err = s.store.Freezes.GetReason(ctx)
	return log, err
}

// ListOpenPullRequests returns the open pull requests and drift checks in scope, most recently active first.
func (s *Service) ListOpenPullRequests(ctx context.Context, scope *Scope) ([]store.PullRequestRow, error) {
	return s.store.PullRequests.ListOpen(ctx, scope.listKeys())
}

// ListLocks returns the locks in scope, sorted by repository and unit.
func (s *Service) ListLocks(ctx context.Context, scope *Scope) ([]locks.Lock, error) {
	unitLocks, err := s.store.Locks.List(ctx, store.AllRepos)
	return slices.DeleteFunc(unitLocks, func(lock locks.Lock) bool { return scope.GetRepo(lock.RepoID).Key == 0 }), err
}

// SearchRuns returns the runs in scope that match search.
func (s *Service) SearchRuns(ctx context.Context, scope *Scope, search store.SearchQuery) ([]store.RunRow, error) {
	return s.store.Runs.Search(ctx, scope.listKeys(), search)
}

// SearchAudit returns the audit rows in scope that match search.
func (s *Service) SearchAudit(ctx context.Context, scope *Scope, search store.SearchQuery) ([]store.AuditRow, error) {
	return s.store.Audit.Search(ctx, scope.listKeys(), search)
}

// GetFreezeReason returns the reason for the freeze, or "" if there is none or scope excludes server-wide information.
func (s *Service) GetFreezeReason(ctx context.Context, scope *Scope) (string, error) {
	if !scope.includesServer {
		return "", nil
	}
	return s.store.Freezes.GetReason(ctx)
}
