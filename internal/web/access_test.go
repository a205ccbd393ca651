package web_test

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/service"
	"terrace/internal/web"
	"terrace/vcs"
)

const publicURL = "https://terrace.example"

var (
	listPaths        = []string{"/", "/locks", "/drift", "/history", "/runs"}
	pullRequestPaths = []string{"/pulls/1", "/pulls/1/plans", "/pulls/1/unit?path=live%2Fenv1%2Fnetwork"}
)

func newSmallFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, publicURL)
	f.seedPullRequest(pullRequestSpec{repo: "acme/infra", number: 7, units: buildUnits(1, 1)})
	return f
}

func TestAccess_RequiresSignIn(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	for _, page := range slices.Concat(listPaths, pullRequestPaths, []string{"/runs/1", "/pulls/99"}) {
		response := f.newClient().get(page)
		assert.Equal(t, "/signin?next="+url.QueryEscape(page), response.Header().Get("Location"))
		assert.Equal(t, "no-store", response.Header().Get("Cache-Control"))
		assert.Contains(t, response.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
	assert.Equal(t, "/signin", f.newClient().post("/pulls/1/unlock", nil).Header().Get("Location"))
	assert.Contains(t, f.signInOperator().getBody("/locks"), "live/env1/network")

	options := f.options
	options.OperatorToken, options.OAuthApps = "", nil
	lockedOutClient := f.newClient()
	lockedOutClient.handler = f.newReplica(options)
	assert.Contains(t, lockedOutClient.getBody("/signin"), "No sign-in method is configured")
	assert.Equal(t, http.StatusForbidden, lockedOutClient.post("/signin", url.Values{"token": {""}}).Code)
	assert.Equal(t, http.StatusNotFound, lockedOutClient.get("/auth/gitea").Code)
}

func TestSession_ValidOnAnyReplicaUntilSecretChanges(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	operator := f.signInOperator()
	cookie := operator.cookies["__Host-terrace_session"]
	assert.True(t, cookie.Secure && cookie.HttpOnly && cookie.SameSite == http.SameSiteLaxMode)

	operator.handler = f.newReplica(f.options)
	assert.Equal(t, http.StatusOK, operator.get("/pulls/1").Code)

	options := f.options
	options.OperatorToken = "a-new-token-of-the-operator"
	operator.handler = f.newReplica(options)
	assert.Equal(t, http.StatusSeeOther, operator.get("/pulls/1").Code)

	// One user's signature is not valid for another user's session.
	user := f.signInUser(vcs.Gitea, "non-member")
	claims, _, _ := strings.Cut(cookie.Value, ".")
	_, signature, _ := strings.Cut(user.cookies[cookie.Name].Value, ".")
	user.cookies[cookie.Name].Value = claims + "." + signature
	assert.Equal(t, http.StatusSeeOther, user.get("/pulls/1").Code)
}

func TestSignOut_InvalidatesOnlyThatSession(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	operator, otherSession, copiedSession := f.signInOperator(), f.signInOperator(), f.newClient()
	copiedSession.handler, copiedSession.cookies = f.newReplica(f.options), maps.Clone(operator.cookies)
	assert.Equal(t, http.StatusOK, copiedSession.get("/pulls/1").Code)

	operator.post("/signout", nil)
	assert.Equal(t, http.StatusSeeOther, copiedSession.get("/pulls/1").Code)
	assert.Equal(t, "/signin", copiedSession.post("/pulls/1/unlock", nil).Header().Get("Location"))
	assert.Equal(t, "/signin", copiedSession.post("/signout", nil).Header().Get("Location"))
	require.NoError(t, f.store.Retention.Prune(t.Context(), time.Hour))
	assert.Equal(t, http.StatusOK, otherSession.get("/pulls/1").Code)
}

func TestSignInWithToken_RateLimitsAttempts(t *testing.T) {
	t.Parallel()
	client := newFixture(t, publicURL).newClient()
	assert.Equal(t, http.StatusSeeOther, client.post("/signin", url.Values{"token": {" " + operatorToken + "\r\n"}}).Code,
		"surrounding whitespace is ignored")
	var statuses []int
	for range 20 {
		statuses = append(statuses, client.post("/signin", url.Values{"token": {"wrong"}}).Code)
	}
	assert.Equal(t, http.StatusForbidden, statuses[0])
	assert.Contains(t, statuses, http.StatusTooManyRequests)
	assert.NotContains(t, statuses, http.StatusSeeOther)
}

func TestOAuth_CallbackRequiresSameBrowser(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	firstClient, secondClient := f.newClient(), f.newClient()
	callbackURL := f.startOAuth(firstClient, vcs.Gitea, "author")
	assert.Equal(t, http.StatusBadRequest, secondClient.get(callbackURL).Code)
	f.startOAuth(secondClient, vcs.Gitea, "reader")
	assert.Equal(t, http.StatusBadRequest, secondClient.get(callbackURL).Code)
	assert.Equal(t, http.StatusBadRequest, firstClient.get(strings.Replace(callbackURL, "gitea", "gitlab", 1)).Code)
	assert.Equal(t, http.StatusSeeOther, firstClient.get(callbackURL).Code)
	assert.Equal(t, http.StatusBadRequest, firstClient.get(callbackURL).Code, "the callback is single-use")

	declinedURL := strings.Replace(f.startOAuth(secondClient, vcs.Gitea, "reader"), "code=", "error=", 1)
	assert.Contains(t, secondClient.getBody(declinedURL), "Gitea denied the sign-in request")
}

func TestRedirect_RejectsExternalTargets(t *testing.T) {
	t.Parallel()
	operator := newFixture(t, publicURL+"/terrace").signInOperator()
	for next, expected := range map[string]string{
		"/locks?a=b": "/terrace/locks?a=b", "": "/terrace/", "https://other.example": "/terrace/",
		"//other.example": "/terrace/", `/\other.example`: "/terrace/", "/\t/other.example": "/terrace/",
		"/#/../\t/other.example": "/terrace/", "/../other": "/terrace/", "/%2e%2e/other": "/terrace/",
	} {
		assert.Equal(t, expected, operator.get("/signin?next="+url.QueryEscape(next)).Header().Get("Location"), next)
	}
	assert.Contains(t, operator.getBody("/"), `href="/terrace/static/terrace.css?v=`)
}

func TestUnlock_RequiresWriteAccessAndSameOrigin(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	f.forge.grantAccess("author", "acme/infra", vcs.Write)
	author := f.signInUser(vcs.Gitea, "author")
	require.Contains(t, author.getBody("/locks"), "/pulls/1/unlock")

	for name, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "https://other.example"} {
		author.header = http.Header{name: {value}}
		assert.Equal(t, http.StatusForbidden, author.post("/pulls/1/unlock", nil).Code, name)
	}
	author.header = http.Header{"Origin": {publicURL}}
	assert.Equal(t, http.StatusMethodNotAllowed, author.get("/pulls/1/unlock").Code)
	f.forge.grantAccess("author", "acme/infra", vcs.Read)
	assert.Equal(t, http.StatusForbidden, author.post("/pulls/1/unlock", nil).Code, "the access check bypasses the cache")
	require.Contains(t, author.getBody("/locks"), "live/env1/network")

	f.forge.grantAccess("author", "acme/infra", vcs.Write)
	assert.Equal(t, "/locks", author.post("/pulls/1/unlock", url.Values{"next": {"/locks"}}).Header().Get("Location"))
	assert.Contains(t, author.getBody("/locks"), "No unit is locked")
}

func TestAccess_FollowsForgePermissions(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	f.seedHistory(1, 10)
	f.seedPullRequest(pullRequestSpec{repo: "acme/infra", units: buildUnits(1, 1)})
	f.seedPullRequest(pullRequestSpec{repo: "acme/handbook", number: 3})
	require.NoError(t, f.store.Freezes.Begin(t.Context(), "operator", "the year's end"))
	f.forge.grantAccess("reader", "acme/infra", vcs.Read)
	f.forge.grantAccess("intern", "acme/handbook", vcs.Read)

	reader, handbookReader := f.signInUser(vcs.Gitea, "reader"), f.signInUser(vcs.Gitea, "intern")
	nonMember := f.signInUser(vcs.Gitea, "non-member")
	gitlabReader := f.signInUser(vcs.GitLab, "reader")
	for _, page := range listPaths {
		assert.Contains(t, reader.getBody(page), "acme/infra", page)
		assert.Contains(t, handbookReader.getBody(page), "Applies are frozen:</b> the year&#39;s end", page)
		for _, client := range []*testClient{handbookReader, nonMember, gitlabReader} {
			assert.NotRegexp(t, "acme/infra|env1", client.getBody(page+"?repo=1"), page)
			assert.NotRegexp(t, "acme/infra|env1", client.getBody(page), page)
		}
		assert.NotContains(t, nonMember.getBody(page), "year", page)
	}
	for _, page := range pullRequestPaths {
		assert.Contains(t, reader.getBody(page), "Applies are frozen", page)
		for _, client := range []*testClient{handbookReader, nonMember, gitlabReader} {
			assert.Equal(t, http.StatusNotFound, client.get(page).Code, page)
			assert.Equal(t, client.getBody("/pulls/99"), client.getBody(page), page)
		}
	}
}

func TestAccess_DeniedDuringForgeOutage(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	f.forge.grantAccess("reader", "acme/infra", vcs.Read)
	reader := f.signInUser(vcs.Gitea, "reader")
	f.forge.accessErr = errors.New("bad gateway")
	assert.Equal(t, http.StatusBadGateway, reader.get("/pulls/1").Code)
	assert.Contains(t, reader.getBody("/"), "could not load your permissions")
	assert.NotContains(t, reader.getBody("/"), "acme/infra")

	f.forge.accessErr = nil
	assert.Equal(t, http.StatusOK, reader.get("/pulls/1").Code, "a failure is not cached")
}

func TestRunLog_RequiresWriteAccessByDefault(t *testing.T) {
	t.Parallel()
	f := newSmallFixture(t)
	f.forge.grantAccess("reader", "acme/infra", vcs.Read)
	f.forge.grantAccess("writer", "acme/infra", vcs.Write)
	reader, writer := f.signInUser(vcs.Gitea, "reader"), f.signInUser(vcs.Gitea, "writer")
	nonMembers := []*testClient{f.signInUser(vcs.Gitea, "non-member"), f.signInUser(vcs.GitLab, "writer")}
	for _, page := range []string{"/runs/1", "/runs/1?after=0"} {
		response := reader.get(page)
		assert.Equal(t, http.StatusForbidden, response.Code, page)
		assert.Contains(t, response.Body.String(), "requires write access to acme/infra", page)
		assert.Equal(t, http.StatusOK, writer.get(page).Code, page)
		assert.Equal(t, http.StatusOK, f.signInOperator().get(page).Code, page)
	}
	for _, client := range nonMembers {
		assert.Equal(t, http.StatusNotFound, client.get("/runs/1").Code)
	}

	options := f.options
	options.Service = service.New(f.store, options.Forges, options.Log)
	options.Service.ReadersMayViewLogs = true
	handler, err := web.New(options)
	require.NoError(t, err)
	reader.handler, nonMembers[0].handler = handler, handler
	assert.Equal(t, http.StatusOK, reader.get("/runs/1").Code)
	assert.Equal(t, http.StatusNotFound, nonMembers[0].get("/runs/1").Code)
}
