package simulator

import (
	"slices"

	"terrace/internal/pullrequest"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Group simulates several pull requests that share a base branch, a lock table and the infrastructure. None of them may
// remove a unit.
type Group struct {
	PullRequests []*Simulator

	// base holds the units of the base branch, in dependency order.
	base          *Simulator
	pendingEvents []applyEvent
}

// applyEvent is the simulated job that reports an apply to the other pull requests.
type applyEvent struct {
	source *Simulator
	unitID unit.ID
}

// NewGroup returns a group without pull requests, whose base branch has the deployed units.
func NewGroup(units ...*Unit) *Group {
	base := New(units...)
	base.State.Number = 0
	return &Group{base: base}
}

// OpenPullRequest opens a pull request that adds newUnits, whose IDs must be unique in the group.
func (g *Group) OpenPullRequest(newUnits ...*Unit) *Simulator {
	for _, u := range newUnits {
		u.IsNew = true
	}
	s := New(newUnits...)
	s.group, s.Units = g, slices.Concat(cloneUnits(g.base.Units), newUnits)
	s.State.Number = len(g.PullRequests) + 1
	s.Forge.PullRequest.Number = s.State.Number
	g.PullRequests = append(g.PullRequests, s)
	return s
}

// cloneUnits returns unedited copies of units that share their deployed state.
func cloneUnits(units []*Unit) []*Unit {
	clones := make([]*Unit, len(units))
	for i, u := range units {
		clones[i] = &Unit{ID: u.ID, Dependencies: u.Dependencies, baseVersion: u.getVersion(), Actual: u.Actual}
	}
	return clones
}

// Merge merges s into the base branch.
func (g *Group) Merge(s *Simulator) {
	s.Forge.PullRequest.State = vcs.Merged
	s.Reconcile()
	for _, u := range cloneUnits(s.Units) {
		if index := slices.IndexFunc(g.base.Units, func(other *Unit) bool { return other.ID == u.ID }); index < 0 {
			g.addBaseUnit(u)
		} else if g.base.Units[index].baseVersion != u.baseVersion {
			g.pushBaseVersion(u.ID, u.baseVersion)
		}
	}
}

// ApplyDirectly applies version of the unit unitID without Terrace, and pushes it to the base branch.
func (g *Group) ApplyDirectly(unitID unit.ID, version int) {
	g.pushBaseVersion(unitID, version)
	u := g.base.GetUnit(unitID)
	g.base.deployPlan(u, g.base.buildPlan(u, nil))
}

func (g *Group) addBaseUnit(u *Unit) {
	for _, s := range g.listBranches() {
		s.Units = append(s.Units, cloneUnits([]*Unit{u})...)
		s.baseSerial++
	}
}

func (g *Group) pushBaseVersion(unitID unit.ID, version int) {
	for _, s := range g.listBranches() {
		s.GetUnit(unitID).baseVersion = version
		s.changedBaseUnits = append(s.changedBaseUnits, unitID)
		s.baseSerial++
	}
}

func (g *Group) listBranches() []*Simulator { return append(g.ListOpen(), g.base) }

// ListOpen returns the open pull requests.
func (g *Group) ListOpen() []*Simulator {
	return slices.DeleteFunc(slices.Clone(g.PullRequests), func(s *Simulator) bool { return s.Forge.PullRequest.State != vcs.Open })
}

// FindLockHolder returns the pull request that holds the lock of the unit unitID, or nil.
func (g *Group) FindLockHolder(unitID unit.ID) *Simulator {
	for _, s := range g.PullRequests {
		if s.State.Workflow.Locks.Held[unitID] != 0 {
			return s
		}
	}
	return nil
}

// HasPendingEvents reports whether an apply has ended that DeliverEvents has not reported yet.
func (g *Group) HasPendingEvents() bool { return len(g.pendingEvents) > 0 }

// DeliverEvents reports each ended apply to the other pull requests.
func (g *Group) DeliverEvents() {
	events := g.pendingEvents
	g.pendingEvents = nil
	for _, event := range events {
		for _, s := range g.ListOpen() {
			if s != event.source && s.State.ReadsStateOf(event.unitID) {
				s.UpdateState(func(state *pullrequest.State) { state.RecordExternalApply(event.unitID) })
			}
		}
	}
}

// findOtherHolder returns the number of the other pull request that holds the lock of the unit unitID, or 0.
func (s *Simulator) findOtherHolder(unitID unit.ID) int {
	if s.GetUnit(unitID).LockedByOther {
		return OtherPullRequestNumber
	}
	if s.group != nil {
		if holder := s.group.FindLockHolder(unitID); holder != nil && holder != s {
			return holder.State.Number
		}
	}
	return 0
}

func (s *Simulator) enqueueApplyEvents() {
	if s.group == nil {
		return
	}
	for _, unitID := range s.State.Effects.ModifiedUnits {
		s.group.pendingEvents = append(s.group.pendingEvents, applyEvent{s, unitID})
	}
}
