package tfplan

import (
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// configuration is the plan's representation of its code. It lists the references of each expression, but no operators,
// locals or dynamic blocks.
type configuration struct {
	Providers map[string]struct {
		Module      string        `json:"module_address"`
		Expressions tfvalue.Value `json:"expressions"`
	} `json:"provider_config"`
	Root *module `json:"root_module"`
}

type module struct {
	Variables map[string]struct {
		Default   tfvalue.Value `json:"default"`
		Sensitive bool          `json:"sensitive"`
	} `json:"variables"`
	Outputs map[string]struct {
		Expression tfvalue.Value `json:"expression"`
	} `json:"outputs"`
	Resources []struct {
		Mode        string        `json:"mode"`
		Type        string        `json:"type"`
		Name        string        `json:"name"`
		Expressions tfvalue.Value `json:"expressions"`
	} `json:"resources"`
	Calls map[string]struct {
		Expressions tfvalue.Value `json:"expressions"`
		Module      *module       `json:"module"`
	} `json:"module_calls"`
}

func (m *module) hasDataSource() bool {
	if m == nil {
		return false
	}
	for _, resource := range m.Resources {
		if resource.Mode == "data" {
			return true
		}
	}
	for _, call := range m.Calls {
		if call.Module.hasDataSource() {
			return true
		}
	}
	return false
}

// scope is a module with its call context. It is nil for a module that is missing from the configuration.
type scope struct {
	module    *module
	parent    *scope
	arguments tfvalue.Value
}

// findScope returns the scope of the module that contains, or is named by, address.
func (c configuration) findScope(address string) *scope {
	if c.Root == nil {
		return nil
	}
	moduleScope := &scope{module: c.Root}
	for names := strings.Split(stripInstanceKeys(address), "."); len(names) > 1 && names[0] == "module"; names = names[2:] {
		moduleScope = moduleScope.findChild(names[1])
	}
	return moduleScope
}

func (s *scope) findChild(name string) *scope {
	if s == nil || s.module.Calls[name].Module == nil {
		return nil
	}
	call := s.module.Calls[name]
	return &scope{module: call.Module, parent: s, arguments: call.Expressions}
}

// findResource returns the expressions of a managed resource, or null if there is none.
func (s *scope) findResource(resourceType, name string) tfvalue.Value {
	if s != nil {
		for _, resource := range s.module.Resources {
			if resource.Mode == "managed" && resource.Type == resourceType && resource.Name == name {
				return resource.Expressions
			}
		}
	}
	return tfvalue.Value{}
}

// expression is the code that produces a value. Its body is null if it is missing from the configuration.
type expression struct {
	moduleScope *scope
	body        tfvalue.Value
}

func (c configuration) findResourceExpression(resource resourceChange) expression {
	moduleScope := c.findScope(resource.address)
	return expression{moduleScope, moduleScope.findResource(resource.resourceType, resource.name)}
}

func (c configuration) findOutput(name string) expression {
	if c.Root == nil {
		return expression{}
	}
	return expression{c.findScope(""), c.Root.Outputs[name].Expression}
}

func (e expression) findAttribute(name string) expression {
	return expression{e.moduleScope, e.body.Fields[name]}
}

func (e expression) isConstant() bool {
	_, found := e.body.Fields["constant_value"]
	return found
}

// valueSources lists what the value of an expression derives from.
type valueSources struct {
	// variables holds root module variables only.
	variables               map[string]bool
	usesData, usesResources bool
	// isOpaque is true if some reference cannot be traced.
	isOpaque bool

	visited map[reference]bool
}

type reference struct {
	moduleScope *module
	kind, name  string
}

func (e expression) traceSources() valueSources {
	result := valueSources{variables: map[string]bool{}, visited: map[reference]bool{}}
	result.isOpaque = e.body.Kind == tfvalue.Null
	result.followReferences(e.moduleScope, e.body)
	return result
}

func (s *valueSources) followReferences(moduleScope *scope, body tfvalue.Value) {
	if moduleScope == nil {
		s.isOpaque = true
		return
	}
	for _, node := range body.All() {
		for _, target := range node.Fields["references"].Items {
			kind, rest, _ := strings.Cut(stripInstanceKeys(target.Text), ".")
			name, _, _ := strings.Cut(rest, ".")
			if ref := (reference{moduleScope.module, kind, name}); !s.visited[ref] {
				s.visited[ref] = true
				s.resolveReference(moduleScope, kind, name)
			}
		}
	}
}

func (s *valueSources) resolveReference(moduleScope *scope, kind, name string) {
	switch kind {
	case "path", "terraform", "tofu":
	case "data":
		s.usesData = true
	case "var":
		if moduleScope.parent == nil {
			s.variables[name] = true
		} else {
			s.followReferences(moduleScope.parent, moduleScope.arguments.Fields[name])
		}
	case "module":
		childScope := moduleScope.findChild(name)
		if childScope == nil {
			s.isOpaque = true
			return
		}
		for _, output := range childScope.module.Outputs {
			s.followReferences(childScope, output.Expression)
		}
	case "local", "each", "count", "self", "ephemeral":
		s.isOpaque = true
	default:
		s.usesResources = true
		s.followReferences(moduleScope, moduleScope.findResource(kind, name))
	}
}

// ProviderUsesDataSource reports whether a provider's configuration may depend on a data source. A saved plan keeps the
// value that it read, which may be a short-lived token.
func (p *Plan) ProviderUsesDataSource() bool {
	config := p.getOrEmpty().config
	for _, provider := range config.Providers {
		if provider.Expressions.IsEmpty() {
			continue
		}
		sources := expression{config.findScope(provider.Module), provider.Expressions}.traceSources()
		if sources.usesData || (sources.isOpaque && config.Root.hasDataSource()) {
			return true
		}
	}
	return false
}
