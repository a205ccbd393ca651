package github

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

var errNotInstalled = errors.New("the GitHub App has no active installation")

// GetCurrentUser implements vcs.Accounts. An App has an account only after it is installed.
func (f *Forge) GetCurrentUser(ctx context.Context) (vcs.User, error) {
	return f.currentUser.Get(func() (vcs.User, error) {
		if f.app == nil {
			return f.GetTokenOwner(ctx, f.config.Token)
		}
		installations, err := f.app.listInstallations(ctx)
		if err != nil {
			return vcs.User{}, fmt.Errorf("list the App's installations: %w", err)
		}
		for _, installation := range installations {
			if installation.SuspendedAt == nil {
				user, _, err := f.newRepoClient(vcs.Repo{Installation: installation.GetID()}).Users.Get(ctx, installation.GetAppSlug()+"[bot]")
				return toUser(user), adapt.WrapError("find the App's account", err)
			}
		}
		return vcs.User{}, errNotInstalled
	})
}

func (a *app) listInstallations(ctx context.Context) ([]*gh.Installation, error) {
	return listAll(func(page gh.ListOptions) ([]*gh.Installation, *gh.Response, error) {
		return a.client.Apps.ListInstallations(ctx, &page)
	})
}

// OAuth implements vcs.Accounts. Identifying a user requires no scope.
func (f *Forge) OAuth() vcs.OAuth {
	return vcs.OAuth{AuthURL: f.info.URL + "/login/oauth/authorize", TokenURL: f.info.URL + "/login/oauth/access_token"}
}

// GetTokenOwner implements vcs.Accounts.
func (f *Forge) GetTokenOwner(ctx context.Context, token string) (vcs.User, error) {
	user, _, err := f.newClient(bearerTransport{token: token, next: f.transport}).Users.Get(ctx, "")
	return toUser(user), adapt.WrapError("get the GitHub user of the token", err)
}

// GetAccess implements vcs.Reader. An App, such as Renovate, has no access.
func (f *Forge) GetAccess(ctx context.Context, repo vcs.Repo, user vcs.User) (vcs.Access, error) {
	apiRepo, err := f.getRepository(ctx, repo)
	if err != nil {
		return vcs.NoAccess, err
	}
	owner, name := splitRepoName(toRepo(apiRepo, 0))
	level, _, err := f.newRepoClient(repo).Repositories.GetPermissionLevel(ctx, owner, name, url.PathEscape(user.Login))
	switch permission := level.GetPermission(); {
	case errors.Is(err, vcs.ErrNotFound):
		return vcs.NoAccess, nil
	case err != nil:
		return vcs.NoAccess, fmt.Errorf("get the permission of %s: %w", user.Login, err)
	case !adapt.IsSameUser(user, level.GetUser().GetID()):
		return vcs.NoAccess, nil
	case permission == "admin" || permission == "write":
		return vcs.Write, nil
	case permission == "read" || apiRepo.GetVisibility() == "public":
		return vcs.Read, nil
	default:
		return vcs.NoAccess, nil
	}
}

// IsTeamMember implements vcs.Reader. team has the form "organization/slug", and includes its child teams.
func (f *Forge) IsTeamMember(ctx context.Context, repo vcs.Repo, team string, user vcs.User) (bool, error) {
	org, slug, ok := strings.Cut(strings.ToLower(team), "/")
	if !ok || strings.Trim(org, ".") == "" || strings.Trim(slug, ".") == "" {
		return false, nil
	}
	membership, _, err := f.newRepoClient(repo).Teams.GetTeamMembershipBySlug(ctx,
		url.PathEscape(org), url.PathEscape(slug), url.PathEscape(user.Login))
	// The library rejects a path with a ".." segment, which no team name contains.
	if errors.Is(err, vcs.ErrNotFound) || errors.Is(err, gh.ErrPathForbidden) {
		return false, nil
	}
	return membership.GetState() == "active", adapt.WrapError("check membership of team "+team, err)
}
