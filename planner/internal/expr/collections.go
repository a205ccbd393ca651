package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// newCollectionFunctions returns the collection functions that cty lacks or defines differently from OpenTofu.
func newCollectionFunctions() map[string]function.Function {
	identity := newVariadicFunction(1, func(args []cty.Value) (cty.Value, error) { return args[0], nil })
	return map[string]function.Function{
		"sensitive": identity, "nonsensitive": identity,
		"length":    newVariadicFunction(1, evalLength),
		"lookup":    newVariadicFunction(2, evalLookup),
		"coalesce":  newVariadicFunction(1, evalCoalesce),
		"index":     newKnownArgsFunction(2, evalIndex),
		"matchkeys": newKnownArgsFunction(3, evalMatchKeys),
		"distinct":  newDistinctFunction(),
		"one":       newKnownArgsFunction(1, evalOne),
		"sum":       newKnownArgsFunction(1, evalSum),
		"transpose": newKnownArgsFunction(1, evalTranspose),
		"alltrue":   newKnownArgsFunction(1, func(args []cty.Value) (cty.Value, error) { return cty.BoolVal(!hasBool(args[0], false)), nil }),
		"anytrue":   newKnownArgsFunction(1, func(args []cty.Value) (cty.Value, error) { return cty.BoolVal(hasBool(args[0], true)), nil }),
		"setproduct": limitResultSize(stdlib.SetProductFunc, func(args []cty.Value) bool {
			product := len(args)
			for _, arg := range args {
				product = min(product*len(listElements(arg)), maxValueNodes+1)
			}
			return product > maxValueNodes
		}),
	}
}

// newKnownArgsFunction returns a function that invokes call with unmarked arguments if all are wholly known, and
// otherwise returns an unknown value.
func newKnownArgsFunction(minArgs int, call func(args []cty.Value) (cty.Value, error)) function.Function {
	return newVariadicFunction(minArgs, func(args []cty.Value) (cty.Value, error) {
		unmarkedArgs, marks := cty.TupleVal(args).UnmarkDeep()
		if !unmarkedArgs.IsWhollyKnown() {
			return cty.DynamicVal.WithMarks(marks), nil
		}
		result, err := call(unmarkedArgs.AsValueSlice())
		if err != nil {
			return cty.NilVal, err
		}
		return result.WithMarks(marks), nil
	})
}

func listElements(value cty.Value) []cty.Value {
	elements, _ := GetElements(value)
	return elements
}

func hasBool(list cty.Value, expected bool) bool {
	return slices.ContainsFunc(listElements(list), func(element cty.Value) bool { return IsBool(element, true) == expected })
}

//nolint:wrapcheck // HCL adds the function name to the error.
func evalLength(args []cty.Value) (cty.Value, error) {
	switch value := args[0]; {
	case !value.IsKnown():
		return cty.UnknownVal(cty.Number).WithSameMarks(value), nil
	case value.Type() == cty.String:
		return stdlib.Strlen(value)
	case isMapping(value) || isSequence(value):
		return value.Length(), nil
	default:
		return cty.NilVal, fmt.Errorf("the argument has type %s (expected a string or a collection)", value.Type().FriendlyName())
	}
}

func evalLookup(args []cty.Value) (cty.Value, error) {
	if !args[0].IsKnown() || !args[1].IsKnown() {
		return cty.DynamicVal.WithSameMarks(args...), nil
	}
	key, isString := AsString(args[1])
	if !isMapping(args[0]) || !isString {
		return cty.NilVal, errors.New("the arguments are not a map and a key")
	}
	fields, _ := GetFields(args[0])
	if value, ok := fields[key]; ok {
		return value.WithSameMarks(args[1]), nil
	} else if len(args) > 2 {
		return args[2].WithSameMarks(args[:2]...), nil
	}
	return cty.NilVal, fmt.Errorf("there is no key %q", key)
}

func evalCoalesce(args []cty.Value) (cty.Value, error) {
	for i, arg := range args {
		if !arg.IsKnown() {
			return cty.DynamicVal.WithSameMarks(args...), nil
		}
		if text, isString := AsString(arg); !arg.IsNull() && (!isString || text != "") {
			return arg.WithSameMarks(args[:i]...), nil
		}
	}
	return cty.NilVal, errors.New("every argument is null or empty")
}

func findIndex(list, item cty.Value) int {
	return slices.IndexFunc(listElements(list), func(element cty.Value) bool { return element.Equals(item).True() })
}

func evalIndex(args []cty.Value) (cty.Value, error) {
	if index := findIndex(args[0], args[1]); index >= 0 {
		return cty.NumberIntVal(int64(index)), nil
	}
	return cty.NilVal, errors.New("the list does not contain the item")
}

func evalMatchKeys(args []cty.Value) (cty.Value, error) {
	values, keys := listElements(args[0]), listElements(args[1])
	if len(values) != len(keys) {
		return cty.NilVal, fmt.Errorf("the keys list has %d elements, but the values list has %d", len(keys), len(values))
	}
	searchedKeys := map[string]bool{}
	for _, key := range listElements(args[2]) {
		searchedKeys[key.GoString()] = true
	}
	var matchedValues []cty.Value
	for i, key := range keys {
		if searchedKeys[key.GoString()] {
			matchedValues = append(matchedValues, values[i])
		}
	}
	return cty.TupleVal(matchedValues), nil
}

// newDistinctFunction returns distinct in linear time. cty's version compares every pair of elements.
func newDistinctFunction() function.Function {
	return function.New(&function.Spec{
		Params: stdlib.DistinctFunc.Params(),
		Type:   func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl: func(args []cty.Value, listType cty.Type) (cty.Value, error) {
			if !args[0].IsWhollyKnown() {
				return cty.UnknownVal(listType), nil
			} else if args[0].LengthInt() == 0 {
				return args[0], nil
			}
			seen := map[string]bool{}
			return cty.ListVal(slices.DeleteFunc(args[0].AsValueSlice(), func(element cty.Value) bool {
				key := element.GoString()
				isDuplicate := seen[key]
				seen[key] = true
				return isDuplicate
			})), nil
		},
	})
}

func evalOne(args []cty.Value) (cty.Value, error) {
	elements := listElements(args[0])
	if len(elements) > 1 || !isSequence(args[0]) {
		return cty.NilVal, errors.New("the argument is not a list of at most one element")
	}
	return append(elements, cty.NullVal(cty.DynamicPseudoType))[0], nil
}

func evalSum(args []cty.Value) (cty.Value, error) {
	total := cty.Zero
	for i, element := range listElements(args[0]) {
		number, ok := convertPrimitive(element, cty.Number)
		if !ok {
			return cty.NilVal, fmt.Errorf("element %d is not a number", i)
		}
		total = total.Add(number)
	}
	return total, nil
}

func evalTranspose(args []cty.Value) (cty.Value, error) {
	fields, _ := GetFields(args[0])
	keys := map[string][]cty.Value{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		for _, value := range GetStrings(fields[key]) {
			keys[value] = append(keys[value], cty.StringVal(key))
		}
	}
	transposedFields := map[string]cty.Value{}
	for value, list := range keys {
		transposedFields[value] = cty.ListVal(list)
	}
	return cty.ObjectVal(transposedFields), nil
}
