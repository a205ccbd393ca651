package terragrunt

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// findFunction returns the Terragrunt built-in function name, or nil.
func (f *frame) findFunction(name string) expr.Func {
	switch name {
	case "read_terragrunt_config":
		return f.readConfig
	case "read_tfvars_file":
		return f.readVarFile
	case "sops_decrypt_file":
		return f.evalSopsDecryptFile
	case "run_cmd":
		return f.evalRunCmd
	case "mark_as_read":
		return f.markAsRead
	case "mark_glob_as_read":
		return f.markGlobAsRead
	case "find_in_parent_folders":
		return newStringArgsFunc(0, f.findInParentFolders)
	case "get_env":
		return newStringArgsFunc(1, f.getEnv)
	case "timecmp":
		return newStringArgsFunc(2, compareTimes)
	case "constraint_check":
		return newStringArgsFunc(2, checkConstraint)
	case "deep_merge":
		return evalDeepMerge
	case "get_aws_account_id", "get_aws_account_alias", "get_aws_caller_identity_arn", "get_aws_caller_identity_user_id",
		"get_terraform_command", "get_terraform_cli_args", "get_working_dir", "get_default_retryable_errors":
		return expr.EvalUnknown
	}
	if fn := f.findPathFunction(name); fn != nil {
		return fn
	}
	return findConstantFunction(name)
}

func (f *frame) findPathFunction(name string) expr.Func {
	switch name {
	case "get_terragrunt_dir":
		return newConstantFunc(cty.StringVal(f.MakeAbsolute(f.dir)))
	case "get_original_terragrunt_dir":
		f.trace.IsUnitSpecific = true
		return newConstantFunc(cty.StringVal(f.MakeAbsolute(f.Workdir)))
	case "get_repo_root":
		return newConstantFunc(cty.StringVal(f.Root))
	case "get_path_from_repo_root":
		return newConstantFunc(cty.StringVal(f.dir))
	case "get_path_to_repo_root":
		return newConstantFunc(cty.StringVal(expr.MakeRelative(f.dir, ".")))
	case "get_parent_terragrunt_dir":
		return f.newIncludeDirFunc(f.MakeAbsolute)
	case "path_relative_to_include":
		return f.newIncludeDirFunc(func(parentDir string) string { return expr.MakeRelative(parentDir, f.dir) })
	case "path_relative_from_include":
		return f.newIncludeDirFunc(func(parentDir string) string { return expr.MakeRelative(f.dir, parentDir) })
	default:
		return nil
	}
}

func findConstantFunction(name string) expr.Func {
	newListFunc := func(text string) expr.Func {
		var list []cty.Value
		for token := range strings.FieldsSeq(text) {
			list = append(list, cty.StringVal(token))
		}
		return newConstantFunc(cty.ListVal(list))
	}
	switch name {
	case "get_platform":
		return newConstantFunc(cty.StringVal(runtime.GOOS))
	case "get_terragrunt_source_cli_flag":
		return newConstantFunc(cty.StringVal(""))
	case "get_terraform_commands_that_need_vars":
		return newListFunc("apply console destroy import plan push refresh")
	case "get_terraform_commands_that_need_locking":
		return newListFunc("apply destroy import plan refresh taint untaint")
	case "get_terraform_commands_that_need_input":
		return newListFunc("apply import init plan refresh")
	case "get_terraform_commands_that_need_parallelism":
		return newListFunc("apply plan destroy")
	default:
		return nil
	}
}

func newConstantFunc(value cty.Value) expr.Func {
	return func([]expr.Arg) (cty.Value, error) { return value, nil }
}

// newStringArgsFunc returns a function that invokes call if all arguments are known strings, and otherwise returns an
// unknown value.
func newStringArgsFunc(minArgs int, call func(args []string) (cty.Value, error)) expr.Func {
	return func(args []expr.Arg) (cty.Value, error) {
		values, err := expr.EvalArgs(args, minArgs)
		if err != nil {
			return cty.NilVal, err
		}
		texts := make([]string, len(values))
		for i, value := range values {
			var known bool
			if texts[i], known = expr.AsString(value); !known {
				return cty.DynamicVal.WithSameMarks(values...), nil
			}
		}
		result, err := call(texts)
		if err != nil {
			return cty.NilVal, err
		}
		return result.WithSameMarks(values...), nil
	}
}

// newIncludeDirFunc returns a function that applies formatResult to the directory of the included file.
func (f *frame) newIncludeDirFunc(formatResult func(parentDir string) string) expr.Func {
	return newStringArgsFunc(0, func(args []string) (cty.Value, error) {
		selectedInclude := f.includedBy
		if selectedInclude == nil && len(f.includes) == 0 {
			return cty.StringVal(formatResult(f.dir)), nil
		}
		for _, includeBlock := range f.includes {
			if f.includedBy == nil && (len(f.includes) == 1 || len(args) > 0 && args[0] == includeBlock.label) {
				selectedInclude = includeBlock
			}
		}
		if selectedInclude == nil {
			return cty.NilVal, errors.New("an include label is required if there are several includes")
		} else if selectedInclude.name == "" {
			return cty.UnknownVal(cty.String), nil
		}
		return cty.StringVal(formatResult(treefs.Dir(selectedInclude.name))), nil
	})
}

