package outputs

import (
	"maps"
	"reflect"
	"slices"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// Evaluate returns the Record for a run that was given resolutions.
//
// plan is nil if planning failed. Pass an empty plan too: it shows which variables are sensitive, and that the unit
// tolerates a missing output. upstreamSpecs should contain all transitive upstreams.
func Evaluate(spec unit.Spec, resolutions []ResolvedOutputs, upstreamSpecs map[unit.ID]unit.Spec, plan *tfplan.Plan) Record {
	var record Record
	provided := slices.DeleteFunc(slices.Clone(resolutions), func(resolution ResolvedOutputs) bool { return resolution.SensitivityOnly })
	for _, resolution := range provided {
		record.addUpstream(resolution)
	}
	resolutionByID, taint := indexByUpstream(provided), newTaintAnalysis(resolutions, upstreamSpecs)
	for _, dependency := range spec.Dependencies {
		resolution, isRequested := resolutionByID[dependency.ID]
		switch {
		case dependency.Disabled:
			record.addAllowedMocks(dependency, Disabled)
		case dependency.OrderingOnly:
		case dependency.SkipOutputs:
			record.addAllowedMocks(dependency, SkipOutputs)
		case isRequested:
			record.evaluateMocks(dependency, resolution, plan != nil)
			if plan != nil && resolution.isComplete() {
				record.evaluateUnknownSyntax(spec, upstreamSpecs[dependency.ID], dependency, resolution)
			}
			record.addPending(dependency, resolution, taint)
		case isInactiveEdge(spec, dependency, resolutionByID):
		case plan != nil && (dependency.UsesAll || len(dependency.Uses) > 0):
			// The values came from another source, so they cannot be verified.
			record.addBlocker(Blocker{Upstream: dependency.ID, Keys: listUsedOutputs(dependency)})
		}
	}
	record.Pending = sortUnique(record.Pending)
	record.Exposure = taint.computeExposure(spec, plan)
	record.Redacted, record.SecretOutputs = record.Exposure.IsExposed(), record.Exposure.IsExposed()
	record.UnmarkedVariables = record.Exposure.Inputs
	return record
}

// isInactiveEdge reports whether the run showed that edge, whose outputs it did not request, does not apply: only an
// earlier run observed it, or its block resolved to another unit.
func isInactiveEdge(spec unit.Spec, edge unit.Dependency, resolutionByID map[unit.ID]ResolvedOutputs) bool {
	return edge.Observed || slices.ContainsFunc(spec.Dependencies, func(other unit.Dependency) bool {
		_, isRequested := resolutionByID[other.ID]
		return isRequested && edge.Speculative && other.Speculative && other.Name == edge.Name
	})
}

func (r *Record) addUpstream(resolution ResolvedOutputs) {
	if r.Upstreams == nil {
		r.Upstreams = map[unit.ID]UpstreamRecord{}
	}
	upstreamRecord := resolution.Record
	previous, exists := r.Upstreams[resolution.Upstream]
	if exists && (previous.IsProvisional || !maps.Equal(previous.Hashes, upstreamRecord.Hashes)) {
		upstreamRecord.IsProvisional = true
	}
	r.Upstreams[resolution.Upstream] = upstreamRecord
}

func (r *Record) addPending(dependency unit.Dependency, resolution ResolvedOutputs, taint *taintAnalysis) {
	for _, name := range slices.Sorted(maps.Keys(resolution.Provisional)) {
		if !dependency.MayRead(name) {
			continue
		}
		provisional := resolution.Provisional[name]
		r.Pending = append(r.Pending, provisional.Pending...)
		for _, placeholder := range provisional.ListPlaceholders() {
			if taint.isSecret(dependency.ID, name) {
				r.Placeholders = appendUnique(r.Placeholders, splitIntoScalars(placeholder)...)
			} else {
				r.Placeholders = appendUnique(r.Placeholders, placeholder)
			}
		}
	}
}

func (r *Record) addBlocker(block Blocker) { r.Blockers = appendUnique(r.Blockers, block) }

func appendUnique[T Blocker | AllowedMock | tfplan.Placeholder](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.ContainsFunc(list, func(existing T) bool { return reflect.DeepEqual(existing, item) }) {
			list = append(list, item)
		}
	}
	return list
}

