package render_test

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

const headCommit = "8b7d0e4c1f5a49d2b6e3a7c90d1f2e3b4a5c6d7e"

// newPlannedUnit returns a unit with the plan planName from testdata/plans, which OpenTofu 1.11.5 generated.
// replacements are old and new pairs to substitute in its text and JSON.
func newPlannedUnit(tb testing.TB, p unit.ID, planName string, replacements ...string) view.Unit {
	tb.Helper()
	readFixture := func(extension string) string {
		content, err := os.ReadFile("testdata/plans/" + planName + extension)
		require.NoError(tb, err)
		return strings.NewReplacer(replacements...).Replace(string(content))
	}
	plan, err := tfplan.Parse([]byte(readFixture(".json")))
	require.NoError(tb, err)
	summary := plan.Summarize(tfplan.SummaryOptions{Key: tfplan.HashKey("key")})
	return view.Unit{
		ID: p, Change: unit.Direct, State: rollout.Planned, Commit: headCommit, Summary: &summary, Text: readFixture(".txt"),
		Reasons: []string{string(p) + "/terragrunt.hcl → " + string(p)}, URL: "https://terrace.example/r/7/" + string(p),
	}
}

func newAppUnit(tb testing.TB, env string, n int) view.Unit {
	tb.Helper()
	name := fmt.Sprintf("app%d", n)
	u := newPlannedUnit(tb, unit.ID(path.Join("live", env, name)), "app", "env1", env, "app1", name, "60fada4a", fmt.Sprintf("%08x", n))
	u.Reasons = []string{"modules/app/main.tf → " + string(u.ID)}
	return u
}

func withUpstreams(u view.Unit, upstreams ...unit.ID) view.Unit {
	u.Change, u.Upstreams, u.Reasons = unit.Dependent, upstreams, []string{string(upstreams[0]) + " → " + string(u.ID)}
	return u
}

func newRollout(units ...view.Unit) view.Rollout {
	return view.Rollout{Head: headCommit, BaseBranch: "main", URL: "https://terrace.example/r/7", Units: units}
}

func newRolloutInStates(states ...rollout.UnitState) view.Rollout {
	r := newRollout()
	for i, state := range states {
		r.Units = append(r.Units, view.Unit{ID: unit.ID(fmt.Sprintf("live/u%d", i)), Change: unit.Direct, State: state})
	}
	return r
}

// newNetworkChange returns a rollout that changes the CIDR range of each environment's network.
func newNetworkChange(tb testing.TB, envCount, appCount int) view.Rollout {
	tb.Helper()
	r := newRollout()
	r.Blockers = []view.Blocker{{Text: "The pull request needs an approval from someone with write access who is not its author."}}
	var databases, appUnits []view.Unit
	for e := 1; e <= envCount; e++ {
		env := fmt.Sprintf("env%d", e)
		network := newPlannedUnit(tb, unit.ID("live/"+env+"/network"), "network")
		database := withUpstreams(newPlannedUnit(tb, unit.ID("live/"+env+"/database"), "database"), network.ID)
		database.State, database.PendingOutputs = rollout.Preview, []string{"network.id"}
		r.Units, databases = append(r.Units, network), append(databases, database)
		for n := 1; n <= appCount; n++ {
			appUnits = append(appUnits, withUpstreams(newAppUnit(tb, env, n), network.ID, database.ID))
		}
	}
	r.Units = append(append(r.Units, databases...), appUnits...)
	return r
}

func newModuleChange(tb testing.TB, envCount, appCount int) view.Rollout {
	tb.Helper()
	r := newRollout()
	for i := range envCount * appCount {
		r.Units = append(r.Units, newAppUnit(tb, fmt.Sprintf("env%d", i/appCount+1), i%appCount+1))
	}
	return r
}

