package simulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Removed is the CodeVersion of a unit that the pull request removes.
const Removed = -1

// Unit is a simulated unit with two outputs. "value" is known at plan time, and changes with the inputs and every
// second CodeVersion. "id" is known only after apply, and changes when CodeVersion crosses 3.
type Unit struct {
	ID           unit.ID
	Dependencies []unit.Dependency
	// IsNew is true if the pull request adds the unit.
	IsNew bool
	// CodeVersion is the pull request's version of the code, or 0 for that of the base branch.
	CodeVersion int
	// BaseEditCount counts the base branch's changes to the files of an edited unit. They appear in its plan.
	BaseEditCount int
	// LockedByOther is true if another pull request holds the lock.
	LockedByOther bool
	// Actual is set by New, and shared by the pull requests of a Group.
	Actual *DeployedState

	// baseVersion is the version of the code on the base branch.
	baseVersion int
}

// DeployedState is a unit's state. It is zero if nothing is deployed.
type DeployedState struct {
	Code, Inputs string
	Outputs      tfplan.OutputHashes
	// DriftCount counts the external changes since the last apply.
	DriftCount int
}

// NewDependency returns a dependency on outputNames of upstream. Without outputNames it is ordering-only.
func NewDependency(upstream unit.ID, outputNames ...string) unit.Dependency {
	dependency := unit.Dependency{ID: upstream, OrderingOnly: len(outputNames) == 0, Uses: map[string]unit.OutputUse{}}
	for _, output := range outputNames {
		dependency.Uses[output] = unit.OutputUse{}
	}
	return dependency
}

func (u *Unit) getVersion() int { return cmp.Or(u.CodeVersion, u.baseVersion) }

func (u *Unit) formatCode() string {
	switch version := u.getVersion(); version {
	case Removed:
		return ""
	case 0:
		return "0"
	default:
		return fmt.Sprintf("%d.%d", version, u.BaseEditCount)
	}
}

func newCommit(serial int64) gitid.Commit {
	return gitid.Commit(fmt.Sprintf("%.20x", sha256.Sum256(fmt.Append(nil, serial))))
}

// Push creates a new head with the units' code versions. If none changed, it simulates a rebase.
func (s *Simulator) Push() { s.Forge.PullRequest.Head = newCommit(s.nextSerial()) }

// PushEdit sets the code version of the unit unitID and pushes.
func (s *Simulator) PushEdit(unitID unit.ID, version int) {
	s.GetUnit(unitID).CodeVersion = version
	s.Push()
}

// PushBaseEdit pushes a change to the files of the unit unitID to the base branch.
func (s *Simulator) PushBaseEdit(unitID unit.ID) {
	s.GetUnit(unitID).BaseEditCount++
	s.baseSerial++
}

// Source returns the tips of the base and head branches.
func (s *Simulator) Source() rollout.Source {
	return rollout.Source{Base: newCommit(-s.baseSerial), Head: s.Forge.PullRequest.Head}
}

// FormatDiff returns a string that identifies the pull request's edits.
func (s *Simulator) FormatDiff() string {
	versions := make([]int, len(s.Units))
	for i, u := range s.Units {
		versions[i] = u.CodeVersion
	}
	return fmt.Sprint(versions)
}

// BuildGraph returns the dependency graph of all units.
func (s *Simulator) BuildGraph() unit.Graph {
	graph := unit.Graph{}
	for _, u := range s.Units {
		graph[u.ID] = nil
		for _, dependency := range u.Dependencies {
			graph[u.ID] = append(graph[u.ID], dependency.ID)
		}
	}
	return graph
}

func (s *Simulator) buildAnalysis() *pullrequest.Analysis {
	previous, scopeGeneration := s.State.Analysis, s.State.Workflow.Scope.Generation
	source := s.Source()
	if s.Forge.PullRequest.State != vcs.Open || (previous != nil && previous.Source == source && previous.ScopeGeneration == scopeGeneration) {
		return nil
	}
	var unitIDs []unit.ID
	for _, u := range s.Units {
		if u.CodeVersion != Removed {
			unitIDs = append(unitIDs, u.ID)
		}
	}
	analysis := &pullrequest.Analysis{Source: source, ScopeGeneration: scopeGeneration, Diff: s.FormatDiff(), Rules: s.Rules}
	analysis.SetPlannerResult(s.listAffectedUnits(), nil, unitIDs, nil, nil)
	if previous != nil {
		analysis.ChangedUpstreams = slices.DeleteFunc(s.State.ListUnverifiedUpstreams(), func(unitID unit.ID) bool {
			return !slices.Contains(s.changedBaseUnits, unitID)
		})
	}
	s.changedBaseUnits = nil
	return analysis
}

func (s *Simulator) listAffectedUnits() []unit.Affected {
	changes := map[unit.ID]unit.Change{}
	for _, u := range s.Units {
		switch {
		case u.CodeVersion == Removed:
			changes[u.ID] = unit.Removed
		case u.CodeVersion != 0 || u.IsNew || slices.Contains(s.State.ListIncludedUnits(), u.ID):
			changes[u.ID] = unit.Direct
		case slices.ContainsFunc(u.Dependencies, func(dependency unit.Dependency) bool { return changes[dependency.ID] != "" }):
			changes[u.ID] = unit.Dependent
		}
	}
	graph := s.BuildGraph().Restrict(func(unitID unit.ID) bool { return changes[unitID] != "" })
	layers := graph.ComputeLayers()
	var units []unit.Affected
	for _, u := range s.Units {
		if changeKind := changes[u.ID]; changeKind != "" {
			upstreams := slices.DeleteFunc(slices.Clone(graph[u.ID]), func(unitID unit.ID) bool {
				return changeKind == unit.Removed && changes[unitID] != unit.Removed
			})
			units = append(units, unit.Affected{
				ID: u.ID, Dependencies: u.Dependencies, Change: changeKind, Layer: layers[u.ID],
				Upstreams: upstreams, Fingerprint: unit.Fingerprint(fmt.Sprint("code ", u.formatCode(), " on ", u.baseVersion)),
			})
		}
	}
	slices.SortStableFunc(units, func(a, b unit.Affected) int { return cmp.Compare(a.Layer, b.Layer) })
	return units
}