// addAllowedMocks records the mocks of a dependency that never receives actual outputs.
func (r *Record) addAllowedMocks(dependency unit.Dependency, reason MockReason) {
	keys := slices.DeleteFunc(listUsedOutputs(dependency), func(key string) bool { return !mayMock(dependency, key) })
	if len(keys) > 0 || (dependency.UsesAll && dependency.MocksUnresolved) {
		r.Mocks = append(r.Mocks, AllowedMock{dependency.ID, keys, reason})
	}
}

// evaluateMocks assumes that every applicable mock is used, since Terragrunt does not report it.
func (r *Record) evaluateMocks(dependency unit.Dependency, resolution ResolvedOutputs, hasPlan bool) {
	// Without outputs, Terragrunt uses all the mocks, and fails if there are none.
	if !resolution.isComplete() {
		hasMocks := len(dependency.Mocks) > 0 || dependency.MocksUnresolved
		if dependency.UsesAll || len(dependency.Uses) > 0 || (!hasMocks && !hasPlan) {
			r.addBlocker(Blocker{Upstream: dependency.ID, Keys: listUsedOutputs(dependency), NeverApplied: true})
		}
		return
	}

	mockedKeys, missingKeys := findUnavailableOutputs(dependency, resolution.Outputs)
	hasUnknownMocks := dependency.UsesAll && dependency.MocksUnresolved &&
		(dependency.MockMerge != unit.NoMerge || len(resolution.Outputs) == 0)
	if hasPlan {
		// The unit reads them through try or lookup, and no mock is involved.
		missingKeys = nil
	}
	if dependency.MocksAllowedForApply && (len(mockedKeys) > 0 || hasUnknownMocks) {
		r.Mocks = appendUnique(r.Mocks, AllowedMock{dependency.ID, mockedKeys, AllowedForApply})
		mockedKeys, hasUnknownMocks = nil, false
	}
	if keys := sortUnique(slices.Concat(mockedKeys, missingKeys)); len(keys) > 0 || hasUnknownMocks {
		r.addBlocker(Blocker{Upstream: dependency.ID, Keys: keys})
	}
}

// findUnavailableOutputs returns the used outputs that a mock may fully or partly supply, and those that are missing
// without a mock.
func findUnavailableOutputs(dependency unit.Dependency, available tfplan.Outputs) ([]string, []string) {
	var mockedKeys, missingKeys []string
	for _, key := range listUsedOutputs(dependency) {
		output, exists := available[key]
		switch {
		case !exists && mayMock(dependency, key):
			mockedKeys = append(mockedKeys, key)
		case !exists:
			missingKeys = append(missingKeys, key)
		case dependency.MockMerge == unit.DeepMerge && mayMock(dependency, key):
			value, mock := output.ParseValue(), dependency.Mocks[key]
			// An unresolved mock is nil, or null once it has been stored.
			if mockValue := (tfplan.Output{Value: mock}).ParseValue(); mayMergeInto(mockValue, value) ||
				(mockValue.Kind == tfvalue.Null && value.Kind == tfvalue.Object) {
				mockedKeys = append(mockedKeys, key)
			}
		}
	}
	return mockedKeys, missingKeys
}

// mayMergeInto reports whether a deep merge could add anything from mock to value.
func mayMergeInto(mock, value tfvalue.Value) bool {
	if value.Kind == tfvalue.Null {
		return mock.Kind != tfvalue.Null
	}
	for key, field := range mock.Fields {
		if value.Kind == tfvalue.Object && mayMergeInto(field, value.Fields[key]) {
			return true
		}
	}
	return false
}

// listUsedOutputs returns the known names of the outputs that the unit may read.
func listUsedOutputs(dependency unit.Dependency) []string {
	keys := slices.Collect(maps.Keys(dependency.Uses))
	if dependency.UsesAll {
		keys = slices.AppendSeq(keys, maps.Keys(dependency.Mocks))
	}
	return sortUnique(keys)
}

func mayMock(dependency unit.Dependency, key string) bool {
	_, hasMock := dependency.Mocks[key]
	return hasMock || dependency.MocksUnresolved
}
