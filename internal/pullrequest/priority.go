package pullrequest

import "terrace/internal/rollout"

// maxExpressRuns is the maximum number of active runs of a pull request that counts as small.
const maxExpressRuns = 2

// IsExpress reports whether the pull request is small enough for its runs to use the reserved workers.
func (s *State) IsExpress() bool { return len(s.Runs) <= maxExpressRuns && s.Mode != ModeDrift }

// GetRunPriority returns the queue priority of a run, where 1 is the highest.
func GetRunPriority(kind rollout.RunKind, isExpress, isDrift bool) int {
	switch {
	case isDrift:
		return 4
	case isExpress:
		return 1
	case kind == rollout.ApplyRun:
		return 2
	default:
		return 3
	}
}
