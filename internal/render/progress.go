package render

import (
	"time"

	"terrace/internal/rollout"
	"terrace/internal/view"
)

// formatApplyProgress returns the headline of an apply in progress.
func (r *renderer) formatApplyProgress() Text {
	headline := formatText("Applying")
	if minutes := int(r.ApplyProgress.GetElapsedTime() / time.Minute); minutes > 0 {
		headline = formatText("Applying for %d min", minutes)
	}
	appliedCount := len(r.filterByState(rollout.Applied))
	headline = formatText("%s: %d of %s done", headline, appliedCount, formatCount(appliedCount+len(r.listRemainingUnits()), "unit"))

	sampledUnits := r.filterUnits(func(u *view.Unit) bool {
		_, isSampled := r.ApplyProgress.CompletedCounts[u.ID]
		return isSampled && u.State == rollout.Applying
	})
	completedCount, planned := 0, sumCounts(sampledUnits)
	for _, u := range sampledUnits {
		completedCount += r.ApplyProgress.CompletedCounts[u.ID]
	}
	plannedCount := planned.Add + planned.Change + planned.Replace + planned.Destroy
	if plannedCount == 0 {
		return headline
	}
	return formatText("%s, and %d of %s in %s", headline, completedCount, formatCount(plannedCount, "resource"), describeUnits(sampledUnits))
}
