package execution

import (
	"context"
	"encoding/json"
	"fmt"

	"terrace/internal/outputs"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/runner/bundle"
)

// planArtifact is the data of a plan that later runs need. It contains secrets.
type planArtifact struct {
	JSON     json.RawMessage           `json:"json,omitempty"`
	Inputs   []outputs.ResolvedOutputs `json:"fed,omitempty"`
	Secrets  []string                  `json:"secrets,omitempty"`
	Record   outputs.Record            `json:"record,omitzero"`
	Manifest bundle.Manifest           `json:"manifest,omitzero"`
}

func (c *Coordinator) loadArtifact(ctx context.Context, id rollout.RunID) (planArtifact, error) {
	var artifact planArtifact
	encoded, err := c.readArtifact(ctx, id)
	if err != nil {
		return artifact, err
	}
	if err := json.Unmarshal(encoded, &artifact); err != nil {
		return artifact, fmt.Errorf("decode the artifact of plan %d: %w", id, err)
	}
	return artifact, nil
}

func parsePlan(showJSON []byte) (*tfplan.Plan, error) {
	if len(showJSON) == 0 {
		return nil, nil
	}
	return tfplan.Parse(showJSON)
}
