package pullrequest

import (
	"time"

	"terrace/internal/unit"
)

// ApplyProgress is a sample of an apply in progress. It changes only at the sample times, which bounds the writes to
// the forge.
type ApplyProgress struct {
	// StartedAt is the time of the first sample.
	StartedAt time.Time `json:"startedAt"`
	SampledAt time.Time `json:"sampledAt"`
	// CompletedCounts is the number of resources that each running apply has finished, where its log shows that.
	CompletedCounts map[unit.ID]int `json:"completedCounts,omitempty"`
}

// GetElapsedTime returns how long the apply had been running at the sample.
func (p ApplyProgress) GetElapsedTime() time.Duration { return p.SampledAt.Sub(p.StartedAt) }

// GetNextSampleTime returns when the next sample is due, or the zero time if p is zero. The interval grows with the
// elapsed time.
func (p ApplyProgress) GetNextSampleTime() time.Time {
	const minInterval, maxInterval, divisor = 10 * time.Second, 4 * time.Minute, 2
	if p.SampledAt.IsZero() {
		return time.Time{}
	}
	return p.SampledAt.Add(min(max(p.GetElapsedTime()/divisor, minInterval), maxInterval))
}
