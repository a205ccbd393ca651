package fakegithub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// eventPermissions maps each event to the permission that an App needs to subscribe to it.
var eventPermissions = map[string]string{
	"issue_comment": "issues", "merge_group": "merge_queues", "pull_request": "pull_requests",
	"pull_request_review": "pull_requests", "push": "contents",
}

// maxJWTLifetime is the longest remaining lifetime that GitHub accepts for an App JWT.
const maxJWTLifetime = 10 * time.Minute

func (s *Server) isValidJWT(token string) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return &s.key.PublicKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(strconv.Itoa(AppID)), jwt.WithIssuedAt(), jwt.WithExpirationRequired())
	return err == nil && claims.IssuedAt != nil && time.Until(claims.ExpiresAt.Time) <= maxJWTLifetime
}

func (s *Server) renderInstallation(id int) fakeforge.Object {
	var events []string
	for event, permission := range eventPermissions {
		if s.options.Permissions[permission] != "" {
			events = append(events, event)
		}
	}
	return fakeforge.Object{
		"id": id, "app_id": AppID, "app_slug": forgetest.Bot, "target_type": "Organization", "events": events,
		"account": fakeforge.Object{"login": forgetest.Org}, "permissions": s.options.Permissions,
		"html_url": fmt.Sprintf("%s/organizations/%s/settings/installations/%d", s.URL(), forgetest.Org, id),
	}
}

func (s *Server) listInstallations(c request) fakeforge.Response {
	return respondOK(paginate(s, c, []int{InstallationID}, s.renderInstallation))
}

func (s *Server) getInstallation(request) fakeforge.Response {
	return respondOK(s.renderInstallation(InstallationID))
}

func (s *Server) createToken(c request) fakeforge.Response {
	if c.PathInt("installation_id") != InstallationID {
		return notFoundResponse
	}
	permissions := s.options.Permissions
	if requestedPermissions := c.BodyField("permissions"); requestedPermissions != "" {
		permissions = map[string]string{"metadata": "read"}
		_ = json.Unmarshal([]byte(requestedPermissions), &permissions) // The request has been validated.
	}
	for name, level := range permissions {
		if grantedLevel := s.options.Permissions[name]; grantedLevel != level && grantedLevel != "write" {
			return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
		}
	}
	token := fmt.Sprintf("ghs_%d_installation-token-%d", AppID, s.NextID())
	s.Tokens[token], s.grants[token] = forgetest.Bot, permissions
	return respondCreated(fakeforge.Object{"token": token, "expires_at": s.Now().Add(time.Hour), "permissions": permissions})
}

// manifest contains the App manifest fields that GitHub validates.
type manifest struct {
	Name        string `json:"name"`
	URL         string `json:"url"`
	RedirectURL string `json:"redirect_url"`
	Hook        struct {
		URL string `json:"url"`
	} `json:"hook_attributes"`
	Permissions map[string]string `json:"default_permissions"`
	Events      []string          `json:"default_events"`
}

// registerManifest simulates the page on which a user confirms the App.
func (s *Server) registerManifest(c fakeforge.Request) fakeforge.Response {
	var m manifest
	err := json.Unmarshal([]byte(c.PostFormValue("manifest")), &m)
	hasUnsupportedEvent := slices.ContainsFunc(m.Events, func(event string) bool { return m.Permissions[eventPermissions[event]] == "" })
	if err != nil || m.URL == "" || m.Hook.URL == "" || hasUnsupportedEvent {
		return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "Invalid GitHub App configuration")
	}
	code := fmt.Sprint("code", s.NextID())
	s.manifests[code] = m
	c.ResponseHeader.Set("Location", m.RedirectURL+"?"+url.Values{"code": {code}, "state": {c.URL.Query().Get("state")}}.Encode())
	return fakeforge.NewErrorResponse(http.StatusFound, "Found")
}

func (s *Server) convertManifest(c request) fakeforge.Response {
	m, isRegistered := s.manifests[c.PathValue("code")]
	if !isRegistered {
		return notFoundResponse
	}
	delete(s.manifests, c.PathValue("code"))
	s.options.Permissions = m.Permissions
	return respondCreated(fakeforge.Object{
		"id": AppID, "name": m.Name, "html_url": s.URL() + "/github-apps/terrace", "events": m.Events, "permissions": m.Permissions,
		"pem": s.AppKey(), "webhook_secret": forgetest.WebhookSecret, "client_id": "Iv1.fake", "client_secret": "fake-client-secret",
	})
}

func (s *Server) renderUser(user forgetest.User) fakeforge.Object {
	kind := "User"
	if s.isApp(user) {
		kind = "Bot"
	}
	return fakeforge.Object{"id": s.Account(user).ID, "login": s.Account(user).Login, "type": kind}
}

// findPathUser returns the user named in the request path, or "".
func (s *Server) findPathUser(c request) forgetest.User {
	for _, user := range fakeforge.Users {
		if strings.EqualFold(s.Account(user).Login, c.PathValue("username")) {
			return user
		}
	}
	return ""
}

func (s *Server) getCurrentUser(c request) fakeforge.Response { return s.getProfile(c.user) }

func (s *Server) getUser(c request) fakeforge.Response { return s.getProfile(s.findPathUser(c)) }

func (s *Server) getProfile(user forgetest.User) fakeforge.Response {
	if user == "" {
		return notFoundResponse
	}
	profile := s.renderUser(user)
	profile["user_view_type"] = "public"
	return respondOK(profile)
}

func (s *Server) getMembership(c request) fakeforge.Response {
	if !slices.Contains(s.Teams[c.PathValue("org")+"/"+c.PathValue("team_slug")], s.findPathUser(c)) {
		return notFoundResponse
	}
	return respondOK(fakeforge.Object{"state": "active", "role": "member"})
}

func (s *Server) getPermission(c request) fakeforge.Response {
	user := s.findPathUser(c)
	if user == "" {
		return notFoundResponse
	}
	permission := "none"
	switch access := c.repo.GetAccess(user); {
	case s.isApp(user):
	case access == vcs.Write:
		permission = "write"
	case access == vcs.Read || c.repo.Public:
		permission = "read"
	}
	return respondOK(fakeforge.Object{"permission": permission, "role_name": permission, "user": s.renderUser(user)})
}

func (s *Server) renderRepo(repo *fakeforge.Repo) fakeforge.Object {
	visibility := "private"
	if repo.Public {
		visibility = "public"
	}
	return fakeforge.Object{
		"id": repo.ID, "full_name": repo.Name, "default_branch": forgetest.DefaultBranch, "private": !repo.Public, "visibility": visibility,
		"allow_merge_commit": true, "allow_squash_merge": true, "allow_rebase_merge": true,
	}
}

// renderFullRepo includes a multi-select custom property, whose value is a list instead of a string.
func (s *Server) renderFullRepo(repo *fakeforge.Repo) fakeforge.Object {
	object := s.renderRepo(repo)
	object["custom_properties"] = fakeforge.Object{"teams": []string{"platform", "data"}}
	return object
}

func (s *Server) getRepo(c request) fakeforge.Response { return respondOK(s.renderFullRepo(c.repo)) }

func (s *Server) listRepos(c request) fakeforge.Response {
	return respondOK(paginate(s, c, s.Repos, func(repo *fakeforge.Repo) fakeforge.Object {
		object := s.renderRepo(repo)
		object["permissions"] = fakeforge.Object{"pull": true, "push": repo.GetAccess(c.user) == vcs.Write}
		return object
	}))
}
