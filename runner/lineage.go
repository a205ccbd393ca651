package runner

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// In a state file, the lineage precedes the outputs and resources.
const stateHeaderSize = 4 << 10

func (r *run) readLineage(ctx context.Context) error {
	// A lineage does not depend on the checkout's path, so a temporary path leaves the unit's own to its plans and applies.
	r.spec.Repository = rand.Text()
	return r.runInspection(ctx, func(ctx context.Context, t tool, _ []string) error {
		state, _, err := t.pullState(ctx)
		r.result.Lineage = state.Lineage
		r.result.HasResources = slices.ContainsFunc(state.Resources, func(resource stateResource) bool { return resource.Mode == "managed" })
		return err
	})
}

// errInspectionDone stops Terragrunt before it runs the hooks that expect a plan.
var errInspectionDone = errors.New("inspection done")

// runInspection calls inspect instead of planning. Terragrunt is invoked with `plan`, because that is the command for
// which a unit has its variables and may use its mocks.
func (r *run) runInspection(ctx context.Context, inspect func(context.Context, tool, []string) error) error {
	err := r.withCheckout(ctx, func(ctx context.Context) error {
		if err := r.runHooks(ctx, r.spec.BeforeHooks); err != nil {
			return err
		}
		return r.runTask(ctx, r.newPlanTask(func(ctx context.Context, t tool, args []string) error {
			if err := inspect(ctx, t, args); err != nil {
				return err
			}
			return errInspectionDone
		}))
	})
	if errors.Is(err, errInspectionDone) {
		return nil
	}
	return err
}

func (t tool) readCurrentLineage(ctx context.Context) (string, error) {
	header := &dataBuffer{limit: stateHeaderSize}
	if err := t.runQuery(ctx, header, []string{"state", "pull"}); err != nil {
		return "", err
	}
	if len(bytes.TrimSpace(header.data)) == 0 {
		return "", nil
	}
	return parseLineage(bytes.NewReader(header.data))
}

// readPlannedLineage reads the lineage from the state inside the plan file, or from the backend if the plan is
// encrypted.
func (t tool) readPlannedLineage(ctx context.Context) (string, error) {
	archive, err := zip.OpenReader(t.run.planFile())
	if errors.Is(err, zip.ErrFormat) {
		return t.readCurrentLineage(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("open the plan: %w", err)
	}
	defer archive.Close()
	state, err := archive.Open("tfstate")
	if err != nil {
		return t.readCurrentLineage(ctx)
	}
	defer state.Close()
	return parseLineage(io.LimitReader(state, stateHeaderSize))
}

func parseLineage(state io.Reader) (string, error) {
	for decoder, isLineageNext := json.NewDecoder(state), false; ; {
		token, err := decoder.Token()
		if err != nil {
			return "", &Failure{Summary: "The unit's state has no lineage field."}
		}
		if lineage, ok := token.(string); ok && isLineageNext {
			return lineage, nil
		}
		isLineageNext = token == "lineage"
	}
}
