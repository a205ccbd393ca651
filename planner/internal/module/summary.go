package module

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/internal/taint"
	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/treefs"
)

// moduleSummary holds the parts of one file that determine what a module reads.
type moduleSummary struct {
	calls        []string
	problem      *unit.Problem
	variables    []*hclsyntax.Block
	outputs      []*hclsyntax.Block
	modules      []*hclsyntax.Block
	remoteStates []*hclsyntax.Block
	locals       []*hclsyntax.Attribute
	sites        []readSite
	backend      *hclsyntax.Block
	// hasResources is true if the file declares a resource, import, output or module call.
	hasResources       bool
	remoteStateOutputs []string
}

// readSite is an attribute that may read a file.
type readSite struct {
	expr hclsyntax.Expression
	kind siteKind
	// loops holds the enclosing count and for_each arguments, outermost first.
	loops []loop
}

type siteKind uint8

const (
	// siteReference reads a file if it depends on path.module, directly or through locals.
	siteReference siteKind = iota
	// siteFileRead calls a file function, or is a literal absolute path.
	siteFileRead
	// siteProviderPath is a path that a provider reads.
	siteProviderPath
	// siteUpload is a provider path that is often outside the repository, so it counts only if its prefix is known.
	siteUpload
	// siteCommand starts a program.
	siteCommand
)

type loop struct {
	name       string
	collection hclsyntax.Expression
	expand     func(collection cty.Value) []cty.Value
}

func newJSONSchema() expr.Schema {
	nestedSchemas := map[string]expr.Schema{
		"provisioner": {LabelCount: 1},
		"dynamic":     {LabelCount: 1, Blocks: map[string]expr.Schema{"content": {}}},
	}
	return expr.Schema{Blocks: map[string]expr.Schema{
		"variable": {LabelCount: 1}, "output": {LabelCount: 1}, "module": {LabelCount: 1}, "provider": {LabelCount: 1}, "locals": {},
		"resource": {LabelCount: 2, Blocks: nestedSchemas}, "data": {LabelCount: 2, Blocks: nestedSchemas},
		"terraform": {Blocks: map[string]expr.Schema{"backend": {LabelCount: 1}, "cloud": {}}},
	}}
}

func selectParser(name string) (format string, parse func([]byte) *moduleSummary) {
	format, parseFile := "module", expr.Parse
	if strings.HasSuffix(name, ".json") {
		format, parseFile = "module.json", func(content []byte) *expr.File { return expr.ParseJSON(content, newJSONSchema()) }
	}
	return format, func(content []byte) *moduleSummary {
		summary := summarizeFile(parseFile(content))
		for _, use := range taint.FindRemoteStateUses(content) {
			if !taint.IsIdentifierName(use.Output) {
				summary.remoteStateOutputs = append(summary.remoteStateOutputs, use.Output)
			}
		}
		return summary
	}
}

// backendPattern matches the start of a backend or cloud block, in either syntax.
var backendPattern = regexp.MustCompile(`\bbackend\s+"?\w+"?\s*\{|\bcloud\s*\{|"(backend|cloud)"\s*:\s*[{[]`)

// DeclaresBackend reports whether the code file entry has a backend or cloud block, or may have one because it cannot
// be parsed.
func DeclaresBackend(view *treefs.View, entry git.Entry) bool {
	format, parse := selectParser(entry.Path)
	declaresBackend, err := treefs.ParseCached(view, entry, "backend of "+format, func(content []byte) bool {
		mayDeclare := bytes.Contains(content, []byte("terraform")) &&
			(bytes.Contains(content, []byte("backend")) || bytes.Contains(content, []byte("cloud")))
		if !mayDeclare {
			return false
		}
		fileSummary := parse(content)
		return fileSummary.backend != nil || fileSummary.problem != nil && backendPattern.Match(content)
	})
	return declaresBackend || err != nil
}

