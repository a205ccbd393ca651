package view

import (
	"fmt"

	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// describeStateConflict returns the problem of a unit whose state another unit uses.
func (b builder) describeStateConflict(status *rollout.UnitStatus) unit.Problem {
	const effect = "use the same state, so applying one would destroy the resources of the other: " +
		"give each its own state in the backend settings"
	owner := status.StateConflict
	if owner.PullRequest == 0 {
		return unit.Problem{Cause: fmt.Sprintf("%s and %s %s", min(status.ID, owner.Unit), max(status.ID, owner.Unit), effect)}
	}
	return unit.Problem{Cause: fmt.Sprintf("%s and %s of pull request %s%d %s, or close that pull request",
		status.ID, owner.Unit, b.state.Repo.Forge.ReferencePrefix(), owner.PullRequest, effect)}
}
