package preview

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
)

var (
	locationPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^  on (.+?) line (\d+)[,:]`) })
	snippetPattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^( *(\d+): ).*$`) })
	// typeErrorPattern matches the errors that result from a placeholder string in place of a key or of another type.
	typeErrorPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(Incorrect attribute value type|Invalid index|Iteration over non-iterable value)`)
	})
	// staticErrorPattern matches the summaries of the errors that do not depend on any value.
	staticErrorPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(Reference to undeclared|Unsupported argument|Unsupported block type|Missing required argument|` +
			`Call to unknown function|Not enough function arguments|Too many function arguments|Invalid resource type|Invalid data source|` +
			`Invalid reference|No value for required variable|Unknown variable|Duplicate \w+ (\S+ )?(declaration|definition|configuration)|` +
			`Cycle|Invalid expression|Argument or block definition required|Unclosed configuration block|Missing newline|Invalid character|` +
			`Unterminated template string|Invalid multi-line string|Missing item separator|Unreadable module directory|Module not found)`)
	})
)

// HasStaticError reports whether output, which may start with a summary, has an error that no input's value affects.
func HasStaticError(output string) bool {
	return slices.ContainsFunc(strings.Split(output, "\nError: "), func(text string) bool { return diagnostic{text: text}.isStatic() })
}

// diagnostic is one error of OpenTofu or Terraform.
type diagnostic struct {
	// text starts with the summary.
	text string
	// file is nil if the error has no location in the module.
	file *sourceFile
	line int
}

func (d diagnostic) isFromProvider() bool { return strings.Contains(d.text, "\n  with ") }

func (d diagnostic) isStatic() bool {
	return staticErrorPattern().MatchString(d.text) && !d.isFromProvider()
}

func (d diagnostic) hasSameLocation(other diagnostic) bool {
	return other.file == d.file && other.line == d.line
}

func (m *Module) parseDiagnostics(stderr string) []diagnostic {
	var diagnostics []diagnostic
	for _, text := range strings.Split("\n"+stderr, "\nError: ")[1:] {
		d := diagnostic{text: text}
		if match := locationPattern().FindStringSubmatch(text); match != nil {
			d.file = m.files[path.Join(m.options.Dir, match[1])]
			d.line, _ = strconv.Atoi(match[2])
		}
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// findSites returns the attribute that d refers to, or all attributes of its block if it refers to none.
func (m *Module) findSites(d diagnostic) []site {
	containsLine := func(r hcl.Range) bool { return r.Start.Line <= d.line && d.line <= r.End.Line }
	var blockSites, lineSites []site
	for _, def := range m.definitions {
		if def.file != d.file || !containsLine(def.block.Range()) {
			continue
		}
		for _, a := range def.attributes {
			if blockSites = append(blockSites, site{m, def, a}); containsLine(a.Range()) {
				lineSites = append(lineSites, site{m, def, a})
			}
		}
	}
	if len(lineSites) > 0 {
		return lineSites
	}
	return blockSites
}

// RejectPlaceholders makes the next Rewrite pass unknown values to the arguments that the errors in stderr refer to, or to
// all arguments if isFinal is true. It reports whether another plan may succeed.
func (m *Module) RejectPlaceholders(stderr string, isFinal bool) bool {
	wasStrict, hasNewSite, hasRejection := m.isStrict, false, false
	for _, d := range m.parseDiagnostics(stderr) {
		if !d.isFromProvider() && !typeErrorPattern().MatchString(d.text) {
			continue
		}
		hasRejection = true
		for _, s := range m.findSites(d) {
			if !m.isRejected[s.attribute.Attribute] && m.dependsOn(m.isPending, s.definition, s.attribute.Expr) {
				m.isRejected[s.attribute.Attribute], hasNewSite = true, true
			}
		}
	}
	m.isStrict = wasStrict || hasRejection && (isFinal || !hasNewSite)
	return hasRejection && !wasStrict
}

// FindIndependentError returns the text of the first error in stderr that neither a pending value nor an unapplied
// upstream can explain, or "". validateStderr is the output of `validate`, which reads no input. It may be empty.
func (m *Module) FindIndependentError(stderr, validateStderr string) string {
	validateErrors := m.parseDiagnostics(validateStderr)
	for _, d := range m.parseDiagnostics(stderr) {
		failsValidation := d.file != nil && !m.pattern.Match(d.file.content) && slices.ContainsFunc(validateErrors, d.hasSameLocation)
		if failsValidation || d.isStatic() || m.isIndependent(d) {
			return "Error: " + d.text
		}
	}
	return ""
}

func (m *Module) isIndependent(d diagnostic) bool {
	if m.isIncomplete || d.file == nil || m.pattern.MatchString(d.text) {
		return false
	}
	if d.isFromProvider() && slices.ContainsFunc(m.definitions, func(def *definition) bool {
		return def.block.Type == "provider" && m.isUncertain[def.symbol]
	}) {
		return false
	}
	sites := m.findSites(d)
	return len(sites) > 0 && !slices.ContainsFunc(sites, func(s site) bool {
		switch s.definition.block.Type {
		case "provider":
			// It may connect to something that an upstream creates.
			return true
		case "variable":
			return m.isUncertain[s.definition.symbol]
		default:
			// A provider may blame one argument for a conflict with another, or look up what an upstream creates.
			return d.isFromProvider() && (m.isUncertain[s.definition.symbol] || s.definition.block.DefRange().Start.Line == d.line) ||
				m.dependsOn(m.isUncertain, s.definition, s.attribute.Expr)
		}
	})
}

// RestoreErrors returns stderr without the rewritten code that its errors quote. originalStderr is the output of a plan
// of the original code, whose error at the same line replaces one that describes a generated expression.
func (m *Module) RestoreErrors(stderr, originalStderr string) string {
	originalErrors := m.parseDiagnostics(originalStderr)
	for _, d := range m.parseDiagnostics(stderr) {
		if d.file == nil || len(d.file.edits) == 0 {
			continue
		}
		text := d.restoreSnippet()
		if i := slices.IndexFunc(originalErrors, d.hasSameLocation); i >= 0 && strings.Contains(text, `function "try"`) {
			text = originalErrors[i].text
		}
		stderr = strings.Replace(stderr, d.text, text, 1)
	}
	return stderr
}

func (d diagnostic) restoreSnippet() string {
	lines := bytes.Split(d.file.content, []byte("\n"))
	return snippetPattern().ReplaceAllStringFunc(d.text, func(snippet string) string {
		match := snippetPattern().FindStringSubmatch(snippet)
		if number, err := strconv.Atoi(match[2]); err == nil && number >= 1 && number <= len(lines) {
			return match[1] + string(lines[number-1])
		}
		return snippet
	})
}
