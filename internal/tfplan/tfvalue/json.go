package tfvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// maxDepth bounds the cost of traversals that compare subtrees at each level.
const maxDepth = 128

var (
	errTooDeep      = fmt.Errorf("JSON value exceeds the maximum nesting depth of %d", maxDepth)
	errTrailingData = errors.New("unexpected data after the JSON value")
)

// Parse parses exactly one JSON value.
func Parse(text []byte) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var rawValue any
	if err := decoder.Decode(&rawValue); err != nil {
		return Value{}, fmt.Errorf("decode JSON value: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Value{}, errTrailingData
	}
	return convertValue(rawValue, maxDepth)
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(text []byte) error {
	value, err := Parse(text)
	*v = value
	return err
}

func convertValue(rawValue any, depth int) (Value, error) {
	if depth < 0 {
		return Value{}, errTooDeep
	}
	var (
		v   Value
		err error
	)
	switch rawValue := rawValue.(type) {
	case string:
		v = Value{Kind: String, Text: rawValue}
	case bool:
		v = Value{Kind: Bool, Text: strconv.FormatBool(rawValue)}
	case json.Number:
		v = Value{Kind: Number, Text: trimFraction(rawValue.String())}
	case []any:
		v = Value{Kind: List, Items: make([]Value, len(rawValue))}
		for i, item := range rawValue {
			if v.Items[i], err = convertValue(item, depth-1); err != nil {
				return Value{}, err
			}
		}
	case map[string]any:
		v = Value{Kind: Object, Fields: make(map[string]Value, len(rawValue))}
		for key, field := range rawValue {
			if v.Fields[key], err = convertValue(field, depth-1); err != nil {
				return Value{}, err
			}
		}
	}
	return v, nil
}

func trimFraction(number string) string {
	if !strings.Contains(number, ".") || strings.ContainsAny(number, "eE") {
		return number
	}
	return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
}

// DecodeJSONString returns the object or list that the string v encodes, as jsonencode produces it.
func (v Value) DecodeJSONString() (Value, bool) {
	text := strings.TrimSpace(v.Text)
	if v.Kind != String || (!strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[")) {
		return Value{}, false
	}
	value, err := Parse([]byte(text))
	return value, err == nil
}

// JSON returns the canonical encoding: two values have the same bytes exactly if they are equal. An unknown part is
// encoded as ?, which is not valid JSON.
func (v Value) JSON() json.RawMessage { return v.appendJSON(nil) }

func (v Value) appendJSON(text []byte) []byte {
	switch v.Kind {
	case Null:
		return append(text, "null"...)
	case Unknown:
		return append(text, '?')
	case String:
		return append(text, quoteString(v.Text)...)
	case List:
		return append(v.appendChildren(append(text, '[')), ']')
	case Object:
		return append(v.appendChildren(append(text, '{')), '}')
	case Number, Bool:
	}
	return append(text, v.Text...)
}

func (v Value) appendChildren(text []byte) []byte {
	for i, step := range ListSteps(v) {
		if i > 0 {
			text = append(text, ',')
		}
		if step.IsKey {
			text = append(append(text, quoteString(step.Key)...), ':')
		}
		text = v.Child(step).appendJSON(text)
	}
	return text
}

func quoteString(text string) []byte {
	quoted, _ := json.Marshal(text) // Encoding a string cannot fail.
	return quoted
}

// InferTypeJSON returns the narrowest cty type of v, in the format of `output -json`.
func (v Value) InferTypeJSON() json.RawMessage { return v.inferType().JSON() }

func (v Value) inferType() Value {
	name := "dynamic"
	switch v.Kind {
	case String:
		name = "string"
	case Number:
		name = "number"
	case Bool:
		name = "bool"
	case List:
		name = "tuple"
	case Object:
		name = "object"
	case Null, Unknown:
	}
	nameValue := Value{Kind: String, Text: name}
	if v.Kind != List && v.Kind != Object {
		return nameValue
	}
	children := v.Map(func(_ Step, child Value) Value { return child.inferType() })
	return Value{Kind: List, Items: []Value{nameValue, children}}
}
