package tfplan

import (
	"slices"
	"strconv"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// maxReorderedItems is the largest set whose items are matched by search. The items of a larger one must keep their
// indexes.
const maxReorderedItems = 300

// matchValue reports whether actual is covered by the reviewed change from before to reviewed.
func (fs fragments) matchValue(before, reviewed, actual tfvalue.Value) bool {
	if reviewed.Kind == tfvalue.Unknown {
		return true
	}
	if before.Equal(reviewed) {
		// The reviewed plan showed no change here, and thus no placeholder.
		return reviewed.Equal(actual)
	}
	if exactMatches := fs.findExactMatches(reviewed); len(exactMatches) > 0 {
		return slices.ContainsFunc(exactMatches, func(f fragment) bool { return f.isDerived || f.isResolved && isEquivalent(f.actual, actual) })
	}
	if reviewed.Kind != actual.Kind {
		return false
	}
	if reviewed.Sensitive || actual.Sensitive {
		fs = fs.disableDecoding()
	}
	switch reviewed.Kind {
	case tfvalue.String:
		return fs.matchText(before, reviewed, actual)
	case tfvalue.List:
		return fs.matchList(before, reviewed, actual)
	case tfvalue.Object:
		return fs.matchObject(before, reviewed, actual)
	case tfvalue.Null, tfvalue.Unknown, tfvalue.Number, tfvalue.Bool:
	}
	return reviewed.Text == actual.Text
}

func (fs fragments) matchText(before, reviewed, actual tfvalue.Value) bool {
	if reviewedJSON, ok := reviewed.DecodeJSONString(); ok && fs.occurIn(reviewedJSON) {
		beforeJSON, _ := before.DecodeJSONString()
		actualJSON, ok := actual.DecodeJSONString()
		if _, isPolicy := reviewedJSON.Fields["Statement"]; isPolicy {
			// The AWS provider sorts the lists of a policy in descending order, which changes with the actual values.
			beforeJSON, reviewedJSON, actualJSON = sortStringLists(beforeJSON), sortStringLists(reviewedJSON), sortStringLists(actualJSON)
		}
		return ok && fs.matchValue(beforeJSON, reviewedJSON, actualJSON)
	}
	// Identical mocks make the text ambiguous, so track every possible offset.
	offsets := []int{0}
	for _, segment := range fs.splitBase64(fs.splitText(reviewed.Text)) {
		if segment.fragments.isDerived() && len(offsets) > 0 {
			// Any text matches, so every later offset is possible.
			offsets = offsets[:1]
			for offset := offsets[0] + 1; offset <= len(actual.Text); offset++ {
				offsets = append(offsets, offset)
			}
			continue
		}
		alternatives := []string{segment.text}
		if len(segment.fragments) > 0 {
			alternatives = segment.fragments.listActualTexts()
		}
		var nextOffsets []int
		if segment.isBase64 {
			nextOffsets = fs.matchBase64(before.Text, segment.text, actual.Text, offsets)
		}
		for _, offset := range offsets {
			for _, alternative := range alternatives {
				if strings.HasPrefix(actual.Text[offset:], alternative) {
					nextOffsets = append(nextOffsets, offset+len(alternative))
				}
			}
		}
		slices.Sort(nextOffsets)
		offsets = slices.Compact(nextOffsets)
	}
	return slices.Contains(offsets, len(actual.Text))
}

// sortStringLists returns value with each of its lists of strings in ascending order.
func sortStringLists(value tfvalue.Value) tfvalue.Value {
	value = value.Map(func(_ tfvalue.Step, child tfvalue.Value) tfvalue.Value { return sortStringLists(child) })
	if !slices.ContainsFunc(value.Items, func(item tfvalue.Value) bool { return item.Kind != tfvalue.String }) {
		slices.SortFunc(value.Items, func(a, b tfvalue.Value) int { return strings.Compare(a.Text, b.Text) })
	}
	return value
}

func (fs fragments) matchObject(before, reviewed, actual tfvalue.Value) bool {
	matchedKeys := map[string]bool{}
	for key, field := range reviewed.Fields {
		resolvedKey, ok := key, true
		if _, existed := before.Fields[key]; !existed {
			resolvedKey, ok = fs.resolveKey(key)
		}
		if !ok || matchedKeys[resolvedKey] || !fs.matchValue(before.Fields[key], field, actual.Fields[resolvedKey]) {
			return false
		}
		matchedKeys[resolvedKey] = true
	}
	for key := range actual.Fields {
		if !matchedKeys[key] {
			return false
		}
	}
	return true
}

// matchList accepts only the reorderings that a set undergoes when its values become known. A plan does not distinguish
// sets from lists.
func (fs fragments) matchList(before, reviewed, actual tfvalue.Value) bool {
	if len(reviewed.Items) != len(actual.Items) {
		return false
	}
	isMatch := func(i, j int) bool {
		return fs.matchValue(before.Child(tfvalue.IndexStep(i)), reviewed.Items[i], actual.Items[j])
	}
	if !slices.ContainsFunc(tfvalue.ListSteps(reviewed), func(step tfvalue.Step) bool { return !isMatch(step.Index, step.Index) }) {
		return true
	}
	if len(reviewed.Items) > maxReorderedItems || !mayBeSet(reviewed) || !mayBeSet(actual) {
		return false
	}

	indexes, found := fs.alignItems(reviewed, actual, isMatch)
	return found && fs.isValidSetOrder(reviewed, indexes)
}

// alignItems returns the index in actual of each item of reviewed. Known items keep their order, and pending items fill
// the remaining slots.
func (fs fragments) alignItems(reviewed, actual tfvalue.Value, isMatch func(item, slot int) bool) ([]int, bool) {
	var pendingItems, freeSlots []int
	indexes, nextIndex := make([]int, len(reviewed.Items)), 0
	for i, item := range reviewed.Items {
		if fs.isPending(item) {
			pendingItems = append(pendingItems, i)
			continue
		}
		for ; nextIndex < len(actual.Items) && !item.Equal(actual.Items[nextIndex]); nextIndex++ {
			freeSlots = append(freeSlots, nextIndex)
		}
		if nextIndex == len(actual.Items) {
			return nil, false
		}
		indexes[i] = nextIndex
		nextIndex++
	}
	for ; nextIndex < len(actual.Items); nextIndex++ {
		freeSlots = append(freeSlots, nextIndex)
	}
	itemBySlot, found := findPerfectMatching(len(pendingItems), func(i, j int) bool { return isMatch(pendingItems[i], freeSlots[j]) })
	for slot, item := range itemBySlot {
		indexes[pendingItems[item]] = freeSlots[slot]
	}
	return indexes, found
}

func (fs fragments) isPending(value tfvalue.Value) bool { return !value.IsKnown() || fs.occurIn(value) }

// isValidSetOrder distinguishes a set of blocks from a list. A set is sorted by its items' attributes in name order, so
// two items can swap only if they are equal up to the first pending value.
func (fs fragments) isValidSetOrder(reviewed tfvalue.Value, indexes []int) bool {
	prefixes := make([]string, len(reviewed.Items))
	for i, item := range reviewed.Items {
		prefixes[i] = fs.formatKnownPrefix(item)
		for j := range i {
			if indexes[j] > indexes[i] && !strings.HasPrefix(prefixes[i], prefixes[j]) && !strings.HasPrefix(prefixes[j], prefixes[i]) {
				return false
			}
		}
	}
	return true
}

// formatKnownPrefix serializes value up to its first pending part.
func (fs fragments) formatKnownPrefix(value tfvalue.Value) string {
	if value.Kind != tfvalue.Object && !fs.isPending(value) {
		return string(value.JSON()) + ","
	}
	if value.Kind != tfvalue.Object || fs.occurInKeys(value) || len(fs.findExactMatches(value)) > 0 {
		return ""
	}
	var prefix strings.Builder
	for _, step := range tfvalue.ListSteps(value) {
		prefix.WriteString(strconv.Quote(step.Key) + fs.formatKnownPrefix(value.Child(step)))
		if fs.isPending(value.Child(step)) {
			return prefix.String()
		}
	}
	return prefix.String() + "}"
}

// mayBeSet returns false if the strings in list are not strictly ascending, as those of a set are.
func mayBeSet(list tfvalue.Value) bool {
	for i := 1; i < len(list.Items); i++ {
		previous, item := list.Items[i-1], list.Items[i]
		if item.Kind == tfvalue.String && (previous.Kind != tfvalue.String || previous.Text >= item.Text) {
			return false
		}
	}
	return true
}

// findPerfectMatching assigns each of n items to a distinct one of n slots. It returns the item of each slot, and false
// if no assignment exists.
func findPerfectMatching(n int, isMatch func(item, slot int) bool) (map[int]int, bool) {
	matchingSlots := make([][]int, n)
	for item := range n {
		for slot := range n {
			if isMatch(item, slot) {
				matchingSlots[item] = append(matchingSlots[item], slot)
			}
		}
	}
	itemBySlot := map[int]int{}
	var assignSlot func(item int, visited []bool) bool
	assignSlot = func(item int, visited []bool) bool {
		for _, slot := range matchingSlots[item] {
			if visited[slot] {
				continue
			}
			visited[slot] = true
			if otherItem, isAssigned := itemBySlot[slot]; !isAssigned || assignSlot(otherItem, visited) {
				itemBySlot[slot] = item
				return true
			}
		}
		return false
	}
	// Each item displaces those assigned before it, so iterating backwards keeps equivalent items in order.
	for item := n - 1; item >= 0; item-- {
		if !assignSlot(item, make([]bool, n)) {
			return nil, false
		}
	}
	return itemBySlot, true
}
