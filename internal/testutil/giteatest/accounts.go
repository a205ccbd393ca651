package giteatest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// createAccounts waits for the server to start, then creates the fixed accounts and their organization.
func (s *Server) createAccounts(ctx context.Context) error {
	if err := s.createAdmin(ctx); err != nil {
		return err
	}
	for _, user := range []forgetest.User{
		forgetest.Author, forgetest.Reviewer, forgetest.SecondReviewer, forgetest.Reader,
		forgetest.NonMember, forgetest.Renovate, forgetest.Bot,
	} {
		if err := s.createUser(ctx, user); err != nil {
			return err
		}
	}
	// The bot creates the organization and so owns it, which lets it list the members of every team.
	return errors.Join(
		s.CallAPI(ctx, forgetest.Bot, http.MethodPost, "/orgs", Object{"username": forgetest.Org}, nil),
		s.createTeam(ctx, "writers", "write", true, forgetest.Author, forgetest.Reviewer, forgetest.SecondReviewer, forgetest.Renovate),
		s.createTeam(ctx, "readers", "read", true, forgetest.Reader),
	)
}

func (s *Server) createAdmin(ctx context.Context) error {
	err := s.waitUntil(ctx, func() (bool, error) {
		err := s.CallAPI(ctx, Admin, http.MethodGet, "/version", nil, nil)
		_, responded := errors.AsType[*statusError](err)
		return responded || err == nil, nil
	})
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, s.executable, "admin", "user", "create", "--work-path", s.dir,
		"--config", filepath.Join(s.dir, "app.ini"), "--admin", "--username", string(Admin),
		"--password", forgetest.Password, "--email", "root@example.com", "--must-change-password=false")
	cmd.Env = s.buildEnv()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("create the administrator: %w: %s", err, out)
	}
	return nil
}

func (s *Server) createUser(ctx context.Context, user forgetest.User) error {
	var account vcs.User
	err := s.CallAPI(ctx, Admin, http.MethodPost, "/admin/users", Object{
		"username": user, "email": user + "@example.com", "password": forgetest.Password, "must_change_password": false,
	}, &account)
	if err != nil {
		return err
	}
	s.accounts[user] = account
	// These are the documented scopes, so the tests verify that they are sufficient.
	s.tokens[user], err = s.CreateToken(ctx, user, "write:repository", "write:issue", "read:organization", "read:user")
	return err
}

// CreateToken creates an access token with scopes for user.
func (s *Server) CreateToken(ctx context.Context, user forgetest.User, scopes ...string) (string, error) {
	var token struct {
		Secret string `json:"sha1"`
	}
	err := s.CallAPI(ctx, user, http.MethodPost, "/users/"+string(user)+"/tokens",
		Object{"name": forgetest.GenerateName("token"), "scopes": scopes}, &token)
	return token.Secret, err
}

// CreateTeam implements forgetest.Repos.
func (s *Server) CreateTeam(ctx context.Context, name string, members ...forgetest.User) error {
	return s.createTeam(ctx, name, "read", false, members...)
}

func (s *Server) createTeam(ctx context.Context, name, access string, allRepos bool, members ...forgetest.User) error {
	var team createResponse
	err := s.CallAPI(ctx, Admin, http.MethodPost, "/orgs/"+forgetest.Org+"/teams", Object{
		"name": name, "permission": access, "includes_all_repositories": allRepos,
		"units_map": Object{"repo.code": access, "repo.issues": access, "repo.pulls": access},
	}, &team)
	if err != nil {
		return err
	}
	for _, member := range members {
		if err := s.CallAPI(ctx, Admin, http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, member), nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// OAuthApp contains the credentials of an OAuth2 application.
type OAuthApp struct {
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
}

// CreateOAuthApp registers an OAuth2 application with redirectURL.
func (s *Server) CreateOAuthApp(ctx context.Context, redirectURL string) (OAuthApp, error) {
	var app OAuthApp
	err := s.CallAPI(ctx, Admin, http.MethodPost, "/user/applications/oauth2", Object{
		"name": forgetest.GenerateName("Terrace"), "redirect_uris": []string{redirectURL}, "confidential_client": true,
	}, &app)
	return app, err
}
