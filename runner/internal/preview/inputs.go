package preview

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
)

// input is a variable of the root module that may contain a placeholder.
type input struct {
	value tfvalue.Value
	// opaquePaths are the pending parts that cannot be detected at plan time: numbers, booleans, and collections of unknown
	// size.
	opaquePaths []tfvalue.Path
	// isConverted means that value was changed to conform to the variable's type.
	isConverted bool
	// isUntyped means that value is one placeholder string, and that the variable accepts any type.
	isUntyped bool
}

func (in *input) isOpaque() bool { return len(in.opaquePaths) > 0 && len(in.opaquePaths[0]) == 0 }

// hasElement reports whether step selects a part of the placeholder that corresponds to a part of the actual value.
func (in *input) hasElement(step hcl.Traverser) bool {
	var key tfvalue.Step
	switch step := step.(type) {
	case hcl.TraverseAttr:
		key = tfvalue.KeyStep(step.Name)
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			key = tfvalue.KeyStep(step.Key.AsString())
		} else if gocty.FromCtyValue(step.Key, &key.Index) != nil {
			return false
		}
	}
	_, exists := in.value.Lookup(tfvalue.Path{key})
	return exists && !in.isConverted
}

func (m *Module) readInputs() {
	m.inputs = map[string]input{}
	m.isIncomplete = m.isIncomplete || slices.ContainsFunc(m.options.Placeholders, isUntraceable)
	hasPendingVarFile := m.hasPendingVarFile()
	for _, d := range m.definitions {
		if d.dir != m.options.Dir || d.block.Type != "variable" {
			continue
		}
		name := strings.TrimPrefix(d.name, "var.")
		text, isSet := m.options.Variables[name]
		placeholders := slices.DeleteFunc(slices.Clone(m.options.Placeholders), func(p tfplan.Placeholder) bool {
			return !slices.Contains(p.Inputs, name)
		})
		if len(placeholders) == 0 && !m.pattern.MatchString(text) && (isSet || !hasPendingVarFile) {
			continue
		}
		variableType := cty.String
		if constraint, exists := d.block.Body.Attributes["type"]; exists {
			variableType, _, _ = typeexpr.TypeConstraintWithDefaults(constraint.Expr)
		}
		var in input
		if isSet && variableType != cty.NilType {
			in.value = m.convertValue(&in, nil, tfplan.Output{Value: []byte(text)}.ParseValue(), variableType)
			in.findOpaquePaths(placeholders)
			in.isUntyped = variableType == cty.DynamicPseudoType && m.exactPattern.MatchString(text)
			// OpenTofu and Terraform parse the value of such a variable as an expression, which a bare word is not.
			in.isConverted = in.isConverted || in.isUntyped
		}
		m.inputs[name] = in
	}
}

// isUntraceable reports whether a part of placeholder may reach the module without being recognized.
func isUntraceable(placeholder tfplan.Placeholder) bool {
	return tfplan.Output{Value: placeholder.Value}.ParseValue().Any(func(part tfvalue.Value) bool {
		return part.IsScalar() && !tfplan.IsSynthetic(part) && (part.Kind == tfvalue.String || len(placeholder.Inputs) == 0)
	})
}

func (m *Module) hasPendingVarFile() bool {
	entries, _ := fs.ReadDir(m.fsys, m.options.Dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		if !strings.Contains(entry.Name(), ".tfvars") {
			return false
		}
		content, _ := readFile(m.fsys, path.Join(m.options.Dir, entry.Name()))
		return m.pattern.Match(content)
	})
}

// convertValue returns value with each placeholder string converted to the type that its position has in valueType. A
// plan does not give the type of an unknown output, so the placeholder of a new one is always a string.
func (m *Module) convertValue(in *input, valuePath tfvalue.Path, value tfvalue.Value, valueType cty.Type) tfvalue.Value {
	if valueType != cty.String && valueType != cty.DynamicPseudoType && m.exactPattern.MatchString(value.Text) {
		in.opaquePaths, in.isConverted = append(in.opaquePaths, valuePath), true
		return generateValue(valueType, value)
	}
	if len(value.Items) == 1 && strings.HasPrefix(value.Items[0].Text, tfplan.DerivedListPrefix) {
		in.opaquePaths = append(in.opaquePaths, valuePath)
	}
	return value.Map(func(step tfvalue.Step, child tfvalue.Value) tfvalue.Value {
		childType := cty.DynamicPseudoType
		if valueType.IsCollectionType() {
			childType = valueType.ElementType()
		} else if valueType.IsObjectType() && valueType.HasAttribute(step.Key) {
			childType = valueType.AttributeType(step.Key)
		}
		return m.convertValue(in, valuePath.Append(step), child, childType)
	})
}

