package planner

import (
	"context"
	"crypto/sha256"
	"path"
	"slices"
	"strings"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
	"terrace/planner/internal/terragrunt"
	"terrace/planner/internal/treefs"
)

const (
	maxStackDepth     = 10
	maxGeneratedUnits = 100_000

	stackLimitMessage = "stacks are nested more than 10 deep, or generate over 100,000 units"
)

// stackNode is a stack in the tree of nested stacks.
type stackNode struct {
	*terragrunt.Stack

	dir string
	// parent is nil for a root stack.
	parent *stackNode
	// problems holds, for a root stack, its problems and those of its descendants. Any problem fails the generation of
	// all of them.
	problems []unit.Problem
	// unitCount is, for a root stack, the number of units that it and its descendants generate.
	unitCount int
	// isDisabled is true if an ancestor stack disables this one.
	isDisabled bool
}

func (o *stackNode) findRoot() *stackNode {
	for o.parent != nil {
		o = o.parent
	}
	return o
}

// listUnreadableReads returns a read of any file if a stack in the tree of o exceeds a limit, which hides its sources.
func (o *stackNode) listUnreadableReads() []treefs.TracedRead {
	for _, problem := range o.findRoot().problems {
		if expr.IsLimitMessage(problem.Cause) || problem.Cause == stackLimitMessage {
			return []treefs.TracedRead{treefs.NewAnyFileRead(problem.File)}
		}
	}
	return nil
}

// stackSet holds the stacks of a tree and the units that they generate.
type stackSet struct {
	allStacks []*stackNode
	// templates holds the stack files that generate nothing at their own location.
	templates []*stackNode
	// stackByDir maps each generated directory to its stack.
	stackByDir map[string]*stackNode
	units      []*node
	// sourceDirs holds the directories that stacks copy.
	sourceDirs map[string]bool
	// catalogDirs holds the directories that have a conventional catalog name and from which a stack outside them copies.
	catalogDirs []string
}

// generateStacks evaluates the stacks in dirs level by level. Each level sees the directories that the previous levels
// generate.
func generateStacks(ctx context.Context, evaluator *terragrunt.Evaluator, dirs []string) (*terragrunt.Evaluator, *stackSet, error) {
	s := &stackSet{stackByDir: map[string]*stackNode{}, sourceDirs: map[string]bool{}}
	var level []*stackNode
	for _, dir := range dirs {
		level = append(level, &stackNode{dir: dir})
	}
	for depth := 0; len(level) > 0; depth++ {
		if err := runParallel(ctx, len(level), func(i int) { level[i].Stack = evaluator.EvaluateStack(level[i].dir) }); err != nil {
			return nil, nil, err
		}
		s.recordSources(level)
		if depth == 0 {
			level = s.removeTemplates(level)
		}
		var components []*terragrunt.Component
		var nextLevel []*stackNode
		for _, stack := range level {
			if depth >= maxStackDepth || len(s.stackByDir)+len(stack.Components) > maxGeneratedUnits {
				stack.Components = nil
				stack.Trace.Problems = []unit.Problem{{File: stack.File, Cause: stackLimitMessage}}
			}
			components = append(components, stack.Components...)
			nextLevel = append(nextLevel, s.addStack(evaluator.GetView(), stack)...)
		}
		evaluator, level = evaluator.MountComponents(components), nextLevel
	}
	return evaluator, s, nil
}

func (s *stackSet) recordSources(level []*stackNode) {
	for _, stack := range level {
		for _, component := range stack.Components {
			if component.Source == "" || component.Source == stack.dir {
				continue
			}
			s.sourceDirs[component.Source] = true
			for dir := component.Source; !treefs.IsWithin(stack.dir, dir); dir = treefs.Dir(dir) {
				if isCatalogName(path.Base(dir)) && !slices.Contains(s.catalogDirs, dir) {
					s.catalogDirs = append(s.catalogDirs, dir)
				}
			}
		}
	}
}

func isCatalogName(name string) bool {
	return slices.Contains([]string{"catalog", "units", "templates"}, strings.TrimLeft(name, "_."))
}

// isInCatalogDir reports whether dir is within subdir of a catalog directory.
func (s *stackSet) isInCatalogDir(dir, subdir string) bool {
	return slices.ContainsFunc(s.catalogDirs, func(catalogDir string) bool { return treefs.IsWithin(dir, path.Join(catalogDir, subdir)) })
}

