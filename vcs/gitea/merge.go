package gitea

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/bmatcuk/doublestar/v4"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// MergePullRequest implements vcs.Writer, using the repository's default merge style.
func (f *Forge) MergePullRequest(ctx context.Context, pr vcs.PullRequest) error {
	if pr.Head == "" {
		return adapt.ErrNoHead
	}
	repo, _, err := f.newClient(ctx).GetRepoByID(pr.Repo.ID)
	if err != nil {
		return fmt.Errorf("read the merge style: %w", err)
	}
	_, _, err = f.newClient(ctx).MergePullRequest(repo.Owner.UserName, repo.Name, int64(pr.Number), sdk.MergePullRequestOption{
		Style: cmp.Or(repo.DefaultMergeStyle, sdk.MergeStyleMerge), HeadCommitId: string(pr.Head),
	})
	return adapt.WrapMergeError(err)
}

// ListMergeBlockers implements vcs.Reader. Gitea's "mergeable" field ignores branch protection, so the rules are
// evaluated here.
func (f *Forge) ListMergeBlockers(ctx context.Context, pr vcs.PullRequest, ownStatuses []string) ([]string, error) {
	owner, name := splitRepoName(pr.Repo)
	apiPR, _, err := f.newClient(ctx).GetPullRequest(owner, name, int64(pr.Number))
	if err != nil {
		return nil, fmt.Errorf("read pull request %d: %w", pr.Number, err)
	}
	var blockers []string
	switch {
	case apiPR.Draft:
		blockers = append(blockers, adapt.BlockerDraft)
	case !apiPR.Mergeable:
		blockers = append(blockers, "it has conflicts, or Gitea is still checking for them")
	}
	branch, _, err := f.newClient(ctx).GetRepoBranch(owner, name, pr.BaseBranch)
	if err != nil || !branch.Protected {
		return blockers, adapt.WrapError("read the base branch", err)
	}
	rule, _, err := f.newClient(ctx).GetBranchProtection(owner, name, branch.EffectiveBranchProtectionName)
	if err != nil {
		return nil, fmt.Errorf("read the branch protection: %w", err)
	}
	if rule.BlockOnOutdatedBranch && apiPR.MergeBase != branch.Commit.ID {
		blockers = append(blockers, adapt.BlockerBehindBase)
	}
	reviewBlockers, err := f.listReviewBlockers(ctx, pr, rule)
	if err != nil {
		return nil, err
	}
	statusBlockers, err := f.listStatusBlockers(ctx, pr, rule, ownStatuses)
	if err != nil {
		return nil, err
	}
	return slices.Concat(blockers, reviewBlockers, statusBlockers), nil
}

func (f *Forge) listReviewBlockers(ctx context.Context, pr vcs.PullRequest, rule *sdk.BranchProtection) ([]string, error) {
	reviews, err := f.listSubmittedReviews(ctx, pr)
	if err != nil {
		return nil, err
	}
	var approvalCount int64
	var changesRequested bool
	for _, review := range reviews {
		switch {
		case review.Dismissed || !review.Official:
		case review.State == sdk.ReviewStateApproved:
			approvalCount++
		default:
			changesRequested = true
		}
	}
	var blockers []string
	if approvalCount < rule.RequiredApprovals {
		blockers = append(blockers, adapt.BlockerApproval)
	}
	if changesRequested && rule.BlockOnRejectedReviews {
		blockers = append(blockers, adapt.BlockerChangesRequested)
	}
	return blockers, nil
}

func (f *Forge) listStatusBlockers(
	ctx context.Context, pr vcs.PullRequest, rule *sdk.BranchProtection, ownStatuses []string,
) ([]string, error) {
	if !rule.EnableStatusCheck {
		return nil, nil
	}
	passedByName, err := f.getStatusResults(ctx, pr)
	if err != nil {
		return nil, err
	}
	for _, name := range ownStatuses {
		passedByName[name] = true
	}
	patterns := rule.StatusCheckContexts
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	var blockers []string
	for _, pattern := range patterns {
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(passedByName)), func(name string) bool { return !matchesStatusPattern(pattern, name) })
		if len(names) == 0 {
			names = []string{pattern}
		}
		for _, name := range names {
			if blocker := adapt.FormatCheckBlocker(name); !passedByName[name] && !slices.Contains(blockers, blocker) {
				blockers = append(blockers, blocker)
			}
		}
	}
	return blockers, nil
}

// getStatusResults reports, by name, whether each status on the head commit has passed.
func (f *Forge) getStatusResults(ctx context.Context, pr vcs.PullRequest) (map[string]bool, error) {
	owner, name := splitRepoName(pr.Repo)
	history, err := listAll(func(page sdk.ListOptions) ([]*sdk.Status, *sdk.Response, error) {
		return f.newClient(ctx).ListStatuses(owner, name, string(pr.Head), sdk.ListStatusesOption{ListOptions: page})
	})
	if err != nil {
		return nil, fmt.Errorf("list statuses: %w", err)
	}
	slices.SortFunc(history, func(a, b *sdk.Status) int { return cmp.Compare(a.ID, b.ID) })
	passedByName := map[string]bool{}
	for _, status := range history {
		passedByName[status.Context] = status.State == sdk.StatusSuccess || status.State == "skipped"
	}
	return passedByName, nil
}

// matchesStatusPattern implements Gitea's status patterns, in which "*" also matches slashes.
func matchesStatusPattern(pattern, name string) bool {
	return doublestar.MatchUnvalidated(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
}
