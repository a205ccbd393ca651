package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/taint"
	"terrace/internal/tfplan"
)

// listRemoteStateUses returns the unmarked references to terraform_remote_state in the initialized module and its children.
func (t tool) listRemoteStateUses() []taint.RemoteStateUse {
	var uses []taint.RemoteStateUse
	for _, file := range t.listCodeFiles() {
		uses = append(uses, taint.FindRemoteStateUses(t.run.readCodeFile(file))...)
	}
	return uses
}

// readCodeFile returns the content of the file at the absolute path, or nil if it is not a regular file in the checkout.
func (r *run) readCodeFile(path string) []byte {
	name, _ := r.toRepoPath(path)
	return readRegularFile(r.root, name, maxDataBytes)
}

// withRemoteStateInspection calls writePlan, and reports in the run's result whether the module reads a sensitive output of a
// remote state. It also does so after a failed plan, whose errors may quote one.
func (p *planRun) withRemoteStateInspection(ctx context.Context, writePlan func() error) error {
	uses := p.tool.listRemoteStateUses()
	if len(uses) == 0 {
		return writePlan()
	}
	p.server.BufferLog()
	planErr := writePlan()
	// A plan that fails without saving a plan file has not read any data source.
	_, isToolError := errors.AsType[*toolError](planErr)
	if _, err := os.Lstat(p.planFile()); err == nil || !isToolError {
		p.inspectRemoteStates(ctx, uses)
	}
	return planErr
}

// inspectRemoteStates counts any doubt about uses as a secret.
func (p *planRun) inspectRemoteStates(ctx context.Context, uses []taint.RemoteStateUse) {
	planJSON, err := p.tool.runForJSON(ctx, "show", p.planFile())
	var states []tfplan.RemoteState
	if err == nil {
		states, err = tfplan.ParseRemoteStates(planJSON)
	}
	isExposed := err != nil
	if p.spec.Preview != nil {
		// A preview is never applied, so the outputs of a deferred read can occur in it only as old values in the unit's state.
		if lineage, lineageErr := p.tool.readPlannedLineage(ctx); lineageErr == nil && lineage == "" {
			states = slices.DeleteFunc(states, func(state tfplan.RemoteState) bool { return state.Backend == "" })
		}
	}
	for _, state := range states {
		isExposed = p.tool.readsSensitiveOutput(ctx, state, uses) || isExposed
	}
	p.result.Secrets.OutsideInputs = p.result.Secrets.OutsideInputs || isExposed
}

func (t tool) readsSensitiveOutput(ctx context.Context, state tfplan.RemoteState, uses []taint.RemoteStateUse) bool {
	uses = slices.DeleteFunc(slices.Clone(uses), func(use taint.RemoteStateUse) bool { return use.DataSource != state.Name })
	if len(uses) == 0 {
		return false
	}
	outputs, isRead := t.readRemoteState(ctx, state)
	if !isRead {
		return slices.ContainsFunc(uses, func(use taint.RemoteStateUse) bool { return !taint.IsIdentifierName(use.Output) })
	}
	isExposed := false
	for name := range state.Outputs {
		output, exists := outputs[name]
		_, hasDefault := state.Defaults[name]
		isUsed := slices.ContainsFunc(uses, func(use taint.RemoteStateUse) bool { return use.Output == name || use.Output == taint.AnyOutput })
		isExposed = isExposed || isUsed && (output.Sensitive || !exists && !hasDefault)
	}
	return isExposed
}

// readRemoteState reads the outputs of state with their sensitive marks, through an empty module with the same backend.
func (t tool) readRemoteState(ctx context.Context, state tfplan.RemoteState) (outputs tfplan.Outputs, isRead bool) {
	dir, err := os.MkdirTemp(t.run.checkout.Dir, "r")
	if err != nil {
		return nil, false
	}
	defer os.RemoveAll(dir)
	settings := map[string]any{}
	maps.Copy(settings, state.Config)
	maps.DeleteFunc(settings, func(_ string, value any) bool { return value == nil })
	if path, ok := settings["path"].(string); ok && state.Backend == "local" {
		settings["path"] = resolvePath(t.dir, path)
	}
	code, err := json.Marshal(map[string]any{"terraform": map[string]any{"backend": map[string]any{state.Backend: settings}}})
	if state.Backend == "" || err != nil || os.WriteFile(filepath.Join(dir, "main.tf.json"), code, 0o600) != nil {
		return nil, false
	}
	env := t.access.env.removeIf(func(name string) bool { return strings.HasPrefix(name, "TF_CLI_ARGS") || name == "TF_DATA_DIR" })
	env["TF_WORKSPACE"] = cmp.Or(state.Workspace, "default")
	var stdout *dataBuffer
	for _, args := range [][]string{{"init", "-input=false", "-lock=false"}, {"output", "-json"}} {
		stdout = &dataBuffer{limit: maxDataBytes}
		engine := t.run.tools.Engine.Path
		exitCode, err := t.run.exec(ctx, process{
			path: engine, args: append([]string{engine}, args...), dir: dir, access: t.access.withEnv(env).withPaths(nil, dir),
			stdout: stdout, stderr: io.Discard,
		})
		if err != nil || exitCode != 0 {
			return nil, false
		}
	}
	outputs, err = parseOutputs(stdout.data)
	t.run.maskSensitiveOutputs(outputs)
	return outputs, err == nil
}
