//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/embeddedpg"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
)

// BenchmarkDeliveries sends 500 deliveries per second for 20 seconds, for 20 open pull requests, to a server whose
// embedded PostgreSQL syncs each commit to disk. Latency is measured from the scheduled send time.
func BenchmarkDeliveries(b *testing.B) {
	const rate, seconds, prCount = 500, 20, 20
	forge := testenv.StartGitLab(b, fakegitlab.Options{})
	env := &faultEnv{Env: testenv.New(b, testenv.Options{Forge: forge, EmbeddedDatabase: true})}
	url, err := embeddedpg.FindURL(env.DataDir)
	require.NoError(b, err)
	env.db = pgtest.Connect(b, url)

	var payloads [][]byte
	for i := range prCount {
		pr := env.OpenPullRequest(forgetest.Files{"README.md": fmt.Sprintln("Edition", i)})
		pr.WaitForPlanSuccess()
		payloads = append(payloads, fakeforge.MustMarshalJSON(fakeforge.Object{
			"object_kind": "merge_request", "object_attributes": fakeforge.Object{"iid": pr.Number, "description": strings.Repeat("text ", 2000)},
			"project": fakeforge.Object{"id": env.Repo.ID, "path_with_namespace": env.Repo.Name, "default_branch": forgetest.DefaultBranch},
		}))
	}

	var latencies []time.Duration
	for b.Loop() {
		offset := len(latencies)
		latencies = append(latencies, make([]time.Duration, rate*seconds)...)
		var requests sync.WaitGroup
		start := time.Now()
		for i := range rate * seconds {
			dueTime := start.Add(time.Duration(i) * time.Second / rate)
			time.Sleep(time.Until(dueTime))
			requests.Go(func() {
				header := http.Header{
					"X-Gitlab-Event": {"Merge Request Hook"}, "X-Gitlab-Token": {forgetest.WebhookSecret}, "Idempotency-Key": {fmt.Sprint("load-", offset+i)},
				}
				assert.Equal(b, http.StatusAccepted, postDelivery(b, env.Server.URL()+"/webhooks/gitlab", header, payloads[i%prCount]))
				latencies[offset+i] = time.Since(dueTime)
			})
		}
		requests.Wait()
	}

	require.Equal(b, []string{fmt.Sprint(len(latencies))}, env.queryColumn("SELECT count(*) FROM deliveries WHERE id LIKE 'load-%'"))
	env.waitUntilIdle()
	slices.Sort(latencies)
	for name, index := range map[string]int{"p50-ms": len(latencies) / 2, "p99-ms": len(latencies) * 99 / 100, "max-ms": len(latencies) - 1} {
		b.ReportMetric(latencies[index].Seconds()*1000, name)
	}
}

// BenchmarkLargeRunOutput reports the server's peak memory after a plan whose hook prints 1 GB.
func BenchmarkLargeRunOutput(b *testing.B) {
	env := testenv.New(b, testenv.Options{})
	files := env.EditFile(getConfigPath(network), "terraform {", `terraform {
  before_hook "loud" {
    commands = ["plan"]
    execute  = ["sh", "-c", "yes 'module.app.terraform_data.loud: Still refreshing the state, as it was a line ago...' | head -c 1000000000"]
  }`)
	for b.Loop() {
		pr := env.OpenPullRequest(files)
		pr.WaitForPlanSuccess()
		pr.Close()
	}

	b.ReportMetric(readPeakMegabytes(b, env.Server.PID()), "peak-MB")
}
