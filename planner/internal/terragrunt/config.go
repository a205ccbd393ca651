package terragrunt

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
)

// config is an evaluated file, into which its includes may have been merged.
type config struct {
	locals     map[string]cty.Value
	attributes fields
	// blocks includes the blocks nested in the terraform block.
	blocks []block

	references   []reference
	secretInputs []string
	// atlantisDependencies holds the extra_atlantis_dependencies of each merged file.
	atlantisDependencies []field
	// atlantisSkip is the value of local.atlantis_skip.
	atlantisSkip cty.Value
	// unknownSyntax lists the blocks and attributes of all merged files that are not in knownNames.
	unknownSyntax []unit.SyntaxElement
}

type block struct {
	kind, label string
	fields      fields
	syntax      *hclsyntax.Block
	scope       *expr.Scope
	// autoinclude is the autoinclude of a unit or stack block.
	autoinclude *config
	// children are the nested blocks of an `outputs` block, or of a block of an unknown type. Only their values may be used.
	children []block
	// unknownSyntax is set for a dependency block only.
	unknownSyntax []unit.SyntaxElement
	// mergedByField means that the block was merged over an included one.
	mergedByField bool
}

func (b block) getValue(name string) cty.Value { return b.fields.getValue(name) }

func (c *config) getAttribute(name string) cty.Value { return c.attributes.getValue(name) }

// findBlock returns the first block of kind, or the zero block.
func (c *config) findBlock(kind string) block {
	for _, b := range c.blocks {
		if b.kind == kind {
			return b
		}
	}
	return block{}
}

func (c *config) listFeatures() []block {
	var features []block
	for _, b := range c.blocks {
		if b.kind == "feature" {
			features = append(features, b)
		}
	}
	return features
}

// mergeOver merges c over the included config base, as Terragrunt does.
func (c *config) mergeOver(base *config, isDeep bool) *config {
	result := &config{
		locals:               c.locals,
		attributes:           make(fields, 0, len(base.attributes)+len(c.attributes)+1),
		blocks:               append(make([]block, 0, len(base.blocks)+len(c.blocks)), base.blocks...),
		references:           slices.Concat(base.references, c.references),
		secretInputs:         slices.Concat(base.secretInputs, c.secretInputs),
		atlantisDependencies: slices.Concat(base.atlantisDependencies, c.atlantisDependencies),
		atlantisSkip:         c.atlantisSkip,

		unknownSyntax: slices.Concat(c.unknownSyntax, base.unknownSyntax),
	}
	if defaultToNull(c.atlantisSkip).IsNull() {
		result.atlantisSkip = base.atlantisSkip
	}
	// Older Terragrunt versions do not inherit skip, and repositories set it in a parent to skip only the parent.
	result.attributes = slices.DeleteFunc(append(result.attributes, base.attributes...), func(f field) bool { return f.name == "skip" })
	inputs := field{name: "inputs", value: expr.Merge(base.getAttribute("inputs"), c.getAttribute("inputs"), isDeep)}
	result.attributes = append(append(result.attributes, c.attributes...), inputs)
	result.blocks = slices.DeleteFunc(result.blocks, func(b block) bool { return slices.ContainsFunc(c.blocks, b.conflictsWith) })
	for _, override := range c.blocks {
		mergeByField := override.kind == "terraform" ||
			isDeep && slices.Contains([]string{"dependency", "exclude", "feature", "outputs"}, override.kind)
		if index := slices.IndexFunc(base.blocks, override.conflictsWith); index >= 0 && mergeByField {
			override = override.mergeOver(base.blocks[index])
		}
		result.blocks = append(result.blocks, override)
	}
	return result
}

// conflictsWith reports whether a merge keeps only one of b and other.
func (b block) conflictsWith(other block) bool {
	return b.kind == other.kind && b.label == other.label && b.kind != "dependencies" && b.kind != "variables"
}

func (b block) mergeOver(base block) block {
	result := slices.Clone(base.fields)
	for _, override := range b.fields {
		name := override.name
		if text, isString := expr.AsString(override.value); override.value.IsNull() || isString && text == "" && name == "config_path" {
			continue
		}
		if name == "mock_outputs" || name == "mock_outputs_allowed_terraform_commands" || name == "include_in_copy" || name == "default" {
			override.value, override.constant = expr.Merge(base.getValue(name), override.value, true), nil
		}
		result = append(result, override)
	}
	b.fields, b.mergedByField = result, true
	b.children, b.unknownSyntax = slices.Concat(base.children, b.children), slices.Concat(b.unknownSyntax, base.unknownSyntax)
	return b
}

func (b block) toObject(defaults map[string]cty.Value) cty.Value {
	values := map[string]cty.Value{}
	maps.Copy(values, defaults)
	for _, field := range b.fields {
		values[field.name] = field.value
	}
	return cty.ObjectVal(values)
}

// toValue returns c as read_terragrunt_config and an exposed include present it.
func (c *config) toValue() cty.Value {
	values := map[string]cty.Value{"locals": cty.ObjectVal(c.locals), "inputs": cty.EmptyObjectVal}
	for _, name := range []string{
		"terraform_binary", "terraform_version_constraint", "terragrunt_version_constraint", "download_dir", "iam_role",
	} {
		values[name] = cty.StringVal("")
	}
	attributes := map[string]cty.Value{}
	for _, field := range c.attributes {
		attributes[field.name] = field.value
	}
	maps.DeleteFunc(attributes, func(_ string, value cty.Value) bool { return value.IsNull() })
	maps.Copy(values, attributes)
	labelledBlocks := map[string]map[string]cty.Value{}
	for _, b := range c.blocks {
		var defaults map[string]cty.Value
		switch b.kind {
		case "dependency":
			defaults = map[string]cty.Value{"name": cty.StringVal(b.label), "outputs": cty.DynamicVal, "inputs": cty.DynamicVal}
		case "unit", "stack":
			defaults = map[string]cty.Value{"name": cty.StringVal(b.label)}
		case "variables":
			earlier, _ := expr.GetElements(defaultToNull(values[b.kind]))
			values[b.kind] = cty.TupleVal(append(earlier, b.toObject(nil)))
			continue
		case "feature":
			defaults = map[string]cty.Value{"name": cty.StringVal(b.label), "value": b.getValue("default")}
		}
		if b.label == "" {
			values[b.kind] = expr.Merge(defaultToNull(values[b.kind]), b.toObject(nil), true)
			continue
		}
		if labelledBlocks[b.kind] == nil {
			labelledBlocks[b.kind] = map[string]cty.Value{}
		}
		labelledBlocks[b.kind][b.label] = b.toObject(defaults)
	}
	for kind, blocks := range labelledBlocks {
		if values[kind] = cty.ObjectVal(blocks); kind == "extra_arguments" || isHook(kind) {
			values["terraform"] = expr.Merge(defaultToNull(values["terraform"]), cty.ObjectVal(map[string]cty.Value{kind: values[kind]}), false)
		}
	}
	if c.findBlock("unit").kind != "" || c.findBlock("stack").kind != "" {
		values["local"] = values["locals"]
	}
	return cty.ObjectVal(values)
}

func isHook(kind string) bool {
	return kind == "before_hook" || kind == "after_hook" || kind == "error_hook"
}
