package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Recovery is the unsaved state on which a StateRestore or StateDiscard acts.
type Recovery struct {
	// RunID identifies the apply that did not save its state.
	RunID   int64 `json:"runId"`
	HasCopy bool  `json:"hasCopy,omitempty"`
	// Addresses are the resources that the apply began to create. Only a StateDiscard needs them.
	Addresses []string `json:"addresses,omitempty"`
	// State and BackendSerial are from the apply's ApplyResult. Only a StateRestore needs them.
	State         []byte `json:"state,omitempty"`
	BackendSerial *int64 `json:"backendSerial,omitempty"`
	// Preview is the text of the approved preview. It is empty in a PlanRun, and if the preview was redacted.
	Preview string `json:"preview,omitempty"`
}

// discardState needs no checkout, so that it can unblock a unit whose backend or configuration is broken.
func (r *run) discardState(ctx context.Context) error {
	if r.spec.Kind == ApplyRun {
		return r.beginApply(ctx)
	}
	recovery := r.spec.Recovery
	r.result.Text = fmt.Sprintf("Would unblock the unit without the state of run %d. The backend is not changed.", recovery.RunID)
	if recovery.HasCopy {
		r.result.Text += "\nTerrace has a copy of that state, which `state restore` would write to the backend."
	}
	if len(recovery.Addresses) > 0 {
		r.result.Text += "\n\nThe run began to create these resources. The next apply creates each one again if it is not in the state:\n  " +
			strings.Join(recovery.Addresses, "\n  ")
	}
	return nil
}

func (r *run) restoreState(ctx context.Context) error {
	return r.runInspection(ctx, func(ctx context.Context, t tool, args []string) error {
		err := t.restoreState(ctx, args)
		if toolErr, ok := errors.AsType[*toolError](err); ok && r.spec.Kind == ApplyRun {
			return toolErr.failure // Terragrunt may retry a toolError.
		}
		return err
	})
}

// restoreState describes the restore in a PlanRun, and executes it in an ApplyRun. Both check the backend's current state.
func (t tool) restoreState(ctx context.Context, planArgs []string) error {
	if err := t.checkStateIsPersistent(nil); err != nil {
		return err
	}
	recovery := t.run.spec.Recovery
	unsaved, content, err := t.readUnsavedState(ctx)
	if err != nil {
		return err
	}
	current, _, err := t.pullState(ctx)
	if err != nil {
		return err
	}
	changes := listStateChanges(current, unsaved)
	if len(changes) > 0 {
		if err := checkRestorable(current, unsaved, recovery.BackendSerial); err != nil {
			return err
		}
	}
	if t.run.spec.Kind == PlanRun {
		t.run.result.Text = t.run.masker.sanitize(describeRestore(recovery, current, unsaved, changes))
		return nil
	}
	if len(changes) > 0 && recovery.Preview != "" && !strings.Contains(recovery.Preview, describeBackend(current)) {
		return &Failure{Summary: "The backend's state has changed since the preview, so nothing was restored."}
	}
	if err := t.run.beginApply(ctx); err != nil || len(changes) == 0 {
		return err
	}
	const fileName = "terrace-restored.tfstate"
	if err := t.writeFile(fileName, content); err != nil {
		return err
	}
	push := Operation{Kind: "state push", Args: []string{fileName}}
	if t.run.result.Text, err = t.withoutCLIArgs().runForText(ctx, push.buildArgs(t, planArgs)); err != nil {
		return err
	}
	return t.checkStateIsPersistent(nil) // A symbolic link into the checkout resolves only now that its target exists.
}

// readUnsavedState returns the state of the run's Recovery, decrypted.
func (t tool) readUnsavedState(ctx context.Context) (stateFile, []byte, error) {
	content := t.run.spec.Recovery.State
	state, isState := parseStateFile(content)
	switch {
	case !isState:
		return state, nil, &Failure{Summary: "The stored copy is truncated or contains several states, so it must be restored manually."}
	case state.EncryptedData != nil:
		return t.decryptState(ctx, content)
	default:
		return state, content, nil
	}
}

// checkRestorable fails if writing unsaved over current could lose a change. backendSerial is as in [ApplyResult].
func checkRestorable(current, unsaved stateFile, backendSerial *int64) error {
	var reason string
	switch {
	case len(current.indexObjects()) == 0 && current.Serial <= 1 && current.Lineage != unsaved.Lineage:
		return nil // The backend has no state, or the empty one that some backends create with a workspace.
	case current.Lineage != unsaved.Lineage:
		reason = fmt.Sprintf("the backend's state has lineage %s, and the copy has lineage %s", current.Lineage, unsaved.Lineage)
	case current.Serial >= unsaved.Serial:
		reason = fmt.Sprintf("the backend's state has serial %d, so the copy with serial %d is not newer", current.Serial, unsaved.Serial)
	case backendSerial != nil && current.Serial != *backendSerial:
		// Each failed write increments the copy's serial, so it can exceed that of a later state.
		reason = fmt.Sprintf("the backend's state has changed from serial %d to %d since the apply", *backendSerial, current.Serial)
	default:
		return nil
	}
	return &Failure{Summary: "The state cannot be restored: " + reason + "."}
}

// listStateChanges returns one line for each resource instance and output that differs, without values.
func listStateChanges(before, after stateFile) []string {
	beforeObjects, afterObjects := before.indexObjects(), after.indexObjects()
	addresses := slices.AppendSeq(slices.Collect(maps.Keys(beforeObjects)), maps.Keys(afterObjects))
	slices.Sort(addresses)
	var lines []string
	for _, address := range slices.Compact(addresses) {
		switch beforeObject, afterObject := beforeObjects[address], afterObjects[address]; {
		case beforeObject == nil:
			lines = append(lines, "  + "+address)
		case afterObject == nil:
			lines = append(lines, "  - "+address)
		case !reflect.DeepEqual(beforeObject, afterObject):
			lines = append(lines, "  ~ "+address)
		}
	}
	return lines
}

func describeBackend(current stateFile) string {
	if current.Lineage == "" || current.Serial == 0 {
		return "The backend has no state."
	}
	return fmt.Sprintf("The backend's state has serial %d.", current.Serial)
}

func describeRestore(recovery Recovery, current, unsaved stateFile, changes []string) string {
	if len(changes) == 0 {
		return fmt.Sprintf("The backend already contains the state of run %d. Would only unblock the unit.", recovery.RunID)
	}
	text := fmt.Sprintf("Would write the state of run %d, with serial %d, to the backend. %s\n"+
		"No infrastructure is changed, only the state:\n%s",
		recovery.RunID, unsaved.Serial, describeBackend(current), strings.Join(changes, "\n"))
	if recovery.BackendSerial == nil && len(current.indexObjects()) > 0 {
		text += "\n\nThe backend's serial at the end of that run is unknown. Check that the run made each of these changes: " +
			"any other would undo a later write."
	}
	return text
}
