package runner

import (
	"context"
	"slices"

	"terrace/internal/tfplan"
)

// readAppliedOutputs returns the outputs of the state, with the contract of [OutputReader].
func (t tool) readAppliedOutputs(ctx context.Context) (tfplan.Outputs, error) {
	outputs, err := t.readOutputs(ctx)
	if err != nil || len(outputs) > 0 {
		return outputs, err
	}
	state, _, err := t.pullState(ctx)
	if err != nil {
		return nil, err
	}
	// A destroy also leaves an empty state, but never the first one.
	if len(state.Resources) > 0 || (state.Serial == 1 && t.isFirstStateApplied()) {
		return outputs, nil
	}
	return nil, nil
}

// isFirstStateApplied reports whether only an apply creates a state in the backend. Most backends create an empty one
// during `init`.
func (t tool) isFirstStateApplied() bool {
	backend, err := t.readBackend()
	return err == nil && t.readWorkspace() == defaultWorkspace && slices.Contains([]string{"local", "http", "s3"}, backend.Type)
}
