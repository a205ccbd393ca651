package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"terrace/internal/pullrequest"
	"terrace/vcs"
)

const (
	// accessCacheTTL conserves the forge's rate limit: a list page checks every repository.
	accessCacheTTL            = 5 * time.Minute
	accessCacheSize           = 50_000
	forgeTimeout              = 20 * time.Second
	maxConcurrentAccessChecks = 8
	// untrustedChecksPerHour limits the forge requests that list pages make for all users without known write access. On
	// a public forge anyone can sign in, and could otherwise exhaust the bot's rate limit.
	untrustedChecksPerHour = 500
)

// Actor is the authenticated caller of a command or query. The zero value may do nothing.
type Actor struct {
	Forge vcs.Kind
	User  vcs.User
	// IsOperator grants access to every repository, and to the server-wide commands.
	IsOperator bool
}

// NewOperator returns an operator whom the audit log records as name.
func NewOperator(name string) Actor { return Actor{User: vcs.User{Login: name}, IsOperator: true} }

// authorizer reads users' access levels from the forges, and caches them.
type authorizer struct {
	forges      vcs.Forges
	log         *slog.Logger
	accessCache *lru.Cache[accessKey, accessEntry]
	// writers are the users known to have write access to some repository.
	writers          *lru.Cache[vcs.User, struct{}]
	untrustedLimiter *rate.Limiter
}

type accessKey struct {
	user vcs.User
	repo int64
}

type accessEntry struct {
	access    vcs.Access
	expiresAt time.Time
}

func newAuthorizer(forges vcs.Forges, log *slog.Logger) *authorizer {
	// lru.New fails only for a non-positive size.
	accessCache, _ := lru.New[accessKey, accessEntry](accessCacheSize)
	writers, _ := lru.New[vcs.User, struct{}](accessCacheSize)
	return &authorizer{
		forges: forges, log: log, accessCache: accessCache, writers: writers,
		untrustedLimiter: rate.NewLimiter(rate.Every(time.Hour/untrustedChecksPerHour), untrustedChecksPerHour),
	}
}

func (a *authorizer) getCachedAccess(actor Actor, repo pullrequest.Repo) (access vcs.Access, isCached bool) {
	entry, found := a.accessCache.Get(accessKey{actor.User, repo.Key})
	return entry.access, found && actor.Forge == repo.Forge && time.Now().Before(entry.expiresAt)
}

// getAccess returns the access of actor to repo. The result may be up to accessCacheTTL old.
func (a *authorizer) getAccess(ctx context.Context, actor Actor, repo pullrequest.Repo) (vcs.Access, error) {
	if access, isCached := a.getCachedAccess(actor, repo); isCached {
		return access, nil
	}
	return a.fetchAccess(ctx, actor, repo)
}

// getListAccess is getAccess for a list page, with the rate limit for untrusted users.
func (a *authorizer) getListAccess(ctx context.Context, actor Actor, repo pullrequest.Repo) (vcs.Access, error) {
	_, isCached := a.getCachedAccess(actor, repo)
	isExempt := isCached || actor.IsOperator || actor.Forge != repo.Forge || a.writers.Contains(actor.User)
	if !isExempt && !a.untrustedLimiter.Allow() {
		return vcs.NoAccess, ErrForgeUnavailable
	}
	return a.getAccess(ctx, actor, repo)
}

func (a *authorizer) fetchAccess(ctx context.Context, actor Actor, repo pullrequest.Repo) (vcs.Access, error) {
	switch {
	case actor.IsOperator:
		return vcs.Write, nil
	case actor.Forge != repo.Forge:
		return vcs.NoAccess, nil
	}
	ctx, cancel := context.WithTimeout(ctx, forgeTimeout)
	defer cancel()
	access, err := a.forges[repo.Forge].GetAccess(ctx, repo.Repo, actor.User)
	if errors.Is(err, vcs.ErrNotFound) {
		access = vcs.NoAccess
	} else if err != nil {
		a.log.WarnContext(ctx, "could not read a user's access level", "repo", repo.FullName(), "user", actor.User.Login, "error", err)
		return vcs.NoAccess, ErrForgeUnavailable
	}
	if access >= vcs.Write {
		a.writers.Add(actor.User, struct{}{})
	}
	a.accessCache.Add(accessKey{actor.User, repo.Key}, accessEntry{access: access, expiresAt: time.Now().Add(accessCacheTTL)})
	return access, nil
}
