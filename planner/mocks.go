package planner

import (
	"crypto/sha256"
	"encoding/json"

	"terrace/internal/unit"
	"terrace/planner/internal/treefs"
)

// inheritMocks adds the mocks that the upstream of dependency declares in its `outputs` block.
func (inv *Inventory) inheritMocks(n *node, dependency unit.Dependency) unit.Dependency {
	upstream := inv.findUnit(dependency.ID)
	// An edge with no label only approximates a block that the run reports, and that block inherits the mocks.
	if upstream == nil || dependency.Name == "" || dependency.Disabled {
		return dependency
	}
	if dependency.SkipOutputs && len(upstream.Spec.DeclaredMocks.Values) > 0 {
		// The mock values are inputs of n, and they can change while the real outputs do not.
		for _, read := range upstream.Trace.Reads {
			read.Chain = string(upstream.id)
			n.configuredReads = append(n.configuredReads, read)
		}
	}
	hasUnknownSyntax := len(dependency.UnknownSyntax)+len(n.Spec.UnknownSyntax)+len(upstream.Spec.UnknownSyntax) > 0
	if dependency.SkipOutputs && (hasUnknownSyntax || upstream.Spec.HasUnreadFiles) {
		// Every value that n reads is a mock, including those whose declaration the planner cannot see.
		dependency.MocksUnresolved = true
	}
	return dependency.InheritMocks(upstream.Spec.DeclaredMocks)
}

// digestUpstreamMocks extends digest with the declared mocks and unknown syntax of the upstreams of n, which
// decide whether a plan of n is blocked. It returns digest unchanged if the upstreams have neither.
func (inv *Inventory) digestUpstreamMocks(n *node, digest treefs.Digest) treefs.Digest {
	for _, dependency := range n.dependencies {
		upstream := inv.findUnit(dependency.ID)
		if upstream == nil || !dependency.RequestsOutputs() || upstream.Spec.DeclaredMocks.IsZero() && len(upstream.Spec.UnknownSyntax) == 0 {
			continue
		}
		encoded, _ := json.Marshal([]any{digest, upstream.Spec.DeclaredMocks, upstream.Spec.UnknownSyntax})
		digest = sha256.Sum256(encoded)
	}
	return digest
}
