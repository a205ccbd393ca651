package outputs

import (
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

// MustRedactLog reports, before the plan runs, whether a secret may reach its log unmarked. Call it again after each
// resolution. It is also true if only the plan can show that the variables are sensitive.
func MustRedactLog(spec unit.Spec, resolutions []ResolvedOutputs, upstreamSpecs map[unit.ID]unit.Spec) bool {
	return FindExposure(spec, resolutions, upstreamSpecs).IsExposed()
}

// FindExposure returns how secrets reach the unit unmarked, based only on its code and resolutions.
func FindExposure(spec unit.Spec, resolutions []ResolvedOutputs, upstreamSpecs map[unit.ID]unit.Spec) Exposure {
	return newTaintAnalysis(resolutions, upstreamSpecs).computeExposure(spec, nil)
}

// RedactForPriorExposure marks r as redacted if the old values in plan may contain a secret from the exposure prior. A
// variable that is now sensitive is safe, since OpenTofu and Terraform then hide its old value too.
func (r *Record) RedactForPriorExposure(prior Exposure, plan *tfplan.Plan) {
	sensitiveVariables := plan.ListSensitiveVariables()
	if prior.OutsideInputs ||
		slices.ContainsFunc(prior.Inputs, func(input string) bool { return !slices.Contains(sensitiveVariables, input) }) {
		r.Redacted, r.SecretOutputs = true, true
	}
}

// RemovesRemoteStateOutput reports whether baseSpec reads a remote state's output that spec does not. No run can then tell
// whether the unit's state holds a sensitive one.
func RemovesRemoteStateOutput(baseSpec, spec unit.Spec) bool {
	names := listRemoteStateOutputs(spec)
	return slices.ContainsFunc(listRemoteStateOutputs(baseSpec), func(name string) bool { return !slices.Contains(names, name) })
}

func listRemoteStateOutputs(spec unit.Spec) []string {
	if spec.Module == nil {
		return nil
	}
	return spec.Module.RemoteStateOutputs
}

// ReadsSecretOutput reports whether spec may read a secret from upstream, into a sensitive variable or not.
func ReadsSecretOutput(spec unit.Spec, upstream unit.ID, resolutions []ResolvedOutputs, upstreamSpecs map[unit.ID]unit.Spec) bool {
	t := newTaintAnalysis(resolutions, upstreamSpecs)
	return t.isTainted(upstream) || slices.ContainsFunc(spec.Dependencies, func(dependency unit.Dependency) bool {
		return dependency.ID == upstream && slices.ContainsFunc(t.listSensitiveOutputs(upstream), dependency.MayRead)
	})
}

// taintAnalysis tracks secrets through the dependency graph. Terragrunt drops the sensitive mark of an output, so a
// secret stays marked only if the receiving variable is sensitive.
type taintAnalysis struct {
	resolutionByID map[unit.ID]ResolvedOutputs
	specs          map[unit.ID]unit.Spec
	taintedUnits   map[unit.ID]bool
}

func newTaintAnalysis(resolutions []ResolvedOutputs, specs map[unit.ID]unit.Spec) *taintAnalysis {
	return &taintAnalysis{resolutionByID: indexByUpstream(resolutions), specs: specs, taintedUnits: map[unit.ID]bool{}}
}

// isTainted reports whether any output of the unit unitID may contain an unmarked secret.
func (t *taintAnalysis) isTainted(unitID unit.ID) bool {
	if resolution := t.resolutionByID[unitID]; resolution.HasUpstreamRecord {
		return resolution.AllSecret
	}
	if _, visited := t.taintedUnits[unitID]; !visited {
		t.taintedUnits[unitID] = false // Terminates the recursion on a cycle.
		t.taintedUnits[unitID] = t.computeExposure(t.specs[unitID], nil).IsExposed() || len(listRemoteStateOutputs(t.specs[unitID])) > 0
	}
	return t.taintedUnits[unitID]
}

func (t *taintAnalysis) listSensitiveOutputs(unitID unit.ID) []string {
	if module := t.specs[unitID].Module; module != nil {
		return slices.Concat(t.resolutionByID[unitID].SensitiveNames, module.SensitiveOutputs)
	}
	return t.resolutionByID[unitID].SensitiveNames
}

func (t *taintAnalysis) isSecret(unitID unit.ID, output string) bool {
	return slices.Contains(t.listSensitiveOutputs(unitID), output) || t.isTainted(unitID)
}

func (t *taintAnalysis) computeExposure(spec unit.Spec, plan *tfplan.Plan) Exposure {
	inputs, outsideInputs := slices.Clone(spec.SecretInputs), spec.Secrets.OutsideInputs
	for _, dependency := range spec.Dependencies {
		if !dependency.RequestsOutputs() {
			continue
		}
		unitID := dependency.ID
		if (dependency.UsesAll && (len(t.listSensitiveOutputs(unitID)) > 0 || t.isTainted(unitID))) ||
			deletesSensitiveOutput(t.resolutionByID[unitID]) {
			outsideInputs = true
		}
		for output, use := range dependency.Uses {
			if t.isSecret(unitID, output) {
				inputs = append(inputs, use.Inputs...)
				outsideInputs = outsideInputs || use.OutsideInputs
			}
		}
	}

	nonSensitiveVariables, isKnown := plan.ListNonSensitiveVariables()
	if !isKnown && spec.Module != nil {
		nonSensitiveVariables, isKnown = spec.Module.NonSensitiveVariables, true
	}
	var unmarkedInputs []string
	for _, input := range inputs {
		if !isKnown || slices.Contains(nonSensitiveVariables, input) {
			unmarkedInputs = append(unmarkedInputs, input)
		}
	}
	return Exposure{Inputs: sortUnique(unmarkedInputs), OutsideInputs: outsideInputs}
}

// deletesSensitiveOutput reports whether the upstream's plan deletes a sensitive output. The code that read it is
// removed too, but the unit's state may still contain the value.
func deletesSensitiveOutput(resolution ResolvedOutputs) bool {
	return slices.ContainsFunc(resolution.SensitiveNames, func(name string) bool {
		_, exists := resolution.Outputs[name]
		return !exists && slices.Contains(resolution.Record.PlannedChanges, name)
	})
}