func summarizeFile(file *expr.File) *moduleSummary {
	s := &moduleSummary{calls: file.Calls, problem: file.Problem}
	for _, block := range file.Body.Blocks {
		if block.Type == "data" && expr.GetLabel(block) == "terraform_remote_state" {
			s.remoteStates = append(s.remoteStates, block)
		}
		switch block.Type {
		case "variable":
			s.variables = append(s.variables, block)
			for _, validation := range block.Body.Blocks {
				s.collectSites(validation, nil)
			}
		case "locals":
			s.locals = append(s.locals, expr.ListAttributes(block.Body)...)
		case "terraform":
			for _, nestedBlock := range block.Body.Blocks {
				if nestedBlock.Type == "backend" || nestedBlock.Type == "cloud" {
					s.backend = nestedBlock
				}
			}
		case "module":
			s.modules, s.hasResources = append(s.modules, block), true
		case "output":
			s.outputs = append(s.outputs, block)
			fallthrough
		case "resource", "import":
			s.hasResources = true
			fallthrough
		default:
			s.collectSites(block, nil)
		}
	}
	return s
}

func collectLoops(block *hclsyntax.Block, outerLoops []loop) []loop {
	// In a nested block, count is an ordinary attribute.
	if count := block.Body.Attributes["count"]; count != nil && slices.Contains([]string{"resource", "data", "module"}, block.Type) {
		return []loop{{"count", count.Expr, expr.ExpandCount}}
	}
	forEach := block.Body.Attributes["for_each"]
	if forEach == nil {
		return outerLoops
	}
	name := "each"
	if block.Type == "dynamic" {
		name = expr.GetLabel(block)
		if iterator := block.Body.Attributes["iterator"]; iterator != nil {
			for _, traversal := range iterator.Expr.Variables() {
				name = traversal.RootName()
			}
		}
	}
	return append(slices.Clip(outerLoops), loop{name, forEach.Expr, expr.ExpandForEach})
}

func (s *moduleSummary) collectSites(block *hclsyntax.Block, outerLoops []loop) {
	loops := collectLoops(block, outerLoops)
	for _, attribute := range expr.ListAttributes(block.Body) {
		kind := classifyAttribute(block, attribute)
		if kind != siteReference || refersTo(attribute.Expr, "path") || refersTo(attribute.Expr, "local") {
			s.sites = append(s.sites, readSite{attribute.Expr, kind, loops})
		}
	}
	for _, nestedBlock := range block.Body.Blocks {
		s.collectSites(nestedBlock, loops)
	}
}

func classifyAttribute(block *hclsyntax.Block, attribute *hclsyntax.Attribute) siteKind {
	switch block.Type + " " + expr.GetLabel(block) + " " + attribute.Name {
	case "data external program", "provisioner local-exec command":
		return siteCommand
	case "data archive_file source_dir", "data archive_file source_file",
		"resource archive_file source_dir", "resource archive_file source_file",
		"data local_file filename", "data local_sensitive_file filename", "data sops_file source_file",
		"provisioner file source", "provisioner remote-exec script", "provisioner remote-exec scripts":
		return siteProviderPath
	case "resource helm_release chart", "data helm_template chart", "data kubectl_path_documents pattern", "data kustomization_build path",
		"resource aws_lambda_function filename", "resource aws_lambda_layer_version filename", "resource aws_s3_object source",
		"resource aws_s3_bucket_object source", "resource google_storage_bucket_object source", "resource azurerm_storage_blob source":
		return siteUpload
	}
	if expr.HasCall(attribute.Expr, expr.IsFileFunction) {
		return siteFileRead
	}
	if template, ok := attribute.Expr.(*hclsyntax.TemplateExpr); ok && len(template.Parts) > 0 {
		value, _ := template.Parts[0].Value(nil)
		if text, _ := expr.AsString(value); strings.HasPrefix(text, "../") && strings.Trim(text, "./") != "" {
			return siteProviderPath
		} else if strings.HasPrefix(text, "/") && len(template.Parts) == 1 {
			return siteFileRead
		}
	}
	return siteReference
}

func refersTo(e hclsyntax.Expression, root string) bool {
	for _, traversal := range e.Variables() {
		if traversal.RootName() == root {
			return true
		}
	}
	return false
}
