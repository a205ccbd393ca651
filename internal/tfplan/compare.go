package tfplan

import (
	"reflect"
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// CompareOptions specifies which differences Compare tolerates and what it redacts.
type CompareOptions struct {
	Substitutions []Substitution
	Ignore        []VolatilePattern
	// RedactAll and Secrets redact keys in addresses and paths, as in SummaryOptions.
	RedactAll bool
	Secrets   []string
	// Placeholders are those of the actual plan, if it is a preview too.
	Placeholders []Placeholder
	// Sanitize rewrites the text of each value before it is truncated. It may be nil.
	Sanitize func(string) string
}

// Comparison is the result of Compare. Its values are redacted like those of a Summary.
type Comparison struct {
	Differences []Difference `json:"differences,omitempty"`
}

// Compare lists the changes in actual that reviewed did not show.
//
// actual may omit resources, and may complete or drop a replacement. Every resource that it changes must end up as
// reviewed: with any value where that was unknown, with the actual value where it was a placeholder, and otherwise with
// the same value.
func Compare(reviewed, actual *Plan, options CompareOptions) Comparison {
	reviewed, actual = reviewed.getOrEmpty(), actual.getOrEmpty()
	c := comparer{
		reviewed:       reviewed,
		fragments:      append(newFragments(options.Substitutions), reviewed.derivedFragments...),
		ignorePatterns: options.Ignore,
		redactor:       newRedactor(options.RedactAll, options.Secrets, reviewed, actual),

		actual: actual, sanitize: options.Sanitize,
		actualFragments: append(newUnresolvedFragments(options.Placeholders), actual.derivedFragments...),
	}
	expected := c.indexReviewedChanges()
	for _, resource := range actual.resources {
		c.compareResource(expected, resource)
	}
	for _, name := range actual.ListChangedOutputs() {
		c.compareOutput(name, actual.outputs[name])
	}
	if len(c.fragments) > 0 {
		c.compareReads(actual)
	}
	return Comparison{slices.CompactFunc(c.result.Differences, func(a, b Difference) bool { return reflect.DeepEqual(a, b) })}
}

type comparer struct {
	reviewed       *Plan
	fragments      fragments
	ignorePatterns []VolatilePattern
	redactor       redactor
	result         Comparison

	// These are used only to format the values of a difference.
	actual          *Plan
	actualFragments fragments
	sanitize        func(string) string
}

// indexReviewedChanges indexes the reviewed changes by their address after placeholder substitution. Only the key of a
// new resource may change, and only if no other resource resolves to the same key.
func (c *comparer) indexReviewedChanges() map[identity]resourceChange {
	expected := map[identity]resourceChange{}
	addressCounts := map[identity]int{}
	for _, resource := range c.reviewed.resources {
		id, unambiguous := resource.identity, true
		if resource.action == Add && c.fragments.filterSynthetic().occurInText(id.address) {
			id.address = rewriteInstanceKeys(id.address, func(key string) string {
				resolvedKey, ok := c.fragments.resolveKey(key)
				unambiguous = unambiguous && ok
				return resolvedKey
			})
		}
		addressCounts[id]++
		if unambiguous && addressCounts[id] == 1 {
			expected[id] = resource
		} else {
			delete(expected, id)
		}
	}
	return expected
}

func (c *comparer) compareResource(expected map[identity]resourceChange, actual resourceChange) {
	reviewed, found := expected[actual.identity]
	if !found {
		if !isDeposedByReplacement(expected[identity{address: actual.address}], actual) {
			c.addDifference(actual.address, nil, UnreviewedResource).Action = actual.getActionDetail()
		}
		return
	}
	if kind := c.findDeviation(reviewed, actual); kind != "" {
		c.addDeviation(reviewed, actual, kind)
		return
	}
	if actual.action == NoOp || actual.action == Destroy || actual.action == Forget {
		return
	}

	reviewed, _ = removeVolatile(reviewed, c.ignorePatterns)
	actual, _ = removeVolatile(actual, c.ignorePatterns)
	if actual.action == Add {
		// The old object is already destroyed, so only the resulting values are compared.
		actual.before = reviewed.before
	}
	expr := c.reviewed.config.findResourceExpression(reviewed)
	for _, step := range tfvalue.ListSteps(reviewed.before, reviewed.after, actual.before, actual.after) {
		values := valueQuad{reviewed.before, reviewed.after, actual.before, actual.after}.getChild(step)
		attrComparer := attributeComparer{
			fragments:        c.fragments.findCandidates(c.reviewed, expr.findAttribute(step.Key), values.reviewedAfter),
			redactor:         c.redactor,
			inPlace:          actual.action == Change,
			reportDifference: func(path tfvalue.Path, kind DifferenceKind) { c.addAttributeDifference(reviewed, actual, path, kind) },
		}
		attrComparer.compareValues(tfvalue.Path{step}, values)
	}
}

// isDeposedByReplacement reports whether actual destroys the object that the create-before-destroy replacement in
// reviewed left deposed.
func isDeposedByReplacement(reviewed, actual resourceChange) bool {
	return reviewed.action == Replace && reviewed.createBeforeDestroy && !reviewed.forgetsOld &&
		actual.action == Destroy && actual.deposed != "" && actual.movedFrom == "" &&
		reviewed.getObjectID().Kind != tfvalue.Null && reviewed.getObjectID().Equal(actual.getObjectID())
}

// findDeviation returns how actual differs from reviewed, ignoring attributes. It returns "" if it does not.
func (c *comparer) findDeviation(reviewed, actual resourceChange) DifferenceKind {
	switch {
	case !actual.isWithinActionOf(reviewed):
		return DifferentAction
	case actual.provider != reviewed.provider:
		return DifferentProvider
	case actual.movedFrom != "" && actual.movedFrom != reviewed.movedFrom:
		return DifferentMoveSource
	case actual.isImported() && !c.fragments.filterSynthetic().matchValue(tfvalue.Value{}, reviewed.importID, actual.importID):
		return DifferentImportID
	case actual.action != Add && !actual.isImported() && !reviewed.isSameObject(actual):
		return DifferentObject
	default:
		return ""
	}
}

func (r resourceChange) isWithinActionOf(reviewed resourceChange) bool {
	if r.action == reviewed.action {
		return r.createBeforeDestroy == reviewed.createBeforeDestroy && r.forgetsOld == reviewed.forgetsOld
	}
	return r.action == NoOp || (reviewed.action == Replace && (r.action == Add || r.action == Change))
}

func (c *comparer) compareOutput(name string, actual PlannedOutput) {
	reviewed, found := c.reviewed.outputs[name]
	switch {
	case !found || reviewed.Action == NoOp:
		c.addOutputDifference(name, UnreviewedChange)
	case reviewed.After.Sensitive != actual.After.Sensitive && actual.Action != Destroy:
		c.addDifference("output."+name, nil, DifferentSensitivity)
	default:
		candidates := c.fragments.findCandidates(c.reviewed, c.reviewed.config.findOutput(name), reviewed.After)
		if !candidates.matchValue(reviewed.Before, reviewed.After, actual.After) {
			c.addOutputDifference(name, candidates.classifyMismatch(reviewed.After, actual.After))
		}
	}
}

func (fs fragments) classifyMismatch(reviewed, actual tfvalue.Value) DifferenceKind {
	switch {
	case actual.Kind == tfvalue.Unknown:
		return NewlyUnknown
	case fs.occurIn(reviewed):
		return PlaceholderMismatch
	default:
		return DifferentValue
	}
}

// valueQuad holds the old and new values at one path in the reviewed and the actual plan.
type valueQuad struct{ reviewedBefore, reviewedAfter, before, after tfvalue.Value }

func (q valueQuad) getChild(step tfvalue.Step) valueQuad {
	return valueQuad{q.reviewedBefore.Child(step), q.reviewedAfter.Child(step), q.before.Child(step), q.after.Child(step)}
}

// canCompareChildren reports whether the four values have compatible shapes for an element-wise comparison.
func (q valueQuad) canCompareChildren() bool {
	kind := q.reviewedAfter.Kind
	isCompatible := func(before tfvalue.Value) bool { return before.Kind == kind || before.Kind == tfvalue.Null }
	return (kind == tfvalue.Object || kind == tfvalue.List) && q.after.Kind == kind &&
		len(q.after.Items) == len(q.reviewedAfter.Items) && isCompatible(q.reviewedBefore) && isCompatible(q.before)
}

// attributeComparer compares one attribute.
type attributeComparer struct {
	fragments fragments
	redactor  redactor
	// inPlace is true for an in-place update, which does not write unchanged values.
	inPlace          bool
	reportDifference func(path tfvalue.Path, kind DifferenceKind)
}

func (ac attributeComparer) compareValues(path tfvalue.Path, q valueQuad) {
	unchangedInReview, unchangedNow := q.reviewedBefore.Equal(q.reviewedAfter), q.before.Equal(q.after)
	if q.reviewedAfter.Kind == tfvalue.Unknown || (ac.inPlace && unchangedInReview && unchangedNow) {
		return
	}
	isMatch := ac.fragments.matchValue(q.reviewedBefore, q.reviewedAfter, q.after)
	if isMatch && (unchangedNow || q.before.Equal(q.reviewedBefore)) {
		return
	}
	// The keys of a sensitive map are also sensitive.
	isRedacted := slices.ContainsFunc([]tfvalue.Value{q.reviewedBefore, q.reviewedAfter, q.before, q.after}, ac.redactor.mustRedact)
	switch {
	case q.canCompareChildren() && !isRedacted && len(ac.fragments.findExactMatches(q.reviewedAfter)) == 0 &&
		!ac.fragments.occurInKeys(q.reviewedAfter):
		for _, step := range tfvalue.ListSteps(q.reviewedBefore, q.reviewedAfter, q.before, q.after) {
			ac.compareValues(path.Append(step), q.getChild(step))
		}
	case unchangedInReview:
		ac.reportDifference(path, UnreviewedChange)
	case isMatch:
		ac.reportDifference(path, DifferentPriorValue)
	default:
		ac.reportDifference(path, ac.fragments.classifyMismatch(q.reviewedAfter, q.after))
	}
}
