package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"terrace/internal/tfplan"
	"terrace/runner/internal/preview"
)

// maxPreviewAttempts limits the plans of the rewritten module.
const maxPreviewAttempts = 5

const variablePrefix = "TF_VAR_"

// Preview describes the pending values among the outputs that a run will receive.
type Preview struct {
	Placeholders []tfplan.Placeholder `json:"placeholders,omitempty"`
}

// withRewrittenConfig calls action while the unit's Terragrunt files derive no wrong value from a placeholder.
func (p *planRun) withRewrittenConfig(action func() error) error {
	if p.spec.Preview == nil {
		return action()
	}
	const configName = "terragrunt.hcl"
	names := slices.DeleteFunc(slices.Clone(p.checkout.ListFiles()), func(name string) bool {
		return path.Ext(name) != ".hcl" || slices.Contains([]string{configName, lockFile, "terragrunt.stack.hcl"}, path.Base(name))
	})
	for _, name := range []string{configName, "terragrunt.autoinclude.hcl"} {
		names = append(names, path.Join(string(p.spec.Unit.Dir()), name))
	}
	return p.withFiles(preview.RewriteTerragrunt(p.root.FS(), names, p.spec.Preview.Placeholders), action)
}

// withFiles replaces the existing files in the checkout with contents, calls action, and restores them.
func (r *run) withFiles(contents map[string][]byte, action func() error) (err error) {
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		info, statErr := r.root.Stat(name)
		original, readErr := r.root.ReadFile(name)
		if err := errors.Join(statErr, readErr); err != nil {
			return fmt.Errorf("read %s for the preview: %w", name, err)
		}
		defer func() {
			if restoreErr := r.replaceFile(name, original, info.Mode()); restoreErr != nil {
				err = restoreErr
			}
		}()
		if err := r.replaceFile(name, contents[name], info.Mode()); err != nil {
			return err
		}
	}
	return action()
}

// replaceFile creates a new file, since name may be a link to one that other directories share.
func (r *run) replaceFile(name string, content []byte, mode fs.FileMode) error {
	if err := r.root.RemoveAll(name); err != nil {
		return fmt.Errorf("replace %s: %w", name, err)
	}
	return r.root.WriteFile(name, content, mode.Perm())
}

func (t tool) describeModule() preview.Options {
	options := preview.Options{Dir: t.getRepoPath("."), Variables: map[string]string{}}
	options.DataDir, _ = t.run.toRepoPath(t.dataDir())
	if t.run.spec.Preview != nil {
		options.Placeholders = t.run.spec.Preview.Placeholders
	}
	for name, value := range t.access.env {
		if name, isVariable := strings.CutPrefix(name, variablePrefix); isVariable {
			options.Variables[name] = value
		}
	}
	return options
}

// withConvertedVariables returns t with each placeholder converted to the type of its variable. Terraform checks those
// types in `init` too.
func (t tool) withConvertedVariables() tool {
	if t.run.spec.Preview == nil {
		return t
	}
	variables := environment{}
	for name, value := range preview.ConvertVariables(t.run.root.FS(), t.describeModule()) {
		variables[variablePrefix+name] = value
	}
	t.access = t.access.withEnv(t.access.env.merge(variables))
	return t
}

// writePlan creates the plan file. For a preview it plans the rewritten module, and the original one if that fails.
func (p *planRun) writePlan(ctx context.Context, t tool, args []string) error {
	runPlan := func(t tool) (err error) {
		p.text, p.plan.IsEmpty, err = t.runPlan(ctx, args)
		return err
	}
	loadModule := sync.OnceValue(func() *preview.Module { return preview.Load(p.root.FS(), t.describeModule()) })
	var isRewritten bool
	var err error
	if p.spec.Preview == nil {
		err = runPlan(t)
	} else {
		isRewritten, err = p.planRewrittenModule(loadModule(), func() error { return runPlan(p.tool) })
	}
	toolErr, isToolError := errors.AsType[*toolError](err)
	if !isToolError {
		return err
	}
	if isRewritten {
		// A converted number would be shown as an actual value here, so the variables stay as they are.
		p.log.writeLines("Terrace: planning again with placeholders only.\n")
		err := runPlan(t)
		originalErr, isToolError := errors.AsType[*toolError](err)
		if !isToolError {
			return err
		}
		stderr := loadModule().RestoreErrors(toolErr.stderr, originalErr.stderr)
		toolErr = &toolError{p.parseFailure(stderr, t.dir, toolErr.failure.Summary), stderr}
	}
	return p.diagnosePlanError(ctx, loadModule(), toolErr)
}

// diagnosePlanError returns toolErr, with a failure that describes its first independent error if it has one.
func (p *planRun) diagnosePlanError(ctx context.Context, module *preview.Module, toolErr *toolError) error {
	independentError := module.FindIndependentError(toolErr.stderr, "")
	if independentError == "" && p.spec.Preview != nil {
		if validateErr, ok := errors.AsType[*toolError](p.tool.runQuery(ctx, &dataBuffer{}, []string{"validate", "-no-color"})); ok {
			independentError = module.FindIndependentError(toolErr.stderr, validateErr.stderr)
		}
	}
	if independentError == "" {
		return toolErr
	}
	failure := p.parseFailure(independentError+strings.Replace(toolErr.stderr, independentError, "", 1), p.tool.dir, toolErr.failure.Summary)
	failure.IsIndependent = true
	return &toolError{failure, toolErr.stderr}
}

// planRewrittenModule calls runPlan until no provider rejects a placeholder that can be replaced with an unknown value.
func (p *planRun) planRewrittenModule(module *preview.Module, runPlan func() error) (isRewritten bool, err error) {
	files := module.Rewrite()
	for attempt := 1; ; attempt++ {
		err = p.withFiles(files, runPlan)
		isRewritten = len(files) > 0
		toolErr, isToolError := errors.AsType[*toolError](err)
		if !isToolError || module.FindIndependentError(toolErr.stderr, "") != "" {
			return isRewritten, err
		}
		previousFiles := files
		for maps.EqualFunc(files, previousFiles, slices.Equal) {
			if !module.RejectPlaceholders(toolErr.stderr, attempt >= maxPreviewAttempts-1) {
				return isRewritten, err
			}
			files = module.Rewrite()
		}
		p.log.writeLines("Terrace: planning again with unknown values in place of the rejected placeholders.\n")
	}
}

// classifyFailure marks err as independent of the upstreams if it is a static error from `init` or from Terragrunt.
func classifyFailure(err error) error {
	failure, ok := errors.AsType[*Failure](err)
	if ok && preview.HasStaticError(failure.Summary+"\n"+failure.Detail) {
		failure.IsIndependent = true
	}
	return err
}
