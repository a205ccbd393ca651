// Package tfvalue represents the JSON values of a plan: numbers are exact, and any part may be unknown or sensitive.
// Values are immutable.
package tfvalue

import (
	"iter"
	"maps"
	"slices"
)

// Kind is the JSON type of a Value, or Unknown.
type Kind uint8

// The kinds of value.
const (
	Null Kind = iota
	Unknown
	String
	Number
	Bool
	List
	Object
)

// Value is a JSON value. The zero Value is null, as is any absent part.
type Value struct {
	Kind Kind
	// Sensitive also applies to all nested values.
	Sensitive bool
	// Text is the content of a string, number or bool.
	Text   string
	Items  []Value
	Fields map[string]Value
}

// IsScalar reports whether v is a string, a number or a bool.
func (v Value) IsScalar() bool { return v.Kind == String || v.Kind == Number || v.Kind == Bool }

// IsEmpty reports whether v has no children.
func (v Value) IsEmpty() bool { return len(v.Items) == 0 && len(v.Fields) == 0 }

// Equal reports whether v and other are equal, ignoring sensitivity.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.Text == other.Text &&
		slices.EqualFunc(v.Items, other.Items, Value.Equal) &&
		maps.EqualFunc(v.Fields, other.Fields, Value.Equal)
}

// Any reports whether v or any nested value satisfies predicate.
func (v Value) Any(predicate func(Value) bool) bool {
	if predicate(v) {
		return true
	}
	for _, item := range v.Items {
		if item.Any(predicate) {
			return true
		}
	}
	for _, field := range v.Fields {
		if field.Any(predicate) {
			return true
		}
	}
	return false
}

// IsKnown reports whether no part of v is unknown.
func (v Value) IsKnown() bool {
	return !v.Any(func(part Value) bool { return part.Kind == Unknown })
}

// All yields v and its nested values in deterministic pre-order.
func (v Value) All() iter.Seq2[Path, Value] {
	return func(yield func(Path, Value) bool) { v.walk(nil, yield) }
}

func (v Value) walk(path Path, yield func(Path, Value) bool) bool {
	if !yield(path, v) {
		return false
	}
	for _, step := range ListSteps(v) {
		if !v.Child(step).walk(path.Append(step), yield) {
			return false
		}
	}
	return true
}

// Map returns v with each of its children replaced.
func (v Value) Map(replace func(Step, Value) Value) Value {
	v.Items, v.Fields = slices.Clone(v.Items), maps.Clone(v.Fields)
	for i, item := range v.Items {
		v.Items[i] = replace(IndexStep(i), item)
	}
	for _, key := range slices.Sorted(maps.Keys(v.Fields)) {
		v.Fields[key] = replace(KeyStep(key), v.Fields[key])
	}
	return v
}

// WithUnknown applies a mask such as a plan's after_unknown.
func (v Value) WithUnknown(mask Value) Value {
	if mask.isTrue() {
		return Value{Kind: Unknown}
	}
	if !mask.Any(Value.isTrue) {
		return v
	}
	// Plans omit unknown values, so mask may have more children than v.
	result := Value{Kind: mask.Kind}
	if mask.Kind == Object {
		result.Fields = map[string]Value{}
	}
	for _, step := range ListSteps(v, mask) {
		child := v.Child(step).WithUnknown(mask.Child(step))
		if step.IsKey {
			if result.Fields != nil {
				result.Fields[step.Key] = child
			}
		} else {
			result.Items = append(result.Items, child)
		}
	}
	return result
}

// WithSensitive applies a mask such as a plan's after_sensitive. If mask marks something but differs in shape from v,
// all of v is sensitive.
func (v Value) WithSensitive(mask Value) Value {
	switch {
	case !mask.Any(Value.isTrue):
		return v
	case mask.isTrue() || mask.Kind != v.Kind:
		v.Sensitive = true
		return v
	default:
		return v.Map(func(step Step, child Value) Value { return child.WithSensitive(mask.Child(step)) })
	}
}

// HasSensitive reports whether any part of v is sensitive.
func (v Value) HasSensitive() bool {
	return v.Any(func(part Value) bool { return part.Sensitive })
}

func (v Value) isTrue() bool { return v.Kind == Bool && v.Text == "true" }
