package pullrequest

import (
	"time"

	"terrace/internal/gitid"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Publication records what Terrace has published to the forge for a pull request.
type Publication struct {
	CommentID vcs.CommentID `json:"comment,omitempty"`
	// CreateAttempted is true if a comment may have been created although its ID was never received.
	CreateAttempted bool `json:"attempted,omitempty"`
	// BodyHash is a hash of the comment or the drift issue.
	BodyHash string `json:"body,omitempty"`

	// Statuses holds the commit statuses of StatusHead.
	Statuses   map[string]vcs.Status `json:"statuses,omitempty"`
	StatusHead gitid.Commit          `json:"statusHead,omitempty"`
	// SupersededHeads lists the earlier heads whose apply status is still pending.
	SupersededHeads []gitid.Commit `json:"superseded,omitempty"`
	// BusySince is when work in progress was first published. It is zero when idle.
	BusySince time.Time `json:"busySince,omitzero"`
	// ApplyProgress is zero unless an apply is in progress.
	ApplyProgress ApplyProgress `json:"applyProgress,omitzero"`
	// MergeAttemptHead is the head that automerge last handled.
	MergeAttemptHead gitid.Commit `json:"mergeTried,omitempty"`

	// Headline, Severity and Next cache the rendered summary for lists of pull requests.
	Headline string `json:"headline,omitempty"`
	Severity string `json:"tone,omitempty"`
	// Next describes what the pull request waits for: the next step, followed by its details.
	Next []string `json:"next,omitempty"`
	// Drifted are the units that had changes when a drift check last planned them.
	Drifted []unit.ID `json:"drifted,omitempty"`
}

// PendingRevision is the content that a comment publishes for the first time.
type PendingRevision struct {
	head gitid.Commit
	// diffGeneration is the generation of the unpublished diff, or 0.
	diffGeneration int
	firstPlanIDs   map[unit.ID]rollout.RunID
}

// GetPendingRevision returns what a comment rendered from s would publish for the first time. It returns nothing while
// plans are in progress, so that one revision covers them all.
func (s *State) GetPendingRevision() (pending PendingRevision, hasChanges bool) {
	// During a sync error the comment reports that error, and replies must not wait for the list of reviews.
	if !s.HasCurrentAnalysis() || s.HasActiveRun(rollout.PlanRun) || s.Mode == ModeDrift || !s.IsOpen() || s.Workflow.SyncError != "" {
		return PendingRevision{}, false
	}
	pending = PendingRevision{head: s.Snapshot.PullRequest.Head, firstPlanIDs: map[unit.ID]rollout.RunID{}}
	if s.Workflow.DiffVersion.PublishedRevision == 0 {
		pending.diffGeneration = s.Workflow.DiffVersion.Generation
	}
	for _, status := range s.Evaluate().Units {
		changeset := status.Record.Changeset
		if changeset.PublishedRevision == 0 && status.HasChanges() && changeset.LatestPlanID == status.Plan.ID {
			pending.firstPlanIDs[status.ID] = changeset.FirstPlanID
		}
	}
	return pending, pending.diffGeneration != 0 || len(pending.firstPlanIDs) > 0 || pending.head != s.Workflow.Head
}

// PublishRevision creates a new revision from pending. The caller must first record the reviews that the forge listed
// after the comment was written, since none of them covers this revision.
func (s *State) PublishRevision(pending PendingRevision) {
	s.Workflow.Revision++
	s.Workflow.Head, s.Workflow.RevisionTime = pending.head, s.Now
	if pending.diffGeneration != 0 && pending.diffGeneration == s.Workflow.DiffVersion.Generation {
		s.Workflow.DiffVersion.PublishedRevision = s.Workflow.Revision
	}
	for unitID, firstPlanID := range pending.firstPlanIDs {
		if s.Records[unitID].Changeset.FirstPlanID == firstPlanID {
			s.Records.Update(unitID, func(record *rollout.UnitRecord) { record.Changeset.PublishedRevision = s.Workflow.Revision })
		}
	}
}

// IsIdle reports whether no work is in progress.
func (s *State) IsIdle() bool {
	return len(s.Runs) == 0 && (s.Workflow.SyncError != "" || (s.HasCurrentAnalysis() && s.Workflow.ApplyRequest == nil))
}

// GetProgressDelay returns how long publishing a progress-only update may be deferred. The delay grows with the elapsed
// time, so that a long rollout stays within the forges' rate limits.
func (s *State) GetProgressDelay() time.Duration {
	const minDelay, maxDelay, divisor = 5 * time.Second, time.Minute, 4
	publication := s.Published
	if s.IsIdle() || publication.BusySince.IsZero() || publication.StatusHead != s.Snapshot.PullRequest.Head {
		return 0
	}
	return min(max(s.Now.Sub(publication.BusySince)/divisor, minDelay), maxDelay)
}
