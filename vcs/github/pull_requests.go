package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

func toPullRequest(apiPR *gh.PullRequest, installation int64) vcs.PullRequest {
	// The head has no repository if its fork was deleted.
	head, base := apiPR.GetHead(), apiPR.GetBase()
	pr := vcs.PullRequest{
		Repo: toRepo(base.GetRepo(), installation), Number: apiPR.GetNumber(), Title: apiPR.GetTitle(), URL: apiPR.GetHTMLURL(),
		Author: toUser(apiPR.GetUser()), State: vcs.Open, Draft: apiPR.GetDraft(), Fork: head.GetRepo().GetID() != base.GetRepo().GetID(),
		Head: gitid.Commit(head.GetSHA()), HeadRef: fmt.Sprintf("refs/pull/%d/head", apiPR.GetNumber()), BaseBranch: base.GetRef(),
	}
	switch {
	case apiPR.GetMerged():
		pr.State = vcs.Merged
	case apiPR.GetState() == "closed":
		pr.State = vcs.Closed
	}
	return pr
}

// GetPullRequest implements vcs.Reader. It sends one request, unless repo.Name now refers to another repository or to
// none.
func (f *Forge) GetPullRequest(ctx context.Context, repo vcs.Repo, number int) (vcs.PullRequest, error) {
	apiPR, err := f.getPullRequestByName(ctx, repo, number)
	if errors.Is(err, vcs.ErrNotFound) {
		if repo, err = f.GetRepo(ctx, repo); err != nil {
			return vcs.PullRequest{}, err
		}
		// GitHub may send the webhook shortly before the API returns the pull request.
		err = adapt.RetryUntilReady(ctx, func() (bool, error) {
			apiPR, err = f.getPullRequestByName(ctx, repo, number)
			return !errors.Is(err, vcs.ErrNotFound), err
		})
	}
	if err != nil {
		return vcs.PullRequest{}, err
	}
	return toPullRequest(apiPR, repo.Installation), nil
}

func (f *Forge) getPullRequestByName(ctx context.Context, repo vcs.Repo, number int) (*gh.PullRequest, error) {
	owner, name := splitRepoName(repo)
	apiPR, _, err := f.newRepoClient(repo).PullRequests.Get(ctx, owner, name, number)
	if err == nil && apiPR.GetBase().GetRepo().GetID() != repo.ID {
		err = vcs.ErrNotFound
	}
	return apiPR, adapt.WrapError(fmt.Sprintf("read pull request %d", number), err)
}

// ListOpenPullRequests implements vcs.Reader.
func (f *Forge) ListOpenPullRequests(ctx context.Context, repo vcs.Repo) ([]vcs.PullRequest, error) {
	repo, err := f.GetRepo(ctx, repo)
	if err != nil {
		return nil, err
	}
	owner, name := splitRepoName(repo)
	apiPRs, err := listAll(func(page gh.ListOptions) ([]*gh.PullRequest, *gh.Response, error) {
		options := &gh.PullRequestListOptions{State: "open", Direction: "asc", ListOptions: page}
		return f.newRepoClient(repo).PullRequests.List(ctx, owner, name, options)
	})
	prs := make([]vcs.PullRequest, len(apiPRs))
	for i, apiPR := range apiPRs {
		prs[i] = toPullRequest(apiPR, repo.Installation)
	}
	return prs, adapt.WrapError("list open pull requests", err)
}

// ListReviews implements vcs.Reader.
func (f *Forge) ListReviews(ctx context.Context, pr vcs.PullRequest) ([]vcs.Review, error) {
	owner, name := splitRepoName(pr.Repo)
	apiReviews, err := listAll(func(page gh.ListOptions) ([]*gh.PullRequestReview, *gh.Response, error) {
		return f.newRepoClient(pr.Repo).PullRequests.ListReviews(ctx, owner, name, pr.Number, &page)
	})
	if err != nil {
		return nil, fmt.Errorf("list reviews: %w", err)
	}
	// A review's ID is assigned when it is started, which may be long before it is submitted.
	slices.SortFunc(apiReviews, func(a, b *gh.PullRequestReview) int {
		return cmp.Or(a.GetSubmittedAt().Compare(b.GetSubmittedAt().Time), cmp.Compare(a.GetID(), b.GetID()))
	})
	states := map[string]vcs.ReviewState{"APPROVED": vcs.Approved, "CHANGES_REQUESTED": vcs.ChangesRequested, "DISMISSED": ""}
	var reviews []vcs.Review
	for _, review := range apiReviews {
		if state, ok := states[strings.ToUpper(review.GetState())]; ok && review.User != nil {
			reviews = append(reviews, vcs.Review{
				ID: strconv.FormatInt(review.GetID(), 10), User: toUser(review.User), State: state, Commit: gitid.Commit(review.GetCommitID()),
				IsBot: state == vcs.Approved && review.User.GetType() == "Bot",
			})
		}
	}
	return adapt.MarkOwnApproval(ctx, f, adapt.FilterCurrentReviews(reviews))
}
