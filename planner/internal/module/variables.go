package module

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// ReadVarFile returns the values in a .tfvars or .tfvars.json file, or an unknown value if the file is invalid.
func ReadVarFile(view *treefs.View, entry git.Entry) cty.Value {
	format, parse := selectVarFileParser(entry.Path)
	file, err := treefs.ParseCached(view, entry, format, parse)
	if err != nil {
		return cty.DynamicVal
	}
	return evalVarFile(view, file)
}

func selectVarFileParser(name string) (format string, parse func([]byte) *expr.File) {
	if strings.HasSuffix(name, ".json") {
		return "vars.json", func(content []byte) *expr.File { return expr.ParseJSON(content, expr.Schema{}) }
	}
	return "vars", expr.Parse
}

func evalVarFile(view *treefs.View, file *expr.File) cty.Value {
	if file.Problem != nil {
		return cty.DynamicVal
	}
	scope := &expr.Scope{Run: &expr.Run{EvalContext: &expr.EvalContext{View: view}}, Trace: &treefs.Trace{}, IgnoreErrors: true}
	scope.BindFunctions(nil)
	values := map[string]cty.Value{}
	for name, attribute := range file.Body.Attributes {
		values[name] = scope.EvalBounded(attribute.Expr)
	}
	return cty.ObjectVal(values)
}

// Assignment sets variables of a root module from File or, if File is empty, from Values.
type Assignment struct {
	File   string
	Values cty.Value
	// GeneratedContents holds the possible contents of File if it is generated.
	GeneratedContents []string
}

func (a Assignment) resolveValues(view *treefs.View) cty.Value {
	switch {
	case a.File == "":
		return a.Values
	case len(a.GeneratedContents) == 1 && !MayHideBlocks(a.GeneratedContents[0]):
		_, parse := selectVarFileParser(a.File)
		return evalVarFile(view, parse(replaceWildcards(a.GeneratedContents[0])))
	case len(a.GeneratedContents) > 0:
		return cty.DynamicVal
	}
	if node := view.Stat(a.File); node.Status == treefs.File {
		return ReadVarFile(view, node.Entry)
	}
	return cty.EmptyObjectVal
}

// NewRootVariableLookup returns a lookup with the precedence of OpenTofu and Terraform: flags, then the automatically
// loaded var files in dirs, then lookupEnv. The caller must record the reads.
func NewRootVariableLookup(view *treefs.View, lookupEnv VariableLookup, dirs []string, flags []Assignment) VariableLookup {
	return func(name string) (cty.Value, bool) {
		var assignments []Assignment
		for _, dir := range dirs {
			for _, file := range view.ListDir(dir) {
				if treefs.IsAutoVarFile(file) {
					assignments = append(assignments, Assignment{File: treefs.Join(dir, file)})
				}
			}
		}
		for _, assignment := range slices.Backward(append(assignments, flags...)) {
			values, known := expr.GetFields(assignment.resolveValues(view))
			if !known {
				return cty.DynamicVal, true
			} else if value, ok := values[name]; ok {
				return value, true
			}
		}
		return lookupEnv(name)
	}
}
