package fakegitlab

import (
	"fmt"
	"slices"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
)

// RequestReviewAgain resets the state of reviewer, as the author's "re-request review" does.
func (s *Server) RequestReviewAgain(pr forgetest.PullRequest, reviewer forgetest.User) error {
	return s.setReviewerState(pr, reviewer, "unreviewed", forgetest.Author, "requested review from @"+string(reviewer))
}

// SubmitPlainReview submits a review that neither approves nor requests changes. It overwrites the state of reviewer.
func (s *Server) SubmitPlainReview(pr forgetest.PullRequest, reviewer forgetest.User) error {
	return s.setReviewerState(pr, reviewer, "reviewed", reviewer, "left review comments")
}

// RemoveReviewer removes reviewer from pr as actor.
func (s *Server) RemoveReviewer(pr forgetest.PullRequest, reviewer, actor forgetest.User) error {
	return s.setReviewerState(pr, reviewer, "", actor, "removed review request for @"+string(reviewer))
}

func (s *Server) setReviewerState(pr forgetest.PullRequest, reviewer forgetest.User, state string, actor forgetest.User, note string) error {
	return s.WithPullRequest(pr, func(p *fakeforge.PullRequest) error {
		for _, review := range slices.Backward(p.Reviews) {
			if review.Author == reviewer {
				s.reviewerStates[review] = state
				s.addSystemNote(p, actor, note)
				return nil
			}
		}
		return fmt.Errorf("%s is not a reviewer", reviewer)
	})
}
