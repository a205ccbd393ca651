package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/view"
	"terrace/vcs"
)

// BenchmarkPages serves each page, compressed, from a database with 100,000 runs, two rollouts of 1,000 units with
// their locks, a log of 1 MB, and 200 pull requests in 20 repositories.
func BenchmarkPages(b *testing.B) {
	f := newFixture(b, publicURL)
	id := f.seedLargeRollout()
	f.forge.grantAccess("reader", "acme/infra", vcs.Write)
	f.forge.grantAccess("reader", "acme/distinct", vcs.Read)
	distinctID := f.seedPullRequest(pullRequestSpec{
		repo: "acme/distinct", number: 1, units: buildUnits(50, 18),
		mutate: func(i int, _ *rollout.Plan, output *pullrequest.RunOutput) bool {
			output.Summary.Resources[0].Address = fmt.Sprint("terraform_data.app", i)
			return true
		},
	})
	for n := range 200 {
		repo := fmt.Sprint("acme/repo", n%20)
		f.forge.grantAccess("reader", repo, vcs.Read)
		f.seedHistory(f.seedPullRequest(pullRequestSpec{repo: repo, number: n / 20, units: buildUnits(1, 1)}), 500)
	}
	for range 100 {
		require.NoError(b,
			f.store.Logs.Append(b.Context(), 1, []byte(strings.Repeat("terraform_data.app[0]: Refreshing state... [id=1]\n", 200))))
	}
	_, err := f.pool.Exec(b.Context(), "ANALYZE")
	require.NoError(b, err)

	reader := f.signInUser(vcs.Gitea, "reader")
	reader.header.Set("Accept-Encoding", "gzip")
	for _, page := range [][2]string{
		{"pulls", "/"},
		{"locks", "/locks"},
		{"drift", "/drift"},
		{"history", "/history"},
		{"history_of_a_unit", "/history?unit=live/env7/app3"},
		{"history_no_match", "/history?unit=none"},
		{"runs", "/runs"},
		{"runs_no_match", "/runs?unit=none"},
		{"rollout", view.FormatPagePath(id)},
		{"plans", view.FormatPagePath(id) + "/plans"},
		{"plans_all_distinct", view.FormatPagePath(distinctID) + "/plans"},
		{"unit", view.FormatUnitPagePath(id, "live/env1/network")},
		{"log", "/runs/1"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				response := reader.get(page[1])
				require.Equal(b, http.StatusOK, response.Code)
				b.ReportMetric(float64(response.Body.Len())/1000, "kB")
			}
		})
	}
}
