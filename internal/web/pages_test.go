package web_test

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/testutil/browsertest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func findMatches(pattern, page string) []string {
	var matches []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page, -1) {
		matches = append(matches, html.UnescapeString(match[1]))
	}
	return matches
}

func TestPages_EscapeRepositoryText(t *testing.T) {
	t.Parallel()
	const text = `"'><x-tag a=b>&{{.}}`
	f := newFixture(t, publicURL)
	units := buildUnits(1, 20)
	for i := range units {
		units[i].ID = unit.ID(fmt.Sprint(text, "/", text, i))
		units[i].Reasons, units[i].Warnings = []string{text}, []string{text}
	}
	units[1].Upstreams = []unit.ID{units[0].ID}
	mutate := func(_ int, _ *rollout.Plan, output *pullrequest.RunOutput) bool {
		output.Text, output.Hooks = "  + "+text, []pullrequest.Hook{{Name: text, Output: text}, {Name: text, Output: text}}
		return true
	}
	id := f.seedPullRequest(pullRequestSpec{repo: text, title: text, number: 1, units: units, mutate: mutate})
	f.seedPullRequest(pullRequestSpec{repo: text, units: units})
	require.NoError(t, f.store.Logs.Append(t.Context(), 1, []byte("\x1b[31m"+text)))
	require.NoError(t, f.store.Freezes.Begin(t.Context(), text, text))

	operator := f.signInOperator()
	pagePath := view.FormatPagePath(id)
	paths := []string{pagePath, pagePath + "/plans", view.FormatUnitPagePath(id, units[1].ID), "/runs/1"}
	for _, path := range append(paths, listPaths...) {
		response := operator.get(path)
		assert.Equal(t, http.StatusOK, response.Code, path)
		assert.Contains(t, response.Body.String(), "&lt;x-tag", path)
		assert.NotRegexp(t, "<x-tag|\x1b", response.Body.String(), path)
	}
	for _, path := range []string{"/history?unit=%3Cx-tag%3E%00%ff&before=x&repo=-", "/runs?unit=%25&before=-1", "/runs/1?after=x"} {
		assert.Equal(t, http.StatusOK, operator.get(path).Code, path)
		assert.NotContains(t, operator.getBody(path), "<x-tag", path)
	}
	for _, path := range []string{"/pulls/x", "/pulls/99999999999999999999", "/runs/-1", "/static/none", "/nowhere"} {
		assert.Equal(t, http.StatusNotFound, operator.get(path).Code, path)
	}
}

func TestHistory_SearchAndPagination(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	f.seedHistory(f.seedPullRequest(pullRequestSpec{repo: "acme/infra", number: 7}), 600)
	operator := f.signInOperator()

	var runs []string
	for next := []string{"/history"}; len(next) > 0; {
		page := operator.getBody(next[0])
		runs, next = append(runs, findMatches(`href="/runs/(\d+)"`, page)...), findMatches(`rel="next" href="(.*?)"`, page)
		assert.NotContains(t, page, "apply began", "an apply is one row, with its result")
		assert.Contains(t, page, `"approved by">reviewer<`)
	}
	require.Len(t, runs, 120)
	assert.Equal(t, []string{"600", "5"}, []string{runs[0], runs[119]})

	assert.Equal(t, []string{"live/env2/app3"}, findMatches(`href="/runs/\d+">(.*?)<`, operator.getBody("/history?unit=+./Live/ENV2/app3/")))
	assert.Len(t, findMatches(`href="/runs/(\d+)"`, operator.getBody("/runs?unit=env2/")), 18)
	for _, invalidText := range []string{"%00", "%ff"} {
		assert.Contains(t, operator.getBody("/runs?unit="+invalidText), "No runs match the search", invalidText)
	}

	_, err := f.pool.Exec(t.Context(), "DELETE FROM pulls")
	require.NoError(t, err)
	assert.Contains(t, operator.getBody("/history"), "acme/infra#7", "audit rows outlive the pull request")
	assert.NotRegexp(t, `href="/(runs|pulls)/`, operator.getBody("/history"))
}

