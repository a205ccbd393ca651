package fakegithub

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
)

const (
	apiPath  = "/api/v3"
	repoPath = "/repos/{owner}/{repo}"
	// repoByIDPath is the redirect target for a renamed repository. The OpenAPI description omits it.
	repoByIDPath = "/repositories/{id}"
)

// Values of route.auth other than a token permission.
const (
	noAuth   = "anyone"
	appJWT   = "app"
	anyToken = "token"
)

// request is an API request with its resolved user, repository and pull request.
type request struct {
	fakeforge.Request

	user        forgetest.User
	repo        *fakeforge.Repo
	pullRequest *fakeforge.PullRequest
}

// route is an operation in the OpenAPI description. auth is noAuth, appJWT, anyToken or "permission:level".
type route struct {
	method, path, auth string
	handler            func(*Server, request) fakeforge.Response
}

func listRoutes() []route {
	const get, post, put, patch = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch
	return []route{
		{get, "/app/installations", appJWT, (*Server).listInstallations},
		{get, repoPath + "/installation", appJWT, (*Server).getInstallation},
		{post, "/app/installations/{installation_id}/access_tokens", appJWT, (*Server).createToken},
		{post, "/app-manifests/{code}/conversions", noAuth, (*Server).convertManifest},
		{get, "/user", anyToken, (*Server).getCurrentUser},
		{get, "/user/repos", anyToken, (*Server).listRepos},
		{get, "/users/{username}", anyToken, (*Server).getUser},
		{get, "/orgs/{org}/teams/{team_slug}/memberships/{username}", "members:read", (*Server).getMembership},
		{get, repoPath, "metadata:read", (*Server).getRepo},
		{get, repoPath + "/collaborators/{username}/permission", "metadata:read", (*Server).getPermission},
		{get, repoPath + "/rules/branches/{branch}", "metadata:read", (*Server).listRules},
		{get, repoPath + "/branches/{branch}", "contents:read", (*Server).getBranch},
		{get, repoPath + "/pulls", "pull_requests:read", (*Server).listPullRequests},
		{get, repoPath + "/pulls/{pull_number}", "pull_requests:read", (*Server).getPullRequest},
		{get, repoPath + "/pulls/{pull_number}/reviews", "pull_requests:read", (*Server).listReviews},
		{put, repoPath + "/pulls/{pull_number}/merge", "contents:write", (*Server).mergePullRequest},
		{put, repoPath + "/pulls/{pull_number}/merge-async", "contents:write", (*Server).mergeAsync},
		{get, repoPath + "/issues/{issue_number}/comments", "pull_requests:read", (*Server).listComments},
		{post, repoPath + "/issues/{issue_number}/comments", "pull_requests:write", (*Server).createComment},
		{get, repoPath + "/git/matching-refs/{ref}", "contents:read", (*Server).listMatchingRefs},
		{get, repoPath + "/activity", "contents:read", (*Server).listActivities},
		{get, repoPath + "/pulls/{pull_number}/commits", "pull_requests:read", (*Server).listCommits},
		{get, repoPath + "/issues/comments/{comment_id}", "pull_requests:read", (*Server).getComment},
		{patch, repoPath + "/issues/comments/{comment_id}", "pull_requests:write", (*Server).editComment},
		{post, repoPath + "/issues/comments/{comment_id}/reactions", "pull_requests:write", (*Server).createReaction},
		{get, repoPath + "/issues", "issues:read", (*Server).listIssues},
		{post, repoPath + "/issues", "issues:write", (*Server).createIssue},
		{patch, repoPath + "/issues/{issue_number}", "issues:write", (*Server).editIssue},
		{post, repoPath + "/statuses/{sha}", "statuses:write", (*Server).createStatus},
		{get, repoPath + "/commits/{ref}/status", "statuses:read", (*Server).getCombinedStatus},
		{get, repoPath + "/commits/{ref}/check-runs", "checks:read", (*Server).listCheckRuns},
	}
}

func (s *Server) registerRoutes() {
	for _, r := range listRoutes() {
		handler := func(c fakeforge.Request) fakeforge.Response {
			if err := s.spec.validateRequest(r, c); err != nil {
				s.RecordErrorf("%s %s: %w", r.method, r.path, err)
				return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "Invalid request.")
			}
			response, err := s.spec.completeResponse(r, s.dispatch(r, request{Request: c}))
			if err != nil {
				s.RecordErrorf("response to %s %s: %w", r.method, r.path, err)
			}
			return response
		}
		path := r.path
		if r.method == http.MethodGet {
			// ServeMux rejects the literal path as ambiguous with "/issues/{issue_number}/comments".
			path = strings.Replace(path, "/issues/comments/", "/issues/{collection}/", 1)
		}
		s.Handle(r.method+" "+apiPath+path, handler)
		if suffix, ok := strings.CutPrefix(path, repoPath); ok {
			s.Handle(r.method+" "+apiPath+repoByIDPath+suffix, handler)
		}
	}
	s.Handle("POST /api/graphql", func(c fakeforge.Request) fakeforge.Response {
		return s.dispatch(route{auth: "pull_requests:read", handler: (*Server).handleGraphQL}, request{Request: c})
	})
	s.Handle("POST /settings/apps/new", s.registerManifest)
	s.Handle("POST /organizations/{org}/settings/apps/new", s.registerManifest)
	s.Handle("/api/", s.HandleUnimplemented)
}