// generateValue returns a value of valueType whose strings are placeholder.
func generateValue(valueType cty.Type, placeholder tfvalue.Value) tfvalue.Value {
	switch {
	case valueType == cty.Number:
		return tfvalue.Value{Kind: tfvalue.Number, Text: "1"}
	case valueType == cty.Bool:
		return tfvalue.Value{Kind: tfvalue.Bool, Text: "false"}
	case valueType.IsListType() || valueType.IsSetType():
		return tfvalue.Value{Kind: tfvalue.List, Items: []tfvalue.Value{generateValue(valueType.ElementType(), placeholder)}}
	case valueType.IsMapType():
		return tfvalue.Value{
			Kind: tfvalue.Object, Fields: map[string]tfvalue.Value{placeholder.Text: generateValue(valueType.ElementType(), placeholder)},
		}
	case valueType.IsObjectType():
		object := tfvalue.Value{Kind: tfvalue.Object, Fields: map[string]tfvalue.Value{}}
		for name, attributeType := range valueType.AttributeTypes() {
			object.Fields[name] = generateValue(attributeType, placeholder)
		}
		return object
	default:
		return placeholder
	}
}

// findOpaquePaths adds the path of each placeholder that is not a string, if its value occurs only once.
func (in *input) findOpaquePaths(placeholders []tfplan.Placeholder) {
	for _, placeholder := range placeholders {
		expected := tfplan.Output{Value: placeholder.Value}.ParseValue()
		var matches []tfvalue.Path
		for valuePath, value := range in.value.All() {
			if expected.Kind != tfvalue.String && value.Equal(expected) {
				matches = append(matches, valuePath)
			}
		}
		if len(matches) == 1 {
			in.opaquePaths = append(in.opaquePaths, matches[0])
		}
	}
}

// formatWithReplacement returns the expression reference, whose value is value, with the result of formatPart in place of
// each of paths.
func formatWithReplacement(reference string, value tfvalue.Value, paths []tfvalue.Path, formatPart func(string, tfvalue.Value) string,
) string {
	pathsByStep := map[tfvalue.Step][]tfvalue.Path{}
	for _, valuePath := range paths {
		if len(valuePath) == 0 {
			return formatPart(reference, value)
		}
		pathsByStep[valuePath[0]] = append(pathsByStep[valuePath[0]], valuePath[1:])
	}
	var children []string
	for _, step := range tfvalue.ListSteps(value) {
		if !step.IsKey {
			child := fmt.Sprintf("tolist(%s)[%d]", reference, step.Index)
			children = append(children, formatWithReplacement(child, value.Child(step), pathsByStep[step], formatPart))
		} else if key := quoteString(step.Key); len(pathsByStep[step]) > 0 {
			children = append(children, key+" = "+formatWithReplacement(reference+"["+key+"]", value.Child(step), pathsByStep[step], formatPart))
		}
	}
	switch {
	case len(paths) == 0:
		return reference
	case value.Kind == tfvalue.List:
		return "[" + strings.Join(children, ", ") + "]"
	default:
		return "merge(" + reference + ", {" + strings.Join(children, ", ") + "})"
	}
}

// ConvertVariables returns the new value of each variable whose placeholder does not have the declared type. It needs
// no initialized module.
func ConvertVariables(fsys fs.FS, options Options) map[string]string {
	m := newModule(fsys, options)
	m.loadDir(options.Dir)
	m.readInputs()
	variables := map[string]string{}
	for name, in := range m.inputs {
		if in.isConverted {
			variables[name] = string(in.value.JSON())
		}
	}
	return variables
}
