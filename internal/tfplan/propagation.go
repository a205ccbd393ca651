package tfplan

import (
	"slices"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// OutputContains reports whether the new value of output contains placeholder.
func (p *Plan) OutputContains(output string, placeholder Placeholder) bool {
	p = p.getOrEmpty()
	plannedOutput := p.outputs[output]
	candidates := newUnresolvedFragments([]Placeholder{placeholder}).findCandidates(p, p.config.findOutput(output), plannedOutput.After)
	return plannedOutput.Action != NoOp && (candidates.occurIn(plannedOutput.After) || candidates.occurInBase64(plannedOutput.After))
}

// OutputMayDependOn reports whether the new value of output may derive from any of variables. An empty variables means
// any input.
func (p *Plan) OutputMayDependOn(output string, variables []string) bool {
	p = p.getOrEmpty()
	plannedOutput, expr := p.outputs[output], p.config.findOutput(output)
	if plannedOutput.Action == NoOp || expr.isConstant() || !plannedOutput.After.Any(tfvalue.Value.IsScalar) {
		return false
	}
	sources := expr.traceSources()
	return sources.isOpaque || sources.usesData || len(variables) == 0 ||
		slices.ContainsFunc(variables, func(name string) bool { return sources.variables[name] })
}

// InferSubstitutions finds the actual values of placeholders inherited through another unit, by comparing the
// provisional and the actual value of that unit's output.
func InferSubstitutions(placeholders []Placeholder, provisional, actual tfvalue.Value) []Substitution {
	candidates := newUnresolvedFragments(placeholders).filter(func(f fragment) bool {
		return f.isSynthetic || f.countOccurrences(provisional) == 1
	})
	candidates = append(candidates, findDerivedFragments(provisional.JSON())...)
	if provisional.Sensitive || actual.Sensitive {
		candidates = candidates.disableDecoding()
	}
	return candidates.inferSubstitutions(provisional, actual)
}

func (fs fragments) inferSubstitutions(provisional, actual tfvalue.Value) []Substitution {
	if exactMatches := fs.findExactMatches(provisional); len(exactMatches) > 0 {
		return exactMatches.buildSubstitutions(actual)
	}
	if provisionalJSON, ok := provisional.DecodeJSONString(); ok {
		actualJSON, _ := actual.DecodeJSONString()
		return fs.inferSubstitutions(provisionalJSON, actualJSON)
	}
	if provisional.Kind != actual.Kind || len(provisional.Items) != len(actual.Items) {
		return nil
	}
	if provisional.Kind == tfvalue.String && fs.mayDecode() && fs.occurInBase64(provisional) {
		provisionalContent, _ := decodeBase64(provisional.Text)
		actualContent, _ := decodeBase64(actual.Text)
		derivedFragments := findDerivedFragments([]byte(provisionalContent.Text))
		return slices.Concat(fs.filterSynthetic(), derivedFragments).inferSubstitutions(provisionalContent, actualContent)
	}
	if provisional.Kind == tfvalue.String {
		return fs.inferInText(provisional, actual)
	}
	if provisional.Kind == tfvalue.List {
		// A set is re-sorted once it is known, so match only the items that changed.
		provisional, actual = fs.removeUnchangedItems(provisional, actual)
	}
	var substitutions []Substitution
	for _, step := range tfvalue.ListSteps(provisional) {
		if actualChild, ok := actual.Lookup(tfvalue.Path{step}); ok {
			substitutions = append(substitutions, fs.inferSubstitutions(provisional.Child(step), actualChild)...)
		}
	}
	return substitutions
}

func (fs fragments) removeUnchangedItems(provisional, actual tfvalue.Value) (tfvalue.Value, tfvalue.Value) {
	var pendingItems []tfvalue.Value
	knownCounts := map[string]int{}
	for _, item := range provisional.Items {
		if fs.occurIn(item) {
			pendingItems = append(pendingItems, item)
		} else {
			knownCounts[string(item.JSON())]++
		}
	}
	provisional.Items = pendingItems
	actual.Items = slices.DeleteFunc(slices.Clone(actual.Items), func(item tfvalue.Value) bool {
		itemJSON := string(item.JSON())
		knownCounts[itemJSON]--
		return knownCounts[itemJSON] >= 0
	})
	if len(provisional.Items) != len(actual.Items) {
		return tfvalue.Value{}, tfvalue.Value{}
	}
	return provisional, actual
}

func (fs fragments) inferInText(provisional, actual tfvalue.Value) []Substitution {
	segments := fs.splitText(provisional.Text)
	if len(segments) == 1 {
		return nil
	}
	middle, hasPrefix := strings.CutPrefix(actual.Text, segments[0].text)
	middle, hasSuffix := strings.CutSuffix(middle, segments[len(segments)-1].text)
	if !hasPrefix || !hasSuffix {
		return nil
	}
	innerSegments := segments[1 : len(segments)-1]
	if len(innerSegments) == 1 {
		return innerSegments[0].fragments.buildSubstitutions(tfvalue.Value{Kind: tfvalue.String, Text: middle})
	}
	// The boundaries between the actual values are ambiguous, so substitute the whole span as one.
	var builder strings.Builder
	rest := middle
	for _, segment := range innerSegments {
		builder.WriteString(segment.text)
		if len(segment.fragments) == 0 {
			var found bool
			if _, rest, found = strings.Cut(rest, segment.text); !found {
				return nil
			}
		}
	}
	merged := innerSegments[0].fragments[0]
	merged.value = tfvalue.Value{Kind: tfvalue.String, Text: builder.String()}
	return fragments{merged}.buildSubstitutions(tfvalue.Value{Kind: tfvalue.String, Text: middle})
}

func (fs fragments) buildSubstitutions(actual tfvalue.Value) []Substitution {
	substitutions := make([]Substitution, len(fs))
	for i, f := range fs {
		placeholder := f.placeholder
		placeholder.Part, placeholder.Value = placeholder.Part+f.subpath, f.value.JSON()
		substitutions[i] = Substitution{Placeholder: placeholder, Actual: actual.JSON()}
	}
	return substitutions
}
