// Package protocol defines the messages between a run and the provider cache.
package protocol

import "context"

// Request lists the providers that a run requires. It is sent as JSON, and the server treats it as untrusted.
type Request struct {
	Requirements []Requirement `json:"needs"`
}

// Requirement is one provider that a unit requires.
type Requirement struct {
	// Source is the full address, such as registry.opentofu.org/hashicorp/aws.
	Source string `json:"source"`
	// LockedVersion is the version in the lock file. If it is empty, the newest version that meets Constraints is
	// selected.
	LockedVersion string   `json:"locked,omitempty"`
	Constraints   []string `json:"constraints,omitempty"`
}

// Response has a package or an error for each requirement of a Request. It is sent as JSON.
type Response struct {
	Packages []Package `json:"packages,omitempty"`
	// Errors are human-readable reasons for unmet requirements.
	Errors []string `json:"problems,omitempty"`
	// EmptyDir is an empty filesystem mirror.
	EmptyDir string `json:"emptyDir,omitempty"`
	// IsUncached means that OpenTofu or Terraform must install the providers, because the cache cannot read or
	// authenticate to a source.
	IsUncached bool `json:"uncached,omitempty"`
}

// Package is one provider version in the cache.
type Package struct {
	Source  string `json:"source"`
	Version string `json:"version"`
	// Dir is an unpacked filesystem mirror that contains only this package.
	Dir string `json:"dir"`
	// ZipHash (zh:) and ContentHash (h1:) are empty for a package from an unpacked mirror.
	ZipHash     string `json:"zipHash,omitempty"`
	ContentHash string `json:"contentHash,omitempty"`
}

// FetchFunc sends a Request to the cache and returns its Response.
type FetchFunc func(context.Context, Request) (Response, error)
