package terragrunt

import (
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// parsedFile holds the properties of a file that are independent of the unit that loads it.
type parsedFile struct {
	*expr.File

	// settings holds the attributes of each body in source order.
	settings map[*hclsyntax.Body][]setting
	// locals is in topological order: each local follows those that it references.
	locals            []local
	definitions       map[string]hclsyntax.Expression
	references        []reference
	usesValues        bool
	getShareableExprs func() map[hclsyntax.Expression]bool
	// usesComponents is true if the file references `unit` or `stack`.
	usesComponents bool
	// usesPath and usesCommands mean that it references the variable `path` or `commands`.
	usesPath, usesCommands bool
	valueDeclarations      valueDeclarations
	// readLoops holds the loops that call read_terragrunt_config, which HCL skips if the collection is unknown.
	readLoops []*hclsyntax.ForExpr
	// callsSecretSource is true if the file calls a function that returns a secret for some arguments.
	callsSecretSource     bool
	getIdentifierCommands func() map[hcl.Expression]bool
}

type local struct {
	*hclsyntax.Attribute

	referencedNames []string
	// mayGrow is true if the value may be much larger than the locals that it references.
	mayGrow bool
}

// reference is a traversal rooted at `dependency` or `include`.
type reference struct {
	hcl.Traversal

	// input names the input that the value flows into. It is empty if the value may flow anywhere.
	input string
}

func newJSONSchema() expr.Schema {
	labelled := expr.Schema{LabelCount: 1}
	return expr.Schema{Blocks: map[string]expr.Schema{
		"variables": {}, "values": {Blocks: map[string]expr.Schema{"value": labelled}},
		"outputs": {Blocks: map[string]expr.Schema{
			"mock_strategy": {}, "output": {LabelCount: 1, Blocks: map[string]expr.Schema{"mock_strategy": {}}},
		}},
		"include": {LabelCount: 1, UnlabelledAttribute: "path"}, "locals": {}, "dependency": labelled, "dependencies": {},
		"feature": labelled, "exclude": {},
		"terraform": {Blocks: map[string]expr.Schema{
			"extra_arguments": labelled, "before_hook": labelled, "after_hook": labelled, "error_hook": labelled,
		}},
	}}
}

func parseFile(view *treefs.View, entry git.Entry) *parsedFile {
	format, parse := "terragrunt", expr.Parse
	if strings.HasSuffix(entry.Path, ".json") {
		format, parse = "terragrunt.json", func(content []byte) *expr.File { return expr.ParseJSON(content, newJSONSchema()) }
	}
	file, err := treefs.ParseCached(view, entry, format, func(content []byte) *parsedFile { return analyzeSyntax(parse(content)) })
	if err != nil {
		return analyzeSyntax(&expr.File{Body: &hclsyntax.Body{}, Problem: &unit.Problem{Cause: err.Error()}})
	}
	return file
}

func analyzeSyntax(file *expr.File) *parsedFile {
	s := &parsedFile{File: file, settings: map[*hclsyntax.Body][]setting{}}
	s.collectSettings(file.Body)
	var locals []*hclsyntax.Attribute
	for _, block := range file.Body.Blocks {
		if block.Type == "locals" {
			locals = append(locals, expr.ListAttributes(block.Body)...)
		}
		if block.Type == "variables" {
			s.recordAttributeReferences(block.Body)
		} else {
			s.collectReferences(block, "")
		}
	}
	s.recordAttributeReferences(file.Body)
	s.usesPath = s.usesPath && referencesVariable(file.Body, "path")
	s.usesCommands = s.usesCommands && referencesVariable(file.Body, "commands")
	s.valueDeclarations = parseValueDeclarations(file.Body)
	s.sortLocals(locals)
	s.getShareableExprs = sync.OnceValue(s.findShareableExpressions)
	s.callsSecretSource = slices.Contains(file.Calls, "get_env") || slices.Contains(file.Calls, "run_cmd")
	s.getIdentifierCommands = sync.OnceValue(s.findIdentifierCommands)
	return s
}

// recordAttributeReferences records the references in the attributes of body, with the input that each flows into.
func (s *parsedFile) recordAttributeReferences(body *hclsyntax.Body) {
	for _, attribute := range s.settings[body] {
		if attribute.Name != "inputs" {
			s.collectReferences(attribute.Expr, "")
			continue
		}
		visitInputs(attribute.Expr, func(name string, e hclsyntax.Expression) { s.collectReferences(e, name) })
	}
}

func (s *parsedFile) collectSettings(body *hclsyntax.Body) {
	settings := make([]setting, len(body.Attributes))
	for i, attribute := range expr.ListAttributes(body) {
		settings[i] = newSetting(attribute)
	}
	s.settings[body] = settings
	for _, block := range body.Blocks {
		if block.Type != "locals" && block.Type != "include" || body != s.Body {
			s.collectSettings(block.Body)
		}
	}
}

// collectReferences ignores shadowing by loop variables, so it may overestimate the uses.
func (s *parsedFile) collectReferences(node hclsyntax.Node, input string) {
	expr.Visit(node, func(node hclsyntax.Node) {
		loop, isLoop := node.(*hclsyntax.ForExpr)
		if isLoop && expr.HasCall(node, func(name string) bool { return name == "read_terragrunt_config" }) {
			s.readLoops = append(s.readLoops, loop)
		}
		if variable, ok := node.(*hclsyntax.ScopeTraversalExpr); ok {
			switch variable.Traversal.RootName() {
			case "dependency", "include":
				s.references = append(s.references, reference{variable.Traversal, input})
			case "values":
				s.usesValues = true
			case "path":
				s.usesPath = true
			case "commands":
				s.usesCommands = true
			case "unit", "stack":
				s.usesComponents = true
			}
		}
	})
}

// visitInputs calls visit for each entry of inputs that is visible in the syntax. It passes the other expressions with
// an empty name.
func visitInputs(inputs hclsyntax.Expression, visit func(name string, e hclsyntax.Expression)) {
	switch e := inputs.(type) {
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			key, _ := item.KeyExpr.Value(nil)
			name, known := expr.AsString(key)
			if !known {
				visit("", item.KeyExpr)
			}
			visit(name, item.ValueExpr)
		}
		return
	case *hclsyntax.FunctionCallExpr:
		if e.Name == "merge" && !e.ExpandFinal {
			for _, arg := range e.Args {
				visitInputs(arg, visit)
			}
			return
		}
	}
	visit("", inputs)
}

