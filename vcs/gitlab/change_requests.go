package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/vcs"
)

// The system notes of reviews.
const (
	approvalNote        = "approved this merge request"
	withdrawalNote      = "unapproved this merge request"
	changeRequestNote   = "requested changes"
	reviewerRemovalNote = "removed review request for "
)

// listChangeRequests returns the outstanding requests for changes. A reviewer's state does not suffice: GitLab resets it
// when a review is requested again, and overwrites it at the reviewer's next review.
func (f *Forge) listChangeRequests(ctx context.Context, pr vcs.PullRequest, notes []*gl.Note, approvals []approval) ([]vcs.Review, error) {
	reviewers, err := listAll(func(page gl.ListOptions) ([]*gl.MergeRequestReviewer, *gl.Response, error) {
		return f.api.MergeRequests.GetMergeRequestReviewers(pr.Repo.ID, int64(pr.Number),
			gl.WithOffsetPaginationParameters(page.Page), gl.WithContext(ctx))
	})
	if err != nil {
		return nil, fmt.Errorf("list reviewers: %w", err)
	}
	var reviews []vcs.Review
	addReview := func(user vcs.User) {
		reviews = append(reviews, vcs.Review{ID: fmt.Sprintf("%d/changes", user.ID), User: user, State: vcs.ChangesRequested})
	}
	for _, note := range findChangeRequestNotes(notes, pr.Author) {
		// The note of a later approval may not be written yet.
		isLaterApproval := func(a approval) bool {
			return a.User.ID == note.Author.ID && a.ApprovedAt.After(derefOrZero(note.CreatedAt))
		}
		if !slices.ContainsFunc(approvals, isLaterApproval) {
			addReview(vcs.User{ID: note.Author.ID, Login: note.Author.Username})
		}
	}
	for _, reviewer := range reviewers {
		if reviewer.State == "requested_changes" {
			addReview(toUser(reviewer.User))
		}
	}
	return reviews, nil
}

// findChangeRequestNotes returns the notes of the requests for changes that no later note resolves. The reviewer
// resolves one by approving. Anyone but prAuthor dismisses one by removing the reviewer.
func findChangeRequestNotes(notes []*gl.Note, prAuthor vcs.User) []*gl.Note {
	var requests []*gl.Note
	for _, note := range notes {
		_, removedReviewers, isRemoval := strings.Cut(note.Body, reviewerRemovalNote)
		switch {
		case !note.System:
		case note.Body == changeRequestNote:
			requests = append(requests, note)
		case note.Body == approvalNote:
			requests = slices.DeleteFunc(requests, func(request *gl.Note) bool { return request.Author.ID == note.Author.ID })
		// Other system notes can quote users' text, such as a commit title.
		case isRemoval && note.Author.ID != prAuthor.ID &&
			(strings.HasPrefix(note.Body, reviewerRemovalNote) || strings.HasPrefix(note.Body, "requested review from ")):
			mentions := strings.Fields(strings.ReplaceAll(removedReviewers, ",", " "))
			requests = slices.DeleteFunc(requests, func(request *gl.Note) bool { return slices.Contains(mentions, "@"+request.Author.Username) })
		}
	}
	return requests
}
