package execution

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"

	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// Coordinator executes plans and applies. It is safe for concurrent use.
type Coordinator struct {
	executor     Executor
	key          tfplan.HashKey
	readArtifact ArtifactReader
	outputCache  *lru.Cache[outputCacheKey, *outputCacheEntry]
}

// ArtifactReader returns the PlanResult.Artifact of an earlier run.
type ArtifactReader func(context.Context, rollout.RunID) ([]byte, error)

// NewCoordinator returns a Coordinator that computes digests with key.
func NewCoordinator(executor Executor, key tfplan.HashKey, readArtifact ArtifactReader) (*Coordinator, error) {
	outputCache, err := lru.New[outputCacheKey, *outputCacheEntry](outputCacheSize)
	if err != nil {
		return nil, fmt.Errorf("create the output cache: %w", err)
	}
	return &Coordinator{executor: executor, key: key, readArtifact: readArtifact, outputCache: outputCache}, nil
}

// inspectState returns the Lineage and HasResources of the state of the unit spec in the task's commit.
func (c *Coordinator) inspectState(ctx context.Context, task Task, spec unit.Spec) (runner.Result, error) {
	result, err := c.executor.Execute(ctx, task.buildRunSpec(runner.LineageRun, spec), task.Server)
	defer result.Close() //nolint:staticcheck // Execute returns a valid result with an error too.
	return result, err
}
