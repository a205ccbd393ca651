package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"terrace/runner/bundle"
	"terrace/runner/internal/cliflags"
	"terrace/runner/internal/toolchain"
)

// applyRun is the state of a run that applies a stored plan.
type applyRun struct {
	*run
	planBundle bundle.Bundle
	// tool began the apply at startTime, by the file system's clock. Both are zero until then.
	tool      tool
	startTime time.Time
}

func (r *run) applyPlan(ctx context.Context) error {
	manifest := r.spec.Manifest
	switch {
	case r.spec.Unit.ExcludedFromApply:
		return &Failure{Summary: "The unit is excluded from apply."}
	case manifest.Version != bundle.Version:
		return &Failure{Summary: fmt.Sprintf("Unsupported plan bundle version %d (expected %d). Plan again.", manifest.Version, bundle.Version)}
	}
	r.spec.Unit.Versions = manifest.Tools
	manifest.Files = removeInitMarkers(manifest.Files)
	a := &applyRun{run: r, planBundle: bundle.Bundle{Manifest: manifest, Open: r.server.OpenBlob}}
	err := r.withCheckout(ctx, func(ctx context.Context) error { return a.rescueStates(ctx, a.applyInCheckout(ctx)) })
	r.result.Hooks = r.hooks
	if errors.Is(err, bundle.ErrCorrupt) {
		return &Failure{Summary: "The stored plan is corrupt. Plan again.", Detail: err.Error()}
	}
	return err
}

func (a *applyRun) applyInCheckout(ctx context.Context) error {
	if a.planBundle.Manifest.Checkout != a.checkout.Root {
		return &Failure{
			Summary: "The plan was created in another data directory. Use the same TERRACE_DATA_DIR on every replica, and plan again.",
			Detail:  fmt.Sprintf("Checkout of the plan: %s\nCheckout of the apply: %s", a.planBundle.Manifest.Checkout, a.checkout.Root),
		}
	}
	if err := a.unpackBundle(ctx); err != nil {
		return err
	}
	if err := a.runHooks(ctx, a.spec.BeforeHooks); err != nil {
		return err
	}
	err := a.runTask(ctx, task{
		args:    []string{"apply", a.planFile()},
		matches: func(args []string) bool { return parseCommand(args) == "apply" && slices.Contains(args, a.planFile()) },
		execute: a.runApply, isSingleAttempt: true, disableUpgrade: true,
	})
	if err != nil {
		return err
	}
	return a.runHooks(ctx, a.spec.AfterHooks)
}

func (a *applyRun) unpackBundle(ctx context.Context) error {
	manifest := a.planBundle.Manifest
	planDir, err := os.OpenRoot(filepath.Dir(a.planFile()))
	if err != nil {
		return err
	}
	defer planDir.Close()
	planFiles := []bundle.File{{Path: filepath.Base(a.planFile()), Digest: manifest.Plan}}
	if manifest.JSON != "" {
		planFiles = append(planFiles, bundle.File{Path: filepath.Base(a.planJSONFile()), Digest: manifest.JSON})
	}
	if err := a.planBundle.Unpack(ctx, planDir, planFiles); err != nil {
		return err
	}
	return a.planBundle.Unpack(ctx, a.root, manifest.Files)
}

func (a *applyRun) runApply(ctx context.Context, t tool, args []string) error {
	if err := t.checkStateIsPersistent(args); err != nil {
		return err
	}
	if err := a.checkSourceVersion(); err != nil {
		return err
	}
	pinnedFiles := slices.DeleteFunc(slices.Clone(a.planBundle.Manifest.Files), func(file bundle.File) bool { return !file.IsPinned })
	if err := a.planBundle.Unpack(ctx, a.root, pinnedFiles); err != nil {
		return err
	}
	if err := a.restorePlannedLockFile(ctx, t); err != nil {
		return err
	}
	if err := a.restorePlannedVariables(ctx, t); err != nil {
		return err
	}
	erroredState := t.getRepoPath("errored.tfstate")
	if err := a.root.RemoveAll(erroredState); err != nil { // A committed errored.tfstate is not from this apply.
		return err
	}
	if err := a.checkout.ProtectFile(erroredState, a.spec.ID); err != nil {
		return err
	}
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == a.planFile() })
	_, args = cliflags.Extract(args, "var", "var-file")
	if engine := a.tools.Engine; engine.Name == toolchain.OpenTofu && engine.IsAtLeast("1.12") {
		// Without the flag, a destroy fails after it has succeeded if it forgets a resource, as the reviewed plan showed.
		args = appendFlags(args, "-suppress-forget-errors")
	}
	if err := a.beginApply(ctx); err != nil {
		return err
	}

	err := a.runStateChange(ctx, t, appendFlags(args, "-input=false", "-no-color", a.planFile()), erroredState)
	if err != nil {
		return err
	}
	if a.spec.RewriteState {
		if err := t.rewriteState(ctx, args); err != nil {
			return err
		}
	}
	a.result.Apply.IsComplete = true
	t.readAppliedChecks(ctx)
	a.result.Apply.Outputs, err = t.readOutputs(ctx)
	return err
}

// beginApply requests the server's permission to change the state.
func (r *run) beginApply(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.server.BeginApply(ctx); err != nil {
		return fmt.Errorf("not started: %w", err)
	}
	return nil
}

// restorePlannedVariables writes each variable's planned value to the var file that is loaded last. OpenTofu rejects a
// plan if an input differs, as it does when a var file overrode it. The inputs cannot be omitted: ephemeral variables
// are not in the plan, and encryption variables are needed to read it.
func (a *applyRun) restorePlannedVariables(ctx context.Context, t tool) error {
	if a.tools.Engine.Name != toolchain.OpenTofu {
		return nil // Terraform ignores inputs that differ.
	}
	planJSON, err := os.ReadFile(a.planJSONFile())
	if a.planBundle.Manifest.JSON == "" {
		planJSON, err = t.runForJSON(ctx, "show", a.planFile())
	}
	if err != nil {
		return err
	}
	var plan struct {
		Variables map[string]struct {
			Value json.RawMessage `json:"value"`
		} `json:"variables"`
		Configuration struct {
			Root struct {
				Variables map[string]struct {
					Ephemeral bool `json:"ephemeral"`
				} `json:"variables"`
			} `json:"root_module"`
		} `json:"configuration"`
	}
	if err := json.Unmarshal(planJSON, &plan); err != nil {
		return fmt.Errorf("%w: decode the variables of the plan JSON: %w", bundle.ErrCorrupt, err)
	}
	values := map[string]json.RawMessage{}
	for name, variable := range plan.Variables {
		if variable.Value != nil && !plan.Configuration.Root.Variables[name].Ephemeral {
			values[name] = variable.Value
		}
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return fmt.Errorf("encode the planned variables: %w", err)
	}
	return t.writeFile("~terrace.auto.tfvars.json", encoded)
}
