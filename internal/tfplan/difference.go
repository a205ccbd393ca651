package tfplan

import (
	"slices"
	"strconv"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// Difference is one change that the reviewed plan did not show.
type Difference struct {
	// Address is a resource address or "output.NAME".
	Address   string         `json:"address"`
	Attribute string         `json:"attribute,omitempty"`
	Kind      DifferenceKind `json:"kind"`
	// Action is set for UnreviewedResource and DifferentAction, and ReviewedAction for DifferentAction.
	Action         ActionDetail `json:"action,omitzero"`
	ReviewedAction ActionDetail `json:"reviewedAction,omitzero"`
	// Values holds the value that differs or, if that is long, each part of it that differs.
	Values []ValuePair `json:"values,omitempty"`
}

// DifferenceKind is the way in which a plan differs from the reviewed plan.
type DifferenceKind string

// The kinds of difference.
const (
	UnreviewedResource   DifferenceKind = "unreviewed-resource"
	DifferentAction      DifferenceKind = "action"
	DifferentProvider    DifferenceKind = "provider"
	DifferentMoveSource  DifferenceKind = "move-source"
	DifferentImportID    DifferenceKind = "import-id"
	DifferentObject      DifferenceKind = "object"
	DifferentSensitivity DifferenceKind = "sensitivity"
	// UnreviewedChange is a change to an attribute or output that the reviewed plan left unchanged.
	UnreviewedChange    DifferenceKind = "unreviewed-change"
	DifferentValue      DifferenceKind = "value"
	DifferentPriorValue DifferenceKind = "prior-value"
	// DifferentArgument is an argument of a data source that the reviewed plan deferred.
	DifferentArgument DifferenceKind = "argument"
	// NewlyUnknown is a value that was known in the reviewed plan.
	NewlyUnknown DifferenceKind = "newly-unknown"
	// PlaceholderMismatch is a value that is not the reviewed one with its placeholders substituted.
	PlaceholderMismatch DifferenceKind = "placeholder-mismatch"
)

// ActionDetail is a resource's action with the modifiers that Compare distinguishes.
type ActionDetail struct {
	Action              Action `json:"action"`
	CreateBeforeDestroy bool   `json:"createBeforeDestroy,omitempty"`
	ForgetsOld          bool   `json:"forgetsOld,omitempty"`
	Imported            bool   `json:"imported,omitempty"`
}

// ValuePair is one value in the reviewed and in the actual plan. If either is secret, both are redacted.
type ValuePair struct {
	// Subpath is relative to the attribute, such as `.Statement[0].Action`. It is empty for the whole value.
	Subpath  string `json:"subpath,omitempty"`
	Reviewed Value  `json:"reviewed,omitzero"`
	Actual   Value  `json:"actual,omitzero"`
}

// maxDifferenceBytes limits the text of each value in a ValuePair.
const maxDifferenceBytes = 160

func (r resourceChange) getActionDetail() ActionDetail {
	return ActionDetail{Action: r.action, CreateBeforeDestroy: r.createBeforeDestroy, ForgetsOld: r.forgetsOld, Imported: r.isImported()}
}

// addDifference records a difference at path of address, and returns it so that the caller can add details.
func (c *comparer) addDifference(address string, path tfvalue.Path, kind DifferenceKind) *Difference {
	c.result.Differences = append(c.result.Differences,
		Difference{Address: c.redactor.redactAddress(address), Attribute: c.redactor.redactPath(path), Kind: kind})
	return &c.result.Differences[len(c.result.Differences)-1]
}

// addDeviation records a difference that concerns the resource as a whole.
func (c *comparer) addDeviation(reviewed, actual resourceChange, kind DifferenceKind) {
	difference := c.addDifference(actual.address, nil, kind)
	if kind == DifferentAction {
		difference.ReviewedAction, difference.Action = reviewed.getActionDetail(), actual.getActionDetail()
		return
	}
	getValue := func(r resourceChange) tfvalue.Value {
		switch {
		case kind == DifferentProvider:
			return tfvalue.Value{Kind: tfvalue.String, Text: r.provider}
		case kind == DifferentMoveSource && r.movedFrom != "":
			return tfvalue.Value{Kind: tfvalue.String, Text: c.redactor.redactAddress(r.movedFrom)}
		case kind == DifferentImportID:
			return r.importID
		case kind == DifferentObject:
			return lookupValue(r.before, tfvalue.Path{tfvalue.KeyStep("id")})
		default:
			return tfvalue.Value{}
		}
	}
	formatter := c.newSyntheticFormatter()
	difference.Values = formatter.listPairs(nil, getValue(reviewed), getValue(actual))
}

// addAttributeDifference records that the attribute at path differs between reviewed and actual.
func (c *comparer) addAttributeDifference(reviewed, actual resourceChange, path tfvalue.Path, kind DifferenceKind) {
	findCandidates := func(fs fragments, plan *Plan, r resourceChange) fragments {
		return fs.findCandidates(plan, plan.config.findResourceExpression(r).findAttribute(path[0].Key), r.after.Child(path[0]))
	}
	formatter := pairFormatter{
		c, findCandidates(c.fragments, c.reviewed, reviewed), findCandidates(c.actualFragments, c.actual, actual),
		c.fragments.findPossibleCandidates(c.reviewed.config.findResourceExpression(reviewed).findAttribute(path[0].Key)),
	}
	values := valueQuad{
		lookupValue(reviewed.before, path), lookupValue(reviewed.after, path), lookupValue(actual.before, path), lookupValue(actual.after, path),
	}
	if values.reviewedAfter.Equal(values.after) && kind == UnreviewedChange {
		kind = DifferentPriorValue
	}
	c.addDifference(actual.address, path, kind).Values = formatter.listChangePairs(values, kind)
}

// addOutputDifference records that the value of the output name differs from the reviewed one.
func (c *comparer) addOutputDifference(name string, kind DifferenceKind) {
	reviewed, actual := c.reviewed.outputs[name], c.actual.outputs[name]
	formatter := pairFormatter{
		c,
		c.fragments.findCandidates(c.reviewed, c.reviewed.config.findOutput(name), reviewed.After),
		c.actualFragments.findCandidates(c.actual, c.actual.config.findOutput(name), actual.After),
		c.fragments.findPossibleCandidates(c.reviewed.config.findOutput(name)),
	}
	values := valueQuad{reviewed.Before, reviewed.After, actual.Before, actual.After}
	c.addDifference("output."+name, nil, kind).Values = formatter.listChangePairs(values, kind)
}

// lookupValue returns the value at path in root, marked sensitive if any of its ancestors is.
func lookupValue(root tfvalue.Value, path tfvalue.Path) tfvalue.Value {
	for _, step := range path {
		isSensitive := root.Sensitive
		root = root.Child(step)
		root.Sensitive = root.Sensitive || isSensitive
	}
	return root
}

// pairFormatter formats the values of one attribute, given the placeholders that it may contain in each plan.
type pairFormatter struct {
	*comparer

	reviewedCandidates, actualCandidates fragments
	// possibleCandidates are the placeholders that the reviewed value may contain, but that look like actual values.
	possibleCandidates fragments
}

func (c *comparer) newSyntheticFormatter() pairFormatter {
	return pairFormatter{comparer: c, reviewedCandidates: c.fragments.filterSynthetic(), actualCandidates: c.actualFragments.filterSynthetic()}
}

// listChangePairs returns the prior values in q for DifferentPriorValue, and otherwise the planned ones. It redacts them
// if any of the four values is secret.
func (f pairFormatter) listChangePairs(q valueQuad, kind DifferenceKind) []ValuePair {
	reviewed, actual := q.reviewedAfter, q.after
	if kind == DifferentPriorValue {
		reviewed, actual, f = q.reviewedBefore, q.before, pairFormatter{comparer: f.comparer}
	} else if q.reviewedBefore.Equal(reviewed) {
		f.reviewedCandidates, f.possibleCandidates = nil, nil
	}
	reviewed.Sensitive = slices.ContainsFunc([]tfvalue.Value{q.reviewedBefore, q.reviewedAfter, q.before, q.after},
		f.redactor.mustRedactAnyPart)
	return f.listPairs(nil, reviewed, actual)
}

// listPairs returns reviewed and actual as one pair or, if either is too long, a pair for each child that differs.
func (f pairFormatter) listPairs(subpath tfvalue.Path, reviewed, actual tfvalue.Value) []ValuePair {
	pair := ValuePair{Subpath: subpath.String()}
	if f.redactor.redactAll || f.redactor.mustRedactAnyPart(reviewed) || f.redactor.mustRedactAnyPart(actual) {
		reviewed.Sensitive = true
		pair.Reviewed, pair.Actual = (&summarizer{redactor: f.redactor}).formatValues(nil, reviewed, actual)
		return []ValuePair{pair}
	}
	if len(f.reviewedCandidates.findExactMatches(reviewed))+len(f.actualCandidates.findExactMatches(actual)) == 0 {
		reviewed, actual = decodeJSONPair(reviewed, actual)
	}
	pair.Reviewed, pair.Actual = formatNestedValue(f.reviewedCandidates, reviewed), formatNestedValue(f.actualCandidates, actual)
	if f.sanitize != nil {
		pair.Subpath = f.sanitize(pair.Subpath)
		pair.Reviewed.Text, pair.Actual.Text = f.sanitize(pair.Reviewed.Text), f.sanitize(pair.Actual.Text)
	}
	offset := measureCommonPrefix(pair.Reviewed.Text, pair.Actual.Text) - contextBytes
	for _, value := range []*Value{&pair.Reviewed, &pair.Actual} {
		value.Text, value.Truncated = truncateText(value.Text, offset, maxDifferenceBytes)
	}
	if pair.Reviewed.Truncated || pair.Actual.Truncated {
		if pairs := f.listChildPairs(subpath, reviewed, actual); len(pairs) > 0 {
			return pairs
		}
	}
	pair.Reviewed = f.possibleCandidates.annotateValue(pair.Reviewed, reviewed)
	return []ValuePair{pair}
}

// listChildPairs returns nothing if the children of reviewed and actual cannot be paired by key or index.
func (f pairFormatter) listChildPairs(subpath tfvalue.Path, reviewed, actual tfvalue.Value) []ValuePair {
	if reviewed.Kind != actual.Kind || f.reviewedCandidates.occurInKeys(reviewed) || f.actualCandidates.occurInKeys(actual) ||
		len(f.reviewedCandidates.findExactMatches(reviewed))+len(f.actualCandidates.findExactMatches(actual)) > 0 {
		return nil
	}
	var pairs []ValuePair
	for _, step := range tfvalue.ListSteps(reviewed, actual) {
		if !f.reviewedCandidates.matchValue(tfvalue.Value{}, reviewed.Child(step), actual.Child(step)) {
			pairs = append(pairs, f.listPairs(subpath.Append(step), reviewed.Child(step), actual.Child(step))...)
		}
	}
	return pairs
}

// formatNestedValue is formatValue, but also labels the placeholders and unknown values in a list or an object.
func formatNestedValue(candidates fragments, value tfvalue.Value) Value {
	if value.IsEmpty() || len(candidates.findExactMatches(value)) > 0 {
		return formatValue(candidates, value)
	}
	var items []string
	for _, step := range tfvalue.ListSteps(value) {
		text := formatNestedValue(candidates, value.Child(step)).Text
		if text == "" {
			text = "null"
		}
		if step.IsKey {
			text = strconv.Quote(candidates.filterSynthetic().labelText(step.Key)) + " = " + text
		}
		items = append(items, text)
	}
	result := Value{Kind: Known, Text: "[" + strings.Join(items, ", ") + "]"}
	if value.Kind == tfvalue.Object {
		result.Text = "{" + strings.Join(items, ", ") + "}"
	}
	if candidates.occurIn(value) {
		result.Kind = Pending
	}
	return result
}
