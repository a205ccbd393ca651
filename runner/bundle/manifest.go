// Package bundle packs and unpacks everything that is needed to apply a plan. A bundle is a manifest and
// content-addressed blobs, so that storage can deduplicate them.
package bundle

import (
	"context"
	"io"
	"slices"

	"terrace/internal/unit"
)

// Version is the manifest format version that this build reads and writes.
const Version = 1

// Digest is the hex-encoded SHA-256 of a blob's content.
type Digest string

// Bundle is a manifest and a function that opens its blobs.
type Bundle struct {
	Manifest Manifest                                             `json:"manifest"`
	Open     func(context.Context, Digest) (io.ReadCloser, error) `json:"-"`
}

// Manifest lists a bundle's content. It is stored as JSON.
type Manifest struct {
	Version int `json:"version"`
	// Tools are the versions that created the plan. Only one of OpenTofu and Terraform is set.
	Tools unit.Versions `json:"tools"`
	// Checkout is the directory in which the plan was created. Plans contain absolute paths.
	Checkout string `json:"checkout"`
	Plan     Digest `json:"plan"`
	// Lock is the full lock file. It is set if the plan file's copy has no checksums.
	Lock Digest `json:"lock,omitempty"`
	// JSON is the plan as `show -json` prints it. An empty plan may have none.
	JSON  Digest `json:"json,omitempty"`
	Files []File `json:"files,omitempty"`
}

// File is a file, directory or symbolic link that was written during planning.
type File struct {
	// Path is relative to the checkout root, with forward slashes.
	Path string `json:"path"`
	// Digest is set for a file, Link for a symbolic link, and neither for a directory.
	Digest       Digest `json:"digest,omitempty"`
	Link         string `json:"link,omitempty"`
	IsExecutable bool   `json:"executable,omitempty"`
	// IsPinned marks a file that is unpacked again immediately before the apply, because Terragrunt may have overwritten
	// it.
	IsPinned bool `json:"pinned,omitempty"`
}

// ListDigests returns the digests of the bundle's blobs, sorted and deduplicated.
func (m Manifest) ListDigests() []Digest {
	digests := []Digest{m.Plan, m.JSON, m.Lock}
	for _, file := range m.Files {
		digests = append(digests, file.Digest)
	}
	digests = slices.DeleteFunc(digests, func(digest Digest) bool { return digest == "" })
	slices.Sort(digests)
	return slices.Compact(digests)
}
