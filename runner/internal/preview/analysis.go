package preview

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// usage is the set of reasons for which a value must stay known.
type usage uint8

const (
	// selectsInstances means that the value may reach a count, a for_each or an import block.
	selectsInstances usage = 1 << iota
	// isEmbedded means that the value may become part of a larger string.
	isEmbedded
	// inTerragrunt means that Terragrunt evaluates the value.
	inTerragrunt
)

// analyze computes which symbols may contain a placeholder, and how each symbol is used.
func (m *Module) analyze() {
	m.isDefined, m.isPending, m.isUncertain, m.usages = map[symbol]bool{}, map[symbol]bool{}, map[symbol]bool{}, map[symbol]usage{}
	for _, d := range m.definitions {
		m.isDefined[d.symbol] = true
		m.isUncertain[d.symbol] = d.block.Type == "data" || d.block.Type == "ephemeral" || d.block.Type == "import"
	}
	for name := range m.inputs {
		m.isPending[symbol{m.options.Dir, "var." + name}], m.isUncertain[symbol{m.options.Dir, "var." + name}] = true, true
	}
	m.propagateForward(m.isPending)
	m.propagateForward(m.isUncertain)
	for hasChanged := true; hasChanged; {
		hasChanged = false
		for _, d := range m.definitions {
			hasChanged = m.isPending[d.symbol] && m.propagateUsage(d) || hasChanged
		}
	}
}

// propagateForward adds to set each symbol that depends on one in set.
func (m *Module) propagateForward(set map[symbol]bool) {
	for hasChanged := true; hasChanged; {
		hasChanged = false
		for _, d := range m.definitions {
			if !set[d.symbol] && slices.ContainsFunc(d.attributes, func(a attribute) bool { return m.dependsOn(set, d, a.Expr) }) {
				set[d.symbol], hasChanged = true, true
			}
		}
	}
}

// dependsOn reports whether expr, a part of d, may read a symbol in set or contains a placeholder literally, as generated
// code can.
func (m *Module) dependsOn(set map[symbol]bool, d *definition, expr hclsyntax.Expression) bool {
	return m.pattern.Match(expr.Range().SliceBytes(d.file.content)) || slices.ContainsFunc(expr.Variables(), func(t hcl.Traversal) bool {
		return slices.ContainsFunc(m.resolveReference(d, t), func(target symbol) bool { return set[target] })
	})
}

// resolveReference returns the symbols from which traversal, a part of d, may get its value.
func (m *Module) resolveReference(d *definition, traversal hcl.Traversal) []symbol {
	names := listNames(traversal)
	nameCount := 2
	if names[0] == "data" || names[0] == "ephemeral" {
		nameCount++
	}
	target := symbol{d.scopeDir, strings.Join(names[:min(nameCount, len(names))], ".")}
	childDir, isCall := m.childDirs[target]
	switch {
	case isCall && len(names) > nameCount:
		return []symbol{target, {childDir, "output." + names[nameCount]}}
	case isCall:
		targets := []symbol{target}
		for _, other := range m.definitions {
			if other.dir == childDir && other.block.Type == "output" {
				targets = append(targets, other.symbol)
			}
		}
		return targets
	case m.isDefined[target]:
		return []symbol{target}
	case slices.Contains([]string{"var", "local", "data", "module", "path", "terraform", "tofu", "count"}, names[0]):
		return nil
	case d.block.Type == "module":
		return []symbol{d.symbol, {d.scopeDir, "module." + strings.Join(d.block.Labels, ".")}}
	default: // An iteration variable, each or self.
		return []symbol{d.symbol}
	}
}

// propagateUsage adds the usages in d to the symbols that it reads, and reports whether that changed any.
func (m *Module) propagateUsage(d *definition) (hasChanged bool) {
	for _, a := range d.attributes {
		walkExpression(a.Expr, func(expr hclsyntax.Expression, ancestors []hclsyntax.Expression) func() {
			reference, ok := expr.(*hclsyntax.ScopeTraversalExpr)
			if !ok {
				return nil
			}
			use := m.getUsage(d, a, ancestors)
			for _, target := range m.resolveReference(d, reference.Traversal) {
				if target != d.symbol && m.usages[target]|use != m.usages[target] {
					m.usages[target], hasChanged = m.usages[target]|use, true
				}
			}
			return nil
		})
	}
	return hasChanged
}

// getUsage returns the usage of the expression in a that has ancestors.
func (m *Module) getUsage(d *definition, a attribute, ancestors []hclsyntax.Expression) usage {
	var use usage
	switch blockType := d.block.Type; {
	case a.isCondition() || a.Name == "error_message":
		return 0
	case blockType == "import" || blockType != "locals" && a.isMetaArgument():
		use = selectsInstances
	case d.isDocumentSource():
		use = isEmbedded
	case blockType == "locals" || blockType == "module" || blockType == "output":
		use = m.usages[d.symbol]
	}
	if slices.ContainsFunc(ancestors, isEmbedding) {
		use |= isEmbedded
	}
	return use
}
