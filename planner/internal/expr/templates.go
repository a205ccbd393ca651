package expr

import (
	"errors"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/treefs"
)

// template is a template file with its variables.
type template struct {
	body  hclsyntax.Expression
	scope *Scope
	ctx   *hcl.EvalContext
}

// loadTemplate parses the template at node. It returns nil and no error if the content is unknown.
func (s *Scope) loadTemplate(node treefs.Node, variables cty.Value) (*template, error) {
	var file *File
	if node.Status == treefs.File {
		file, _ = treefs.ParseCached(s.View, node.Entry, "template", parseTemplate)
	}
	if node.Status == treefs.File && (file == nil || file.Problem != nil && IsLimitMessage(file.Problem.Cause)) {
		// A template that is only data calls no function that reads a file.
		if text, err := s.View.ReadText(node.Entry); err != nil || strings.Contains(text, "file") || strings.Contains(text, "read") {
			s.RecordUnreadable(node.Path)
		}
		file = nil
	}
	if file == nil {
		return nil, nil //nolint:nilnil // Unknown content is not an error.
	} else if file.Problem != nil {
		return nil, errors.New(node.Path + ": " + file.Problem.Cause)
	}
	templateScope := *s
	templateScope.File, templateScope.ReadChain, templateScope.Locals = node.Path, treefs.JoinChain(node.Path, s.ReadChain), nil
	t := &template{
		body: file.Body.Attributes[templateAttribute].Expr, scope: &templateScope,
		ctx: templateScope.BindFunctions(file.Calls).Context.NewChild(),
	}
	var known bool
	if t.ctx.Variables, known = GetFields(variables); !known {
		for _, traversal := range t.body.Variables() {
			t.ctx.Variables[traversal.RootName()] = cty.DynamicVal.WithSameMarks(variables)
		}
	}
	return t, nil
}

func (s *Scope) evalTemplateFile(args []Arg) (cty.Value, error) {
	texts, pathErr := s.ResolveArgStrings(args)
	values, valueErr := EvalArgs(args[min(len(args), 1):], 1)
	if pathErr != nil {
		return cty.NilVal, pathErr
	}
	node, err := s.Open(s.BaseDir, texts)
	if err = errors.Join(err, valueErr); err != nil {
		return cty.NilVal, err
	}
	unknownValue := cty.DynamicVal.WithSameMarks(values[0])
	t, err := s.loadTemplate(node, values[0])
	if t == nil {
		return unknownValue, err
	}
	if s.templateDepth++; s.templateDepth > maxTemplateDepth {
		s.limitErr = errTemplatesTooDeep
		return unknownValue, nil
	}
	defer func() { s.templateDepth-- }()
	value, diags := t.body.Value(t.ctx)
	if diags.HasErrors() {
		return cty.NilVal, errors.New(convertDiagnostic(node.Path, diags[0]).String())
	}
	return value, nil
}
