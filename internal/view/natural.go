package view

import (
	"slices"

	"github.com/fvbommel/sortorder"
)

// CompareNatural compares a and b, treating sequences of digits as numbers: app1, app2, app10. Stored data and JSON
// output use byte order instead.
func CompareNatural[S ~string](a, b S) int { return sortorder.NaturalCompare(string(a), string(b)) }

// SortNatural returns a copy of names in the order of [CompareNatural].
func SortNatural[S ~string](names []S) []S {
	return slices.SortedFunc(slices.Values(names), CompareNatural)
}
