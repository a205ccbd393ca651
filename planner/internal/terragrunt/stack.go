package terragrunt

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/git"
	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/module"
	"terrace/planner/internal/treefs"
)

// Stack is an evaluated stack file.
type Stack struct {
	// File is the path of the stack file in the tree.
	File       string
	Components []*Component
	Trace      treefs.Trace
	// NeedsValues is true if the stack requires values from a parent stack.
	NeedsValues bool
}

// Component is a unit or a nested stack that a stack generates.
type Component struct {
	treefs.Mount

	// Dir is the generated directory.
	Dir     string
	IsStack bool
	// IsDisabled is true for `enabled = false`.
	IsDisabled bool
	Line       int

	file, address string
	values        cty.Value
	autoinclude   *config
	// candidates holds the possible targets of an unresolved source.
	candidates []expr.ResolvedPath
	// metadata has no reads: a component depends on its values, not on everything that its stack reads.
	metadata evalMetadata
}

// MountComponents returns a new evaluator whose view contains components in their directories.
func (e *Evaluator) MountComponents(components []*Component) *Evaluator {
	mounts, componentsByDir := map[string]treefs.Mount{}, map[string]*Component{}
	for _, component := range components {
		mounts[component.Dir], componentsByDir[component.Dir] = component.Mount, component
	}
	maps.Copy(componentsByDir, e.componentsByDir)
	evaluator := NewEvaluator(e.GetView().WithMounts(mounts), e.evalCtx.Root, e.env)
	evaluator.componentsByDir = componentsByDir
	return evaluator
}

// EvaluateStack evaluates the stack file in dir.
func (e *Evaluator) EvaluateStack(dir string) *Stack {
	l := e.newLoader(dir)
	name := treefs.Join(dir, treefs.StackFile)
	node := l.newScope(name).Stat(treefs.Content, name)
	if node.Status != treefs.File {
		l.trace.Problems = []unit.Problem{{File: name, Cause: "the stack file is not in the repository"}}
		return &Stack{File: name, Trace: l.trace}
	}
	l.readStack, l.isStack = []string{name}, true
	c, f := l.loadConfig(name, node.Entry, node.Path)
	c = f.mergeAutoinclude(c, stackAutoincludeFile)
	l.trace.Compact()
	stack := &Stack{File: node.Path, NeedsValues: l.needsValues && l.trace.HasErrors}
	hashUnresolved := f.newUnresolvedHasher(name, node.Entry)
	usedDirs := map[string]bool{}
	for _, b := range c.blocks {
		if b.kind != "unit" && b.kind != "stack" {
			continue
		}
		if component := l.buildComponent(b, hashUnresolved); component != nil && usedDirs[component.Dir] {
			b.scope.AddProblem(b.syntax.TypeRange, expr.Errorf("two blocks generate %s", component.Dir))
		} else if component != nil {
			usedDirs[component.Dir] = true
			stack.Components = append(stack.Components, component)
		}
	}
	if err := l.LimitErr(); err != nil {
		l.trace.Problems = []unit.Problem{{File: node.Path, Cause: err.Error()}}
	}
	l.redact()
	stack.Trace = l.trace
	return stack
}

func (l *loader) buildComponent(b block, hashUnresolved func(block) []byte) *Component {
	rng := b.syntax.TypeRange
	target, known := expr.AsString(b.getValue("path"))
	if target = path.Clean(target); !known || treefs.IsOutsideRepo(target) || target == "." {
		b.scope.AddProblem(rng, expr.Errorf("the path of %q is not a subdirectory of the stack, or is not known before a run", b.label))
		return nil
	}
	component := &Component{
		IsStack: b.kind == "stack", Line: rng.Start.Line, file: b.scope.File, values: b.getValue("values"), autoinclude: b.autoinclude,
		Dir: getGeneratedDir(l.dir, target, b.getValue("no_dot_terragrunt_stack")), IsDisabled: expr.IsBool(b.getValue("enabled"), false),
		metadata: evalMetadata{
			hasSecrets: l.hasSecrets, hasUnknownSecretKeys: l.hasUnknownSecretKeys, secretKeys: l.secretKeys,
			hasUntracedSecret: l.hasUntracedSecret, secretEnv: l.secretEnv, unsetEnv: l.unsetEnv, environment: l.environment,
		},
	}
	if component.values.IsNull() {
		component.values = cty.EmptyObjectVal
	}
	source, known := expr.AsString(b.getValue("source"))
	if localPath, isLocal := l.parseLocalSource(source); known && isLocal {
		component.Source, component.address = l.resolveComponentSource(b, localPath)
		// With no_validation, a source without a stack file is only copied.
		if component.IsStack && component.Source != "" {
			component.IsStack = l.View.Stat(treefs.Join(component.Source, treefs.StackFile)).Status == treefs.File
		}
	} else {
		component.address, component.candidates = source, l.listSourceCandidates(b)
	}

	sum := sha256.New()
	fmt.Fprintf(sum, "%q", component.address)
	writeValue(sum, component.values)
	if !known || !component.values.IsWhollyKnown() || b.autoinclude != nil {
		// If an error caused the unknown value, the unit must not assume that it refers to every file.
		component.metadata.trace.HasErrors = len(l.trace.Problems) > 0
		component.metadata.hasBrokenStack = component.metadata.trace.HasErrors
		fmt.Fprintf(sum, "%t %x", component.metadata.trace.HasErrors, hashUnresolved(b))
	}
	b.autoinclude.writeValues(sum)
	component.ValuesID = git.ObjectID(hex.EncodeToString(sum.Sum(nil)))
	return component
}