var notFoundResponse = fakeforge.NewErrorResponse(http.StatusNotFound, "Not Found")

func (s *Server) dispatch(r route, c request) fakeforge.Response {
	if errResponse := s.authorize(r, &c); errResponse.Status != 0 {
		return errResponse
	}
	if errResponse := s.checkRateLimits(r, c); errResponse.Status != 0 {
		return errResponse
	}
	if !strings.HasPrefix(r.path, repoPath) {
		return r.handler(s, c)
	}
	name := c.PathValue("owner") + "/" + c.PathValue("repo")
	if c.repo = s.FindRepoByID(int64(c.PathInt("id"))); c.repo == nil {
		if c.repo = s.FindRepoByName(name); c.repo == nil {
			return notFoundResponse
		}
		if !strings.EqualFold(c.repo.Name, name) {
			c.ResponseHeader.Set("Location", s.URL()+strings.Replace(c.URL.RequestURI(), "/repos/"+name, fmt.Sprint("/repositories/", c.repo.ID), 1))
			if c.Method == http.MethodGet {
				return fakeforge.NewErrorResponse(http.StatusMovedPermanently, "Moved Permanently")
			}
			return fakeforge.NewErrorResponse(http.StatusTemporaryRedirect, "Moved Permanently")
		}
	}
	c.pullRequest = c.repo.FindPullRequest(c.PathInt("pull_number") + c.PathInt("issue_number"))
	if c.pullRequest == nil && (c.PathValue("pull_number") != "" || strings.HasSuffix(r.path, "}/comments")) {
		return notFoundResponse
	}
	return r.handler(s, c)
}

func (s *Server) authorize(r route, c *request) fakeforge.Response {
	user, isValidToken := s.Tokens[c.BearerToken()]
	permissions, isInstallation := s.grants[c.BearerToken()]
	name, level, _ := strings.Cut(r.auth, ":")
	c.user = user
	switch {
	case r.auth == noAuth || (r.auth == appJWT && s.isValidJWT(c.BearerToken())):
		return fakeforge.Response{}
	case r.auth == appJWT || !isValidToken:
		return fakeforge.NewErrorResponse(http.StatusUnauthorized, "Bad credentials")
	case !isInstallation:
		c.ResponseHeader.Set("X-OAuth-Scopes", "read:org, repo")
		return fakeforge.Response{}
	case r.path == "/user" || r.path == "/user/repos" || (permissions[name] != level && permissions[name] != "write"):
		return fakeforge.NewErrorResponse(http.StatusForbidden, "Resource not accessible by integration")
	default:
		return fakeforge.Response{}
	}
}

// checkRateLimits enforces the primary rate limit, and the secondary limit on creating content.
func (s *Server) checkRateLimits(r route, c request) fakeforge.Response {
	remaining, resetTime := s.ConsumeRateLimit("primary "+string(c.user), 5000, time.Hour)
	c.ResponseHeader.Set("X-RateLimit-Remaining", strconv.Itoa(max(remaining, 0)))
	c.ResponseHeader.Set("X-RateLimit-Reset", strconv.FormatInt(resetTime.Unix(), 10))
	if remaining < 0 {
		return fakeforge.NewErrorResponse(http.StatusForbidden, "API rate limit exceeded")
	}
	if !strings.HasSuffix(r.auth, ":write") {
		return fakeforge.Response{}
	}
	if remaining, resetTime = s.ConsumeRateLimit("content in a minute", 80, time.Minute); remaining >= 0 {
		remaining, resetTime = s.ConsumeRateLimit("content in an hour", 500, time.Hour)
	}
	if remaining < 0 {
		c.ResponseHeader.Set("Retry-After", s.FormatRetryAfter(resetTime))
		return fakeforge.NewErrorResponse(http.StatusForbidden, "You have exceeded a secondary rate limit.")
	}
	return fakeforge.Response{}
}

// paginate renders one page of items, and sets the Link header for the next page.
func paginate[T any](s *Server, c request, items []T, render func(T) fakeforge.Object) []any {
	pageItems, nextPage := fakeforge.Paginate(c.Request, items, 30, s.options.MaxPageSize, render)
	if nextPage != 0 {
		query := c.URL.Query()
		query.Set("page", strconv.Itoa(nextPage))
		c.ResponseHeader.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL(), c.URL.EscapedPath(), query.Encode()))
	}
	return pageItems
}

func respondOK(body any) fakeforge.Response {
	return fakeforge.Response{Status: http.StatusOK, Body: body}
}

func respondCreated(body any) fakeforge.Response {
	return fakeforge.Response{Status: http.StatusCreated, Body: body}
}
