package expr

import (
	"fmt"

	yaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

type document struct{ function, text string }

type decodeResult struct {
	value cty.Value
	err   error
}

// newDecodeFunc returns the implementation of name, which is jsondecode or yamldecode.
func (s *Scope) newDecodeFunc(name string) Func {
	return func(args []Arg) (cty.Value, error) {
		values, err := EvalArgs(args, 1)
		if err != nil {
			return cty.NilVal, err
		}
		text, known := AsString(values[0])
		if !known {
			return cty.DynamicVal.WithSameMarks(values[0]), nil
		}
		value, err := s.Decode(name, text)
		return value.WithSameMarks(values[0]), err
	}
}

// Decode applies function (jsondecode or yamldecode) to text, and caches the result for all units.
func (c *EvalContext) Decode(function, text string) (cty.Value, error) {
	key := document{function, text}
	result, ok := c.decodeCache.Get(key)
	if !ok {
		result.value, result.err = decodeDocument(key)
		c.decodeCache.Put(key, result)
	}
	return result.value, result.err
}

func decodeDocument(doc document) (cty.Value, error) {
	if isNestedTooDeep(doc.text) {
		return cty.DynamicVal, Errorf("%s", errTooDeep)
	}
	var value cty.Value
	var err error
	if doc.function == "jsondecode" {
		value, err = stdlib.JSONDecode(cty.StringVal(doc.text))
	} else {
		// YAMLDecodeFunc is avoided because its result check fully expands every alias.
		value, err = yaml.Standard.Unmarshal([]byte(doc.text), cty.DynamicPseudoType)
	}
	if err != nil {
		return cty.DynamicVal, fmt.Errorf("invalid document: %w", err)
	}
	if IsTooLarge(value) {
		return cty.DynamicVal, Errorf("%s", ErrTooLarge)
	}
	return value, nil
}

// evalTry implements try. Unlike HCL's version, it returns a partially known value, and evaluates the fallbacks of an
// unknown value.
func evalTry(args []Arg) (cty.Value, error) {
	var unknownValues []cty.Value
	err := errTooFewArguments
	for i := range args {
		var values []cty.Value
		if values, err = evalGuardedArgs(args[i : i+1]); err != nil {
			continue
		}
		if values[0].IsKnown() && unknownValues == nil {
			return values[0], nil
		}
		if unknownValues = append(unknownValues, values[0]); values[0].IsKnown() {
			break
		}
	}
	if unknownValues == nil {
		return cty.NilVal, err
	}
	return cty.DynamicVal.WithSameMarks(unknownValues...), nil
}

func evalCan(args []Arg) (cty.Value, error) {
	values, err := evalGuardedArgs(args)
	if err == nil && !values[0].IsKnown() {
		return cty.UnknownVal(cty.Bool), nil
	}
	return cty.BoolVal(err == nil), nil
}

// evalGuardedArgs evaluates the argument of try or can. Its value is unknown if it exceeds a limit of the planner,
// because it does not fail in a run.
func evalGuardedArgs(args []Arg) ([]cty.Value, error) {
	values, err := EvalArgs(args, 1)
	if err != nil && IsLimitMessage(err.Error()) {
		return []cty.Value{cty.DynamicVal}, nil
	}
	return values, err
}
