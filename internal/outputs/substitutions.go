package outputs

import (
	"maps"
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// MatchesActual reports whether the upstream's actual outputs equal all those in record, used or not. It is always
// false if record is provisional.
func MatchesActual(record UpstreamRecord, actual tfplan.Outputs, key tfplan.HashKey) bool {
	return !record.IsProvisional && maps.Equal(record.Hashes, actual.HashValues(key))
}

// BuildSubstitutions pairs each placeholder that the reviewed plan may have read with the corresponding input of the
// actual plan.
func BuildSubstitutions(reviewed, actual []ResolvedOutputs) []tfplan.Substitution {
	actualByID := indexByUpstream(actual)
	var substitutions []tfplan.Substitution
	for _, resolution := range reviewed {
		for _, name := range slices.Sorted(maps.Keys(resolution.Provisional)) {
			if provisional := resolution.Provisional[name]; provisional.MayRead {
				substitutions = append(substitutions,
					provisional.buildSubstitutions(resolution.Outputs[name], actualByID[resolution.Upstream], name)...)
			}
		}
	}
	return substitutions
}

func (p Provisional) buildSubstitutions(provisional tfplan.Output, actual ResolvedOutputs, name string) []tfplan.Substitution {
	// Each placeholder is also listed without an actual value, so that it never matches itself.
	var substitutions []tfplan.Substitution
	for _, placeholder := range p.ListPlaceholders() {
		substitutions = append(substitutions, tfplan.Substitution{Placeholder: placeholder})
	}
	output, exists := actual.Outputs[name]
	if _, isProvisional := actual.Provisional[name]; !exists || isProvisional {
		return substitutions
	}
	provisionalValue, value := provisional.ParseValue(), output.ParseValue()
	for _, placement := range p.Placements {
		if part, found := findActualValue(p.Placements, placement.Path, provisionalValue, value); found {
			substitutions = append(substitutions, tfplan.Substitution{Placeholder: placement.Placeholder, Actual: part.JSON()})
		}
	}
	return append(substitutions, tfplan.InferSubstitutions(p.Inherited, provisionalValue, value)...)
}

// findActualValue returns the part of actual that corresponds to path in provisional. A set is re-sorted once it is
// known, so list items are matched by their rank among the unknown items.
func findActualValue(placements []Placement, path tfvalue.Path, provisional, actual tfvalue.Value) (tfvalue.Value, bool) {
	for depth, step := range path {
		actualStep := step
		if !step.IsKey {
			pendingIndexes := map[int]bool{}
			for _, other := range placements {
				if len(other.Path) > depth && slices.Equal(other.Path[:depth], path[:depth]) {
					pendingIndexes[other.Path[depth].Index] = true
				}
			}
			actualStep.Index = findNewIndex(step.Index, pendingIndexes, provisional.Items, actual.Items)
		}
		child, found := actual.Lookup(tfvalue.Path{actualStep})
		if !found {
			return tfvalue.Value{}, false
		}
		provisional, actual = provisional.Child(step), child
	}
	return actual, true
}

// findNewIndex returns the index in actual of the pending item at index, or -1 if the known items changed.
func findNewIndex(index int, pendingIndexes map[int]bool, provisional, actual []tfvalue.Value) int {
	if len(provisional) != len(actual) {
		return -1
	}
	knownCounts, isSameOrder, rank := map[string]int{}, true, 0
	for i, item := range provisional {
		if !pendingIndexes[i] {
			knownCounts[string(item.JSON())]++
			isSameOrder = isSameOrder && item.Equal(actual[i])
		} else if i < index {
			rank++
		}
	}
	if isSameOrder {
		return index
	}
	var indexes []int
	for i, item := range actual {
		itemJSON := string(item.JSON())
		if knownCounts[itemJSON]--; knownCounts[itemJSON] < 0 {
			indexes = append(indexes, i)
		}
	}
	if len(indexes) != len(pendingIndexes) {
		return -1
	}
	return indexes[rank]
}

func indexByUpstream(resolutions []ResolvedOutputs) map[unit.ID]ResolvedOutputs {
	resolutionByID := map[unit.ID]ResolvedOutputs{}
	for _, resolution := range resolutions {
		resolutionByID[resolution.Upstream] = resolution
	}
	return resolutionByID
}
