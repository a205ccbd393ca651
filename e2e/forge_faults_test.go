package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/publish"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

const fastResyncEnv = "TERRACE_SWEEP_INTERVAL=1s"

// runOnFakeForges runs test on the fake GitHub and GitLab, which support fault injection.
func runOnFakeForges(t *testing.T, env []string, test func(*testing.T, *testenv.Env, *fakeforge.Core)) {
	t.Helper()
	t.Run("github", func(t *testing.T) {
		t.Parallel()
		forge := testenv.StartGitHub(t, fakegithub.Options{App: true})
		test(t, testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}, Env: env}), forge.Core)
	})
	t.Run("gitlab", func(t *testing.T) {
		t.Parallel()
		forge := testenv.StartGitLab(t, fakegitlab.Options{})
		test(t, testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}, Env: env}), forge.Core)
	})
}

func newRateLimitFault(match string, retryAfter time.Duration) fakeforge.Fault {
	return fakeforge.Fault{Match: match, Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {fmt.Sprint(retryAfter.Seconds())}}}
}

func TestForgeErrors_RetriesAreIdempotent(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, nil, func(t *testing.T, env *testenv.Env, forge *fakeforge.Core) {
		t.Helper()
		const createCommentPattern = `^POST .*/(comments|notes)$`
		forge.InjectFault(newRateLimitFault(`^GET .*/(pulls|merge_requests)/\d+$`, time.Second))
		forge.InjectFault(fakeforge.Fault{Match: createCommentPattern, AfterEffect: true})
		forge.InjectFault(newRateLimitFault(`^POST .*/statuses/`, time.Second))
		pr := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
		assert.Contains(t, pr.WaitForPlanSuccess(), `"first"`)
		assert.Equal(t, 1, forge.CountCalls(createCommentPattern))
		assert.Contains(t, env.Server.ReadLog(), "waiting for the forge's rate limit")

		pr.Approve()
		forge.InjectFault(fakeforge.Fault{Match: createCommentPattern, AfterEffect: true, Status: http.StatusBadGateway})
		pr.Apply()
		writeCount := len(env.Backend.Writes())

		forge.RedeliverAll()
		assert.Contains(t, pr.RunCommand("terrace help"), "terrace unlock")
		assert.Contains(t, pr.RunCommand("terrace apply"), "Nothing is left to apply")
		assert.Len(t, pr.ListReplies(), 3)
		assert.Len(t, env.Backend.Writes(), writeCount)

		// The base branch adds changes to apply. The status reports this although the comment cannot be edited.
		forge.InjectFault(fakeforge.Fault{Match: `^(PATCH|PUT) .*/(comments|notes)/\d+$`, Status: http.StatusForbidden, Times: 1000})
		env.PushMain(forgetest.Files{dnsRoot + "/more.tf": `output "more" { value = 1 }`})
		pr.WaitForApplyStatus(vcs.Pending)
	})
}

func TestResync_RecoversMissedEventsButNotCommands(t *testing.T) {
	t.Parallel()
	runOnFakeForges(t, []string{fastResyncEnv}, func(t *testing.T, env *testenv.Env, forge *fakeforge.Core) {
		t.Helper()
		firstPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "first"))
		firstPR.WaitForPlanSuccess()
		forge.DropDeliveries(true)

		firstPR.Push(env.NewRootModule(dnsRoot, dnsRoot, "pushed"))
		assert.Contains(t, firstPR.WaitForPlanSuccess(), `"pushed"`)
		firstPR.Approve()
		firstPR.PostComment(forgetest.Author, "terrace apply")
		firstPR.WaitForComment("Comment `terrace apply`.")

		secondPR := env.OpenPullRequest(env.NewRootModule(dnsRoot, dnsRoot, "second"))
		secondPR.WaitForComment("Waiting for locks")
		firstPR.Close()
		firstPR.WaitForComment("Closed")
		env.WaitUntil("the next pull request to acquire the locks", func() (bool, string) {
			plan, apply := secondPR.GetStatuses()
			return plan.State == vcs.Success && !strings.Contains(secondPR.GetComment(), "Waiting for locks"), fmt.Sprint(plan, apply)
		})

		env.PushMain(forgetest.Files{dnsRoot + "/more.tf": `output "more" { value = "from-the-base" }`})
		secondPR.WaitForComment("from-the-base")
		assert.Empty(t, firstPR.ListReplies())
		assert.Empty(t, env.Backend.Writes())
	})
}

