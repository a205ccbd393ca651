package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/browsertest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
)

// webFixture has a pull request that replaces a network, and a second one that waits for its locks.
type webFixture struct {
	*testenv.Env

	browser           *browsertest.Browser
	firstPR, secondPR *testenv.PullRequest
	// rolloutURL is the page of firstPR.
	rolloutURL string
}

func TestWebUI_Rollout(t *testing.T) {
	t.Parallel()
	f := newWebFixture(t)

	authorTab := f.signIn(t, forgetest.Author)
	f.checkRolloutPages(t, authorTab)
	f.checkForgeComment(t, authorTab)
	runURL := f.watchAndCancelApply(t, authorTab)
	f.checkAccessControl(t, runURL)
	f.checkUnlockAndHistory(t, authorTab)
	assert.Empty(t, authorTab.ConsoleErrors(f.Server.URL()))

	authorTab.ClickAndWaitForLoad(".navbar button")
	authorTab.Navigate(f.rolloutURL)
	authorTab.WaitForText("h1", "Sign in")
}

func newWebFixture(t *testing.T) *webFixture {
	t.Helper()
	f := &webFixture{Env: testenv.New(t, testenv.Options{Repo: testrepo.Options{Apps: 4}})}
	app, err := testenv.GetGitea(t).CreateOAuthApp(t.Context(), f.Server.URL()+"/auth/gitea/callback")
	require.NoError(t, err)
	require.NoError(t, f.Server.Stop(t.Context()))
	options := f.Server.Options
	options.Env = slices.Concat(options.Env, []string{
		"TERRACE_GITEA_OAUTH_CLIENT_ID=" + app.ClientID, "TERRACE_GITEA_OAUTH_CLIENT_SECRET=" + app.ClientSecret,
	})
	f.Server = f.StartServer(options)
	f.ApplyDirectly(nil, network, database, app1, app2, "live/env1/app3", "live/env1/app4")

	f.firstPR = f.OpenPullRequestWith(forgetest.Change{Files: f.EditFile(getConfigPath(network), "10.0.0.0/16", "10.8.0.0/16")},
		forgetest.PullRequestSpec{Title: "Move env1 to its new address range"})
	link := regexp.MustCompile(`\[Plans and logs\]\((.*?)\)`).FindStringSubmatch(f.firstPR.WaitForPlanSuccess())
	require.NotNil(t, link)
	f.rolloutURL = link[1]
	plan, apply := f.firstPR.GetStatuses()
	assert.Equal(t, []string{f.rolloutURL, f.rolloutURL}, []string{plan.URL, apply.URL})

	f.secondPR = f.OpenPullRequestWith(forgetest.Change{Files: f.EditFile(getConfigPath(app1), "replicas = 1", "replicas = 2")},
		forgetest.PullRequestSpec{Title: "Run a second <b>app1</b>"})
	f.secondPR.WaitForPlanSuccess()
	f.browser = browsertest.Start(t)
	return f
}

// signIn follows the comment's link through Gitea's OAuth flow.
func (f *webFixture) signIn(t *testing.T, user forgetest.User) *browsertest.Tab {
	t.Helper()
	tab := f.browser.NewTab()
	tab.Navigate(f.rolloutURL)
	assert.NotContains(t, tab.GetText("body"), "env1")
	if user == forgetest.Author {
		tab.CheckLayout("signin")
	}
	tab.ClickAndWaitForLoad(".centered-panel a")
	tab.FillField("#user_name", string(user))
	tab.FillField("#password", forgetest.Password+kb.Enter)
	tab.ClickAndWaitForLoad("#authorize-app")
	tab.WaitForText(".navbar", string(user))
	require.Equal(t, f.rolloutURL, tab.URL())
	return tab
}

