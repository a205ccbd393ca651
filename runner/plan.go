package runner

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terrace/runner/bundle"
	"terrace/runner/internal/cliflags"
)

// planRun is the state of a run that creates a plan.
type planRun struct {
	*run
	// plan, text and lineage are added to the run's result only if the whole run succeeds.
	plan          PlanResult
	text, lineage string
	// tool created the plan, starting at startTime by the file system's clock.
	tool      tool
	startTime time.Time
}

func (r *run) createPlan(ctx context.Context) error {
	if r.spec.Destroy && r.spec.Unit.PreventDestroy {
		return &Failure{Summary: "The unit sets prevent_destroy, so it cannot be destroyed."}
	}
	spool, err := bundle.NewSpool(r.runner.dataPath(scratchDirName))
	if err != nil {
		return err
	}
	p := &planRun{run: r, plan: PlanResult{spool: spool, Bundle: bundle.Bundle{Open: spool.Open}}}
	err = r.withCheckout(ctx, p.planInCheckout)
	r.result.Hooks = r.hooks
	if errors.Is(err, bundle.ErrTooLarge) {
		err = &Failure{Summary: "The plan cannot be stored: " + bundle.ErrTooLarge.Error() + "."}
	}
	if err != nil {
		spool.Close()
		return err
	}
	p.plan.Secrets, p.plan.Paths = r.masker.listSecrets(), r.masker.paths
	r.result.Plan, r.result.Text, r.result.Lineage = p.plan, p.text, p.lineage
	return nil
}

func (p *planRun) planInCheckout(ctx context.Context) error {
	p.result.Warnings = p.tools.ListVersionWarnings()
	if err := p.runHooks(ctx, p.spec.BeforeHooks); err != nil {
		return err
	}
	planTask := p.newPlanTask(p.runPlan)
	if p.spec.Destroy {
		// Passed to Terragrunt, so that it enforces a prevent_destroy that only it can evaluate.
		planTask.args = append(planTask.args, "-destroy")
	}
	if err := p.withRewrittenConfig(func() error { return p.runTask(ctx, planTask) }); err != nil {
		return classifyFailure(err)
	}
	if p.spec.Preview != nil {
		// The plan file contains the rewritten code.
		p.plan.Bundle.Manifest = bundle.Manifest{}
	} else if err := p.packBundle(ctx); err != nil {
		return err
	}
	return p.runHooks(ctx, p.spec.AfterHooks)
}

// newPlanTask returns a task that invokes `terragrunt plan`, and recognizes the resulting call by its -out flag.
func (r *run) newPlanTask(execute func(context.Context, tool, []string) error) task {
	outFlag := "-out=" + r.planFile()
	return task{
		args:    []string{"plan", outFlag},
		matches: func(args []string) bool { return parseCommand(args) == "plan" && slices.Contains(args, outFlag) },
		execute: execute,
	}
}

func (p *planRun) runPlan(ctx context.Context, t tool, args []string) error {
	outFlags, args := cliflags.Extract(args, "out")
	args = appendFlags(args, p.spec.PlanFlags...)
	t.variableArgs = cliflags.Select(args, "var", "var-file")
	var err error
	if p.startTime, err = p.readFileSystemTime(); err != nil {
		return err
	}
	p.tool = t.withConvertedVariables()
	p.result.StateLocation = t.readStateLocation()
	if err := t.rejectDownloadedPointers(); err != nil {
		return err
	}
	if err := p.storeChecksums(); err != nil {
		return err
	}
	t.reportSecretVariables()
	if err := p.withRemoteStateInspection(ctx, func() error { return p.writePlan(ctx, t, args) }); err != nil {
		return err
	}
	if p.spec.RequirePersistentState && !p.plan.IsEmpty && !p.spec.Unit.ExcludedFromApply {
		if err := t.checkStateIsPersistent(args); err != nil {
			return err
		}
	}
	if err := p.storePlanFile(); err != nil {
		return err
	}
	if p.lineage, err = p.tool.readPlannedLineage(ctx); err != nil {
		return err
	}
	if err := p.detectStateRewrite(ctx); err != nil {
		return err
	}
	if !p.plan.IsEmpty || len(p.spec.AfterHooks) > 0 || checkWarningPattern.MatchString(p.text) {
		if err := p.storePlanJSON(ctx); err != nil {
			return err
		}
	}
	return p.copyPlanFile(ctx, outFlags)
}

