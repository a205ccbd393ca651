package yamlfile

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
)

// Position identifies a value in a document, for error reporting.
type Position struct {
	doc     *Document
	parent  *Position
	segment string
}

// Root returns the position of the whole document.
func (d Document) Root() Position { return Position{doc: &d} }

// Key returns the position of the value of key in the mapping at p.
func (p Position) Key(key string) Position { return Position{p.doc, &p, "." + key} }

// Index returns the position of item i in the list at p.
func (p Position) Index(i int) Position { return Position{p.doc, &p, "[" + strconv.Itoa(i) + "]"} }

// Errorf returns an *Error with the line and key path of p.
func (p Position) Errorf(format string, args ...any) error {
	return p.doc.newError(p.Line(), strings.TrimPrefix(p.formatPath(), ".")+": "+fmt.Sprintf(format, args...))
}

func (p Position) formatPath() string {
	if p.parent == nil {
		return ""
	}
	return p.parent.formatPath() + p.segment
}

// Text returns the source text of the scalar at p, or "" if it is missing or comes from a merge key.
func (p Position) Text() string {
	if node := p.findNode(); node != nil {
		return node.GetToken().Value
	}
	return ""
}

// Line returns the line of the value at p, or that of the enclosing value if it is missing or comes from an alias.
func (p Position) Line() int {
	if p.parent == nil {
		return 0
	}
	if node := p.findNode(); node != nil {
		return getLine(node)
	}
	return p.parent.Line()
}

func (p Position) findNode() ast.Node {
	path, err := yaml.PathString("$" + p.formatPath())
	if err != nil || p.doc.body == nil {
		return nil
	}
	node, _ := path.FilterNode(p.doc.body) // Every error means that the node was not found.
	return node
}

// CheckEach calls check for each item of the list at pos, and returns the first error.
func CheckEach[T any](pos Position, items []T, check func(item *T, pos Position) error) error {
	for i := range items {
		if err := check(&items[i], pos.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// FirstError returns the first non-nil error in errs.
func FirstError(errs ...error) error {
	return cmp.Or(errs...)
}

func describeType(expectedType reflect.Type) string {
	switch kind := expectedType.Kind(); {
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.String:
		return "a string"
	case expectedType.ConvertibleTo(reflect.TypeFor[int]()):
		return "an integer"
	default:
		return "a value of another type"
	}
}
