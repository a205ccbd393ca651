package terragrunt

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

const (
	autoincludeFile      = "terragrunt.autoinclude.hcl"
	stackAutoincludeFile = "terragrunt.autoinclude.stack.hcl"
)

// evaluateAutoinclude evaluates an autoinclude block in the scope of its stack, as Terragrunt does.
func (f *frame) evaluateAutoinclude(syntax *hclsyntax.Block) *config {
	c := &config{references: slices.DeleteFunc(slices.Clone(f.syntax.references), func(r reference) bool {
		return !syntax.Range().Overlaps(r.SourceRange())
	})}
	f.evaluateBody(c, syntax.Body)
	return c
}

// mergeAutoinclude merges over c the autoinclude that its stack injects or, if there is none, the given file in its
// directory.
func (f *frame) mergeAutoinclude(c *config, file string) *config {
	if component := f.componentsByDir[f.dir]; component != nil && component.autoinclude != nil {
		return f.loadInjectedConfig(component).mergeOver(c, false)
	}
	name := treefs.Join(f.dir, file)
	node := f.View.Stat(name)
	if node.Status != treefs.File {
		return c
	}
	f.scope.RecordPath(treefs.Content, name)
	autoinclude := f.openFrame(name, node.Entry, node.Path, nil)
	if file == autoincludeFile {
		return autoinclude.evaluate().mergeOver(c, false)
	}
	// A stack's autoinclude file can reference the stack's locals.
	maps.Copy(autoinclude.scope.Context.Variables, f.scope.Context.Variables)
	override := &config{}
	autoinclude.evaluateBody(override, autoinclude.syntax.Body)
	return override.mergeOver(c, false)
}

// loadInjectedConfig returns the autoinclude of component. The read of the component's values file tracks its content.
func (l *loader) loadInjectedConfig(component *Component) *config {
	l.mergeMetadata(&component.metadata, "")
	scope := l.newScope(component.file)
	scope.RecordPath(treefs.Content, treefs.Join(component.Dir, treefs.ValuesFile))
	for _, flag := range component.autoinclude.listFeatures() {
		l.featureLabels = append(l.featureLabels, flag.label)
	}
	return component.autoinclude.copyAsLiterals(scope)
}

// copyAsLiterals copies c into scope for another loader, because a scope is not safe for concurrent use.
func (c *config) copyAsLiterals(scope *expr.Scope) *config {
	if c == nil {
		return nil
	}
	copyFields := func(sourceFields fields) fields {
		result := make(fields, len(sourceFields))
		for i, f := range sourceFields {
			if result[i] = f; f.expr != nil {
				result[i] = newLiteralField(f.name, f.value, f.expr.Range(), scope)
			}
		}
		return result
	}
	result := &config{attributes: copyFields(c.attributes), references: c.references, secretInputs: c.secretInputs}
	result.unknownSyntax = c.unknownSyntax
	for _, b := range c.blocks {
		b.fields, b.scope, b.autoinclude = copyFields(b.fields), scope, b.autoinclude.copyAsLiterals(scope)
		result.blocks = append(result.blocks, b)
	}
	return result
}

// writeValues writes the values of c to out, for hashing.
func (c *config) writeValues(out io.Writer) {
	if c == nil {
		return
	}
	for _, b := range append([]block{{fields: c.attributes}}, c.blocks...) {
		for _, f := range b.fields {
			fmt.Fprintf(out, "%q %q %q", b.kind, b.label, f.name)
			writeValue(out, f.value)
		}
		b.autoinclude.writeValues(out)
		if len(b.children) > 0 {
			(&config{blocks: b.children}).writeValues(out)
		}
	}
}