func TestResync_RateLimitDefersOnlyThatForge(t *testing.T) {
	t.Parallel()
	const listPattern = `^GET .*/(pulls|merge_requests)$`
	gitlab, github := testenv.StartGitLab(t, fakegitlab.Options{}), testenv.StartGitHub(t, fakegithub.Options{})
	env := testenv.New(t, testenv.Options{Forge: gitlab, Omit: []string{"live"}, Env: append(github.Env(), fastResyncEnv)})
	for _, repoEnv := range []*testenv.Env{env, env.AddRepo(gitlab, ""), env.AddRepo(github, "")} {
		repoEnv.OpenPullRequest(forgetest.Files{"README.md": "Words.\n"}).WaitForPlanSuccess()
	}

	gitlab.InjectFault(newRateLimitFault(listPattern, time.Hour))
	env.WaitUntil("the rate limit to be reached", func() (bool, string) { return strings.Contains(env.Server.ReadLog(), "resync deferred"), "" })
	gitlabCalls, githubCalls := gitlab.CountCalls(listPattern), github.CountCalls(listPattern)
	env.WaitUntil("three more resyncs", func() (bool, string) { return github.CountCalls(listPattern) >= githubCalls+3, "" })
	assert.Equal(t, gitlabCalls, gitlab.CountCalls(listPattern))
}

func TestStatuses_CopiedToLaterGitLabPipeline(t *testing.T) {
	t.Parallel()
	for name, isDelivered := range map[string]bool{"via webhook": true, "via resync": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			forge, env := testenv.StartGitLab(t, fakegitlab.Options{}), []string{fastResyncEnv}
			if isDelivered {
				env = []string{"TERRACE_SWEEP_INTERVAL=1h"}
			}
			e := testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}, Env: env})
			pr := e.OpenPullRequest(e.NewRootModule(dnsRoot, dnsRoot, "first"))
			pr.WaitForPlanSuccess()

			forge.DropDeliveries(!isDelivered)
			_, err := forge.StartPipeline(t.Context(), pr.PullRequest, true)
			require.NoError(t, err)
			waitForPipelineStatuses := func(index int, apply vcs.StatusState) {
				e.WaitUntil("a pipeline's statuses", func() (bool, string) {
					pipelines := forge.ListPipelines(e.Repo)
					return pipelines[index][publish.PlanStatus] == vcs.Success && pipelines[index][publish.ApplyStatus] == apply, fmt.Sprint(pipelines)
				})
			}
			waitForPipelineStatuses(1, vcs.Pending)

			// A push must not leave a pipeline pending forever.
			pr.Push(forgetest.Files{"README.md": "Words.\n"})
			waitForPipelineStatuses(0, vcs.Failure)
		})
	}
}

func TestStatuses_SetOnMergeQueueCommit(t *testing.T) {
	t.Parallel()
	forge := testenv.StartGitHub(t, fakegithub.Options{App: true})
	env := testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}})
	pr := env.OpenPullRequest(forgetest.Files{"README.md": "Words.\n"})
	pr.WaitForPlanSuccess()
	pr.WaitForApplyStatus(vcs.Success)
	assert.Empty(t, pr.GetComment())

	forge.InjectFault(newRateLimitFault(`^POST .*/statuses/`, time.Second))
	queueCommit, err := forge.AddToMergeQueue(t.Context(), pr.PullRequest)
	require.NoError(t, err)
	env.WaitUntil("the queue's statuses", func() (bool, string) {
		statuses, err := forge.GetStatuses(t.Context(), env.Repo, queueCommit)
		return statuses[publish.PlanStatus].State == vcs.Success && statuses[publish.ApplyStatus].State == vcs.Success, fmt.Sprint(statuses, err)
	})
}

func TestStatuses_NotOverriddenByPullRequestWithSameHead(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Forge: testenv.StartGitHub(t, fakegithub.Options{}), Omit: []string{"live"}})
	root := env.NewRootModule(dnsRoot, dnsRoot, "first")
	_, err := env.Forge.PushCommit(t.Context(), env.Repo, forgetest.Change{Branch: "staging", Files: root, Message: "Try it first"})
	require.NoError(t, err)
	pr := env.OpenPullRequest(root)
	pr.WaitForPlanSuccess()

	// The other branch already has the change, so this pull request has nothing to apply.
	duplicatePR := *pr
	duplicatePR.PullRequest, err = env.Forge.OpenPullRequest(t.Context(), env.Repo, forgetest.PullRequestSpec{Branch: pr.Branch, Base: "staging"})
	require.NoError(t, err)
	assert.Contains(t, duplicatePR.RunCommand("terrace apply"), "affects no unit")
	// Statuses are published after a reply, and before the next one.
	duplicatePR.RunCommand("terrace help")
	_, apply := pr.GetStatuses()
	assert.Equal(t, vcs.Pending, apply.State)

	pr.Close()
	duplicatePR.WaitForApplyStatus(vcs.Success)
	require.NoError(t, env.Forge.ReopenPullRequest(t.Context(), pr.PullRequest))
	pr.WaitForApplyStatus(vcs.Pending)
}
