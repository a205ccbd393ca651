// Package unit defines the types that all other packages share: a unit's ID and directory, its statically known spec,
// and the dependency graph.
package unit

import (
	"path"
	"strings"
)

// ID identifies a unit in its repository. It is the key of locks, plans and the dependency graph, and is not a path:
// use [Spec.Dir] to locate a unit's files.
type ID string

// DefaultDir returns the directory whose default ID is id. It is for callers that have no [Spec].
func (id ID) DefaultDir() Dir { return Dir(id) }

// Dir is a directory relative to the repository root: clean, with forward slashes, and "." for the root itself.
type Dir string

// CleanDir normalizes the user-supplied directory dir.
func CleanDir(dir string) Dir {
	return Dir(path.Clean(strings.TrimLeft(dir, "/")))
}

// DefaultID returns the ID of the only unit in d.
func (d Dir) DefaultID() ID { return ID(d) }
