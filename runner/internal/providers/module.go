package providers

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// module contains the provider requirements and module calls of one directory.
type module struct {
	// providers is keyed by local name. A provider that is used but not declared has a zero requirement.
	providers map[string]requirement
	// moduleSources maps a module block's name to its source, which is empty if it is not a literal.
	moduleSources map[string]string
	// providerByResource maps a resource address to its provider's local name, which an override file can change.
	providerByResource map[string]string
	// legacyConstraints contains the version arguments of provider blocks.
	legacyConstraints map[string][]string
}

type requirement struct {
	source      string
	constraints []string
}

func readModule(dir string, isOpenTofu bool) module {
	m := module{map[string]requirement{}, map[string]string{}, map[string]string{}, map[string][]string{}}
	for _, name := range listConfigFiles(dir, isOpenTofu) {
		m.readBody(parseFile(filepath.Join(dir, name)))
	}
	for _, name := range m.providerByResource {
		m.providers[name] = m.providers[name] //nolint:staticcheck // Creates the entry if it is missing.
	}
	for name, constraints := range m.legacyConstraints {
		m.providers[name] = requirement{m.providers[name].source, slices.Concat(m.providers[name].constraints, constraints)}
	}
	return m
}

// listConfigFiles returns the configuration files in dir, with override files last. If isOpenTofu is true, x.tofu
// replaces x.tf.
func listConfigFiles(dir string, isOpenTofu bool) []string {
	var primaryFiles, overrides []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		nativeName := strings.TrimSuffix(name, ".json")
		stem, extension := strings.TrimSuffix(nativeName, filepath.Ext(nativeName)), filepath.Ext(nativeName)
		switch {
		case strings.HasPrefix(name, "."), extension != ".tf" && (extension != ".tofu" || !isOpenTofu):
		case isOpenTofu && extension == ".tf" && len(filterExistingPaths(filepath.Join(dir, stem+".tofu"+name[len(nativeName):]))) > 0:
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, name)
		default:
			primaryFiles = append(primaryFiles, name)
		}
	}
	return append(primaryFiles, overrides...)
}

func (m module) readBody(body hcl.Body) {
	for _, block := range findBlocks(body, "terraform") {
		for _, requirementsBlock := range findBlocks(block.Body, "required_providers") {
			attributes, _ := requirementsBlock.Body.JustAttributes()
			for name, attribute := range attributes {
				m.providers[name] = readRequirement(attribute.Expr)
			}
		}
	}
	for _, block := range findBlocks(body, "provider", "name") {
		name := block.Labels[0]
		m.legacyConstraints[name] = append(m.legacyConstraints[name], wrapNonEmpty(evalLiteral(findAttribute(block.Body, "version")))...)
	}
	for _, block := range findBlocks(body, "module", "name") {
		if source := findAttribute(block.Body, "source"); source != nil {
			m.moduleSources[block.Labels[0]] = evalLiteral(source)
		}
	}
	resourceBlocks := slices.Concat(findBlocks(body, "resource", "type", "name"), findBlocks(body, "data", "type", "name"),
		findBlocks(body, "ephemeral", "type", "name"), findBlocks(body, "action", "type", "name"))
	for _, check := range findBlocks(body, "check", "name") {
		resourceBlocks = append(resourceBlocks, findBlocks(check.Body, "data", "type", "name")...)
	}
	for _, block := range resourceBlocks {
		key := block.Type + "." + strings.Join(block.Labels, ".")
		if name := getRootName(findAttribute(block.Body, "provider")); name != "" {
			m.providerByResource[key] = name
		} else if m.providerByResource[key] == "" {
			m.providerByResource[key], _, _ = strings.Cut(block.Labels[0], "_")
		}
	}
}

func readRequirement(expr hcl.Expression) requirement {
	// The object cannot be evaluated as a whole, because configuration_aliases contains references.
	pairs, diagnostics := hcl.ExprMap(expr)
	if diagnostics.HasErrors() {
		return requirement{constraints: wrapNonEmpty(evalLiteral(expr))}
	}
	var result requirement
	for _, pair := range pairs {
		switch evalLiteral(pair.Key) {
		case "source":
			result.source = evalLiteral(pair.Value)
		case "version":
			result.constraints = wrapNonEmpty(evalLiteral(pair.Value))
		}
	}
	return result
}

// listTestModuleSources returns the sources of the modules that the test files in dir run.
func listTestModuleSources(dir string) []string {
	var sources []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.Contains(entry.Name(), ".tftest.") && !strings.Contains(entry.Name(), ".tofutest.") {
			continue
		}
		for _, run := range findBlocks(parseFile(filepath.Join(dir, entry.Name())), "run", "name") {
			for _, block := range findBlocks(run.Body, "module") {
				sources = append(sources, evalLiteral(findAttribute(block.Body, "source")))
			}
		}
	}
	return sources
}

func parseFile(path string) hcl.Body {
	content, err := os.ReadFile(path)
	if err != nil {
		return hcl.EmptyBody()
	}
	if strings.HasSuffix(path, ".json") {
		file, _ := hcljson.Parse(bytes.TrimPrefix(content, []byte("\uFEFF")), path)
		return file.Body
	}
	file, _ := hclsyntax.ParseConfig(content, path, hcl.InitialPos)
	return file.Body
}

func findBlocks(body hcl.Body, blockType string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType, LabelNames: labels}}})
	return content.Blocks
}

func findAttribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attr, ok := content.Attributes[name]; ok {
		return attr.Expr
	}
	return nil
}

// evalLiteral returns the string value of expr, or "" if expr is nil or needs an evaluation context.
func evalLiteral(expr hcl.Expression) string {
	if expr == nil {
		return ""
	}
	value, diagnostics := expr.Value(nil)
	if diagnostics.HasErrors() {
		return ""
	}
	value, err := convert.Convert(value, cty.String)
	if err != nil || !value.IsKnown() || value.IsNull() {
		return ""
	}
	return value.AsString()
}

// getRootName returns "aws" for aws, aws.east, "aws.east" and aws.by_region[each.key].
func getRootName(expr hcl.Expression) string {
	text := evalLiteral(expr)
	if end := strings.IndexAny(text, ".["); end >= 0 {
		return text[:end]
	}
	if text == "" && expr != nil && len(expr.Variables()) > 0 {
		return expr.Variables()[0].RootName()
	}
	return text
}

func wrapNonEmpty(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []string{text}
}
