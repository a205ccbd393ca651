// Package fakegitlab is a fake GitLab on loopback, as a forgetest.Forge. It follows GitLab's documentation and source.
// Close reports each quick action that a client triggered. Startup is cheap, so start one for each test.
package fakegitlab

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// Options configures the fake. Approvals persist across pushes, as on the Free tier.
type Options struct {
	// SubPath is the relative URL root, such as "/gitlab".
	SubPath string
	// MaxPageSize is the maximum number of items on a page; 0 means 100, as on GitLab.
	MaxPageSize int
	// LegacyAPI omits fields that newer versions added: an approval's time and a note's action.
	LegacyAPI bool
}

// Server is a running fake. It signs deliveries if the webhook secret starts with "whsec_".
type Server struct {
	*fakeforge.Core

	options   Options
	pipelines []*pipeline
	// deferredNotes are the system notes queued while deferNotes is set.
	deferredNotes []func()
	deferNotes    bool
	// reviewerStates overrides the state that a review gave its reviewer. It is empty for a removed reviewer.
	reviewerStates map[*fakeforge.Review]string
}

var _ forgetest.Forge = (*Server)(nil)

// Start starts a fake server.
func Start(options Options) (*Server, error) {
	options.MaxPageSize = cmp.Or(options.MaxPageSize, 100)
	s := &Server{options: options, reviewerStates: map[*fakeforge.Review]string{}}
	var err error
	if s.Core, err = fakeforge.Start(dialect{s}, options.SubPath); err != nil {
		return nil, err
	}
	s.registerRoutes()
	return s, nil
}

// Kind implements forgetest.Server.
func (s *Server) Kind() vcs.Kind { return vcs.GitLab }

// Env implements forgetest.Server.
func (s *Server) Env() []string {
	return []string{
		"TERRACE_GITLAB_URL=" + s.URL(),
		"TERRACE_GITLAB_TOKEN=" + s.Token(forgetest.Bot),
		"TERRACE_GITLAB_WEBHOOK_SECRET=" + forgetest.WebhookSecret,
	}
}

// request is an API request with its resolved user, repository and merge request.
type request struct {
	fakeforge.Request

	user        forgetest.User
	repo        *fakeforge.Repo
	pullRequest *fakeforge.PullRequest
}

func (s *Server) registerRoutes() {
	const projectPath, mergeRequestPath = "/projects/{project}", "/projects/{project}/merge_requests/{iid}"
	for pattern, handler := range map[string]func(request) fakeforge.Response{
		"GET /user":                          s.getCurrentUser,
		"GET /personal_access_tokens/self":   s.getToken,
		"GET /groups/{group}/members/{user}": s.getGroupMember,
		"GET /users/{user}":                  s.getUser,
		"GET /projects":                      s.listProjects,

		"GET " + projectPath:                                        s.getProject,
		"GET " + projectPath + "/members/all/{user}":                s.getProjectMember,
		"GET " + projectPath + "/events":                            s.listEvents,
		"GET " + projectPath + "/issues":                            s.listIssues,
		"POST " + projectPath + "/issues":                           s.createIssue,
		"PUT " + projectPath + "/issues/{issue}":                    s.editIssue,
		"GET " + projectPath + "/repository/commits/{sha}":          s.getCommit,
		"GET " + projectPath + "/repository/commits/{sha}/statuses": s.listStatuses,
		"POST " + projectPath + "/statuses/{sha}":                   s.createStatus,
		"GET " + projectPath + "/merge_requests":                    s.listMergeRequests,

		"GET " + mergeRequestPath:                                s.getMergeRequest,
		"GET " + mergeRequestPath + "/approvals":                 s.getApprovals,
		"GET " + mergeRequestPath + "/reviewers":                 s.listReviewers,
		"GET " + mergeRequestPath + "/versions":                  s.listVersions,
		"PUT " + mergeRequestPath + "/merge":                     s.acceptMergeRequest,
		"GET " + mergeRequestPath + "/notes":                     s.listNotes,
		"POST " + mergeRequestPath + "/notes":                    s.createNote,
		"GET " + mergeRequestPath + "/notes/{note}":              s.withNote(s.getNote),
		"PUT " + mergeRequestPath + "/notes/{note}":              s.withNote(s.editNote),
		"POST " + mergeRequestPath + "/notes/{note}/award_emoji": s.withNote(s.createAwardEmoji),
	} {
		s.Handle(strings.Replace(pattern, " ", " /api/v4", 1), func(c fakeforge.Request) fakeforge.Response { return s.dispatch(request{Request: c}, handler) })
	}
	s.Handle("POST /api/graphql", func(c fakeforge.Request) fakeforge.Response { return s.dispatch(request{Request: c}, s.handleGraphQL) })
	s.Handle("/api/", s.HandleUnimplemented)
}

func (s *Server) dispatch(c request, handler func(request) fakeforge.Response) fakeforge.Response {
	var isValidToken bool
	if c.user, isValidToken = s.Tokens[cmp.Or(c.Header.Get("Private-Token"), c.BearerToken())]; !isValidToken {
		return fakeforge.NewErrorResponse(http.StatusUnauthorized, "401 Unauthorized")
	}
	remaining, resetTime := s.ConsumeRateLimit("calls of "+string(c.user), 2000, time.Minute)
	c.ResponseHeader.Set("RateLimit-Limit", "2000")
	c.ResponseHeader.Set("RateLimit-Remaining", strconv.Itoa(max(remaining, 0)))
	c.ResponseHeader.Set("RateLimit-Reset", strconv.FormatInt(resetTime.Unix(), 10))
	if remaining < 0 {
		c.ResponseHeader.Set("Retry-After", s.FormatRetryAfter(resetTime))
		return fakeforge.NewErrorResponse(http.StatusTooManyRequests, "Retry later")
	}
	if c.PathValue("project") == "" {
		return handler(c)
	}
	c.repo = s.FindRepoByID(int64(c.PathInt("project")))
	if c.repo == nil || (!c.repo.Public && c.repo.GetAccess(c.user) == vcs.NoAccess) {
		return respondNotFound("Project")
	}
	if c.pullRequest = c.repo.FindPullRequest(c.PathInt("iid")); c.pullRequest == nil && c.PathValue("iid") != "" {
		return respondNotFound("Merge Request")
	}
	return handler(c)
}

// paginate responds with one page of items. It omits the totals, as GitLab does for long lists.
func paginate[T any](s *Server, c request, items []T, render func(T) fakeforge.Object) fakeforge.Response {
	pageItems, nextPage := fakeforge.Paginate(c.Request, items, 20, s.options.MaxPageSize, render)
	if nextPage != 0 {
		c.ResponseHeader.Set("X-Next-Page", strconv.Itoa(nextPage))
	}
	return respondOK(pageItems)
}

func respondOK(body any) fakeforge.Response {
	return fakeforge.Response{Status: http.StatusOK, Body: body}
}

func respondCreated(body any) fakeforge.Response {
	return fakeforge.Response{Status: http.StatusCreated, Body: body}
}

func respondNotFound(resource string) fakeforge.Response {
	return fakeforge.NewErrorResponse(http.StatusNotFound, "404 "+resource+" Not Found")
}
