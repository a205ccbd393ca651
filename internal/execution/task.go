package execution

import (
	"maps"
	"slices"

	"terrace/internal/policy"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/runner"
)

// Task is a run request and the context in which to execute it.
type Task struct {
	State   *pullrequest.State
	Request rollout.RunRequest
	// BaseSpec has the run's ID, checkout and credentials. The Coordinator sets the other fields.
	BaseSpec runner.RunSpec
	// Server handles the run's requests, except those for outputs, which the Coordinator handles.
	Server   runner.Server
	Policies []policy.Policy
}

// FindAffectedUnit returns the task's unit. The boolean is false if the unit is no longer affected or its fingerprint
// has changed.
func (t Task) FindAffectedUnit() (unit.Affected, bool) {
	units := t.State.Analysis.Units
	i := slices.IndexFunc(units, func(affected unit.Affected) bool { return affected.ID == t.Request.Unit })
	if i < 0 {
		return unit.Affected{}, false
	}
	expected := t.Request.Inputs.Fingerprint
	if t.Request.Kind == rollout.ApplyRun {
		expected = t.State.Records[t.Request.Unit].Plan.Inputs.Fingerprint
	}
	return units[i], units[i].Fingerprint == expected
}

// buildRunSpec returns BaseSpec with the fields that every kind of run needs.
func (t Task) buildRunSpec(kind runner.RunKind, unitSpec unit.Spec) runner.RunSpec {
	analysis, spec := t.State.Analysis, t.BaseSpec
	spec.Kind, spec.Unit = kind, unitSpec
	unitIDs := slices.AppendSeq(slices.Clone(analysis.UnitIDs), maps.Keys(analysis.Sources))
	for _, id := range slices.AppendSeq(unitIDs, maps.Keys(analysis.Upstream)) {
		spec.UnitDirs = append(spec.UnitDirs, id.DefaultDir())
	}
	slices.Sort(spec.UnitDirs)
	spec.UnitDirs = slices.Compact(spec.UnitDirs)

	beforeHooks, afterHooks := t.listHooks(kind)
	spec.BeforeHooks, spec.AfterHooks = convertHooks(beforeHooks), convertHooks(afterHooks)
	spec.Operation = runner.Operation{Kind: runner.OperationKind(t.Request.Options.Operation), Args: t.Request.Options.Args}
	return spec
}

func (t Task) listHooks(kind runner.RunKind) (before, after []rules.Hook) {
	effectiveRules := t.State.Analysis.Rules
	if kind == runner.ApplyRun {
		return effectiveRules.ListHooks(rules.BeforeApply), effectiveRules.ListHooks(rules.AfterApply)
	}
	return effectiveRules.ListHooks(rules.BeforePlan), effectiveRules.ListHooks(rules.AfterPlan)
}

func convertHooks(hooks []rules.Hook) []runner.Hook {
	var converted []runner.Hook
	for _, hook := range hooks {
		converted = append(converted, runner.Hook{Name: hook.Name, Command: hook.Command})
	}
	return converted
}

// selectHookOutputs returns the output of the hooks that have ShowOutput set. It matches by index, since server and
// repository hooks may share a name.
func (t Task) selectHookOutputs(kind runner.RunKind, hookOutputs []runner.HookOutput) []pullrequest.Hook {
	var selected []pullrequest.Hook
	for i, hook := range slices.Concat(t.listHooks(kind)) {
		if i < len(hookOutputs) && hook.ShowOutput {
			selected = append(selected, pullrequest.Hook{Name: hook.Name, Output: hookOutputs[i].Output})
		}
	}
	return selected
}
