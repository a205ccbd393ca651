// Package repository gives access to a repository on the allowlist: its forge, and its local mirror.
package repository

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"terrace/internal/git/lfs"
	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/vcs"
)

// Opener opens repositories. It is safe for concurrent use.
type Opener struct {
	Forges  vcs.Forges
	Mirrors *mirror.Mirrors
	// IsAllowed reports whether a repository is on the allowlist.
	IsAllowed func(host, name string) bool
	Log       *slog.Logger

	// originURLs caches the remote URL of each pullrequest.Repo. The key includes the repository's name.
	originURLs sync.Map
}

// Repository is a forge repository and its local mirror.
type Repository struct {
	*mirror.Mirror

	Forge vcs.Forge

	repo       pullrequest.Repo
	originURLs *sync.Map
	log        *slog.Logger
}

// GetForge returns the forge of repo. It fails if repo is not on the allowlist.
func (o *Opener) GetForge(repo pullrequest.Repo) (vcs.Forge, error) {
	if !o.IsAllowed(repo.Host, repo.Name) {
		return nil, fmt.Errorf("%s is no longer on the allowlist", repo.FullName())
	}
	return o.Forges.Get(repo.Forge)
}

// Open returns the forge and the mirror of repo, and marks the mirror as used. It fails if repo is not on the allowlist.
func (o *Opener) Open(ctx context.Context, repo pullrequest.Repo) (*Repository, error) {
	forge, err := o.GetForge(repo)
	if err != nil {
		return nil, err
	}
	repoMirror := o.Mirrors.Open(ctx, fmt.Sprintf("%s-%d", repo.Forge, repo.ID))
	return &Repository{Mirror: repoMirror, Forge: forge, repo: repo, originURLs: &o.originURLs, log: o.Log}, nil
}

func (r *Repository) getRemote(ctx context.Context) (mirror.Remote, error) {
	remote, err := r.Forge.GetRemote(ctx, r.repo.Repo)
	if err == nil {
		r.originURLs.Store(r.repo, remote.URL)
	}
	return mirror.Remote{URL: remote.URL, User: remote.Login.User, Token: remote.Login.Token}, err
}

// GetOriginURL returns the remote's URL, which every run needs. It is cached to conserve the forge's rate limit.
func (r *Repository) GetOriginURL(ctx context.Context) (string, error) {
	cached, _ := r.originURLs.Load(r.repo)
	if url, found := cached.(string); found {
		return url, nil
	}
	remote, err := r.getRemote(ctx)
	return remote.URL, err
}

// FetchBranches fetches the base branch of pr and returns its tip. It also fetches pr.HeadRef if that ref exists yet.
func (r *Repository) FetchBranches(ctx context.Context, pr vcs.PullRequest) (gitid.Commit, error) {
	remote, err := r.getRemote(ctx)
	if err != nil {
		return "", err
	}
	baseRef := "refs/heads/" + pr.BaseBranch
	if pr.HeadRef != "" {
		tips, err := r.Fetch(ctx, remote, baseRef, pr.HeadRef)
		if _, isMissing := errors.AsType[*mirror.MissingRefError](err); !isMissing {
			return tips[baseRef], err
		}
	}
	tips, err := r.Fetch(ctx, remote, baseRef)
	return tips[baseRef], err
}

// FetchCommits fetches those of commits that the mirror lacks.
func (r *Repository) FetchCommits(ctx context.Context, commits ...gitid.Commit) error {
	return r.Ensure(ctx, r.getRemote, commits...)
}

// MergeSource returns the merge commit of source, which is identical on every replica. Without a head, it returns the
// base.
func (r *Repository) MergeSource(ctx context.Context, source rollout.Source) (gitid.Commit, error) {
	if source.Head == "" {
		return source.Base, r.Ensure(ctx, r.getRemote, source.Base)
	}
	if err := r.Ensure(ctx, r.getRemote, source.Base, source.Head); err != nil {
		return "", err
	}
	return mirror.Merge(ctx, r.Repo(), source.Base, source.Head)
}

// FetchLFSObject opens the Git LFS object of pointer, which it downloads from the forge unless the mirror has it.
func (r *Repository) FetchLFSObject(ctx context.Context, pointer lfs.Pointer) (io.ReadCloser, error) {
	return r.OpenLFSObject(ctx, r.getRemote, pointer)
}

// RepairMirror checks the mirror for corruption, and resets it if necessary. Call it after an unexplained failure.
func (r *Repository) RepairMirror(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if wasReset, err := r.Repair(ctx); wasReset || err != nil {
		r.log.WarnContext(ctx, "checked the mirror for corruption after a failure", "repo", r.repo.FullName(), "emptied", wasReset, "error", err)
	}
}
