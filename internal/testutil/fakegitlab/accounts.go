package fakegitlab

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// accessLevels contains the levels of the Reporter and Developer roles.
var accessLevels = map[vcs.Access]int{vcs.Read: 20, vcs.Write: 30}

func (s *Server) renderUser(user forgetest.User) fakeforge.Object {
	return fakeforge.Object{"id": s.Account(user).ID, "username": user, "state": "active"}
}

func (s *Server) getCurrentUser(c request) fakeforge.Response { return respondOK(s.renderUser(c.user)) }

func (s *Server) getUser(c request) fakeforge.Response {
	for _, user := range fakeforge.Users {
		if s.Account(user).ID == int64(c.PathInt("user")) {
			account := s.renderUser(user)
			account["bot"] = user == forgetest.Renovate
			return respondOK(account)
		}
	}
	return respondNotFound("User")
}

func (s *Server) getToken(request) fakeforge.Response {
	return respondOK(fakeforge.Object{"active": true, "scopes": []string{"api"}, "expires_at": s.Now().AddDate(1, 0, 0).Format(time.DateOnly)})
}

// getMember responds with the user in the request path, at the access level that getAccess returns.
func (s *Server) getMember(c request, getAccess func(forgetest.User) vcs.Access) fakeforge.Response {
	for _, user := range fakeforge.Users {
		if s.Account(user).ID == int64(c.PathInt("user")) && getAccess(user) != vcs.NoAccess {
			member := s.renderUser(user)
			member["access_level"] = accessLevels[getAccess(user)]
			return respondOK(member)
		}
	}
	return respondNotFound("Member")
}

func (s *Server) getProjectMember(c request) fakeforge.Response {
	return s.getMember(c, c.repo.GetAccess)
}

func (s *Server) getGroupMember(c request) fakeforge.Response {
	return s.getMember(c, func(user forgetest.User) vcs.Access {
		if slices.Contains(s.Teams[strings.ToLower(c.PathValue("group"))], user) {
			return vcs.Read
		}
		return vcs.NoAccess
	})
}

func renderProject(repo *fakeforge.Repo) fakeforge.Object {
	visibility := "private"
	if repo.Public {
		visibility = "public"
	}
	return fakeforge.Object{
		"id": repo.ID, "path_with_namespace": repo.Name, "default_branch": forgetest.DefaultBranch,
		"visibility": visibility, "repository_access_level": "enabled",
	}
}

func (s *Server) getProject(c request) fakeforge.Response { return respondOK(renderProject(c.repo)) }

func (s *Server) listProjects(c request) fakeforge.Response {
	minLevel, _ := strconv.Atoi(c.URL.Query().Get("min_access_level"))
	repos := slices.DeleteFunc(slices.Clone(s.Repos), func(repo *fakeforge.Repo) bool { return accessLevels[repo.GetAccess(c.user)] < max(minLevel, 1) })
	return paginate(s, c, repos, renderProject)
}
