package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"terrace/runner/internal/cliflags"
)

// detectStateRewrite turns an empty plan into one that rewrites the state, if that is stored with outdated settings.
func (p *planRun) detectStateRewrite(ctx context.Context) (err error) {
	if !p.plan.IsEmpty || p.spec.Destroy || p.lineage == "" {
		return nil
	}
	if p.plan.RewritesState = p.spec.RewriteState; !p.plan.RewritesState {
		p.plan.RewritesState, err = p.tool.isStateReadWithFallback(ctx)
	}
	if p.plan.RewritesState {
		p.plan.IsEmpty, p.text = false, ""
	}
	return err
}

// rewriteState writes the state again with the current encryption and backend settings. The apply of an empty plan does
// not, and neither does a push unless the serial differs. applyArgs provide the flags for the state lock.
func (t tool) rewriteState(ctx context.Context, applyArgs []string) (err error) {
	state, content, err := t.pullState(ctx)
	if err != nil || content == nil {
		return err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(content, &fields); err != nil {
		return fmt.Errorf("decode the state: %w", err)
	}
	fields["serial"] = fmt.Append(nil, state.Serial+1)
	if content, err = json.Marshal(fields); err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	const fileName = "rewritten.tfstate"
	planDir, err := os.OpenRoot(filepath.Dir(t.run.planFile()))
	if err != nil {
		return err
	}
	defer planDir.Close()
	if err := planDir.WriteFile(fileName, content, 0o600); err != nil {
		return err
	}
	command := appendFlags([]string{"state", "push"}, cliflags.Select(applyArgs, "lock-timeout")...)
	return errors.Join(t.runQuery(ctx, &dataBuffer{}, command, filepath.Join(planDir.Name(), fileName)), planDir.Remove(fileName))
}