func (f *webFixture) checkRolloutPages(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	assert.Contains(t, tab.GetText(".rollout-summary"), "1 to replace")
	assert.Contains(t, tab.GetText(".rollout-summary"), "needs an approval")
	assert.Contains(t, tab.GetText("#destroys"), "forced by triggers_replace")
	assert.Equal(t, 6, tab.CountVisible(".graph .node"))
	assert.Equal(t, 5, tab.CountVisible(".graph .edge"), "the apps' edges to the network are implied")
	tab.CheckLayout("rollout")

	// The following steps use only the keyboard.
	tab.PressKeys("/network replace")
	assert.Equal(t, 1, tab.CountVisible("[data-row]"))
	tab.PressKeys(kb.Tab + kb.Enter)
	tab.WaitForText("h1", network)
	assert.Contains(t, tab.GetText(".plan"), `triggers_replace = "10.0.0.0/16" -> "10.8.0.0/16"`)
	assert.Contains(t, tab.GetText(".plan .remove"), `-/+ resource "terraform_data" "network"`)
	tab.PressKeys("/10.8.")
	tab.WaitForText(".search-box output", "1 of 2")
	tab.PressKeys(kb.Enter)
	tab.WaitForText(".search-box output", "2 of 2")
	tab.CheckLayout("unit")

	tab.Navigate(f.rolloutURL + "/plans")
	assert.Contains(t, tab.GetText("main"), "3 similar units")
	tab.CheckLayout("plans")

	tab.ClickAndWaitForLoad(".brand")
	assert.Contains(t, tab.GetText(".list"), "Run a second <b>app1</b>")
	assert.Contains(t, tab.GetText(".list"), "#1 holds "+app1)
	assert.Contains(t, tab.GetText(".list"), "needs an approval")
	tab.CheckLayout("pull-requests")
}

func (f *webFixture) checkForgeComment(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	const commentSelector = ".timeline-item.comment:has(h3)"
	tab.Navigate(fmt.Sprintf("%s/%s/pulls/%d", f.Forge.URL(), f.Repo.Name, f.firstPR.Number))
	assert.Contains(t, tab.GetText(commentSelector+" blockquote"), "Replace terraform_data.network")
	assert.Equal(t, 6, tab.CountVisible(commentSelector+" > * table:not(details table) tbody tr"))
	tab.WaitUntil(`document.querySelector(".mermaid-block:not(.is-loading) iframe, iframe.markup-content-iframe")?.clientHeight > 50`)
	tab.SaveScreenshot("comment")
	tab.ClickAndWaitForLoad(commentSelector + " td a")
	tab.WaitForText("h1", network)
}

// watchAndCancelApply returns the URL of the run's page.
func (f *webFixture) watchAndCancelApply(t *testing.T, tab *browsertest.Tab) string {
	t.Helper()
	writeStarted, release := f.Backend.BlockWrites(network)
	defer release()
	f.firstPR.Approve()
	tab.Navigate(f.rolloutURL)
	tab.MarkPage()
	tab.PressKeys("/app")
	f.firstPR.PostComment(forgetest.Author, "terrace apply")
	tab.WaitUntil(`window.marked && document.querySelector(".node.busy")?.textContent.includes("applying")`)
	assert.Equal(t, "app", browsertest.Eval[string](tab, "document.activeElement.value"), "an update keeps the focus and what was typed")
	tab.SaveScreenshot("rollout-applying")
	f.WaitUntil("the apply to write its state", func() (bool, string) {
		select {
		case <-writeStarted:
			return true, ""
		default:
			return false, "no write"
		}
	})

	tab.ClickAndWaitForLoad(".node.busy")
	tab.ClickAndWaitForLoad("#latest-run")
	tab.WaitForText("#log", "terraform_data.network: Creation complete")
	tab.CheckLayout("run")
	tab.Click("[popovertarget=cancel]")
	tab.SaveScreenshot("cancel")
	tab.ClickAndWaitForLoad("#cancel .primary")
	tab.WaitForText("#state", "stopping")
	tab.MarkPage()
	tab.WaitForText("#log", "Interrupt received")
	release()
	tab.WaitUntil(`window.marked && !document.querySelector("main").dataset.pollUrl`)
	log := tab.GetText("#log")
	tab.Navigate(tab.URL())
	assert.Equal(t, tab.GetText("#log"), log, "the streamed log equals the full log")
	assert.Contains(t, f.firstPR.WaitForReply(0), "Cancelled by `author`")
	assert.Len(t, f.Backend.Versions(database), 1, "nothing downstream is applied")
	return tab.URL()
}

