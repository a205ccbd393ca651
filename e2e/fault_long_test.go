//go:build long

package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/servertest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

var (
	faultSeed   = flag.Uint64("faults.seed", 1, "random seed for TestFaultMix")
	faultRounds = flag.Int("faults.rounds", 4, "number of rounds in TestFaultMix")
)

func TestFault_TimeoutKillsAfterGracePeriod(t *testing.T) {
	t.Parallel()
	const gracePeriod = 5 * time.Second
	env := newFaultEnv(t, testenv.Options{Env: []string{"TERRACE_APPLY_TIMEOUT=30s", fmt.Sprint("TERRACE_GRACE_PERIOD=", gracePeriod)}})
	pr := env.OpenPullRequest(newGatedUnits("a"))
	pr.WaitForPlanSuccess()
	env.Backend.BlockWrites(getGatedUnitPath("a"))
	env.startBlockedApply(pr, "a")

	assert.Contains(t, pr.WaitForReply(0), "the run timed out after 30s")
	env.assertInterruptedOnce()
	assert.Equal(t, []string{"true"}, env.queryColumn("SELECT finished_at - started_at >= $1 FROM runs WHERE state = 'interrupted'", 30*time.Second+gracePeriod))
	pr.WaitForComment("the state may not have been saved", "`terraform_data.early` was created")
	pr.AssertApplyRejected("Terrace has no copy")
	assert.True(t, env.Backend.IsLocked(getGatedUnitPath("a")), "OpenTofu was killed during the state write")
}

// faultMix runs three replicas behind a load balancer that delays, reorders and duplicates deliveries.
type faultMix struct {
	*faultEnv

	random   *rand.Rand
	forge    *fakegitlab.Server
	postgres *pgtest.Server
	replicas []*servertest.Server

	deliveryCount atomic.Int64
	commandCounts map[*testenv.PullRequest]int
	// replanDelays are the durations from a kill to the restart of the lost plan.
	lastKillTime time.Time
	replanDelays []time.Duration
}

// In each round, one pull request is planning and the previous one is applying while every fault is injected in a
// seeded order. The lease duration is the default.
func TestFaultMix(t *testing.T) {
	t.Parallel()
	m := newFaultMix(t)
	var plannedPR *testenv.PullRequest
	for round := range *faultRounds + 1 {
		plannedPR = m.runRound(round, plannedPR)
	}

	for pr, commandCount := range m.commandCounts {
		pr.WaitForReply(commandCount - 1)
		assert.Len(t, pr.ListReplies(), commandCount, "each command has one reply")
	}
	assert.Empty(t, m.queryColumn("SELECT id FROM runs WHERE finished_at IS NULL UNION SELECT id FROM commands WHERE NOT handled"))
	require.NotEmpty(t, m.replanDelays, "no plan was lost: try another seed")
	assert.Less(t, slices.Max(m.replanDelays), 45*time.Second)
	t.Logf("seed %d: %d deliveries, %s commands, applies %v, lost plans restarted after %v", *faultSeed, m.deliveryCount.Load(),
		m.queryColumn("SELECT count(*) FROM commands"),
		m.queryColumn("SELECT count(*) || ' ' || state FROM runs WHERE applies_plan IS NOT NULL GROUP BY state"), m.replanDelays)
}

func newFaultMix(t *testing.T) *faultMix {
	t.Helper()
	forge := testenv.StartGitLab(t, fakegitlab.Options{})
	m := &faultMix{random: rand.New(rand.NewPCG(*faultSeed, 0)), forge: forge, postgres: pgtest.StartDedicated(t), commandCounts: map[*testenv.PullRequest]int{}}
	m.faultEnv = newFaultEnv(t, testenv.Options{
		Forge: forge, DatabaseURL: m.postgres.NewDatabase(t), Env: []string{"TERRACE_GRACE_PERIOD=10s", "TERRACE_PARALLELISM=4"},
	})

	// The load balancer listens on the webhook address.
	require.NoError(t, m.Server.Stop(t.Context()))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", m.Server.Address)
	require.NoError(t, err)
	var urls []string
	for i := range 3 {
		m.replicas = append(m.replicas, m.StartServer(m.NewReplicaOptions(fmt.Sprint("REPLICA=", i))))
		urls = append(urls, m.replicas[i].URL())
	}
	balancer := &httptest.Server{Listener: listener, Config: &http.Server{Handler: m.newBalancerHandler(urls), ReadHeaderTimeout: time.Minute}}
	balancer.Start()
	t.Cleanup(balancer.Close)
	return m
}

