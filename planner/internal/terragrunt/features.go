package terragrunt

import (
	"reflect"
	"slices"

	"github.com/hashicorp/go-version"
)

// perFileFeaturesSince is the first Terragrunt in which an included or read file sees its own default of a
// feature flag. Earlier versions give the flag the merged default of the unit in every file.
const perFileFeaturesSince = "1.1.2"

// selectFeatureScope returns the evaluation that applies to the pinned Terragrunt version: perFile or unitWide.
// If no exact version is pinned, it returns one that is safe for both.
func selectFeatureScope(perFile, unitWide *Unit) *Unit {
	if pinned, err := version.NewVersion(perFile.Spec.Versions.Terragrunt); err == nil {
		if pinned.LessThan(version.Must(version.NewVersion(perFileFeaturesSince))) {
			return unitWide
		}
		return perFile
	}
	selected, other := perFile, unitWide
	if len(perFile.Trace.Problems) > len(unitWide.Trace.Problems) {
		selected, other = unitWide, perFile
	}
	selected.Trace.Reads = slices.Concat(other.Trace.Reads, selected.Trace.Reads)
	selected.Trace.HasUntrackedReads = selected.Trace.HasUntrackedReads || other.Trace.HasUntrackedReads
	selected.Trace.Compact()
	selected.ModuleDirs, selected.HasCode = mergeUnique(selected.ModuleDirs, other.ModuleDirs), selected.HasCode || other.HasCode
	selected.IsExcluded = selected.IsExcluded && other.IsExcluded
	selected.ExcludesDependencies = selected.ExcludesDependencies && other.ExcludesDependencies

	spec := &selected.Spec
	spec.SecretInputs, spec.Secrets = mergeUnique(spec.SecretInputs, other.Spec.SecretInputs), spec.Secrets.Merge(other.Spec.Secrets)
	spec.PreventDestroy = spec.PreventDestroy || other.Spec.PreventDestroy
	spec.ExcludedFromApply = spec.ExcludedFromApply || other.Spec.ExcludedFromApply
	if spec.BackendHash != other.Spec.BackendHash {
		spec.BackendHash = ""
	}
	if selected.State != other.State {
		selected.State.Location = ""
	}
	if selected.Source != other.Source {
		spec.Module = nil
	}
	// If the edges or mocks depend on the version, a run must report the ones in force.
	spec.HasUnreadFiles = spec.HasUnreadFiles || other.Spec.HasUnreadFiles ||
		!reflect.DeepEqual(selected.Edges, other.Edges) || !reflect.DeepEqual(spec.DeclaredMocks, other.Spec.DeclaredMocks)
	for _, edge := range other.Edges {
		if !edge.Disabled && !slices.ContainsFunc(selected.Edges, func(e Edge) bool { return e.ID == edge.ID && !e.Disabled }) {
			edge.IsUncertain = true
			selected.Edges = append(selected.Edges, edge)
		}
	}
	return selected
}

// mergeIncludedFeature deep-merges the default of flag over those in the files that the unit includes with a deep merge.
func (f *frame) mergeIncludedFeature(flag block) block {
	for _, included := range slices.Backward(f.includes) {
		if f.includedBy != nil || included.config == nil || included.strategy != deepMerge {
			continue
		}
		if index := slices.IndexFunc(included.config.blocks, flag.conflictsWith); index >= 0 {
			flag = flag.mergeOver(included.config.blocks[index])
		}
	}
	return flag
}
