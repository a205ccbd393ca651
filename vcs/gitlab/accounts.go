package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// expiryWarningPeriod is how long before the token's expiry CheckCredentials starts to warn.
const expiryWarningPeriod = 14 * 24 * time.Hour

// GetCurrentUser implements vcs.Accounts.
func (f *Forge) GetCurrentUser(ctx context.Context) (vcs.User, error) {
	return f.currentUser.Get(func() (vcs.User, error) { return f.GetTokenOwner(ctx, f.config.Token) })
}

// OAuth implements vcs.Accounts.
func (f *Forge) OAuth() vcs.OAuth {
	return vcs.OAuth{AuthURL: f.info.URL + "/oauth/authorize", TokenURL: f.info.URL + "/oauth/token", Scopes: []string{"read_user"}}
}

// GetTokenOwner implements vcs.Accounts.
func (f *Forge) GetTokenOwner(ctx context.Context, token string) (vcs.User, error) {
	client, err := f.newClient(token)
	if err != nil {
		return vcs.User{}, err
	}
	user, _, err := client.Users.CurrentUser(gl.WithContext(ctx))
	if err != nil {
		return vcs.User{}, fmt.Errorf("get the GitLab user of the token: %w", err)
	}
	return vcs.User{ID: user.ID, Login: user.Username}, nil
}

// isBot reports whether user is a service account, or the user of a project or group access token. The result is cached,
// because an account's type never changes and GitLab limits this endpoint to a few hundred requests in ten minutes.
func (f *Forge) isBot(ctx context.Context, user vcs.User) (bool, error) {
	cached, _ := f.botsByUserID.Load(user.ID)
	if isBot, found := cached.(bool); found {
		return isBot, nil
	}
	account, _, err := f.api.Users.GetUser(user.ID, nil, gl.WithContext(ctx))
	if err != nil {
		return false, fmt.Errorf("get the account of %s: %w", user.Login, err)
	}
	f.botsByUserID.Store(user.ID, account.Bot)
	return account.Bot, nil
}

// getRole returns the role of user in the member list at membersPath. A blocked user, or one whose membership awaits
// approval, has none.
func (f *Forge) getRole(ctx context.Context, membersPath string, user vcs.User) (gl.AccessLevelValue, error) {
	// The library's member types lack membership_state.
	var member struct {
		Level      gl.AccessLevelValue `json:"access_level"`
		State      string              `json:"state"`
		Membership string              `json:"membership_state"`
	}
	req, err := f.api.NewRequest(http.MethodGet, fmt.Sprintf("%s/%d", membersPath, user.ID), nil, []gl.RequestOptionFunc{gl.WithContext(ctx)})
	if err == nil {
		_, err = f.api.Do(req, &member)
	}
	if err != nil && !errors.Is(err, vcs.ErrNotFound) {
		return gl.NoPermissions, fmt.Errorf("get the role of %s: %w", user.Login, err)
	}
	if member.State != "active" || member.Membership == "awaiting" {
		return gl.NoPermissions, nil
	}
	return member.Level, nil
}

// GetAccess implements vcs.Reader. Only members are treated as readers of an internal project, because GitLab reveals
// only to administrators whether a user is external.
func (f *Forge) GetAccess(ctx context.Context, repo vcs.Repo, user vcs.User) (vcs.Access, error) {
	role, err := f.getRole(ctx, fmt.Sprintf("projects/%d/members/all", repo.ID), user)
	switch {
	case err != nil:
		return vcs.NoAccess, err
	case role >= gl.DeveloperPermissions:
		return vcs.Write, nil
	case role >= gl.ReporterPermissions:
		return vcs.Read, nil
	}
	project, err := f.getProject(ctx, repo)
	if err != nil {
		return vcs.NoAccess, err
	}
	isVisible := project.Visibility == gl.PublicVisibility || (project.Visibility == gl.InternalVisibility && role >= gl.GuestPermissions)
	// A project may restrict its repository to members, regardless of its visibility.
	if isVisible && project.RepositoryAccessLevel == gl.EnabledAccessControl {
		return vcs.Read, nil
	}
	return vcs.NoAccess, nil
}

// IsTeamMember implements vcs.Reader. team is a group's full path. Only direct members count, because every member of
// acme is an inherited member of acme/dba.
func (f *Forge) IsTeamMember(ctx context.Context, _ vcs.Repo, team string, user vcs.User) (bool, error) {
	// GitLab would interpret a number as a group ID.
	if strings.Trim(team, "0123456789") == "" {
		return false, nil
	}
	role, err := f.getRole(ctx, "groups/"+gl.PathEscape(team)+"/members", user)
	return role >= gl.GuestPermissions, err
}

// CheckCredentials implements vcs.Accounts.
func (f *Forge) CheckCredentials(ctx context.Context) ([]vcs.Finding, error) {
	const tokenFix = "Create a bot access token with the scope api."
	currentUser, err := f.GetCurrentUser(ctx)
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	token, _, err := f.api.PersonalAccessTokens.GetSinglePersonalAccessToken(gl.WithContext(ctx))
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	if !slices.Contains(token.Scopes, "api") {
		return []vcs.Finding{{Text: fmt.Sprintf("The token's scopes are %q.", token.Scopes), Fix: tokenFix}}, nil
	}
	projectCount, readOnlyProjects, err := f.checkProjectAccess(ctx)
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	findings := adapt.BuildAccessFindings(currentUser, projectCount, readOnlyProjects, "a Developer")
	if token.ExpiresAt != nil && time.Until(time.Time(*token.ExpiresAt)) < expiryWarningPeriod {
		findings = append(findings, vcs.Finding{Text: fmt.Sprintf("The token expires on %s.", token.ExpiresAt), Fix: "Rotate it."})
	}
	return findings, nil
}

// checkProjectAccess returns the number of the bot's projects, and the names of those in which its role is below
// Developer.
func (f *Forge) checkProjectAccess(ctx context.Context) (int, []string, error) {
	memberProjects, err := f.listProjects(ctx, gl.ListProjectsOptions{Membership: new(true)})
	if err != nil {
		return 0, nil, err
	}
	writableProjects, err := f.listProjects(ctx, gl.ListProjectsOptions{MinAccessLevel: new(gl.DeveloperPermissions)})
	var readOnlyProjects []string
	for _, project := range memberProjects {
		if !slices.ContainsFunc(writableProjects, func(other *gl.Project) bool { return other.ID == project.ID }) {
			readOnlyProjects = append(readOnlyProjects, project.PathWithNamespace)
		}
	}
	return len(memberProjects), readOnlyProjects, err
}

func (f *Forge) listProjects(ctx context.Context, options gl.ListProjectsOptions) ([]*gl.Project, error) {
	projects, err := listAll(func(page gl.ListOptions) ([]*gl.Project, *gl.Response, error) {
		options.ListOptions = page
		return f.api.Projects.ListProjects(&options, gl.WithContext(ctx))
	})
	return projects, adapt.WrapError("list projects", err)
}