// removeTemplates removes from level the stack files that exist only to be copied, and committed copies of them.
func (s *stackSet) removeTemplates(level []*stackNode) []*stackNode {
	targets := map[string]bool{}
	for _, stack := range level {
		for _, component := range stack.Components {
			targets[component.Dir] = true
		}
	}
	return slices.DeleteFunc(level, func(stack *stackNode) bool {
		if stack.NeedsValues || stack.Trace.HasMissingFile && isTemplatePath(stack.dir) ||
			s.isInSourceDir(stack.dir) || s.isInCatalogDir(stack.dir, "stacks") {
			s.templates = append(s.templates, stack)
			return true
		}
		return targets[stack.dir]
	})
}

// addStack registers stack and its units, and returns its nested stacks.
func (s *stackSet) addStack(view *treefs.View, stack *stackNode) (nestedStacks []*stackNode) {
	s.allStacks = append(s.allStacks, stack)
	rootStack := stack.findRoot()
	rootStack.problems = append(rootStack.problems, stack.Trace.Problems...)
	for _, component := range stack.Components {
		if s.isGenerated(component.Dir) {
			continue
		}
		s.stackByDir[component.Dir] = stack
		isDisabled := stack.isDisabled || component.IsDisabled
		if component.IsStack && component.Source != "" {
			nestedStacks = append(nestedStacks, &stackNode{dir: component.Dir, parent: stack, isDisabled: isDisabled})
			continue
		}
		n := &node{dir: unit.Dir(component.Dir), origin: stack, isDisabled: isDisabled, isPlaceholder: component.IsStack}
		if component.IsStack {
			n.problems = []unit.Problem{{
				File: stack.File, Line: component.Line,
				Cause: "Terrace cannot list the units of a nested stack with a remote source: " +
					"copy the stack file into the repository, or run it manually and skip it",
			}}
		}
		rootStack.unitCount++
		s.units = append(s.units, n)
		if component.Source != "" {
			s.addNestedUnits(view, n, component.Source)
		}
	}
	return nestedStacks
}

// addNestedUnits adds the units in the subdirectories of source, which are copied along with parent.
func (s *stackSet) addNestedUnits(view *treefs.View, parent *node, source string) {
	for _, nestedDir := range view.ListNestedUnits(source) {
		if dir := path.Join(string(parent.dir), expr.MakeRelative(source, nestedDir)); !s.isGenerated(dir) && !isInGeneratedDir(nestedDir+"/") {
			s.stackByDir[dir] = parent.origin
			s.units = append(s.units, &node{dir: unit.Dir(dir), origin: parent.origin, isDisabled: parent.isDisabled})
		}
	}
}

// listNodes returns the generated units. A broken stack without units gets a placeholder that reports its problems.
func (s *stackSet) listNodes() []*node {
	nodes := slices.Clone(s.units)
	for _, stack := range s.allStacks {
		if len(stack.problems) > 0 && stack.unitCount == 0 {
			n := &node{dir: unit.Dir(treefs.Join(stack.dir, treefs.StackDir)), origin: stack, isPlaceholder: true}
			n.evaluation = newPlaceholder(n.dir, stack.problems[0].String(), stack.File)
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// newPlaceholder returns the evaluation for units that cannot be listed. Its digest depends only on version.
func newPlaceholder(dir unit.Dir, version, readPath string) *evaluation {
	return &evaluation{
		Unit: &terragrunt.Unit{
			Spec: unit.Spec{ID: dir.DefaultID(), Kind: unit.Terragrunt}, HasCode: true,
			Trace: treefs.Trace{Reads: []treefs.TracedRead{{Path: readPath}}},
		},
		digest: sha256.Sum256([]byte(version)),
	}
}

func (s *stackSet) isGenerated(dir string) bool { return s.stackByDir[dir] != nil }

func (s *stackSet) isInSourceDir(dir string) bool {
	for ; len(s.sourceDirs) > 0 && dir != "."; dir = treefs.Dir(dir) {
		if s.sourceDirs[dir] {
			return true
		}
	}
	return false
}

// mayHideUnit reports whether a stack that cannot be evaluated might generate dir.
func (s *stackSet) mayHideUnit(dir unit.Dir) bool { return len(s.findHidingProblems(dir)) > 0 }

func (s *stackSet) findHidingProblems(dir unit.Dir) []unit.Problem {
	for _, stack := range s.allStacks {
		if len(stack.problems) > 0 && treefs.IsWithin(string(dir), stack.dir) {
			return stack.problems
		}
	}
	for _, n := range s.units {
		if n.isPlaceholder && treefs.IsWithin(string(dir), string(n.dir)) {
			return n.problems
		}
	}
	for _, stack := range s.templates {
		if problems := slices.Concat(stack.Trace.Problems, stack.Trace.Warnings); treefs.IsWithin(string(dir), stack.dir) {
			return append(problems, unit.Problem{File: stack.File, Cause: "the stack can no longer be generated on its own"})
		}
	}
	return nil
}