func TestGraph_UsesFinestGroupingThatFits(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	operator := f.signInOperator()
	removedUnits := buildUnits(1, 0)
	removedUnits[0].Change, removedUnits[1].Change = unit.Removed, unit.Removed
	orphanUnits := buildUnits(1, 0)
	orphanUnits[0].Change = unit.Removed
	for name, test := range map[string]struct {
		units     []unit.Affected
		boxes     []string
		edgeCount int
	}{
		"units": {buildUnits(1, 2), []string{"live/env1/network", "live/env1/database", "live/env1/app1", "live/env1/app2"}, 3},
		"directories": {
			buildUnits(2, 7),
			[]string{
				"live/env1/network", "live/env2/network", "live/env1/database", "live/env2/database",
				"7 units in live/env1", "7 units in live/env2",
			},
			4,
		},
		"steps":   {buildUnits(13, 2), []string{"13 units", "13 units", "26 units"}, 2},
		"orphan":  {orphanUnits, []string{"live/env1/database", "live/env1/network"}, 0},
		"removed": {removedUnits, []string{"live/env1/database", "live/env1/network"}, 1},
	} {
		page := operator.getBody(view.FormatPagePath(f.seedPullRequest(pullRequestSpec{repo: name, number: 1, units: test.units})))
		assert.Equal(t, test.boxes, findMatches(`<text class="name".*?>(.*?)<`, page), name)
		assert.Equal(t, test.edgeCount, strings.Count(page, `class="edge"`), name)
		assert.Len(t, findMatches(`<a class="(node|cell)`, page), len(test.units), name)
	}
}

func TestGraph_OrdersStepsByStage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	id := f.seedPullRequest(pullRequestSpec{repo: "acme/infra", number: 7, units: buildUnits(2, 0), stages: []rules.Stage{
		{Name: "staging", Units: unit.Globs{"live/env2/**"}}, {Name: "production", Units: unit.Globs{"live/env1/**"}},
	}})
	page := f.signInOperator().getBody(view.FormatPagePath(id))
	assert.Equal(t, []string{"Step 1 · staging", "Step 2 · staging", "Step 3 · production", "Step 4 · production"},
		findMatches(`<text class="caption".*?>(.*?)<`, page))
	assert.Equal(t, []string{"live/env2/network", "live/env2/database", "live/env1/network", "live/env1/database"},
		findMatches(`<text class="name".*?>(.*?)<`, page))
}

func TestRolloutPage_ShowsOrCountsEveryDestroy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	id := f.seedPullRequest(pullRequestSpec{
		repo: "acme/infra", number: 7, units: buildUnits(1, 101),
		mutate: func(i int, _ *rollout.Plan, output *pullrequest.RunOutput) bool {
			output.Summary = &tfplan.Summary{
				Counts: tfplan.Counts{Destroy: 1}, Resources: []tfplan.Resource{{Address: fmt.Sprint("disk.n", i), Action: tfplan.Destroy}},
			}
			return true
		},
	})
	operator := f.signInOperator()
	page := operator.getBody(view.FormatPagePath(id))
	assert.Contains(t, page, "103 to destroy")
	assert.Equal(t, 100, strings.Count(page, "<b>Destroy</b>"))
	assert.Contains(t, page, "3 more units have destroys or errors")
	assert.Equal(t, 103, strings.Count(operator.getBody(view.FormatPagePath(id)+"/plans"), "<b>Destroy</b>"))
	assert.Equal(t, view.FormatPagePath(id), operator.get(view.FormatUnitPagePath(id, "gone")).Header().Get("Location"))
}

