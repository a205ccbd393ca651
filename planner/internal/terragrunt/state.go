package terragrunt

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// resolveState returns the state of the unit. Its remote_state block overrides moduleBackend, and -backend-config flags
// override both. A file that a flag names may be in any of dirs.
func (l *loader) resolveState(c *config, moduleBackend *module.Backend, args cliArguments, dirs []string) module.StateRef {
	backend := module.Backend{Config: map[string]cty.Value{}}
	if moduleBackend != nil {
		backend.Type = moduleBackend.Type
		maps.Copy(backend.Config, moduleBackend.Config)
	}
	var layers []cty.Value
	if state := c.findBlock("remote_state"); state.kind != "" {
		backend.Type, layers = module.FormatSetting(state.getValue("backend")), []cty.Value{state.getValue("config")}
	}
	for _, flagValue := range args.backendConfigs {
		layers = append(layers, l.readBackendConfig(flagValue, dirs))
	}
	for _, name := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_init"} {
		flags := module.FormatSetting(defaultToNull(args.environment[name]))
		for field := range strings.FieldsSeq(strings.ReplaceAll(flags, "-backend-config ", "-backend-config=")) {
			if _, flagValue, isFlag := strings.Cut(field, "-backend-config="); isFlag || field == unit.UnknownSetting {
				layers = append(layers, l.readBackendConfig(strings.NewReplacer(`"`, "", "'", "").Replace(flagValue), dirs))
			}
		}
	}
	for _, layer := range layers {
		if !layer.IsKnown() {
			return module.StateRef{}
		}
		maps.Insert(backend.Config, expr.IterateFields(layer))
	}
	workspace := module.FormatSetting(defaultToNull(args.environment["TF_WORKSPACE"]))
	if slices.ContainsFunc(c.blocks, func(b block) bool { return l.maySelectWorkspace(b, dirs) }) {
		workspace = unit.UnknownSetting
	}
	return backend.ResolveState(workspace, args.environment)
}

// readBackendConfig returns the settings in the value of a -backend-config flag, which is NAME=VALUE or a file.
func (l *loader) readBackendConfig(flagValue string, dirs []string) cty.Value {
	if name, text, isPair := strings.Cut(flagValue, "="); isPair && !strings.Contains(name, treefs.Wildcard) {
		value := cty.StringVal(text)
		if strings.Contains(text, treefs.Wildcard) {
			value = cty.DynamicVal
		}
		return cty.ObjectVal(map[string]cty.Value{name: value})
	}
	for _, dir := range slices.Backward(dirs) {
		if target := l.ResolvePath(dir, flagValue); target.Pattern == "" {
			if node := l.View.Stat(target.Path); node.Status == treefs.File {
				return module.ReadVarFile(l.View, node.Entry)
			}
		}
	}
	return cty.DynamicVal
}

// maySelectWorkspace reports whether b is a hook whose command or script mentions a workspace.
func (l *loader) maySelectWorkspace(b block, dirs []string) bool {
	if !isEnabledHook(b) {
		return false
	}
	command := strings.Join(expr.GetStrings(b.getValue("execute")), " ")
	texts := []string{command}
	for _, token := range expr.SplitCommandLine(command) {
		for _, dir := range dirs {
			if node := l.View.Stat(l.ResolvePath(dir, token).Path); node.Status == treefs.File {
				script, _ := l.View.ReadText(node.Entry)
				texts = append(texts, script)
			}
		}
	}
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "workspace") })
}
