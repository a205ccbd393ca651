package store

import (
	"cmp"
	"context"
	"time"

	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Repos stores the repositories that have sent an event.
type Repos struct{ *database }

// Get returns the repository with key, or ErrNotFound.
func (s Repos) Get(ctx context.Context, key int64) (pullrequest.Repo, error) {
	row, err := s.queries.GetRepo(ctx, key)
	return convertRepo(row), mapNotFound(err)
}

// List returns every repository that has sent an event.
func (s Repos) List(ctx context.Context) ([]pullrequest.Repo, error) {
	rows, err := s.queries.ListRepos(ctx)
	repos := make([]pullrequest.Repo, len(rows))
	for i, row := range rows {
		repos[i] = convertRepo(row)
	}
	return repos, err
}

// Update saves the name, default branch and installation of current if they differ from stored.
func (s Repos) Update(ctx context.Context, stored pullrequest.Repo, current vcs.Repo) error {
	row := query.Repo{Host: stored.Host, Name: stored.Name, DefaultBranch: stored.DefaultBranch, Installation: stored.Installation}
	if !hasRepoChanged(row, stored.Host, current) {
		return nil
	}
	_, err := saveRepo(ctx, s.queries, row, stored.Forge, stored.Host, current)
	return err
}

// GetByPullRequest returns a pull request's repository. It is cheap enough to call before authorization.
func (s Repos) GetByPullRequest(ctx context.Context, id pullrequest.ID) (pullrequest.Repo, error) {
	row, err := s.queries.GetPullRequestRepo(ctx, id)
	return convertRepo(row), mapNotFound(err)
}

// ClaimForResync returns a repository that no replica has resynchronized within interval, or ErrNotFound.
func (s Repos) ClaimForResync(ctx context.Context, interval time.Duration) (pullrequest.Repo, error) {
	row, err := s.queries.ClaimRepoForResync(ctx, interval.Seconds())
	return convertRepo(row), mapNotFound(err)
}

// DeferResync suspends for delay, on every replica, the resync of all repositories that share a rate limit with repo.
func (s Repos) DeferResync(ctx context.Context, repo pullrequest.Repo, delay time.Duration) error {
	return s.queries.DeferResync(ctx, query.DeferResyncParams{
		Forge: repo.Forge, Installation: repo.Installation, DelaySeconds: delay.Seconds(),
	})
}

// ListUnitsWithLineage returns the units of a repository whose state lineage is recorded.
func (s Repos) ListUnitsWithLineage(ctx context.Context, repoKey int64) ([]unit.ID, error) {
	return s.queries.ListUnitsWithLineage(ctx, repoKey)
}

func hasRepoChanged(stored query.Repo, host string, repo vcs.Repo) bool {
	return stored.Host != host || stored.Name != repo.Name ||
		cmp.Or(repo.DefaultBranch, stored.DefaultBranch) != stored.DefaultBranch ||
		cmp.Or(repo.Installation, stored.Installation) != stored.Installation
}

func saveRepo(
	ctx context.Context,
	queries *query.Queries,
	stored query.Repo,
	forge vcs.Kind,
	host string,
	repo vcs.Repo,
) (query.Repo, error) {
	return queries.SaveRepo(ctx, query.SaveRepoParams{
		Forge: forge, ForgeID: repo.ID, Host: host, Name: repo.Name,
		DefaultBranch: cmp.Or(repo.DefaultBranch, stored.DefaultBranch), Installation: cmp.Or(repo.Installation, stored.Installation),
	})
}

func convertRepo(row query.Repo) pullrequest.Repo {
	return pullrequest.Repo{
		ID: row.ForgeID, Name: row.Name, DefaultBranch: row.DefaultBranch, Installation: row.Installation,
		Key: row.ID, Forge: row.Forge, Host: row.Host,
	}
}