// newBalancerHandler forwards each delivery once or twice, after a random delay, retrying until a replica accepts it.
func (m *faultMix) newBalancerHandler(replicas []string) http.HandlerFunc {
	var mutex sync.Mutex
	random := rand.New(rand.NewPCG(*faultSeed, 1))
	randomInt := func(upperBound int) int {
		mutex.Lock()
		defer mutex.Unlock()
		return random.IntN(upperBound)
	}
	return func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for remainingCopies := 1 + randomInt(2); remainingCopies > 0 && m.TB.Context().Err() == nil; {
			time.Sleep(time.Duration(randomInt(500)) * time.Millisecond)
			if postDelivery(m.TB, replicas[randomInt(len(replicas))]+r.URL.Path, r.Header, body) == http.StatusAccepted {
				m.deliveryCount.Add(1)
				remainingCopies--
			}
		}
	}
}

var deliveryClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, MaxConnsPerHost: 256}}

// postDelivery returns the response status, or 0 if the request fails.
func postDelivery(tb testing.TB, url string, header http.Header, body []byte) int {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0
	}
	request.Header = header.Clone()
	response, err := deliveryClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func getRoundUnits(round int) []string {
	return []string{fmt.Sprint("a", round), fmt.Sprint("b", round)}
}

// runRound returns the round's planned pull request. The first round has nothing to apply, and injects no faults.
func (m *faultMix) runRound(round int, applyingPR *testenv.PullRequest) *testenv.PullRequest {
	names := getRoundUnits(round)
	releases := []func(){m.blockRuns("plan-"+names[0], "plan-"+names[1])}
	planningPR := m.OpenPullRequest(newGatedUnits(names...))
	planReplicas := []string{m.waitForGateArrival("plan-"+names[0], 1), m.waitForGateArrival("plan-"+names[1], 1)}
	if applyingPR == nil {
		releases[0]()
		planningPR.WaitForPlanSuccess()
		return planningPR
	}

	previousNames := getRoundUnits(round - 1)
	releases = append(releases, m.blockRuns("apply-"+previousNames[0]), m.blockRuns("apply-"+previousNames[1]))
	applyingPR.Approve()
	m.postCommand(applyingPR, "terrace apply")
	applyReplicas := []string{m.waitForGateArrival("apply-"+previousNames[0], 1), m.waitForGateArrival("apply-"+previousNames[1], 1)}

	// Odd rounds kill a replica that is planning, and even rounds one that is applying. The replica's other runs are lost
	// too.
	targetReplica := []string{applyReplicas[1], planReplicas[m.random.IntN(2)]}[round%2]
	m.injectFaults(int(targetReplica[0]-'0'), releases[1], planningPR)
	for _, release := range releases {
		release()
	}
	for i, name := range names {
		if planReplicas[i] == targetReplica {
			m.waitForGateArrival("plan-"+name, 2)
			m.replanDelays = append(m.replanDelays, time.Since(m.lastKillTime).Round(100*time.Millisecond))
		}
	}
	m.waitForPlanWithRetry(planningPR)
	m.checkApply(applyingPR, previousNames)
	return planningPR
}

func (m *faultMix) postCommand(pr *testenv.PullRequest, body string) {
	m.commandCounts[pr]++
	pr.PostComment(forgetest.Author, body)
}

