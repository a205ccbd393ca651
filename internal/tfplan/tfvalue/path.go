package tfvalue

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Step selects a child of an object or a list.
type Step struct {
	IsKey bool   `json:"isKey,omitempty"`
	Key   string `json:"key,omitempty"`
	Index int    `json:"index,omitempty"`
}

// KeyStep returns the step to the object field key.
func KeyStep(key string) Step { return Step{IsKey: true, Key: key} }

// IndexStep returns the step to the list item at index.
func IndexStep(index int) Step { return Step{Index: index} }

// ListSteps returns the sorted union of the steps to the children of values.
func ListSteps(values ...Value) []Step {
	var (
		keys   []string
		length int
	)
	for _, v := range values {
		keys = slices.AppendSeq(keys, maps.Keys(v.Fields))
		length = max(length, len(v.Items))
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)

	steps := make([]Step, 0, length+len(keys))
	for i := range length {
		steps = append(steps, IndexStep(i))
	}
	for _, key := range keys {
		steps = append(steps, KeyStep(key))
	}
	return steps
}

// Child returns the child at step, or null if there is none.
func (v Value) Child(step Step) Value {
	child, _ := v.Lookup(Path{step})
	return child
}

// Lookup returns the value at path and whether it exists.
func (v Value) Lookup(path Path) (Value, bool) {
	for _, step := range path {
		field, found := v.Fields[step.Key]
		switch {
		case step.IsKey && found:
			v = field
		case !step.IsKey && step.Index >= 0 && step.Index < len(v.Items):
			v = v.Items[step.Index]
		default:
			return Value{}, false
		}
	}
	return v, true
}

// Path addresses a nested value.
type Path []Step

// Append returns a copy of p extended by step.
func (p Path) Append(step Step) Path { return append(slices.Clip(p), step) }

// Overlaps reports whether one of p and other is a prefix of the other.
func (p Path) Overlaps(other Path) bool {
	length := min(len(p), len(other))
	return slices.Equal(p[:length], other[:length])
}

// String formats p as an HCL traversal suffix, such as `.tags["cost centre"][0]`.
func (p Path) String() string {
	var text strings.Builder
	for _, step := range p {
		switch {
		case !step.IsKey:
			text.WriteString("[" + strconv.Itoa(step.Index) + "]")
		case isIdentifier(step.Key):
			text.WriteString("." + step.Key)
		default:
			text.WriteString("[" + strconv.Quote(step.Key) + "]")
		}
	}
	return text.String()
}

func isIdentifier(key string) bool {
	for i, r := range key {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || (!unicode.IsDigit(r) && r != '-')) {
			return false
		}
	}
	return key != ""
}