func (s *parsedFile) sortLocals(attributes []*hclsyntax.Attribute) {
	s.definitions = make(map[string]hclsyntax.Expression, len(attributes))
	byName := make(map[string]*hclsyntax.Attribute, len(attributes))
	for _, attribute := range attributes {
		s.definitions[attribute.Name], byName[attribute.Name] = attribute.Expr, attribute
	}
	// A local that references only one other can still double its size, so long chains are size-checked too.
	const maxUncheckedDepth = 4
	depths := map[string]int{}
	var visitLocal func(attribute *hclsyntax.Attribute)
	visitLocal = func(attribute *hclsyntax.Attribute) {
		if attribute == nil || depths[attribute.Name] > 0 {
			return
		}
		depths[attribute.Name] = 1
		entry := local{Attribute: attribute}
		for _, traversal := range attribute.Expr.Variables() {
			if traversal.RootName() == "local" {
				name := expr.GetStepName(traversal, 1)
				entry.referencedNames = append(entry.referencedNames, name)
				visitLocal(byName[name])
				depths[attribute.Name] = max(depths[attribute.Name], depths[name]+1)
			}
		}
		expr.Visit(attribute.Expr, func(node hclsyntax.Node) {
			_, isLoop := node.(*hclsyntax.ForExpr)
			entry.mayGrow = entry.mayGrow || isLoop
		})
		entry.mayGrow = entry.mayGrow || len(entry.referencedNames) > 1 || slices.Contains(entry.referencedNames, "") ||
			depths[attribute.Name] > maxUncheckedDepth
		s.locals = append(s.locals, entry)
	}
	for _, attribute := range attributes {
		visitLocal(attribute)
	}
}