func (f *webFixture) checkAccessControl(t *testing.T, runURL string) {
	t.Helper()
	postAction := func(tab *browsertest.Tab, action string) int {
		return browsertest.Eval[int](tab, fmt.Sprintf(`fetch(%q, {method: "POST"}).then(response => response.status)`, f.rolloutURL+"/"+action))
	}
	readerTab := f.signIn(t, forgetest.Reader)
	assert.Equal(t, 6, readerTab.CountVisible(".graph .node"))
	assert.Zero(t, readerTab.CountVisible("[popovertarget]"))
	assert.Equal(t, []int{http.StatusForbidden, http.StatusForbidden}, []int{postAction(readerTab, "unlock"), postAction(readerTab, "cancel")})

	nonMemberTab := f.signIn(t, forgetest.NonMember)
	nonMemberTab.CheckLayout("not-found")
	assert.Equal(t, []int{http.StatusNotFound, http.StatusNotFound}, []int{postAction(nonMemberTab, "unlock"), postAction(nonMemberTab, "cancel")})
	for _, page := range []string{f.rolloutURL, f.rolloutURL + "/plans", f.rolloutURL + "/unit?path=" + network, runURL} {
		assert.Equal(t, http.StatusNotFound, nonMemberTab.Navigate(page), page)
	}
	for _, page := range []string{"/", "/locks", "/drift", "/history", "/runs", "/history?repo=1&unit=net", "/runs?repo=1"} {
		assert.Equal(t, http.StatusOK, nonMemberTab.Navigate(f.Server.URL()+page), page)
		assert.NotContains(t, nonMemberTab.GetText("body"), "env1", page)
		assert.NotContains(t, nonMemberTab.GetText("body"), f.Repo.Name, page)
	}
}

func (f *webFixture) checkUnlockAndHistory(t *testing.T, tab *browsertest.Tab) {
	t.Helper()
	tab.Navigate(f.Server.URL() + "/locks")
	assert.Regexp(t, app1+`\s+held\s+#2`, tab.GetText(".lock-group"))
	tab.CheckLayout("locks")
	tab.Click(".lock-group [popovertarget]")
	tab.ClickAndWaitForLoad(".lock-group .dialog .primary")
	f.firstPR.WaitForComment("Unlocked by `author`")
	f.WaitUntil("the next queued pull request to acquire the lock", func() (bool, string) {
		tab.Navigate(f.Server.URL() + "/locks")
		return tab.GetText(".lock-group h2") == "Run a second <b>app1</b>", tab.GetText("main")
	})

	tab.ClickAndWaitForLoad(`nav a[href="/history"]`)
	assert.Regexp(t, `unlocked\s+author`, tab.GetText("table"))
	tab.CheckLayout("history")
	tab.MarkPage()
	tab.PressKeys("/NETW" + kb.Enter)
	tab.WaitUntil("!window.marked")
	assert.Equal(t, 1, tab.CountVisible("tbody tr"))
	assert.Equal(t, []string{"author", "reviewer"}, []string{tab.GetText("[data-label=by]"), tab.GetText("[data-label^=approved]")})
	tab.ClickAndWaitForLoad(".tabs a:last-child")
	assert.Regexp(t, network+`\s+plan\s+succeeded`, tab.GetText("table"))
	assert.NotContains(t, tab.GetText("table"), database)
	tab.CheckLayout("runs")
}