func TestBrowser_LargeRollout(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	id := f.seedLargeRollout()
	driftID := f.seedPullRequest(pullRequestSpec{
		repo: "acme/infra", units: buildUnits(3, 18),
		mutate: func(i int, plan *rollout.Plan, output *pullrequest.RunOutput) bool {
			if plan.Empty = i%20 != 9; plan.Empty {
				*output = pullrequest.RunOutput{}
			}
			return true
		},
	})
	f.ensureRepo("acme/sandbox")
	server := httptest.NewServer(f.handler)
	defer server.Close()

	tab := browsertest.Start(t).NewTab()
	tab.Navigate(server.URL + view.FormatPagePath(id))
	tab.FillField("#token", operatorToken+kb.Enter)
	tab.WaitForText(".rollout-summary", "Planning: 980 of 1000 units done")
	assert.Equal(t, 1000, tab.CountVisible(".graph .cell"))
	assert.Equal(t, 3, tab.CountVisible(".cell.destroys"))
	assert.Contains(t, tab.GetText(".error"), "modules/app/main.tf:12")
	assert.Less(t, browsertest.Eval[int](tab, `document.querySelector(".graph").clientHeight`), 640, "it fits one screen")
	tab.CheckLayout("large-rollout")
	tab.PressKeys("/failed")
	assert.Equal(t, 1, tab.CountVisible("[data-row]"))

	// Another replica writes the log of a run, and an operator freezes applies.
	tab.Navigate(server.URL + view.FormatRunPagePath(1000))
	for _, line := range []string{"\nInitializing…\n", "Plan: 1 to add.\n"} {
		require.NoError(t, f.store.Logs.Append(t.Context(), 1000, []byte(line)))
		tab.WaitForText("#log", line)
	}
	require.NoError(t, f.store.Freezes.Begin(t.Context(), "operator", "The data centre moves tonight"))
	tab.WaitForText("#freeze", "The data centre moves tonight")
	assert.Equal(t, "\nInitializing…\nPlan: 1 to add.\n", tab.GetText("#log"))

	tab.ClickAndWaitForLoad(`nav a[href="/drift"]`)
	assert.Contains(t, tab.GetText(".list"), "Drift in 3 units")
	assert.Contains(t, tab.GetText("main"), "Not checked: acme/sandbox")
	tab.CheckLayout("drift")
	tab.ClickAndWaitForLoad(".list .title")
	assert.Contains(t, tab.GetText(".rollout-summary"), "Drift in 3 units")
	assert.Regexp(t, `live/env1/app4\s+1 to change\s+drifted`, tab.GetText("[data-row]"))
	assert.Zero(t, tab.CountVisible("[popovertarget]"))
	assert.Equal(t, http.StatusConflict, f.signInOperator().post(view.FormatPagePath(driftID)+"/cancel", nil).Code)
	tab.CheckLayout("drift-check")
	assert.Empty(t, tab.ConsoleErrors(server.URL))
	assert.False(t, browsertest.Eval[bool](tab,
		`document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), "ran" in window`),
		"the content policy allows no inline script")

	tab.Navigate(server.URL + view.FormatRunPagePath(1000))
	server.Close()
	tab.WaitUntil(`!document.getElementById("stale").hidden`)
}

func TestPages_ListUnitsInNaturalOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, publicURL)
	units := buildUnits(1, 10)
	slices.SortFunc(units, func(a, b unit.Affected) int { return cmp.Or(a.Layer-b.Layer, cmp.Compare(a.ID, b.ID)) })
	id := f.seedPullRequest(pullRequestSpec{repo: "acme/infra", number: 7, units: units})
	f.seedPullRequest(pullRequestSpec{repo: "acme/infra", number: pullrequest.DriftNumber, units: units})
	operator := f.signInOperator()
	for _, page := range []string{view.FormatPagePath(id), "/locks", "/drift"} {
		numbers := slices.Compact(findMatches(`>live/env1/app(\d+)<`, operator.getBody(page)))
		require.GreaterOrEqual(t, len(numbers), 10, page)
		assert.Equal(t, strings.Fields("1 2 3 4 5 6 7 8 9 10"), numbers[:10], page)
	}
}
