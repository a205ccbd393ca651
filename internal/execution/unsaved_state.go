package execution

import (
	"context"
	"regexp"
	"slices"

	"terrace/internal/command"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/runner"
)

// creationLine matches the lines in which OpenTofu and Terraform report the start and the end of a resource's creation.
var creationLine = regexp.MustCompile(`(?m)^(\S.*?): (Creating\.\.\.$|Creation complete after )`)

// parseCreations returns the addresses of the resources whose creation log shows as complete, and as only started.
func parseCreations(log []byte) (created, started []string) {
	isComplete := map[string]bool{}
	for _, match := range creationLine.FindAllSubmatch(log, -1) {
		isComplete[string(match[1])] = string(match[2]) != "Creating..."
	}
	for address, complete := range isComplete {
		if complete {
			created = append(created, address)
		} else {
			started = append(started, address)
		}
	}
	slices.Sort(created)
	slices.Sort(started)
	return created, started
}

// ReadCreations returns the addresses of the resources whose creation the log of run shows as complete, and as only
// started.
func (d *Dispatcher) ReadCreations(ctx context.Context, run rollout.RunID) (created, started []string, err error) {
	log, _, err := d.Store.Logs.Read(ctx, run, 0)
	created, started = parseCreations(log)
	return created, started, err
}

// loadRecovery returns the input of a `state restore` or `state discard` run, or the zero value for any other run.
func (r *runAttempt) loadRecovery(ctx context.Context, request rollout.RunRequest) (recovery runner.Recovery, err error) {
	if !request.Options.Operation.IsRecovery() {
		return recovery, nil
	}
	unsaved, artifacts := request.Options.UnsavedState, r.dispatcher.Store.Artifacts
	recovery.RunID, recovery.HasCopy = int64(unsaved.Run), unsaved.HasCopy
	if request.Options.Operation == command.StateDiscard {
		created, started, err := r.dispatcher.ReadCreations(ctx, unsaved.Run)
		recovery.Addresses = slices.Concat(created, started)
		return recovery, err
	}
	if recovery.State, err = artifacts.LoadErroredState(ctx, unsaved.Run); err != nil {
		return recovery, err
	}
	if recovery.BackendSerial, err = artifacts.GetBackendSerial(ctx, unsaved.Run); err != nil || request.Kind != rollout.ApplyRun {
		return recovery, err
	}
	runOutputs, err := artifacts.LoadRunOutputs(ctx, []rollout.RunID{request.PlanID})
	recovery.Preview = runOutputs[request.PlanID].Text
	return recovery, err
}

// recordUnsavedState blocks the unit of activeRun if r did not save its state, and unblocks it if r is a recovery.
func (r ApplyResult) recordUnsavedState(ctx context.Context, tx *store.Tx, activeRun rollout.Run) error {
	switch options := activeRun.Request.Options; {
	case options.Operation.IsRecovery() && r.Outcome.Status == rollout.PlanApplied:
		return tx.ResolveUnsavedState(ctx, options.UnsavedState)
	case options.Operation == "" && activeRun.ApplyStarted && r.IsStateUnsaved:
		return tx.AddUnsavedState(ctx, activeRun.ID, r.BackendSerial)
	default:
		return nil
	}
}
