// Package tfplan parses, digests, redacts and compares the JSON plans of OpenTofu and Terraform. It performs no I/O.
package tfplan

import (
	"encoding/json"
	"maps"
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// Outputs holds a unit's outputs in the format of `output -json`.
type Outputs map[string]Output

// Output is one output. Value stays raw JSON, since numbers can exceed the precision of float64.
type Output struct {
	Type      json.RawMessage `json:"type"`
	Value     json.RawMessage `json:"value"`
	Sensitive bool            `json:"sensitive"`
}

// ParseValue returns the output's value. Invalid JSON is returned as a string.
func (o Output) ParseValue() tfvalue.Value {
	value, err := tfvalue.Parse(o.Value)
	if err != nil && len(o.Value) > 0 {
		value = tfvalue.Value{Kind: tfvalue.String, Text: string(o.Value)}
	}
	value.Sensitive = o.Sensitive
	return value
}

// OutputHashes maps the name of each non-null output to the hash of its value.
type OutputHashes map[string]ValueHash

// HashValues hashes each non-null output with key.
func (o Outputs) HashValues(key HashKey) OutputHashes {
	hashes := OutputHashes{}
	for name, output := range o {
		hashes.addHash(key, name, output.ParseValue())
	}
	return hashes
}

func (h OutputHashes) addHash(key HashKey, name string, value tfvalue.Value) {
	if value.Kind != tfvalue.Null {
		h[name] = ValueHash(key.computeHMAC("output", name, string(value.JSON())))
	}
}

// PlannedOutput is one output of a plan, changed or not. It may contain secrets.
type PlannedOutput struct {
	Action Action
	// Before and After are null where the output does not exist.
	Before, After tfvalue.Value
	// Type is the type of After if that is fully known, otherwise the type in the state, if any.
	Type json.RawMessage
}

// Outputs returns all the plan's outputs.
func (p *Plan) Outputs() map[string]PlannedOutput { return maps.Clone(p.getOrEmpty().outputs) }

// HashPlannedOutputs hashes the values that the outputs will have after apply. The hash of a partly unknown output
// matches no actual value.
func (p *Plan) HashPlannedOutputs(key HashKey) OutputHashes {
	hashes := OutputHashes{}
	for name, output := range p.getOrEmpty().outputs {
		hashes.addHash(key, name, output.After)
	}
	return hashes
}

// ListChangedOutputs returns the sorted names of the outputs that are added, changed, pending or deleted.
func (p *Plan) ListChangedOutputs() []string {
	outputs := p.getOrEmpty().outputs
	return slices.DeleteFunc(slices.Sorted(maps.Keys(outputs)), func(name string) bool {
		return outputs[name].Action == NoOp
	})
}
