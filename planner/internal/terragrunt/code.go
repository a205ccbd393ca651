package terragrunt

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// analyzeCode analyzes the code that OpenTofu or Terraform will run: the source, the unit's directory that is copied
// over it, and the generated files.
func (l *loader) analyzeCode(u *Unit, c *config, scope *expr.Scope) {
	source := c.findBlock("terraform").fields.findField("source")
	sources, isResolved := l.resolveLocalSources(u, source)
	workdir := l.dir
	if len(sources) > 0 {
		workdir = sources[0]
	}
	dirs := append(slices.Clone(sources), l.dir)
	arguments := l.readArguments(c, dirs)
	inputs := c.listInputLayers()
	assignments := append(listGeneratedVarFiles(c), arguments.assignments...)
	variables := module.NewRootVariableLookup(l.View, l.newEnvVariableLookup(inputs, arguments.environment), dirs, assignments)

	var infos []*module.Info
	for _, dir := range sources {
		infos = append(infos, l.modules.ReadRoot(l.Run, dir, dir, variables))
	}
	if u.HasCode = u.Source != ""; slices.ContainsFunc(l.View.ListDir(l.dir), treefs.IsCode) {
		ownInfo := l.modules.ReadRoot(l.Run, l.dir, workdir, variables)
		infos, u.HasCode, u.HasOwnCode = append(infos, ownInfo), true, ownInfo.HasResources
	}
	generatedInfos, isComplete := l.readGenerated(c, workdir, variables)
	infos, u.HasCode = append(infos, generatedInfos...), u.HasCode || !isComplete || slices.ContainsFunc(c.blocks, mayGenerateCode)

	var backend *module.Backend
	var pathVariables []string
	u.ModuleDirs = sources
	for _, info := range infos {
		l.mergeModuleTrace(info)
		l.recordOverlayReads(info, workdir)
		u.ModuleDirs = append(u.ModuleDirs, info.ModuleDirs...)
		u.HasCode, u.RemoteStates = u.HasCode || info.HasResources, append(u.RemoteStates, info.RemoteStates...)
		backend = cmp.Or(info.Backend, backend)
		pathVariables = append(pathVariables, info.PathVariables...)
	}
	for _, layer := range inputs {
		for name, value := range expr.IterateFields(layer) {
			if !slices.Contains(pathVariables, name) {
				scope.RecordPathReferences(value, l.dir)
			}
		}
	}
	if isResolved && isComplete && u.HasCode {
		u.Spec.Module = module.MergeDeclarations(infos...)
	}
	u.State = l.resolveState(c, backend, arguments, dirs)
	remoteStateSettings, _ := expr.GetFields(c.findBlock("remote_state").getValue("config"))
	u.Spec.StorageHash = backend.HashStorageSettings(remoteStateSettings)
	if state := c.findBlock("remote_state"); state.kind != "" {
		u.Spec.BackendHash = hashRemoteState(state, l.dir, arguments.workspace)
	} else if backend != nil || isResolved && isComplete {
		u.Spec.BackendHash = backend.HashStateLocation(l.dir, arguments.workspace)
	}
	if arguments.overridesStateLocation {
		u.Spec.BackendHash = ""
	}
}

// mayGenerateCode reports whether b is a hook that runs before Terragrunt checks for code.
func mayGenerateCode(b block) bool {
	commands := expr.GetStrings(b.getValue("commands"))
	return isEnabledHook(b) && (slices.Contains(commands, "terragrunt-read-config") || slices.Contains(commands, "init-from-module"))
}

func isEnabledHook(b block) bool { return isHook(b.kind) && !expr.IsBool(b.getValue("if"), false) }

// recordOverlayReads records each read of info within workdir for the unit's directory too, whose files are copied
// there.
func (l *loader) recordOverlayReads(info *module.Info, workdir string) {
	for _, read := range info.Trace.Reads {
		if workdir != l.dir && read.Path != workdir && treefs.IsWithin(read.Path, workdir) {
			read.Path = treefs.Join(l.dir, expr.MakeRelative(workdir, read.Path))
			l.trace.Reads = append(l.trace.Reads, read)
		}
	}
}