func (f *frame) findInParentFolders(args []string) (cty.Value, error) {
	args = append(args, "")[:max(len(args), 1)]
	for dir := f.dir; dir != "."; {
		dir = treefs.Dir(dir)
		name := path.Join(dir, args[0])
		if args[0] == "" {
			f.scope.RecordPath(treefs.Existence, treefs.Join(dir, treefs.JSONUnitFile))
			name = f.View.FindUnitConfig(dir)
		}
		if !treefs.IsOutsideRepo(name) && f.scope.Stat(treefs.Existence, name).Status != treefs.Missing {
			return cty.StringVal(f.MakeAbsolute(name)), nil
		}
	}
	// A git tree has no .git entry, but every checkout has one.
	if args[0] == ".git" && f.dir != "." {
		return cty.StringVal(f.MakeAbsolute(".git")), nil
	} else if len(args) > 1 {
		return cty.StringVal(args[1]), nil
	}
	return cty.NilVal, expr.NotFoundErrorf("no parent directory of %s has %s", f.dir, cmp.Or(args[0], treefs.UnitFile))
}

func (f *frame) getEnv(args []string) (cty.Value, error) {
	result := cty.UnknownVal(cty.String)
	if value, isSet := f.env(args[0]); isSet {
		f.environment = append(f.environment, envVariable{args[0], value})
		result = cty.StringVal(value).Mark(expr.FromEnv)
	} else if len(args) > 1 {
		result = cty.StringVal(args[1])
	}
	if f.classifyEnv(args[0], len(args) > 1) {
		return result.Mark(expr.Secret), nil
	}
	return result, nil
}

func (f *frame) evalRunCmd(args []expr.Arg) (cty.Value, error) {
	expressions := make([]hcl.Expression, len(args))
	for i := range args {
		texts, err := f.scope.ResolveArgStrings(args[i:])
		if err != nil {
			return cty.NilVal, err
		}
		f.scope.RecordCommand(f.dir, texts)
		expressions[i] = args[i].Expression
	}
	if len(args) > 0 && f.classifyCommand(expressions, args[0].EvalContext) {
		return cty.UnknownVal(cty.String).Mark(expr.Secret), nil
	}
	return cty.UnknownVal(cty.String), nil
}

func (f *frame) readVarFile(args []expr.Arg) (cty.Value, error) {
	texts, err := f.scope.ResolveArgStrings(args)
	if err != nil {
		return cty.NilVal, err
	}
	node, err := f.scope.Open(f.dir, texts)
	if node.Status != treefs.File {
		return cty.UnknownVal(cty.String), err
	}
	return stdlib.JSONEncode(module.ReadVarFile(f.View, node.Entry)) //nolint:wrapcheck // HCL adds the function name to the error.
}

func (f *frame) markAsRead(args []expr.Arg) (cty.Value, error) {
	texts, err := f.scope.ResolveArgStrings(args)
	if err != nil {
		return cty.NilVal, err
	}
	f.scope.RecordFiles(treefs.Content, f.dir, texts)
	if !texts.IsKnown || len(texts.Values) != 1 {
		return cty.UnknownVal(cty.String), nil
	} else if texts.FromEnv {
		return cty.StringVal(texts.Values[0]).Mark(expr.FromEnv), nil
	}
	return cty.StringVal(texts.Values[0]), nil
}

func (f *frame) markGlobAsRead(args []expr.Arg) (cty.Value, error) {
	texts, err := f.scope.ResolveArgStrings(args[max(len(args)-1, 0):]) // Options may precede the pattern.
	if err != nil {
		return cty.NilVal, err
	}
	var read treefs.Read
	for _, pattern := range texts.Values {
		read = f.scope.RecordGlob(f.dir, pattern, texts.Range)
	}
	if !texts.IsKnown || read.Path == "" {
		return cty.DynamicVal, nil
	}
	names, isComplete := f.scope.ListMatchingFiles(read)
	if !isComplete {
		return cty.DynamicVal, nil
	}
	matches := make([]cty.Value, len(names))
	for i, name := range names {
		matches[i] = cty.StringVal(f.MakeAbsolute(name))
	}
	return cty.TupleVal(matches), nil
}

func compareTimes(args []string) (cty.Value, error) {
	first, firstErr := time.Parse(time.RFC3339, args[0])
	second, secondErr := time.Parse(time.RFC3339, args[1])
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return cty.NilVal, fmt.Errorf("invalid timestamp: %w", err)
	}
	return cty.NumberIntVal(int64(first.Compare(second))), nil
}

func checkConstraint(args []string) (cty.Value, error) {
	parsedVersion, versionErr := version.NewSemver(args[0])
	constraint, constraintErr := version.NewConstraint(args[1])
	if err := cmp.Or(versionErr, constraintErr); err != nil {
		return cty.NilVal, fmt.Errorf("invalid argument: %w", err)
	}
	return cty.BoolVal(constraint.Check(parsedVersion)), nil
}

func evalDeepMerge(args []expr.Arg) (cty.Value, error) {
	values, err := expr.EvalArgs(args, 0)
	result := cty.EmptyObjectVal
	for _, value := range values {
		result = expr.Merge(result, value, true)
	}
	return result, err
}
