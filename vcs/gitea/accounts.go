package gitea

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetCurrentUser implements vcs.Accounts.
func (f *Forge) GetCurrentUser(ctx context.Context) (vcs.User, error) {
	return f.currentUser.Get(func() (vcs.User, error) { return f.GetTokenOwner(ctx, f.config.Token) })
}

// OAuth implements vcs.Accounts.
func (f *Forge) OAuth() vcs.OAuth {
	return vcs.OAuth{
		AuthURL:  f.info.URL + "/login/oauth/authorize",
		TokenURL: f.info.URL + "/login/oauth/access_token",
		Scopes:   []string{"read:user"},
	}
}

// GetTokenOwner implements vcs.Accounts.
func (f *Forge) GetTokenOwner(ctx context.Context, token string) (vcs.User, error) {
	user, _, err := f.newClientWithToken(ctx, token).GetMyUserInfo()
	if err != nil {
		return vcs.User{}, fmt.Errorf("get the Gitea user of the token: %w", err)
	}
	return toUser(user), nil
}

// GetAccess implements vcs.Reader.
func (f *Forge) GetAccess(ctx context.Context, repo vcs.Repo, user vcs.User) (vcs.Access, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return vcs.NoAccess, err
	}
	owner, name := splitRepoName(repo)
	permission, _, err := f.newClient(ctx).CollaboratorPermission(owner, name, user.Login)
	switch {
	case errors.Is(err, vcs.ErrNotFound):
		return vcs.NoAccess, nil
	case err != nil:
		return vcs.NoAccess, fmt.Errorf("get the permission of %s (requires admin access to %s): %w", user.Login, repo.Name, err)
	case !adapt.IsSameUser(user, toUser(permission.User).ID):
		return vcs.NoAccess, nil
	default:
		return f.addTeamAccess(ctx, repo, user, toAccess(permission.Permission))
	}
}

// addTeamAccess raises access to the highest level that a team of user grants. Gitea's permission endpoint ignores
// teams with per-unit permissions, which is every team except admin teams.
func (f *Forge) addTeamAccess(ctx context.Context, repo vcs.Repo, user vcs.User, access vcs.Access) (vcs.Access, error) {
	if access == vcs.Write {
		return access, nil
	}
	teams, _, err := f.newClient(ctx).GetRepoTeams(splitRepoName(repo))
	if adapt.HasStatus(err, http.StatusMethodNotAllowed) {
		return access, nil // The repository is owned by a user.
	}
	if err != nil {
		return vcs.NoAccess, fmt.Errorf("list the teams of %s: %w", repo.Name, err)
	}
	var lookupErr error
	for _, team := range teams {
		teamAccess := toAccess(sdk.AccessMode(team.UnitsMap[string(sdk.RepoUnitCode)]))
		if teamAccess <= access {
			continue
		}
		isMember, err := f.isMember(ctx, team, user)
		if isMember && teamAccess == vcs.Write {
			return teamAccess, nil
		}
		if isMember {
			access = teamAccess
		}
		if err != nil {
			lookupErr = err
		}
	}
	if lookupErr != nil {
		return vcs.NoAccess, lookupErr
	}
	return access, nil
}

func toAccess(mode sdk.AccessMode) vcs.Access {
	switch mode {
	case sdk.AccessModeOwner, sdk.AccessModeAdmin, sdk.AccessModeWrite:
		return vcs.Write
	case sdk.AccessModeRead:
		return vcs.Read
	default:
		return vcs.NoAccess
	}
}

// IsTeamMember implements vcs.Reader. team has the form "organization/name".
func (f *Forge) IsTeamMember(ctx context.Context, _ vcs.Repo, team string, user vcs.User) (bool, error) {
	org, name, ok := strings.Cut(team, "/")
	if !ok {
		return false, nil
	}
	teams, err := f.listTeams(ctx, org)
	if err != nil && !errors.Is(err, vcs.ErrNotFound) {
		return false, err
	}
	for _, candidate := range teams {
		if strings.EqualFold(candidate.Name, name) {
			return f.isMember(ctx, candidate, user)
		}
	}
	return false, nil
}

func (f *Forge) listTeams(ctx context.Context, org string) ([]*sdk.Team, error) {
	teams, err := listAll(func(page sdk.ListOptions) ([]*sdk.Team, *sdk.Response, error) {
		return f.newClient(ctx).ListOrgTeams(org, sdk.ListTeamsOptions{ListOptions: page})
	})
	return teams, adapt.WrapError("list the teams of "+org, err)
}

func (f *Forge) isMember(ctx context.Context, team *sdk.Team, user vcs.User) (bool, error) {
	member, _, err := f.newClient(ctx).GetTeamMember(team.ID, user.Login)
	switch {
	case errors.Is(err, vcs.ErrNotFound):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("check membership of team %s (the bot must be a member or an organization owner): %w", team.Name, err)
	default:
		return adapt.IsSameUser(user, member.ID), nil
	}
}

// CheckCredentials implements vcs.Accounts.
func (f *Forge) CheckCredentials(ctx context.Context) ([]vcs.Finding, error) {
	const tokenFix = "Create a bot token with the scopes write:repository, write:issue, read:organization and read:user."
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	repos, err := listAll(func(page sdk.ListOptions) ([]*sdk.Repository, *sdk.Response, error) {
		return f.newClient(ctx).ListMyRepos(sdk.ListReposOptions{ListOptions: page})
	})
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	orgFindings, err := f.checkOrgs(ctx, currentUser)
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	var reposWithoutAdmin []string
	for _, repo := range repos {
		if repo.Permissions == nil || !repo.Permissions.Admin {
			reposWithoutAdmin = append(reposWithoutAdmin, repo.FullName)
		}
	}
	return append(adapt.BuildAccessFindings(currentUser, len(repos), reposWithoutAdmin, "an administrator"), orgFindings...), nil
}

// checkOrgs reports the teams whose members Terrace cannot list, and therefore cannot authorize.
func (f *Forge) checkOrgs(ctx context.Context, currentUser vcs.User) ([]vcs.Finding, error) {
	orgs, err := listAll(func(page sdk.ListOptions) ([]*sdk.Organization, *sdk.Response, error) {
		return f.newClient(ctx).ListMyOrgs(sdk.ListOrgsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, fmt.Errorf("list organizations: %w", err)
	}
	var findings []vcs.Finding
	for _, org := range orgs {
		teams, err := f.listTeams(ctx, org.Name)
		if err != nil {
			return nil, err
		}
		for _, team := range teams {
			_, err := f.isMember(ctx, team, currentUser)
			switch {
			case errors.Is(err, vcs.ErrForbidden) && team.Permission != sdk.AccessModeOwner:
				findings = append(findings, vcs.Finding{
					Text: fmt.Sprintf("%s cannot list the members of %s/%s.", currentUser.Login, org.Name, team.Name),
					Fix:  fmt.Sprintf("Add %s to that team, or to the Owners of %s.", currentUser.Login, org.Name),
				})
			case err != nil && !errors.Is(err, vcs.ErrForbidden):
				return nil, err
			}
		}
	}
	return findings, nil
}
