package yamlfile

import (
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// Limits on the size of a file.
const (
	MaxBytes = 1 << 20
	MaxDepth = 32
	MaxKeys  = 1000
	// MaxValues counts a value once for each alias that repeats it.
	MaxValues = 500_000
)

// maxDocumentMarkers allows --- and ... around one document, with a margin.
const maxDocumentMarkers = 8

// block is a mapping or a sequence in block (indented) style.
type block struct {
	column, keyCount int
}

// checkTokens enforces the limits before parsing, whose cost is quadratic in the depth, the keys of a mapping and the
// number of documents.
func (d Document) checkTokens(tokens token.Tokens) error {
	var bracketDepth, markerCount int
	openBlocks := []block{{}}
	for _, tok := range tokens {
		switch {
		case tok.Type == token.SequenceStartType || tok.Type == token.MappingStartType:
			bracketDepth++
		case tok.Type == token.SequenceEndType || tok.Type == token.MappingEndType:
			bracketDepth = max(bracketDepth-1, 0)
		case tok.Type == token.DocumentHeaderType || tok.Type == token.DocumentEndType:
			markerCount++
		case bracketDepth == 0 && opensBlock(tok):
			openBlocks = enterBlock(openBlocks, tok)
		}
		switch line := tok.Position.Line; {
		case tok.Type == token.TagType && !strings.HasPrefix(tok.Value, "!!"):
			return d.newError(line, "YAML parses a value that starts with ! as a tag; put it in quotes")
		case bracketDepth+len(openBlocks)-1 > MaxDepth:
			return d.newError(line, fmt.Sprintf("values are nested more than %d deep", MaxDepth))
		case openBlocks[len(openBlocks)-1].keyCount > MaxKeys:
			return d.newError(line, fmt.Sprintf("a mapping has more than %d keys", MaxKeys))
		case markerCount > maxDocumentMarkers:
			return d.newError(line, "the file contains several documents; only one is allowed")
		}
	}
	return nil
}

// enterBlock closes the blocks that are indented further than tok, and counts tok in its enclosing block.
func enterBlock(openBlocks []block, tok *token.Token) []block {
	for len(openBlocks) > 1 && openBlocks[len(openBlocks)-1].column > tok.Position.Column {
		openBlocks = openBlocks[:len(openBlocks)-1]
	}
	if openBlocks[len(openBlocks)-1].column < tok.Position.Column {
		openBlocks = append(openBlocks, block{column: tok.Position.Column})
	}
	if tok.Type != token.SequenceEntryType {
		openBlocks[len(openBlocks)-1].keyCount++
	}
	return openBlocks
}

func opensBlock(tok *token.Token) bool {
	return tok.Type == token.SequenceEntryType || tok.Type == token.MappingKeyType || tok.NextType() == token.MappingValueType
}

func (d Document) checkExpansion() error {
	counter := &valueCounter{anchorSizes: map[string]int{}}
	ast.Walk(counter, d.body)
	switch {
	case counter.undefinedAlias != nil:
		return d.newError(getLine(counter.undefinedAlias),
			fmt.Sprintf("%s refers to an undefined anchor; if it is a glob, put it in quotes", counter.undefinedAlias))
	case counter.valueCount > MaxValues:
		return d.newError(0, fmt.Sprintf("the file contains more than %d values with its aliases expanded", MaxValues))
	}
	return nil
}

// valueCounter counts the values of a document with its aliases expanded.
type valueCounter struct {
	valueCount     int
	anchorSizes    map[string]int
	undefinedAlias *ast.AliasNode
}

func (c *valueCounter) Visit(node ast.Node) ast.Visitor {
	if node == nil || c.valueCount > MaxValues || c.undefinedAlias != nil {
		return nil
	}
	c.valueCount++
	switch node := node.(type) {
	case *ast.AnchorNode:
		startCount, name := c.valueCount, node.Name.GetToken().Value
		delete(c.anchorSizes, name)
		ast.Walk(c, node.Value)
		c.anchorSizes[name] = c.valueCount - startCount
		return nil
	case *ast.AliasNode:
		size, ok := c.anchorSizes[node.Value.GetToken().Value]
		if !ok {
			c.undefinedAlias = node
		}
		c.valueCount += size
	}
	return c
}