func hashRemoteState(state block, dir, workspace string) string {
	kind, hasName := expr.AsString(state.getValue("backend"))
	settings, known := expr.GetFields(state.getValue("config"))
	if !hasName || !known {
		return ""
	}
	return (&module.Backend{Type: kind, Config: settings}).HashStateLocation(dir, workspace)
}

// resolveLocalSources returns the directories that source may refer to, and whether all of the module's code is in the
// tree.
func (l *loader) resolveLocalSources(u *Unit, source field) (dirs []string, isResolved bool) {
	texts := source.resolveStrings()
	isResolved = texts.IsKnown
	for _, text := range texts.Values {
		if text == "" {
			continue
		}
		localPath, isLocal := l.parseLocalSource(text)
		if u.Source = text; !isLocal {
			isResolved = false
			continue
		}
		// An archive is extracted before the subdirectory after "//" is resolved.
		archive, _, hasSubdir := strings.Cut(localPath, "//")
		if hasSubdir && l.View.Stat(l.ResolvePath(l.dir, archive).Path).Status == treefs.File {
			localPath = archive
		}
		target := l.ResolvePath(l.dir, localPath)
		if target.Pattern != "" {
			if !target.IsOutside {
				l.modules.RecordUnresolvedRoot(source.scope, target, texts.Range)
			}
			continue
		}
		u.Source = target.Path
		status := source.scope.Stat(treefs.Workdir, target.Path).Status
		isResolved = isResolved && status == treefs.Directory
		switch {
		case status == treefs.Directory:
			dirs = append(dirs, target.Path)
		case !texts.IsKnown || target.IsOutside && texts.FromEnv:
		case status == treefs.Outside:
			source.scope.AddProblem(texts.Range, l.NewEscapeError(text))
		case status == treefs.Missing:
			source.scope.AddProblem(texts.Range, expr.NotFoundErrorf("the source %s does not exist", target.Path))
		}
	}
	return dirs, isResolved
}

// parseLocalSource returns the path of source and true if go-getter would treat it as local.
func (l *loader) parseLocalSource(source string) (string, bool) {
	source, query, _ := strings.Cut(source, "?")
	// Without a ref, a clone of the checkout has the same files as the checkout.
	if cloneURL, ok := strings.CutPrefix(source, "git::"); ok && query == "" && path.IsAbs(strings.TrimPrefix(cloneURL, "file://")) {
		source = cloneURL
	}
	if rest, ok := strings.CutPrefix(strings.TrimPrefix(source, "file::"), "file://"); ok {
		return rest, true
	}
	host, _, _ := strings.Cut(source, "/")
	if strings.Contains(host, ":") || strings.HasPrefix(source, treefs.Wildcard) && query != "" {
		return "", false
	}
	if strings.Index(host, ".") > 0 && host != ".." { // A directory name may resemble a host name.
		target := l.ResolvePath(l.dir, source)
		return source, target.Pattern == "" && l.View.Stat(target.Path).Status == treefs.Directory
	}
	return source, true
}

// readGenerated analyzes the generate blocks of c. isComplete reports whether all generated blocks are known.
func (l *loader) readGenerated(c *config, workdir string, variables module.VariableLookup) (infos []*module.Info, isComplete bool) {
	isComplete = true
	for _, b := range c.blocks {
		name, hasName := expr.AsString(b.getValue("path"))
		if b.kind != "generate" || expr.IsBool(b.getValue("disable"), true) || hasName && !treefs.IsCode(name) {
			continue
		}
		for _, code := range b.fields.findField("contents").resolveStrings().Values {
			isComplete = isComplete && !module.MayHideBlocks(code)
			infos = append(infos, l.modules.ReadGenerated(l.Run, b.scope.File, cmp.Or(name, "generated.tf"), code, workdir, variables))
		}
	}
	return infos, isComplete
}

// cliArguments holds what the terraform block adds to the OpenTofu or Terraform command line.
type cliArguments struct {
	assignments []module.Assignment
	environment map[string]cty.Value
	workspace   string
	// backendConfigs holds the values of the -backend-config flags.
	backendConfigs []string
	// overridesStateLocation is true if the backend settings alone do not determine the state location.
	overridesStateLocation bool
}

