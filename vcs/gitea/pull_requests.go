package gitea

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	sdk "code.gitea.io/sdk/gitea"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// GetPullRequest implements vcs.Reader.
func (f *Forge) GetPullRequest(ctx context.Context, repo vcs.Repo, number int) (vcs.PullRequest, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return vcs.PullRequest{}, err
	}
	owner, name := splitRepoName(repo)
	apiPR, _, err := f.newClient(ctx).GetPullRequest(owner, name, int64(number))
	if err != nil {
		return vcs.PullRequest{}, fmt.Errorf("read pull request %d: %w", number, err)
	}
	return toPullRequest(repo, apiPR), nil
}

// ListOpenPullRequests implements vcs.Reader.
func (f *Forge) ListOpenPullRequests(ctx context.Context, repo vcs.Repo) ([]vcs.PullRequest, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return nil, err
	}
	owner, name := splitRepoName(repo)
	apiPRs, err := listAll(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return f.newClient(ctx).ListRepoPullRequests(owner, name,
			sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen, Sort: "oldest"})
	})
	if err != nil {
		return nil, fmt.Errorf("list open pull requests: %w", err)
	}
	prs := make([]vcs.PullRequest, 0, len(apiPRs))
	for _, apiPR := range apiPRs {
		// Gitea returns null for a pull request whose git data it cannot read.
		if apiPR != nil {
			prs = append(prs, toPullRequest(repo, apiPR))
		}
	}
	return prs, nil
}

func toPullRequest(repo vcs.Repo, apiPR *sdk.PullRequest) vcs.PullRequest {
	head, base := cmp.Or(apiPR.Head, &sdk.PRBranchInfo{}), cmp.Or(apiPR.Base, &sdk.PRBranchInfo{})
	pr := vcs.PullRequest{
		Repo: repo, Number: int(apiPR.Index), Title: apiPR.Title, URL: apiPR.HTMLURL,
		Author: toUser(apiPR.Poster), State: vcs.Open, Draft: apiPR.Draft,
		// Any reader can create a pull request by pushing to refs/for/BRANCH. Its head is in this repository but has no
		// branch, and it is as untrusted as a fork.
		Fork: head.RepoID != repo.ID || head.Name == "",
		Head: gitid.Commit(head.Sha), HeadRef: fmt.Sprintf("refs/pull/%d/head", apiPR.Index), BaseBranch: base.Ref,
	}
	switch {
	case apiPR.HasMerged:
		pr.State = vcs.Merged
	case apiPR.State == sdk.StateClosed:
		pr.State = vcs.Closed
	}
	return pr
}

// ListReviews implements vcs.Reader.
func (f *Forge) ListReviews(ctx context.Context, pr vcs.PullRequest) ([]vcs.Review, error) {
	apiReviews, err := f.listSubmittedReviews(ctx, pr)
	if err != nil {
		return nil, err
	}
	return adapt.MarkOwnApproval(ctx, f, toCurrentReviews(apiReviews))
}

// listSubmittedReviews returns the approvals and change requests, oldest first.
func (f *Forge) listSubmittedReviews(ctx context.Context, pr vcs.PullRequest) ([]*sdk.PullReview, error) {
	owner, name := splitRepoName(pr.Repo)
	reviews, err := listAll(func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return f.newClient(ctx).ListPullReviews(owner, name, int64(pr.Number), sdk.ListPullReviewsOptions{ListOptions: page})
	})
	reviews = slices.DeleteFunc(reviews, func(review *sdk.PullReview) bool {
		return review.Reviewer == nil || (review.State != sdk.ReviewStateApproved && review.State != sdk.ReviewStateRequestChanges)
	})
	// A review's ID is assigned when it is started, which may be long before it is submitted.
	slices.SortFunc(reviews, func(a, b *sdk.PullReview) int {
		return cmp.Or(a.Submitted.Compare(b.Submitted), cmp.Compare(a.ID, b.ID))
	})
	return reviews, adapt.WrapError("list reviews", err)
}

func toCurrentReviews(apiReviews []*sdk.PullReview) []vcs.Review {
	reviews := make([]vcs.Review, len(apiReviews))
	for i, apiReview := range apiReviews {
		reviews[i] = vcs.Review{
			ID: strconv.FormatInt(apiReview.ID, 10), User: toUser(apiReview.Reviewer), Commit: gitid.Commit(apiReview.CommitID),
		}
		switch {
		case apiReview.Dismissed:
		case apiReview.State == sdk.ReviewStateApproved:
			// System accounts, such as that of Gitea Actions, have negative IDs.
			reviews[i].State, reviews[i].IsBot = vcs.Approved, reviews[i].User.ID < 0
		default:
			reviews[i].State = vcs.ChangesRequested
		}
	}
	return adapt.FilterCurrentReviews(reviews)
}

// IsMergeQueueCommit implements vcs.Reader. Gitea has no merge queue.
func (*Forge) IsMergeQueueCommit(context.Context, vcs.Repo, gitid.Commit) (bool, error) {
	return false, nil
}
