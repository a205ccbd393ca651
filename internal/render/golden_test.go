package render_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func assertGolden(t *testing.T, name, actual string) {
	t.Helper()
	actual = strings.TrimRight(actual, "\n") + "\n"
	if *update {
		require.NoError(t, os.WriteFile("testdata/"+name, []byte(actual), 0o644))
	}
	expected, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	assert.Equal(t, string(expected), actual, "run with -update to accept the new wording")
}

func TestGolden(t *testing.T) {
	t.Parallel()
	appliedRollout := newNetworkChange(t, 1, 2)
	var unitIDs []unit.ID
	for i := range appliedRollout.Units {
		appliedRollout.Units[i].State, appliedRollout.Units[i].Replanned = rollout.Applied, i == 1
		unitIDs = append(unitIDs, appliedRollout.Units[i].ID)
	}
	failedRollout := newStoppedRollout(t)
	failedRollout.Units[1].State, failedRollout.Units[1].Failure = rollout.ApplyFailed, &pullrequest.Failure{Summary: "Failed to save state"}
	failedRollout.Units[1].UnsavedState = rollout.UnsavedState{Run: 12, PullRequest: 7, HasCopy: true}
	failedRollout.Units[1].ErroredState = "Get it from the unit's page."
	localRollout := newNetworkChange(t, 1, 2)
	localRollout.Mode = pullrequest.ModeLocal

	for name, actual := range map[string]string{
		"network-edit.md":    render.FormatComment(newNetworkChange(t, 1, 3), 0),
		"module-edit.md":     render.FormatComment(newModuleChange(t, 2, 10), 0),
		"200-units.md":       render.FormatComment(newNetworkChange(t, 10, 18), 65536),
		"truncated.md":       render.FormatComment(newNetworkChange(t, 10, 18), 5000),
		"broken.md":          render.FormatComment(newFailedRollout(t), 0),
		"unusual.md":         render.FormatComment(newEdgeCaseRollout(t), 0),
		"stopped.md":         render.FormatComment(newStoppedRollout(t), 0),
		"waiting.md":         render.FormatComment(newWaitingRollout(t), 0),
		"apply-done.md":      render.FormatApplyResult(appliedRollout, pullrequest.ApplyOutcome{AppliedUnits: unitIDs, Actor: "dana"}),
		"apply-stopped.md":   render.FormatApplyResult(newStoppedRollout(t), pullrequest.ApplyOutcome{AppliedUnits: unitIDs[:1], Actor: "dana"}),
		"apply-emergency.md": render.FormatApplyResult(failedRollout, pullrequest.ApplyOutcome{AppliedUnits: unitIDs[:1], Actor: "dana", EmergencyReason: "outage, ask @ops"}),
		"drift.md":           render.FormatDriftIssue(newModuleChange(t, 1, 2)).Body,
		"help.md":            render.FormatHelp("terrace"),
		"terminal.txt":       render.FormatTerminal(localRollout),
		"summaries.txt":      formatSummaries(t),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assertGolden(t, name, actual)
		})
	}
}

// formatSummaries formats the summary and both statuses for each scenario.
func formatSummaries(t *testing.T) string {
	t.Helper()
	var b strings.Builder
	writeCase := func(name string, r view.Rollout) {
		summary := render.Summarize(r)
		plan, apply := render.BuildStatuses(r)
		fmt.Fprintf(&b, "== %s\n%s: %s\nnext: %s\nplan: %v\napply: %v\n", name, summary.Severity, summary.Headline, summary.NextStep, plan, apply)
		if notice := render.FormatClosingNotice(r); notice != "" {
			fmt.Fprintf(&b, "notice: %s\n", notice)
		}
		b.WriteString("\n")
	}
	writeVariant := func(name string, mutate func(*view.Rollout)) {
		r := newModuleChange(t, 1, 2)
		mutate(&r)
		writeCase(name, r)
	}

	writeCase("no units", newRollout())
	writeCase("no changes", newRolloutInStates(rollout.NoChanges, rollout.InputsUnchanged))
	writeCase("removed unit", newRollout(newRemovedUnit("live/old db")))
	for _, state := range allStates {
		writeVariant("one applied, one "+render.FormatStateLabel(state), func(r *view.Rollout) { r.Units[0].State, r.Units[1].State = rollout.Applied, state })
	}
	for _, kind := range allSuspensions[1:] {
		writeVariant(string(kind), func(r *view.Rollout) {
			r.Units[0].State, r.Suspension = rollout.Applied, pullrequest.Suspension{Kind: kind, Actor: "dana", Reason: "year end"}
		})
	}
	writeVariant("discovering", func(r *view.Rollout) { r.Units, r.Discovering = nil, true })
	writeVariant("conflict", func(r *view.Rollout) {
		r.Units, r.Problems = nil, []unit.Problem{{File: "root.hcl", Cause: "merge conflict"}}
	})
	writeVariant("unapproved", func(r *view.Rollout) {
		r.CommandPrefix, r.Blockers = "atlantis", []view.Blocker{{Text: "It needs an approval."}}
	})
	writeVariant("deadlock", func(r *view.Rollout) { r.LockWait.DeadlockedWith = 4 })
	writeVariant("denied", func(r *view.Rollout) { r.Units[1].Policy.Denials = []string{"public bucket"} })
	writeVariant("partial apply", func(r *view.Rollout) {
		r.Units[0].State, r.Units[1].State, r.Units[1].PlanOptions.Partial = rollout.Applied, rollout.Applied, true
	})
	return b.String()
}

var allStates = []rollout.UnitState{
	rollout.Queued, rollout.Planning, rollout.Planned, rollout.Preview, rollout.NoChanges, rollout.InputsUnchanged, rollout.Waiting,
	rollout.Blocked, rollout.Failed, rollout.Cancelled, rollout.Applying, rollout.Applied, rollout.ApplyFailed, rollout.Interrupted,
	rollout.Stopped, rollout.Deferred, rollout.Skipped, rollout.Excluded, rollout.Protected, rollout.Moved,
}

var allSuspensions = []pullrequest.SuspensionKind{
	"", pullrequest.SuspensionDraft, pullrequest.SuspensionUnlistedBase, pullrequest.SuspensionFork, pullrequest.SuspensionPlanOnly, pullrequest.SuspensionUnlocked,
	pullrequest.SuspensionCancelled, pullrequest.SuspensionFrozen, pullrequest.SuspensionClosed, pullrequest.SuspensionMerged,
}