// injectFaults injects each fault once, interleaved with a command and the completion of one apply.
func (m *faultMix) injectFaults(targetReplica int, finishApply func(), pr *testenv.PullRequest) {
	var cleanups []func()
	faults := []func(){
		func() {
			replica := m.replicas[targetReplica]
			cleanups = append(cleanups, m.TrackChildren(replica).WaitForExit)
			m.lastKillTime = time.Now()
			replica.Kill()
			m.replicas[targetReplica] = m.StartServer(replica.Options)
		},
		func() { m.postgres.Restart(m.TB) },
		func() { cleanups = append(cleanups, m.FillDisk(m.replicas[(targetReplica+1+m.random.IntN(2))%3])) },
		func() {
			m.forge.InjectFault(fakeforge.Fault{Match: "^GET", Times: 1 + m.random.IntN(3), Status: http.StatusBadGateway})
			// The request takes effect, but the response is lost.
			m.forge.InjectFault(fakeforge.Fault{Match: "^(POST|PUT)", Times: 1 + m.random.IntN(3), AfterEffect: true})
		},
		m.forge.RedeliverAll,
		func() { m.postCommand(pr, "terrace help") },
		finishApply,
	}
	for _, i := range m.random.Perm(len(faults)) {
		faults[i]()
		time.Sleep(time.Duration(m.random.IntN(1500)) * time.Millisecond)
	}
	for _, cleanup := range cleanups {
		cleanup()
	}
}

// waitForPlanWithRetry waits for the plan, and replans if the full disk made it fail.
func (m *faultMix) waitForPlanWithRetry(pr *testenv.PullRequest) {
	var plan vcs.Status
	m.WaitUntil("the plan to finish", func() (bool, string) {
		plan, _ = pr.GetStatuses()
		return plan.State != "" && plan.State != vcs.Pending && m.isIdle(pr), fmt.Sprint(plan)
	})
	if plan.State != vcs.Success {
		m.TB.Logf("planning again after:\n%s", pr.GetComment())
		m.postCommand(pr, "terrace plan")
		pr.WaitForReply(m.commandCounts[pr] - 1)
	}
	pr.WaitForPlanSuccess()
}

func (m *faultMix) isIdle(pr *testenv.PullRequest) bool {
	return len(m.queryColumn(`SELECT 1 FROM pulls WHERE number = $1 AND (EXISTS (SELECT FROM runs WHERE pull_id = pulls.id AND finished_at IS NULL)
		OR EXISTS (SELECT FROM chores WHERE pull_id = pulls.id AND done < asked))`, pr.Number)) == 0
}

func (m *faultMix) checkApply(pr *testenv.PullRequest, names []string) {
	m.WaitUntil("the apply to finish", func() (bool, string) { return m.isIdle(pr), pr.GetComment() })
	plan, apply := pr.GetStatuses()
	assert.NotEqual(m.TB, vcs.Pending, plan.State)
	expected := vcs.Success
	for _, name := range names {
		assert.Len(m.TB, m.listGateArrivals("apply-"+name), 1, "the applies of %s", name)
		assert.Len(m.TB, m.queryColumn("SELECT pull_id FROM locks WHERE unit = $1", getGatedUnitPath(name)), 1, "the lock on %s", name)
		states := m.queryColumn("SELECT state FROM runs WHERE unit = $1 AND applies_plan IS NOT NULL", getGatedUnitPath(name))
		require.Len(m.TB, states, 1)
		if states[0] == "succeeded" {
			assert.Len(m.TB, m.Backend.State(getGatedUnitPath(name)).Resources(), 2)
			continue
		}
		expected = vcs.Failure
		if states[0] == "interrupted" {
			assert.Contains(m.TB, pr.GetComment(), interruptedApplyHint)
		} else {
			m.TB.Logf("an apply failed:\n%s", pr.GetComment())
		}
	}
	assert.Equal(m.TB, expected, apply.State, pr.GetComment())
}
