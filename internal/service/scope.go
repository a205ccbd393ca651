package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"terrace/internal/pullrequest"
	"terrace/internal/store"
	"terrace/internal/view"
	"terrace/vcs"
)

// Repo is a repository that an actor may read.
type Repo struct {
	pullrequest.Repo

	Writable bool
}

// ReferencePrefix returns the character that precedes a pull request number.
func (r Repo) ReferencePrefix() string { return r.Forge.ReferencePrefix() }

type accessReader func(context.Context, Actor, pullrequest.Repo) (vcs.Access, error)

// authorizeRepo returns the repository of pull request id, or ErrNotFound if actor may not read it.
func (s *Service) authorizeRepo(ctx context.Context, actor Actor, id pullrequest.ID, readAccess accessReader) (Repo, error) {
	repo, err := s.store.Repos.GetByPullRequest(ctx, id)
	if err != nil {
		return Repo{}, err
	}
	access, err := readAccess(ctx, actor, repo)
	if err == nil && access < vcs.Read {
		err = ErrNotFound
	}
	return Repo{Repo: repo, Writable: access >= vcs.Write}, err
}

// Scope is the set of repositories that an actor may read. A query that spans repositories returns only rows in its scope.
type Scope struct {
	// Repos are sorted by name.
	Repos []Repo
	// Partial means that some repositories are omitted because their access check failed.
	Partial bool

	byKey map[int64]Repo
	// includesServer permits server-wide information, such as a freeze. On a public forge anyone can sign in, so a user
	// needs access to a repository.
	includesServer bool
}

// GetScope returns the repositories that actor may read.
func (s *Service) GetScope(ctx context.Context, actor Actor) (*Scope, error) {
	repos, err := s.store.Repos.List(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(repos, func(a, b pullrequest.Repo) int { return view.CompareNatural(a.Name, b.Name) })
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	accesses := make([]vcs.Access, len(repos))
	var group errgroup.Group
	group.SetLimit(maxConcurrentAccessChecks)
	for i, repo := range repos {
		group.Go(func() (err error) {
			accesses[i], err = s.authorizer.getListAccess(ctx, actor, repo)
			return err
		})
	}
	scope := &Scope{Partial: group.Wait() != nil, byKey: map[int64]Repo{}}
	for i, repo := range repos {
		if accesses[i] >= vcs.Read {
			scope.byKey[repo.Key] = Repo{Repo: repo, Writable: accesses[i] >= vcs.Write}
			scope.Repos = append(scope.Repos, scope.byKey[repo.Key])
		}
	}
	scope.includesServer = actor.IsOperator || len(scope.Repos) > 0
	return scope, nil
}

// GetRepo returns the repository with key, or the zero value if it is not in the scope.
func (s *Scope) GetRepo(key int64) Repo { return s.byKey[key] }

// FindRepo returns the repository that matches name, which is owner/name or host/owner/name, ignoring case.
func (s *Scope) FindRepo(name string) (Repo, error) {
	name = strings.Trim(name, "/ ")
	matches := slices.DeleteFunc(slices.Clone(s.Repos), func(repo Repo) bool {
		return !strings.EqualFold(repo.Name, name) && !strings.EqualFold(repo.FullName(), name)
	})
	switch len(matches) {
	case 0:
		return Repo{}, fmt.Errorf("no repository named %q has sent Terrace an event", name)
	case 1:
		return matches[0], nil
	default:
		return Repo{}, fmt.Errorf("several repositories are named %q: include the host, as in %s", name, matches[0].FullName())
	}
}

// Narrow returns the part of the scope that is the repository with key. It excludes server-wide information.
func (s *Scope) Narrow(key int64) *Scope {
	repo, found := s.byKey[key]
	if !found {
		return &Scope{}
	}
	return &Scope{Repos: []Repo{repo}, byKey: map[int64]Repo{key: repo}}
}

// listKeys returns the keys of the repositories, and store.AllRepos if the scope includes server-wide information.
func (s *Scope) listKeys() []int64 {
	keys := slices.Collect(maps.Keys(s.byKey))
	if s.includesServer {
		keys = append(keys, store.AllRepos)
	}
	return keys
}