func newFailedRollout(tb testing.TB) view.Rollout {
	tb.Helper()
	failure := &pullrequest.Failure{
		Summary: "Unsupported argument", File: "modules/queue/main.tf", Line: 12,
		Detail: "  12:   retention = 4\n\nAn argument named \"retention\" is not expected here.",
	}
	return newRollout(
		newAppUnit(tb, "env1", 1),
		view.Unit{ID: "live/env1/queue", Change: unit.Direct, State: rollout.Failed, Failure: failure},
		view.Unit{ID: "live/env2/queue", Change: unit.Direct, State: rollout.Failed, Failure: failure},
		view.Unit{
			ID: "live/env1/cache", Change: unit.Direct, State: rollout.Failed,
			Problems: []unit.Problem{{File: "live/env1/cache/terragrunt.hcl", Line: 3, Cause: "Unclosed configuration block"}},
		},
		view.Unit{
			ID: "live/env3/app1", Change: unit.Direct, State: rollout.Blocked,
			Blocked: []outputs.Blocker{{Upstream: "live/env3/network", NeverApplied: true}},
		},
		view.Unit{ID: "live/env1/worker", Change: unit.Dependent, State: rollout.InputsUnchanged},
		view.Unit{ID: "live/env1/dns", Change: unit.Direct, State: rollout.NoChanges},
	)
}

// newEdgeCaseRollout returns a rollout with one example of each rarely used feature.
func newEdgeCaseRollout(tb testing.TB) view.Rollout {
	tb.Helper()
	mixedUnit := newPlannedUnit(tb, "live/prod/edge", "mixed")
	mixedUnit.ChangedSincePush, mixedUnit.Stage, mixedUnit.IgnoredAttributes = true, "prod", []string{"aws_lambda_function.last_modified"}
	mixedUnit.Summary.Drift = []tfplan.Resource{
		{Address: "terraform_data.config", Action: tfplan.Change, Attributes: []tfplan.Attribute{{Path: "input"}, {Path: "tags.team"}}},
		{Address: "terraform_data.gone", Action: tfplan.Destroy},
	}
	mixedUnit.Hooks = []pullrequest.Hook{{Name: "infracost", Output: "Monthly cost: +$12"}}
	mixedUnit.Policy = pullrequest.Policy{Denials: []string{"No tags"}, Warnings: []string{"Old engine"}, Waiver: rollout.Decision{Actor: "dana", Reason: "legacy"}}

	redactedUnit := newAppUnit(tb, "prod", 1)
	redactedUnit.Redacted, redactedUnit.UnmarkedVariables = true, []string{"db_password"}
	redactedUnit.Mocks = []outputs.AllowedMock{{Upstream: "live/prod/cdn", Keys: []string{"zone"}, Reason: outputs.Disabled}}

	partialUnit := newAppUnit(tb, "prod", 2)
	partialUnit.PlanOptions = view.PlanOptions{Flags: []string{"-target=terraform_data.app[0]"}, Partial: true}

	return newRollout(mixedUnit, redactedUnit, partialUnit,
		view.Unit{
			ID: "live/prod/dns", State: rollout.Planned,
			Operation: &pullrequest.Operation{Verb: "state rm", Args: []string{"aws_route53_zone.old"}, Text: "Would remove aws_route53_zone.old"},
		},
		view.Unit{ID: "live/prod/batch", Change: unit.Direct, State: rollout.Skipped, Skip: rollout.Decision{Actor: "dana", Reason: "see #12"}},
		view.Unit{ID: "live/prod/old-name", Change: unit.Removed, State: rollout.Moved, MovedTo: "live/prod/edge"},
		newRemovedUnit("live/prod/legacy"),
	)
}

func newRemovedUnit(p unit.ID) view.Unit {
	return view.Unit{ID: p, Change: unit.Removed, State: rollout.Planned, Summary: &tfplan.Summary{
		Counts:    tfplan.Counts{Destroy: 1},
		Resources: []tfplan.Resource{{Address: "aws_db_instance.main", Type: "aws_db_instance", Action: tfplan.Destroy}},
	}}
}

// newStoppedRollout returns newNetworkChange after an apply that stopped at the database.
func newStoppedRollout(tb testing.TB) view.Rollout {
	tb.Helper()
	r := newNetworkChange(tb, 1, 2)
	r.Units[0].State, r.Units[1].State, r.Units[2].State, r.Units[3].State = rollout.Applied, rollout.Stopped, rollout.Deferred, rollout.Deferred
	r.Units[1].Differences = []string{"terraform_data.database is replaced, and was to be changed"}
	return r
}

func newWaitingRollout(tb testing.TB) view.Rollout {
	tb.Helper()
	r := newModuleChange(tb, 1, 2)
	r.ReferencePrefix, r.Units[0].LockedBy = "!", 5
	r.LockWait = view.LockWait{QueuePosition: 2, Holders: []view.LockHolder{{PullRequest: 5, Units: []unit.ID{r.Units[0].ID}}}}
	return r
}
