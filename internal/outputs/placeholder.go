package outputs

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// placeholderBuilder replaces the unknown parts of one output with placeholders.
type placeholderBuilder struct {
	name    string
	mock    tfvalue.Value
	mayRead bool
	inputs  []string
	// isUsedOutsideInputs means that Terragrunt itself may need the mock's format, as in a backend or a hook.
	isUsedOutsideInputs bool

	placements []Placement
	// generatedCount numbers the generated strings, to keep them unique.
	generatedCount int
}

func newPlaceholderBuilder(spec unit.Spec, upstream unit.ID, output string) *placeholderBuilder {
	b := &placeholderBuilder{name: path.Base(string(upstream)) + "." + output}
	if upstream == "." {
		b.name = "root." + output
	}
	for _, dependency := range spec.Dependencies {
		if dependency.ID != upstream || !dependency.RequestsOutputs() {
			continue
		}
		b.mayRead = b.mayRead || dependency.MayRead(output)
		b.isUsedOutsideInputs = b.isUsedOutsideInputs || dependency.Uses[output].OutsideInputs
		b.inputs = append(b.inputs, dependency.Uses[output].Inputs...)
		if b.mock.Kind == tfvalue.Null {
			b.mock = tfplan.Output{Value: dependency.Mocks[output]}.ParseValue()
		}
	}
	b.inputs = sortUnique(b.inputs)
	return b
}

func (b *placeholderBuilder) fillUnknown(valuePath tfvalue.Path, plannedValue, oldValue, oldType tfvalue.Value) tfvalue.Value {
	if plannedValue.Kind != tfvalue.Unknown && !tfplan.IsDerived(plannedValue) {
		return plannedValue.Map(func(step tfvalue.Step, child tfvalue.Value) tfvalue.Value {
			return b.fillUnknown(valuePath.Append(step), child, oldValue.Child(step), getChildType(oldType, step))
		})
	}
	value, _ := b.mock.Lookup(valuePath)
	if value.Kind == tfvalue.Null {
		value = b.generateValue(oldValue, oldType)
	} else if !b.isUsedOutsideInputs {
		value = b.replacePlausibleStrings(value, oldValue)
	}
	b.placements = append(b.placements, Placement{valuePath, tfplan.Placeholder{
		Name: b.name, Part: valuePath.String(), Value: value.JSON(), Inputs: b.inputs,
	}})
	return value
}

// replacePlausibleStrings returns mock with a generated string in place of each one that could be mistaken for an actual
// value.
func (b *placeholderBuilder) replacePlausibleStrings(mock, oldValue tfvalue.Value) tfvalue.Value {
	if mock.Kind == tfvalue.String && (!tfplan.IsSynthetic(mock) || mock.Equal(oldValue)) {
		return b.generateValue(mock, tfvalue.Value{})
	}
	return mock.Map(func(step tfvalue.Step, child tfvalue.Value) tfvalue.Value {
		return b.replacePlausibleStrings(child, oldValue.Child(step))
	})
}

// generateValue returns a value shaped like oldValue, which the unit's code is known to accept. If oldValue is null,
// oldType determines the shape.
func (b *placeholderBuilder) generateValue(oldValue, oldType tfvalue.Value) tfvalue.Value {
	if oldValue.Kind == tfvalue.Null {
		oldValue = newEmptyValue(oldType)
	}
	switch oldValue.Kind {
	case tfvalue.Number:
		// The number may be used as a count, so it must be small.
		return tfvalue.Value{Kind: tfvalue.Number, Text: "1"}
	case tfvalue.Bool:
		return tfvalue.Value{Kind: tfvalue.Bool, Text: "false"}
	case tfvalue.List, tfvalue.Object:
		if oldValue.Kind == tfvalue.List && oldValue.IsEmpty() && getTypeName(oldType) != "tuple" {
			oldValue.Items = []tfvalue.Value{{}}
		}
		return oldValue.Map(func(step tfvalue.Step, child tfvalue.Value) tfvalue.Value {
			return b.generateValue(child, getChildType(oldType, step))
		})
	case tfvalue.Null, tfvalue.Unknown, tfvalue.String:
	}
	// Providers validate name formats, and this one passes most validations.
	text := "terrace-pending-" + strings.NewReplacer(".", "-", "_", "-", " ", "-").Replace(strings.ToLower(b.name))
	if b.generatedCount++; b.generatedCount > 1 {
		text += "-" + strconv.Itoa(b.generatedCount)
	}
	if strings.HasPrefix(oldValue.Text, "arn:") || strings.HasSuffix(b.name, "_arn") || strings.HasSuffix(b.name, ".arn") {
		text = "arn:aws:terrace:us-east-1:000000000000:" + text
	}
	return tfvalue.Value{Kind: tfvalue.String, Text: text}
}

// getTypeName returns the name of a JSON-encoded cty type such as "string" or ["list", "string"].
func getTypeName(ctyType tfvalue.Value) string {
	return ctyType.Text + ctyType.Child(tfvalue.IndexStep(0)).Text
}

func getChildType(ctyType tfvalue.Value, step tfvalue.Step) tfvalue.Value {
	elementType := ctyType.Child(tfvalue.IndexStep(1))
	if name := getTypeName(ctyType); name == "object" || name == "tuple" {
		return elementType.Child(step)
	}
	return elementType
}

func newEmptyValue(ctyType tfvalue.Value) tfvalue.Value {
	switch getTypeName(ctyType) {
	case "number":
		return tfvalue.Value{Kind: tfvalue.Number}
	case "bool":
		return tfvalue.Value{Kind: tfvalue.Bool}
	case "list", "set":
		return tfvalue.Value{Kind: tfvalue.List}
	case "map":
		return tfvalue.Value{Kind: tfvalue.Object}
	case "object", "tuple":
		return ctyType.Child(tfvalue.IndexStep(1)).Map(func(tfvalue.Step, tfvalue.Value) tfvalue.Value { return tfvalue.Value{} })
	default:
		return tfvalue.Value{}
	}
}

// splitIntoScalars returns a placeholder for each scalar in placeholder. A generated placeholder has the keys of the
// old value, which are secret if that value is.
func splitIntoScalars(placeholder tfplan.Placeholder) []tfplan.Placeholder {
	var scalars []tfplan.Placeholder
	for _, part := range (tfplan.Output{Value: placeholder.Value}).ParseValue().All() {
		if part.IsScalar() {
			scalars = append(scalars, tfplan.Placeholder{Name: placeholder.Name, Value: part.JSON(), Inputs: slices.Clone(placeholder.Inputs)})
		}
	}
	return scalars
}