func (l *loader) listSourceCandidates(b block) []expr.ResolvedPath {
	var targets []expr.ResolvedPath
	for _, text := range b.fields.findField("source").resolveStrings().Values {
		if localPath, isLocal := l.parseLocalSource(text); isLocal && localPath != treefs.Wildcard {
			if target := l.ResolvePath(l.dir, localPath); !target.IsOutside {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// resolveComponentSource returns the directory of source in the tree or, if it is in a submodule, an address that
// identifies it.
func (l *loader) resolveComponentSource(b block, source string) (dir, address string) {
	target := l.ResolvePath(l.dir, source)
	requiredFile := l.View.FindUnitConfig(target.Path)
	if b.kind == "stack" {
		requiredFile = treefs.Join(target.Path, treefs.StackFile)
	}
	switch node := b.scope.Stat(treefs.Existence, target.Path); {
	case node.Status == treefs.Submodule:
		return "", target.Path + "@" + string(node.ID)
	case node.Status == treefs.Outside:
		b.scope.AddProblem(b.syntax.TypeRange, l.NewEscapeError(source))
	case l.View.Stat(requiredFile).Status != treefs.File &&
		!expr.IsBool(b.getValue("no_validation"), true) && !expr.IsBool(b.getValue("enabled"), false):
		b.scope.AddProblem(b.syntax.TypeRange, expr.NotFoundErrorf("the source of %q has no %s", b.label, requiredFile))
	case node.Status == treefs.Directory:
		return node.Path, ""
	}
	return "", ""
}

// describeRemoteUnit approximates a generated unit whose source is not in the tree. Such a unit typically looks up
// files in its ancestor directories, and takes its dependency paths from its values.
func (l *loader) describeRemoteUnit(u *Unit, component *Component, scope *expr.Scope) {
	u.HasCode, u.Source, scope.File = true, component.address, component.file
	l.hasUnreadFile, u.IsRemote = true, true
	rng := hcl.Range{Start: hcl.Pos{Line: component.Line}}
	if !component.IsStack {
		scope.AddWarning(rng, "the unit's source is not in the repository, so its reads and dependencies are approximated")
	}
	for dir := l.dir; dir != "."; {
		dir = treefs.Dir(dir)
		l.trace.Reads = append(l.trace.Reads, treefs.TracedRead{Kind: treefs.ConfigFiles, Path: dir, UnresolvedAt: scope.FormatLocation(rng)})
	}
	expr.VisitStrings(component.values, func(text string) {
		if target := l.ResolvePath(l.dir, text); !target.IsOutside && (strings.HasPrefix(text, "../") || path.IsAbs(text)) {
			if !treefs.IsWithin(l.dir, target.Path) {
				scope.RecordPath(treefs.CommandArg, target.Path)
			}
			dependency := unit.Dependency{ID: unit.Dir(target.Path).DefaultID(), UsesAll: true, MocksUnresolved: true}
			u.Edges = append(u.Edges, Edge{Dependency: dependency, File: component.file, Line: component.Line, IsUncertain: true})
		}
	})
	for _, target := range component.candidates {
		module.RecordUnresolved(scope, target, rng)
		scope.RecordUnresolvedPath(target.MatchSuffix(treefs.UnitFile), rng)
		scope.RecordUnresolvedPath(target.MatchSuffix(treefs.StackFile), rng)
	}
	l.mergeMetadata(&component.metadata, "")
	autoinclude := &config{}
	if component.autoinclude != nil {
		autoinclude = l.loadInjectedConfig(component)
		u.Edges = append(u.Edges, l.listOpaqueEdges(autoinclude, true)...)
		u.Spec.DeclaredMocks, u.Spec.UnknownSyntax = autoinclude.getDeclaredMocks(), autoinclude.unknownSyntax
	}
	u.Spec.SecretInputs = listSecretFields(component.values)
	// The unit's file may pass a value anywhere, under any name.
	passesSecretValue := len(u.Spec.SecretInputs) > 0
	l.describeSecrets(&u.Spec, autoinclude)
	u.Spec.Secrets.OutsideInputs = u.Spec.Secrets.OutsideInputs || passesSecretValue
}
