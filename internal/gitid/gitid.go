// Package gitid defines Git identifiers for packages that do not run git.
package gitid

// Commit is a full commit ID.
type Commit string

// Short returns the first 7 characters of the ID.
func (c Commit) Short() string {
	const length = 7
	return string(c[:min(len(c), length)])
}
