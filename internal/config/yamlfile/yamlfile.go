// Package yamlfile decodes user-written YAML files. It rejects input that is expensive to parse, and reports errors
// with line numbers.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"terrace/internal/unit"
)

// Error is a syntax or validation error in a file.
type Error struct {
	unit.Problem
}

func (e *Error) Error() string { return e.String() }

// Document is a parsed file.
type Document struct {
	name string
	body ast.Node
}

// Parse parses the single document in data. Its errors, and those of the Document's methods, are of type *Error.
func Parse(name string, data []byte) (doc Document, err error) {
	doc.name = name
	defer doc.recoverPanic(&err)
	if len(data) > MaxBytes {
		return doc, doc.newError(0, fmt.Sprintf("the file is larger than %d KiB", MaxBytes>>10))
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return doc, doc.newError(0, "the file is not UTF-8 text; save it as UTF-8")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\uFEFF"))
	tokens := lexer.Tokenize(text + "\n") // The lexer drops a tag at the end of the input.
	if err := doc.checkTokens(tokens); err != nil {
		return doc, err
	}
	preserveNumericStrings(tokens)
	file, err := parser.Parse(tokens, 0)
	if err != nil {
		if prefix, _, found := strings.Cut(text, "\u00A0"); found {
			return doc, doc.newError(strings.Count(prefix, "\n")+1, "the file does not parse, and this line has a no-break space; use a plain space")
		}
		return doc, doc.convertError(err)
	}
	for _, docNode := range file.Docs {
		if docNode.Body == nil || docNode.Body.Type() == ast.DirectiveType {
			continue
		}
		if doc.body != nil {
			return doc, doc.newError(getLine(docNode.Body), "a second document starts here; only one is allowed")
		}
		doc.body = docNode.Body
	}
	if err := doc.checkExpansion(); err != nil {
		return doc, err
	}
	ast.Walk(mergeKeySorter{}, doc.body)
	return doc, nil
}

// mergeKeySorter moves each << key to the start of its mapping. In YAML a merged key never overrides an explicit key,
// but the decoder keeps the last one.
type mergeKeySorter struct{}

func (m mergeKeySorter) Visit(node ast.Node) ast.Visitor {
	if mapping, ok := node.(*ast.MappingNode); ok {
		entries := mapping.Values
		if i := slices.IndexFunc(entries, func(entry *ast.MappingValueNode) bool { return entry.Key.IsMergeKey() }); i > 0 {
			mapping.Values = slices.Concat(entries[i:i+1], entries[:i], entries[i+1:])
		}
	}
	return m
}

// preserveNumericStrings retypes numeric tokens other than decimal integers as strings. Otherwise the directory 1.10
// would decode as "1.1", and the account ID 012345670123 as octal.
func preserveNumericStrings(tokens token.Tokens) {
	for _, tok := range tokens {
		_, err := strconv.Atoi(tok.Value)
		isDecimalInteger := err == nil && tok.Type == token.IntegerType && !strings.HasPrefix(tok.Value, "0") || tok.Value == "0"
		if !isDecimalInteger && token.ToNumber(tok.Value) != nil && tok.Indicator == token.NotIndicator && tok.Type != token.InvalidType {
			tok.Type = token.StringType
		}
	}
}

// Decode decodes the document into the pointer target, and rejects unknown keys.
func (d Document) Decode(target any) error { return d.decode(target, yaml.Strict()) }

// DecodeKnownKeys is like Decode but ignores unknown keys. It is for the files of other programs.
func (d Document) DecodeKnownKeys(target any) error { return d.decode(target) }

func (d Document) decode(target any, options ...yaml.DecodeOption) (err error) {
	defer d.recoverPanic(&err)
	if d.body == nil || d.body.Type() == ast.NullType {
		return nil
	}
	// The parser has rejected duplicate keys. The remaining duplicates override a merged key.
	if err := yaml.NodeToValue(d.body, target, append(options, yaml.AllowDuplicateMapKey())...); err != nil {
		return d.convertError(err)
	}
	return nil
}

// recoverPanic converts a panic to *err, so that a file in a pull request cannot crash the server. The YAML library
// panics on some input, such as a tag instead of a list.
func (d Document) recoverPanic(err *error) {
	if recover() != nil {
		*err = d.newError(0, "the file cannot be read as YAML; look for a value that starts with ! or &, and put it in quotes")
	}
}

func (d Document) convertError(err error) error {
	yamlErr, ok := errors.AsType[yaml.Error](err)
	if !ok || yamlErr.GetToken() == nil {
		return d.newError(0, err.Error())
	}
	cause := yamlErr.GetMessage()
	if tok := yamlErr.GetToken(); tok.Type == token.InvalidType && strings.TrimSpace(tok.Value) == "" && strings.Contains(tok.Origin, "\t") {
		cause = "this line is indented with a tab, which YAML forbids; use spaces"
	}
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		cause = "expected " + describeType(typeErr.DstType)
	}
	return d.newError(yamlErr.GetToken().Position.Line, cause)
}

func (d Document) newError(line int, cause string) error {
	return &Error{unit.Problem{File: d.name, Line: line, Cause: cause}}
}

func getLine(node ast.Node) int { return node.GetToken().Position.Line }
