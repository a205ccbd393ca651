package tfplan

import (
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// summarizeDrift returns the drift at the plan's relevant_attributes, which is what OpenTofu and Terraform display. If
// includeReverted is true, it adds the drift that the plan reverts.
func (s *summarizer) summarizeDrift(includeReverted bool) []Resource {
	changeByIdentity := map[identity]resourceChange{}
	if includeReverted {
		for _, resource := range s.plan.resources {
			changeByIdentity[resource.identity] = resource
		}
	}
	var resources []Resource
	for _, drift := range s.plan.drift {
		paths := s.plan.relevantPaths[drift.address]
		change, isChanged := changeByIdentity[drift.identity]
		if isChanged && change.action != Destroy {
			paths = slices.Concat(paths, listChangedPaths(nil, change.before, change.after))
		}
		if drift.action == NoOp || (len(paths) == 0 && !isChanged) {
			continue
		}
		list := &attributeList{summarizer: s}
		resource := Resource{Address: list.formatAddress(drift.address), Type: drift.resourceType, Deposed: drift.deposed, Action: drift.action}
		if drift.action == Change {
			if list.addDrift(drift, paths); len(list.attributes)+list.omittedCount == 0 {
				continue
			}
		}
		resource.Attributes, resource.OmittedCount, resource.Hash = list.attributes, list.omittedCount, s.hashTexts(list.hiddenTexts...)
		resources = append(resources, resource)
	}
	return resources
}

// addDrift adds each change in drift that overlaps one of relevantPaths.
func (l *attributeList) addDrift(drift resourceChange, relevantPaths []tfvalue.Path) {
	var previousPath tfvalue.Path
	for _, path := range listChangedPaths(nil, drift.before, drift.after) {
		if !slices.ContainsFunc(relevantPaths, path.Overlaps) {
			continue
		}
		if path = l.trimRedactedPath(drift, path); l.redactor.redactAll || drift.before.Sensitive || drift.after.Sensitive {
			path = path[:min(len(path), 1)]
		}
		if !slices.Equal(path, previousPath) {
			l.addChange(path, lookupValue(drift.before, path), lookupValue(drift.after, path))
		}
		previousPath = path
	}
}

// listChangedPaths returns the deepest paths below path at which before and after differ. Null equals an empty string
// or collection, because a provider's first refresh replaces one with the other. An unknown value is no change.
func listChangedPaths(path tfvalue.Path, before, after tfvalue.Value) []tfvalue.Path {
	isUnset := func(value tfvalue.Value) bool { return value.IsEmpty() && value.Text == "" }
	switch {
	case before.Equal(after), after.Kind == tfvalue.Unknown, isUnset(before) && isUnset(after):
		return nil
	case before.IsScalar(), after.IsScalar(), before.Kind != after.Kind && !isUnset(before) && !isUnset(after):
		return []tfvalue.Path{path}
	}
	var paths []tfvalue.Path
	for _, step := range tfvalue.ListSteps(before, after) {
		paths = append(paths, listChangedPaths(path.Append(step), before.Child(step), after.Child(step))...)
	}
	return paths
}
