package expr

import (
	"iter"
	"maps"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Mark identifies the source of a value. It propagates to all derived values.
type Mark string

// The marks of values that must not be stored or displayed.
const (
	FromEnv Mark = "env"
	Secret  Mark = "secret"
)

// HasMark reports whether any part of value has mark.
func HasMark(value cty.Value, mark Mark) bool { return value.HasMarkDeep(mark) }

func isDynamic(value cty.Value) bool {
	return value.Type() == cty.DynamicPseudoType && !value.IsKnown()
}

func convertPrimitive(value cty.Value, targetType cty.Type) (cty.Value, bool) {
	value, _ = value.Unmark()
	if !value.IsKnown() || value.IsNull() || !value.Type().IsPrimitiveType() || isNumberTooLarge(value) {
		return value, false
	}
	value, err := convert.Convert(value, targetType)
	return value, err == nil
}

// AsString converts a known string, number or bool to a string.
func AsString(value cty.Value) (string, bool) {
	if value, ok := convertPrimitive(value, cty.String); ok {
		return value.AsString(), true
	}
	return "", false
}

// IsBool reports whether value is known and equals expected.
func IsBool(value cty.Value, expected bool) bool {
	value, ok := convertPrimitive(value, cty.Bool)
	return ok && value.True() == expected
}

// GetElements returns the elements of a collection. Any other known value has none.
func GetElements(value cty.Value) (elements []cty.Value, known bool) {
	value, _ = value.Unmark()
	if value.IsKnown() && !value.IsNull() && value.CanIterateElements() {
		elements = value.AsValueSlice()
	}
	return elements, value.IsKnown()
}

// GetStrings returns the known strings in the list value.
func GetStrings(value cty.Value) []string {
	var texts []string
	elements, _ := GetElements(value)
	for _, element := range elements {
		if text, ok := AsString(element); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// GetFields returns the fields of a map or object, with its marks. Any other known value has none. The map is never
// nil, and the caller may modify it.
func GetFields(value cty.Value) (fields map[string]cty.Value, known bool) {
	return maps.Collect(IterateFields(value)), value.IsKnown()
}

// IterateFields is like [GetFields] but allocates no map.
func IterateFields(value cty.Value) iter.Seq2[string, cty.Value] {
	return func(yield func(string, cty.Value) bool) {
		value, marks := value.Unmark()
		switch {
		case !isMapping(value):
		case value.Type().IsObjectType(): // cty's iterator would sort the names and allocate a value for each.
			for name := range value.Type().AttributeTypes() {
				if !yield(name, value.GetAttr(name).WithMarks(marks)) {
					return
				}
			}
		default:
			for name, field := range value.Elements() {
				if !yield(name.AsString(), field.WithMarks(marks)) {
					return
				}
			}
		}
	}
}

// NewObject is like [cty.ObjectVal] but does not allocate if fields is empty.
func NewObject(fields map[string]cty.Value) cty.Value {
	if len(fields) == 0 {
		return cty.EmptyObjectVal
	}
	return cty.ObjectVal(fields)
}

func isMapping(value cty.Value) bool {
	return value.IsKnown() && !value.IsNull() && (value.Type().IsObjectType() || value.Type().IsMapType())
}

func isSequence(value cty.Value) bool {
	kind := value.Type()
	return value.IsKnown() && !value.IsNull() && (kind.IsTupleType() || kind.IsListType() || kind.IsSetType())
}

// Merge merges override into base and concatenates lists. If isDeep is true, it merges their fields recursively.
func Merge(base, override cty.Value, isDeep bool) cty.Value {
	switch {
	case override.IsNull():
		return base
	case base.IsNull():
		return override
	case !base.IsKnown() && (!override.IsKnown() || !override.Type().IsPrimitiveType()) || !override.IsKnown():
		return cty.DynamicVal.WithSameMarks(base, override)
	case isSequence(base) && isSequence(override):
		baseElements, _ := GetElements(base)
		overrideElements, _ := GetElements(override)
		return cty.TupleVal(append(baseElements, overrideElements...)).WithSameMarks(base, override)
	case !isMapping(base) || !isMapping(override):
		return override
	}
	mergedFields := maps.Collect(IterateFields(base))
	for name, field := range IterateFields(override) {
		if baseField, ok := mergedFields[name]; ok && isDeep {
			field = Merge(baseField, field, true)
		}
		mergedFields[name] = field
	}
	return cty.ObjectVal(mergedFields)
}

// VisitStrings calls visit for every known string in value.
func VisitStrings(value cty.Value, visit func(string)) {
	if value.Type() == cty.String {
		if text, ok := AsString(value); ok {
			visit(text)
		}
		return
	}
	elements, _ := GetElements(value)
	for _, element := range elements {
		VisitStrings(element, visit)
	}
}
