package publish

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/encryption"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/vcs"
	"terrace/vcs/github"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// The runs and the clock are simulated. The scheduling and the writes use production code, and the fake forge rejects
// writes beyond GitHub's limits of 80 per minute and 500 per hour.
func TestPublish_200UnitsStayWithinGitHubRateLimits(t *testing.T) {
	t.Parallel()
	for _, runInterval := range []time.Duration{100 * time.Millisecond, 2 * time.Second, 15 * time.Second} {
		t.Run(fmt.Sprint("a run ends every ", runInterval), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, 200)
			s.runUntilIdle(runInterval)
			require.Equal(t, vcs.Success, s.state.Published.Statuses[PlanStatus].State)

			s.requestApply()
			s.runUntilIdle(runInterval)
			require.Equal(t, vcs.Success, s.state.Published.Statuses[ApplyStatus].State)

			t.Logf("%d writes: at most %d in a minute, %d in an hour", len(s.writeTimes), s.countPeakWrites(time.Minute),
				s.countPeakWrites(time.Hour))
			// Other pull requests share the same limits.
			assert.LessOrEqual(t, s.countPeakWrites(time.Minute), 80/3)
			assert.LessOrEqual(t, s.countPeakWrites(time.Hour), 500/5)
		})
	}
}

func TestPublish_LongApplyOfOneUnitShowsProgress(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 1)
	s.runUntilIdle(time.Second)
	s.requestApply()
	require.NoError(t, pullrequest.Scheduler{State: s.state, Backend: s, MaxRuns: 1}.Schedule(t.Context()))

	var descriptions []string
	for end := s.state.Now.Add(3 * time.Hour); s.state.Now.Before(end); s.state.Now = s.publishAt {
		s.publish()
		descriptions = append(descriptions, s.state.Published.Statuses[ApplyStatus].Description)
		require.WithinRange(t, s.publishAt, s.state.Now.Add(time.Second), s.state.Now.Add(5*time.Minute))
		s.server.AdvanceClock(s.publishAt.Sub(s.state.Now))
	}
	assert.Equal(t, "Applying: 0 of 1 unit done", descriptions[0])
	assert.Regexp(t, `^Applying for 17\d min: 0 of 1 unit done$`, descriptions[len(descriptions)-1])
	assert.Greater(t, len(slices.Compact(descriptions)), 3*60/5)
	assert.LessOrEqual(t, s.countPeakWrites(time.Hour), 500/10)

	s.runUntilIdle(time.Second)
	assert.Equal(t, vcs.Success, s.state.Published.Statuses[ApplyStatus].State)
	assert.Zero(t, s.state.Published.ApplyProgress)
}

func (s *simulation) requestApply() {
	pullrequest.HandleCommand(s.state, pullrequest.Comment{
		ID: 1, Body: "terrace apply", Access: vcs.Write, ReceivedAt: s.state.Now,
		Revision: s.state.Workflow.Revision, Head: s.state.Workflow.Head,
	})
	require.Empty(s.t, s.state.Effects.Notices)
}

type simulation struct {
	t         *testing.T
	server    *fakegithub.Server
	publisher *Publisher
	state     *pullrequest.State
	// publishAt is the time of the next publication, or zero if none is scheduled.
	publishAt  time.Time
	writeTimes []time.Time
	lastRunID  rollout.RunID
}

