// Package outputs resolves the dependency outputs that a unit is planned with, and evaluates the consequences: whether
// its plan is exact, a preview or blocked, and whether it must be redacted. It performs no I/O.
package outputs

import (
	"maps"
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// Upstream describes a unit whose outputs are requested.
type Upstream struct {
	ID unit.ID
	// Plan is its unapplied plan in this rollout, or nil.
	Plan *tfplan.Plan
	// ActualOutputs holds the outputs in its state. They are used if Plan is nil.
	ActualOutputs tfplan.Outputs
	// IsApplied is true if it is known to be applied, even though ActualOutputs may be empty.
	IsApplied bool
	// Record is the record of its latest plan, or nil.
	Record *Record
}

// ResolvedOutputs is the response to one request for an upstream's outputs, with the data needed to evaluate it. It may
// contain secrets.
type ResolvedOutputs struct {
	Upstream unit.ID `json:"upstream"`
	// Outputs holds the values to return. It is never nil, so that it encodes as `{}` if empty.
	Outputs tfplan.Outputs `json:"outputs"`
	Record  UpstreamRecord `json:"served"`
	// FromPlan is true if the outputs come from the upstream's plan.
	FromPlan bool `json:"fromPlan,omitempty"`
	// IsApplied is as in [Upstream].
	IsApplied bool `json:"applied,omitempty"`
	// Provisional has an entry for each output whose value may differ after apply.
	Provisional map[string]Provisional `json:"unreal,omitempty"`

	// SensitiveNames lists the outputs that are sensitive, or were before the plan.
	SensitiveNames []string `json:"sensitive,omitempty"`
	// Secrets holds the old and new strings of those outputs.
	Secrets []string `json:"secrets,omitempty"`
	// HasUpstreamRecord is true if the upstream has a Record. AllSecret is that record's SecretOutputs.
	HasUpstreamRecord bool `json:"judged,omitempty"`
	AllSecret         bool `json:"allSecret,omitempty"`
	// SensitivityOnly is true if the outputs were not given to the unit, and were loaded only to find which are
	// sensitive.
	SensitivityOnly bool `json:"-"`
}

// Provisional describes how a resolved output depends on pending values.
type Provisional struct {
	// Pending lists the pending outputs that it depends on.
	Pending []string `json:"pending"`
	// MayRead is true if the unit may read the output.
	MayRead bool `json:"read,omitempty"`
	// Placements holds the placeholders for the output's own unknown parts.
	Placements []Placement `json:"placed,omitempty"`
	// Inherited holds the upstream's input placeholders that the output contains.
	Inherited []tfplan.Placeholder `json:"inherited,omitempty"`
}

// Placement is a placeholder and its path within an output.
type Placement struct {
	Path        tfvalue.Path       `json:"at,omitempty"`
	Placeholder tfplan.Placeholder `json:"standIn"`
}

// ListPlaceholders returns the placeholders that the output contains.
func (u Provisional) ListPlaceholders() []tfplan.Placeholder {
	placeholders := slices.Clone(u.Inherited)
	for _, placement := range u.Placements {
		placeholders = append(placeholders, placement.Placeholder)
	}
	return placeholders
}

// Resolve returns the outputs of upstream to give to the unit spec. key is used to hash them.
func Resolve(spec unit.Spec, upstream Upstream, key tfplan.HashKey) ResolvedOutputs {
	resolution := ResolvedOutputs{Upstream: upstream.ID, Outputs: tfplan.Outputs{}, IsApplied: upstream.IsApplied}
	if upstream.Record != nil {
		resolution.HasUpstreamRecord, resolution.AllSecret = true, upstream.Record.SecretOutputs
	}
	if upstream.Plan == nil {
		maps.Copy(resolution.Outputs, upstream.ActualOutputs)
		resolution.Record.Hashes = upstream.ActualOutputs.HashValues(key)
		for name, output := range upstream.ActualOutputs {
			resolution.recordSecrets(name, output.ParseValue(), output.ParseValue())
		}
	} else {
		resolution.FromPlan = true
		resolution.Record = UpstreamRecord{Hashes: upstream.Plan.HashPlannedOutputs(key), PlannedChanges: upstream.Plan.ListChangedOutputs()}
		resolution.Secrets = upstream.Plan.ListSecretsInOutputs()
		for name, output := range upstream.Plan.Outputs() {
			resolution.recordSecrets(name, output.Before, output.After)
			if output.After.Kind != tfvalue.Null {
				resolution.addPlannedOutput(spec, upstream, name, output)
			}
		}
	}
	resolution.SensitiveNames, resolution.Secrets = sortUnique(resolution.SensitiveNames), sortUnique(resolution.Secrets)
	return resolution
}

// isComplete reports whether Outputs holds all the outputs that the upstream has once the rollout has applied it.
func (r *ResolvedOutputs) isComplete() bool { return len(r.Outputs) > 0 || r.FromPlan || r.IsApplied }

func (r *ResolvedOutputs) recordSecrets(name string, before, after tfvalue.Value) {
	if before.Sensitive || after.Sensitive {
		r.SensitiveNames = append(r.SensitiveNames, name)
		r.Secrets = append(r.Secrets, tfplan.ExtractSecrets(before, after)...)
	}
}

func (r *ResolvedOutputs) addPlannedOutput(spec unit.Spec, upstream Upstream, name string, output tfplan.PlannedOutput) {
	builder := newPlaceholderBuilder(spec, upstream.ID, name)
	value := builder.fillUnknown(nil, output.After, output.Before, tfplan.Output{Value: output.Type}.ParseValue())
	resolvedOutput := tfplan.Output{Type: output.Type, Value: value.JSON(), Sensitive: output.After.Sensitive}
	if resolvedOutput.Type == nil || len(builder.placements) > 0 {
		resolvedOutput.Type = value.InferTypeJSON()
	}
	r.Outputs[name] = resolvedOutput

	provisional := findInheritedPlaceholders(upstream, name, builder.inputs)
	provisional.MayRead = builder.mayRead
	if provisional.Placements = builder.placements; len(provisional.Placements) > 0 || tfplan.ContainsDerived(value) {
		provisional.Pending = append(provisional.Pending, builder.name)
	}
	if provisional.Pending = sortUnique(provisional.Pending); len(provisional.Pending) > 0 {
		if r.Provisional == nil {
			r.Provisional = map[string]Provisional{}
		}
		r.Provisional[name] = provisional
		r.Record.IsProvisional = true
	}
}

// findInheritedPlaceholders finds the placeholders of the upstream's preview that output contains or may derive from.
func findInheritedPlaceholders(upstream Upstream, output string, inputs []string) Provisional {
	var provisional Provisional
	if upstream.Record == nil {
		return provisional
	}
	tracedNames := map[string]bool{}
	for _, placeholder := range upstream.Record.Placeholders {
		tracedNames[placeholder.Name] = true
		isContained := upstream.Plan.OutputContains(output, placeholder)
		if isContained || upstream.Plan.OutputMayDependOn(output, placeholder.Inputs) {
			provisional.Pending = append(provisional.Pending, placeholder.Name)
		}
		if isContained {
			placeholder.Inputs = inputs
			provisional.Inherited = append(provisional.Inherited, placeholder)
		}
	}
	for _, name := range upstream.Record.Pending {
		if !tracedNames[name] && upstream.Plan.OutputMayDependOn(output, nil) {
			provisional.Pending = append(provisional.Pending, name)
		}
	}
	return provisional
}

// ListSecrets returns the strings to redact in logs and summaries.
func ListSecrets(resolutions []ResolvedOutputs) []string {
	var secrets []string
	for _, resolution := range resolutions {
		secrets = append(secrets, resolution.Secrets...)
	}
	return sortUnique(secrets)
}

// sortUnique sorts and deduplicates names in place.
func sortUnique(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