// runPlan writes the plan file, to which no other process of the run has write access.
func (t tool) runPlan(ctx context.Context, args []string) (text string, isEmpty bool, err error) {
	const exitCodeChanges = 2
	if args, err = t.preventRemoteRun(args); err != nil {
		return "", false, err
	}
	t.access = t.access.withPaths(nil, filepath.Dir(t.run.planFile()))
	args = appendFlags(args, "-input=false", "-no-color", "-lock=false", "-detailed-exitcode", "-out="+t.run.planFile())
	planOutput := &planText{buffer: &excerptBuffer{limit: maxTextBytes}}
	stdout := &lineWriter{masker: t.run.masker, emit: func(lines string) {
		if !planOutput.hasStarted {
			t.run.log.writeLines(lines[:findPlanStart(lines)])
		}
		planOutput.add(t.run.masker.maskSecrets(lines))
	}}
	code, err := t.runCommand(ctx, args, stdout, exitCodeChanges)
	if text = planOutput.buffer.String(); planOutput.hasStarted {
		t.run.logRenderedPlan(text, err == nil)
	}
	// A preview may plan more than once.
	t.run.result.Warnings = slices.Compact(append(t.run.result.Warnings, t.run.masker.paths.listPathWarnings(text)...))
	return strings.Trim(t.run.masker.sanitize(text), "\n"), code == 0, translateRemoteRunError(err)
}

// logRenderedPlan logs text. Only the JSON of a complete plan shows which old values are secrets, so it omits an
// incomplete plan that involves any.
func (r *run) logRenderedPlan(text string, isComplete bool) {
	if !isComplete && (strings.Contains(text, "(sensitive value)") || strings.Contains(text, maskText)) {
		text = "The incomplete plan is omitted, since it may show the old value of a secret.\n"
	}
	r.server.BufferLog()
	r.log.writeLines(text)
}

// planText collects the rendered plan, without the preceding refresh output.
type planText struct {
	buffer     *excerptBuffer
	hasStarted bool
}

func (p *planText) add(lines string) {
	if !p.hasStarted {
		start := findPlanStart(lines)
		if p.hasStarted = start < len(lines); p.hasStarted {
			p.buffer, lines = &excerptBuffer{limit: maxTextBytes}, lines[start:]
		}
	}
	p.buffer.add(lines)
}

// findPlanStart returns the offset of the rendered plan in lines, or len(lines).
func findPlanStart(lines string) int {
	start := len(lines)
	for _, header := range []string{
		"Note: Objects have changed outside", "No changes.", "Changes to Outputs:",
		"OpenTofu used the selected providers", "OpenTofu will perform", "Terraform used the selected providers", "Terraform will perform",
	} {
		if index := strings.Index("\n"+lines, "\n"+header); index >= 0 {
			start = min(start, index)
		}
	}
	return start
}

// storePlanFile adds the plan file to the bundle, and removes anything that the plan left at the plan JSON path.
func (p *planRun) storePlanFile() error {
	planDir, err := os.OpenRoot(filepath.Dir(p.planFile()))
	if err != nil {
		return err
	}
	defer planDir.Close()
	if info, err := planDir.Lstat(filepath.Base(p.planFile())); err != nil || !info.Mode().IsRegular() {
		return &Failure{Summary: "OpenTofu or Terraform saved no plan file. A backend that plans remotely cannot be used."}
	}
	if err := rejectRemotePlan(planDir, filepath.Base(p.planFile())); err != nil {
		return err
	}
	if p.plan.Bundle.Manifest.Plan, err = p.plan.spool.AddFile(planDir, filepath.Base(p.planFile())); err != nil {
		return err
	}
	return planDir.RemoveAll(filepath.Base(p.planJSONFile()))
}

func (p *planRun) storePlanJSON(ctx context.Context) error {
	planJSON, err := p.tool.runForJSON(ctx, "show", p.planFile())
	if err != nil {
		return err
	}
	if !p.plan.IsEmpty {
		p.plan.JSON = planJSON
	}
	checks, err := parsePlannedChecks(planJSON)
	if err != nil {
		return err
	}
	p.recordFailedChecks(checks)
	if p.plan.Bundle.Manifest.JSON, err = p.plan.spool.Add(bytes.NewReader(planJSON)); err != nil || len(p.spec.AfterHooks) == 0 {
		return err
	}
	return os.WriteFile(p.planJSONFile(), planJSON, 0o600)
}

// copyPlanFile copies the plan to the paths in outFlags, where the unit's Terragrunt hooks expect it.
func (p *planRun) copyPlanFile(ctx context.Context, outFlags []string) error {
	for _, outFlag := range outFlags {
		name, isInCheckout := p.toRepoPath(resolvePath(p.tool.dir, strings.TrimPrefix(outFlag, "-out=")))
		if !isInCheckout || name == "." {
			continue
		}
		err := p.plan.Bundle.Unpack(ctx, p.root, []bundle.File{{Path: name, Digest: p.plan.Bundle.Manifest.Plan}})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) readFileSystemTime() (time.Time, error) {
	if err := os.WriteFile(r.runPath("clock"), []byte{0}, 0o600); err != nil {
		return time.Time{}, err
	}
	info, err := os.Stat(r.runPath("clock"))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