func newSimulation(t *testing.T, unitCount int) *simulation {
	t.Helper()
	server, err := fakegithub.Start(fakegithub.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	forge, err := github.New(github.Config{URL: server.URL(), Token: server.Token(forgetest.Bot), WebhookSecret: forgetest.WebhookSecret})
	require.NoError(t, err)
	keys, err := encryption.Parse("a-key-that-is-long-enough-for-this-test")
	require.NoError(t, err)
	db, err := store.Open(t.Context(), pgtest.NewPool(t), keys, pullrequest.ServerInfo{})
	require.NoError(t, err)

	pr := openPullRequest(t, server, forge)
	state := &pullrequest.State{
		Repo: pullrequest.Repo{Repo: pr.Repo, Forge: vcs.GitHub}, Number: pr.Number, Server: pullrequest.ServerInfo{CommandPrefix: "terrace"},
		Now:     time.Now(),
		Records: rollout.Records{}, Runs: map[unit.ID]rollout.Run{}, Diffs: map[gitid.Commit]string{},
	}
	state.Workflow.Locks.Held = rollout.Locks{}
	analysis := &pullrequest.Analysis{Source: rollout.Source{Base: "base", Head: pr.Head}, Diff: "diff"}
	for i := range unitCount {
		unitID := unit.ID(fmt.Sprintf("live/app%03d", i))
		analysis.Units = append(analysis.Units, unit.Affected{ID: unitID, Change: unit.Direct, Fingerprint: "read"})
		state.Workflow.Locks.Held[unitID] = 1
	}
	state.Observe(pullrequest.ForgeSnapshot{PullRequest: pr}, analysis)
	publisher := &Publisher{Store: db, Forges: vcs.Forges{vcs.GitHub: forge}, Log: slog.New(slog.DiscardHandler)}
	return &simulation{t: t, server: server, publisher: publisher, state: state}
}

func openPullRequest(t *testing.T, server forgetest.Forge, forge vcs.Forge) vcs.PullRequest {
	t.Helper()
	repo, err := server.CreateRepo(t.Context(), forgetest.RepoSpec{Files: forgetest.Files{"tags.yaml": "team: a\n"}})
	require.NoError(t, err)
	_, err = server.PushCommit(t.Context(), repo, forgetest.Change{Branch: "tags", Files: forgetest.Files{"tags.yaml": "team: b\n"}})
	require.NoError(t, err)
	pr, err := server.OpenPullRequest(t.Context(), repo, forgetest.PullRequestSpec{Branch: "tags"})
	require.NoError(t, err)
	fetchedPR, err := forge.GetPullRequest(t.Context(), repo, pr.Number)
	require.NoError(t, err)
	return fetchedPR
}

// runUntilIdle finishes one run per runInterval until the pull request is idle, and publishes when the store would
// schedule it.
func (s *simulation) runUntilIdle(runInterval time.Duration) {
	state := s.state
	for {
		_ = pullrequest.Scheduler{State: state, Backend: s, MaxRuns: 32}.Schedule(context.Background()) // s returns no errors.
		if requestedAt := state.Now.Add(state.GetProgressDelay()); s.publishAt.IsZero() || requestedAt.Before(s.publishAt) {
			s.publishAt = requestedAt
		}
		if !s.publishAt.After(state.Now) {
			s.publish()
		}
		if state.IsIdle() {
			return
		}
		state.Now = state.Now.Add(runInterval)
		s.server.AdvanceClock(runInterval)
		s.finishRun(state.Runs[slices.Min(slices.Collect(maps.Keys(state.Runs)))])
	}
}

// ReconcileLocks keeps the locks that newSimulation granted.
func (*simulation) ReconcileLocks(context.Context, rollout.LockClaim) error { return nil }

func (s *simulation) StartRuns(_ context.Context, requests []rollout.RunRequest) error {
	for _, request := range requests {
		s.lastRunID++
		s.state.Runs[request.Unit] = rollout.Run{ID: s.lastRunID, Request: request, Running: true}
	}
	return nil
}

func (s *simulation) CancelRun(_ context.Context, unitID unit.ID) error {
	delete(s.state.Runs, unitID)
	return nil
}

func (s *simulation) finishRun(run rollout.Run) {
	if run.Request.Kind == rollout.ApplyRun {
		s.state.RecordApplyResult(run, rollout.ApplyResult{Status: rollout.PlanApplied})
		return
	}
	s.state.RecordPlan(run, rollout.Plan{
		Status: rollout.PlanCreated, Head: s.state.Snapshot.PullRequest.Head, Digest: "tags", Counts: tfplan.Counts{Destroy: 1},
	})
}

func (s *simulation) publish() {
	state, ctx := s.state, s.t.Context()
	pass := &publishPass{
		Publisher: s.publisher, forge: s.publisher.Forges[vcs.GitHub],
		state: state, pullRequest: state.Snapshot.PullRequest, view: view.Build(state, nil), published: &state.Published,
	}
	pass.sampleApplyProgress(ctx)
	pass.updateSummary()
	require.NoError(s.t, pass.upsertComment(ctx))
	if changes, hasChanges := state.GetPendingRevision(); hasChanges {
		state.PublishRevision(changes)
	}
	require.NoError(s.t, pass.setStatuses(ctx, true))
	require.NoError(s.t, pass.setStatuses(ctx, false))
	for len(s.writeTimes) < s.server.CountWrites() {
		s.writeTimes = append(s.writeTimes, state.Now)
	}
	s.publishAt = state.Published.ApplyProgress.GetNextSampleTime()
}

func (s *simulation) countPeakWrites(window time.Duration) (peak int) {
	first := 0
	for last, writeTime := range s.writeTimes {
		for writeTime.Sub(s.writeTimes[first]) >= window {
			first++
		}
		peak = max(peak, last-first+1)
	}
	return peak
}
