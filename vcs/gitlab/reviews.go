package gitlab

import (
	"context"
	"fmt"
	"slices"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// maxNoteDelay allows for the delay between an approval and its system note, which a background job writes.
const maxNoteDelay = 30 * time.Second

type approval struct {
	User vcs.User
	// ApprovedAt is zero on older versions of GitLab.
	ApprovedAt time.Time
}

// diffVersion is the version of a merge request that a push created.
type diffVersion = gl.MergeRequestDiffVersion

// ListReviews implements vcs.Reader. A GitLab approval has no ID or commit and may persist across pushes, so both are
// derived from the approval time, using only GitLab's clock.
func (f *Forge) ListReviews(ctx context.Context, pr vcs.PullRequest) ([]vcs.Review, error) {
	// The notes are read first: an approval withdrawn in the meantime would appear new next to its withdrawal note.
	notes, err := f.listNotes(ctx, pr)
	if err != nil {
		return nil, err
	}
	approvals, err := f.listApprovals(ctx, pr)
	if err != nil {
		return nil, err
	}
	approvalReviews, err := f.toApprovalReviews(ctx, pr, notes, approvals)
	if err != nil {
		return nil, err
	}
	changeRequests, err := f.listChangeRequests(ctx, pr, notes, approvals)
	if err != nil {
		return nil, err
	}
	return adapt.MarkOwnApproval(ctx, f, adapt.FilterCurrentReviews(append(approvalReviews, changeRequests...)))
}

// listApprovals reads only the approvers. The response's "approved" field is true without approvers when no rule
// applies.
func (f *Forge) listApprovals(ctx context.Context, pr vcs.PullRequest) ([]approval, error) {
	response, _, err := f.api.MergeRequestApprovals.GetConfiguration(pr.Repo.ID, int64(pr.Number), gl.WithContext(ctx))
	if err != nil {
		return nil, fmt.Errorf("list approvals: %w", err)
	}
	approvals := make([]approval, len(response.ApprovedBy))
	for i, entry := range response.ApprovedBy {
		approvals[i] = approval{User: toUser(entry.User), ApprovedAt: derefOrZero(entry.ApprovedAt)}
	}
	return approvals, nil
}

func (f *Forge) toApprovalReviews(ctx context.Context, pr vcs.PullRequest, notes []*gl.Note, approvals []approval) ([]vcs.Review, error) {
	if len(approvals) == 0 {
		return nil, nil
	}
	versions, err := f.listVersions(ctx, pr)
	if err != nil {
		return nil, err
	}
	reviews := make([]vcs.Review, len(approvals))
	for i, entry := range approvals {
		id, approvedAt := entry.deriveIDAndTime(notes)
		reviews[i] = vcs.Review{ID: id, User: entry.User, State: vcs.Approved, Commit: findHeadAt(versions, approvedAt)}
		if reviews[i].IsBot, err = f.isBot(ctx, entry.User); err != nil {
			return nil, err
		}
	}
	return reviews, nil
}

// listVersions returns the diff versions of pr, oldest first.
func (f *Forge) listVersions(ctx context.Context, pr vcs.PullRequest) ([]*diffVersion, error) {
	versions, err := listAll(func(page gl.ListOptions) ([]*diffVersion, *gl.Response, error) {
		options := &gl.GetMergeRequestDiffVersionsOptions{ListOptions: page}
		return f.api.MergeRequests.GetMergeRequestDiffVersions(pr.Repo.ID, int64(pr.Number), options, gl.WithContext(ctx))
	})
	slices.SortFunc(versions, func(a, b *diffVersion) int { return derefOrZero(a.CreatedAt).Compare(derefOrZero(b.CreatedAt)) })
	return versions, adapt.WrapError("list merge request versions", err)
}

// deriveIDAndTime returns the approval's ID, and its time if known.
//
// Without ApprovedAt, the ID derives from the user's last withdrawal note, which is written synchronously. The
// approval's own note is delayed, so an ID derived from it would change while the approval is valid.
func (a approval) deriveIDAndTime(notes []*gl.Note) (string, time.Time) {
	if !a.ApprovedAt.IsZero() {
		return fmt.Sprintf("%d/at/%d", a.User.ID, a.ApprovedAt.UnixMilli()), a.ApprovedAt
	}
	var withdrawalNoteID int64
	var approvedAt time.Time
	for _, note := range notes {
		if !note.System || note.Author.ID != a.User.ID {
			continue
		}
		switch note.Body {
		case approvalNote:
			approvedAt = derefOrZero(note.CreatedAt).Add(-maxNoteDelay)
		case withdrawalNote, changeRequestNote:
			withdrawalNoteID, approvedAt = note.ID, time.Time{}
		}
	}
	return fmt.Sprintf("%d/after/%d", a.User.ID, withdrawalNoteID), approvedAt
}

// findHeadAt returns the head commit at timestamp. versions must be sorted oldest first.
func findHeadAt(versions []*diffVersion, timestamp time.Time) gitid.Commit {
	if timestamp.IsZero() || len(versions) == 0 {
		return ""
	}
	head := versions[0].HeadCommitSHA
	for _, version := range versions {
		if derefOrZero(version.CreatedAt).Before(timestamp) {
			head = version.HeadCommitSHA
		}
	}
	return gitid.Commit(head)
}
