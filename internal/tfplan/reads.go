package tfplan

import (
	"maps"
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// compareReads reports each known argument of a data source that the reviewed plan deferred, if actual reads that data
// source with another value. Its results were unknown in the reviewed plan, so only its arguments constrain them.
//
// An instance whose key the reviewed plan lacks must have the arguments of one of that data source's deferred instances.
func (c *comparer) compareReads(actual *Plan) {
	readByAddress, readsBySource := map[string]tfvalue.Value{}, map[string][]tfvalue.Value{}
	for _, address := range slices.Sorted(maps.Keys(c.reviewed.deferredReads)) {
		read, source := c.reviewed.deferredReads[address], stripInstanceKeys(address)
		readsBySource[source] = append(readsBySource[source], read)
		readByAddress[rewriteInstanceKeys(address, func(key string) string {
			resolvedKey, _ := c.fragments.resolveKey(key)
			return resolvedKey
		})] = read
	}
	actualReads := map[string]tfvalue.Value{}
	maps.Copy(actualReads, actual.completedReads)
	maps.Copy(actualReads, actual.deferredReads)
	for _, address := range slices.Sorted(maps.Keys(actualReads)) {
		candidates, actualRead := readsBySource[stripInstanceKeys(address)], actualReads[address]
		if read, isDeferred := readByAddress[address]; isDeferred {
			candidates = []tfvalue.Value{read}
		} else if _, isCompleted := c.reviewed.completedReads[address]; isCompleted {
			continue
		}
		isMatch := func(read tfvalue.Value) bool { return c.fragments.filterSynthetic().matchArgument(read, actualRead) }
		if len(candidates) > 0 && !slices.ContainsFunc(candidates, isMatch) {
			c.addArgumentDifferences(address, candidates[0], actualRead)
		}
	}
}

func (c *comparer) addArgumentDifferences(address string, reviewed, actual tfvalue.Value) {
	for _, step := range tfvalue.ListSteps(reviewed) {
		if !c.fragments.filterSynthetic().matchArgument(reviewed.Child(step), actual.Child(step)) {
			path := tfvalue.Path{step}
			c.addDifference(address, path, DifferentArgument).Values = c.newSyntheticFormatter().listPairs(
				nil, lookupValue(reviewed, path), lookupValue(actual, path))
		}
	}
}

// ComputePreviewDigest is ComputeDigest for a preview. It also covers the arguments of deferred data sources, since an
// approval of the preview accepts any result for those arguments.
func (p *Plan) ComputePreviewDigest(key HashKey, ignorePatterns []VolatilePattern) Digest {
	digest, reads := p.ComputeDigest(key, ignorePatterns), p.getOrEmpty().deferredReads
	if len(reads) == 0 {
		return digest
	}
	parts := []string{string(digest)}
	for _, address := range slices.Sorted(maps.Keys(reads)) {
		parts = append(parts, address, string(reads[address].JSON()))
	}
	return Digest(key.computeHMAC("preview", parts...))
}

// matchArgument reports whether actual has every value that is set in reviewed. A provider fills in the other ones, and
// may reorder blocks.
func (fs fragments) matchArgument(reviewed, actual tfvalue.Value) bool {
	switch {
	case reviewed.IsScalar() || len(fs.findExactMatches(reviewed)) > 0:
		return fs.matchValue(tfvalue.Value{}, reviewed, actual)
	case len(reviewed.Items) > maxReorderedItems:
		return fs.matchList(tfvalue.Value{}, reviewed, actual)
	case len(reviewed.Items) > 0:
		if len(reviewed.Items) != len(actual.Items) {
			return false
		}
		_, found := findPerfectMatching(len(reviewed.Items), func(i, j int) bool { return fs.matchArgument(reviewed.Items[i], actual.Items[j]) })
		return found
	default:
		return !slices.ContainsFunc(tfvalue.ListSteps(reviewed), func(step tfvalue.Step) bool {
			return !fs.matchArgument(reviewed.Child(step), actual.Child(step))
		})
	}
}