// readArguments records the files that flags, hooks and include_in_copy refer to. A relative path may be in any of
// dirs, which are copied into one directory.
func (l *loader) readArguments(c *config, dirs []string) cliArguments {
	args := cliArguments{environment: map[string]cty.Value{}}
	for _, b := range c.blocks {
		switch {
		case b.kind == "terraform":
			copyPatterns := b.fields.findField("include_in_copy")
			for _, pattern := range copyPatterns.resolveStrings().Values {
				for _, dir := range dirs {
					copyPatterns.scope.RecordGlob(dir, pattern, copyPatterns.expr.Range())
					copyPatterns.scope.RecordGlob(dir, pattern+"/**", copyPatterns.expr.Range())
				}
			}
		case isEnabledHook(b):
			l.readHook(b, dirs)
			args.overridesStateLocation = args.overridesStateLocation || slices.Contains(expr.GetStrings(b.getValue("execute")), "workspace")
		case b.kind == "extra_arguments" && affectsPlan(b.getValue("commands")):
			l.readExtraArguments(b, dirs, &args)
		}
	}
	return args
}

func affectsPlan(commands cty.Value) bool {
	return !commands.IsWhollyKnown() || slices.ContainsFunc(expr.GetStrings(commands), func(command string) bool {
		return command == "init" || command == "plan" || command == "apply" || command == "destroy"
	})
}

func (l *loader) readHook(b block, dirs []string) {
	command := b.fields.findField("execute").resolveStrings()
	for _, dir := range dirs {
		if workdir, ok := expr.AsString(b.getValue("working_dir")); ok {
			dir = l.ResolvePath(dir, workdir).Path
		}
		if !treefs.IsOutsideRepo(dir) {
			b.scope.RecordCommand(dir, command)
		}
	}
}

func (l *loader) readExtraArguments(b block, dirs []string, args *cliArguments) {
	addVarFile := func(texts expr.StringSet, text string) {
		texts.Values = []string{text}
		for _, dir := range dirs {
			b.scope.RecordFiles(treefs.Content, dir, texts)
			if target := l.ResolvePath(dir, text); target.Pattern == "" {
				args.assignments = append(args.assignments, module.Assignment{File: target.Path})
			} else {
				args.assignments = append(args.assignments, module.Assignment{Values: cty.DynamicVal})
			}
		}
	}
	flags := b.fields.findField("arguments").resolveStrings()
	for i, argument := range flags.Values {
		flag, value, hasValue := strings.Cut(argument, "=")
		if !hasValue && i+1 < len(flags.Values) {
			value = flags.Values[i+1]
		}
		switch "-" + strings.TrimLeft(flag, "-") {
		case "-var-file":
			addVarFile(flags, value)
		case "-backend-config":
			args.backendConfigs = append(args.backendConfigs, value)
			if args.overridesStateLocation = true; !strings.Contains(value, "=") {
				for _, dir := range dirs {
					b.scope.RecordFiles(treefs.Content, dir, expr.StringSet{Values: []string{value}, Range: flags.Range})
				}
			}
		case "-var":
			name, text, _ := strings.Cut(value, "=")
			b.scope.RecordPathReferences(cty.StringVal(text), l.dir)
			assignedValues := map[string]cty.Value{name: parseVariableText(cty.StringVal(text))}
			args.assignments = append(args.assignments, module.Assignment{Values: cty.ObjectVal(assignedValues)})
		}
	}
	for _, name := range []string{"required_var_files", "optional_var_files"} {
		texts := b.fields.findField(name).resolveStrings()
		for _, text := range texts.Values {
			addVarFile(texts, text)
		}
	}
	b.scope.RecordPathReferences(b.getValue("env_vars"), l.dir)
	environment, _ := expr.GetFields(b.getValue("env_vars"))
	if workspace, isSet := environment["TF_WORKSPACE"]; isSet {
		args.workspace, _ = expr.AsString(workspace)
		args.overridesStateLocation = args.overridesStateLocation || !workspace.IsKnown()
	}
	maps.Copy(args.environment, environment)
}
