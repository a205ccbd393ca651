package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// ListMergeBlockers implements vcs.Reader.
func (f *Forge) ListMergeBlockers(ctx context.Context, pr vcs.PullRequest, ownStatuses []string) ([]string, error) {
	var apiPR *gh.PullRequest
	err := adapt.RetryUntilReady(ctx, func() (done bool, err error) {
		apiPR, err = f.getPullRequestByName(ctx, pr.Repo, pr.Number)
		return err != nil || apiPR.GetMergeableState() != "unknown", err
	})
	if err != nil {
		return nil, err
	}
	if apiPR.GetDraft() {
		return []string{adapt.BlockerDraft}, nil
	}
	switch apiPR.GetMergeableState() {
	case "clean", "unstable", "has_hooks":
		return nil, nil
	case "dirty":
		return []string{adapt.BlockerConflicts}, nil
	case "behind":
		return []string{adapt.BlockerBehindBase}, nil
	case "blocked":
		return f.listRuleBlockers(ctx, pr, ownStatuses)
	default:
		return []string{"GitHub is still checking whether it can be merged"}, nil
	}
}

// listRuleBlockers determines why pr is "blocked", which GitHub does not report. It ignores ownStatuses, because
// Terrace's required status blocks every pull request until it is applied.
func (f *Forge) listRuleBlockers(ctx context.Context, pr vcs.PullRequest, ownStatuses []string) ([]string, error) {
	rules, err := f.getBranchRules(ctx, pr)
	if err != nil {
		return nil, err
	}
	blockers, err := f.listReviewBlockers(ctx, pr, rules)
	if err != nil {
		return nil, err
	}
	unmetChecks, err := f.listUnmetChecks(ctx, pr, rules)
	if err != nil {
		return nil, err
	}
	if len(blockers)+len(unmetChecks) == 0 {
		return []string{"a rule of the base branch blocks it, and GitHub does not say which"}, nil
	}
	for _, check := range unmetChecks {
		if !slices.ContainsFunc(ownStatuses, func(name string) bool { return strings.EqualFold(name, check) }) {
			blockers = append(blockers, adapt.FormatCheckBlocker(check))
		}
	}
	return blockers, nil
}

func (f *Forge) listReviewBlockers(ctx context.Context, pr vcs.PullRequest, rules *gh.BranchRules) ([]string, error) {
	decision, err := f.getReviewDecision(ctx, pr)
	if err != nil {
		return nil, err
	}
	switch decision {
	case "APPROVED":
		return nil, nil
	case "CHANGES_REQUESTED":
		return []string{adapt.BlockerChangesRequested}, nil
	case "REVIEW_REQUIRED":
		return []string{adapt.BlockerApproval}, nil
	}
	// GitHub may return no decision when only a ruleset requires approvals.
	reviews, err := f.ListReviews(ctx, pr)
	approvalCount := len(slices.DeleteFunc(reviews, func(review vcs.Review) bool { return review.State != vcs.Approved }))
	requiresMoreApprovals := func(rule *gh.PullRequestBranchRule) bool {
		return rule.Parameters.RequiredApprovingReviewCount > approvalCount
	}
	if slices.ContainsFunc(rules.PullRequest, requiresMoreApprovals) {
		return []string{adapt.BlockerApproval}, err
	}
	return nil, err
}

// getReviewDecision uses GraphQL, because the REST API shows a branch's review rules only to administrators.
func (f *Forge) getReviewDecision(ctx context.Context, pr vcs.PullRequest) (string, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision } }
}`
	type graphQLResponse struct {
		Data struct {
			Repository struct {
				PullRequest struct {
					Decision string `json:"reviewDecision"`
				} `json:"pullRequest"`
			} `json:"repository"`
		} `json:"data"`
		Errors []struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"errors"`
	}
	owner, name := splitRepoName(pr.Repo)
	response, err := doRequest[graphQLResponse](ctx, f.newRepoClient(pr.Repo), http.MethodPost, f.graphQLURL,
		map[string]any{"query": query, "variables": map[string]any{"owner": owner, "name": name, "number": pr.Number}})
	switch {
	case err != nil:
		return "", fmt.Errorf("read the review decision: %w", err)
	case len(response.Errors) == 0:
		return response.Data.Repository.PullRequest.Decision, nil
	case strings.HasPrefix(response.Errors[0].Type, "RATE_LIMIT"):
		return "", &vcs.RateLimitError{RetryAfter: time.Minute}
	default:
		return "", fmt.Errorf("read the review decision: %s", response.Errors[0].Message)
	}
}

// listUnmetChecks returns the required statuses and check runs that have not passed.
func (f *Forge) listUnmetChecks(ctx context.Context, pr vcs.PullRequest, rules *gh.BranchRules) ([]string, error) {
	type protectedBranch struct {
		Protection struct {
			Required struct {
				Contexts []string `json:"contexts"`
			} `json:"required_status_checks"`
		} `json:"protection"`
	}
	path := fmt.Sprintf("repos/%s/branches/%s", pr.Repo.Name, url.PathEscape(pr.BaseBranch))
	// The library's GetBranch bypasses the HTTP client, and with it the timeout and the redirect check.
	base, err := doRequest[protectedBranch](ctx, f.newRepoClient(pr.Repo), http.MethodGet, path, nil)
	if err != nil {
		return nil, fmt.Errorf("read the base branch: %w", err)
	}
	requiredChecks := base.Protection.Required.Contexts
	for _, rule := range rules.RequiredStatusChecks {
		for _, check := range rule.Parameters.RequiredStatusChecks {
			requiredChecks = append(requiredChecks, check.Context)
		}
	}
	slices.Sort(requiredChecks)
	passedByName, err := f.getCheckResults(ctx, pr)
	return slices.DeleteFunc(slices.Compact(requiredChecks), func(name string) bool { return passedByName[strings.ToLower(name)] }), err
}

// getCheckResults reports, by lowercase name, whether every status and check run with that name has passed.
func (f *Forge) getCheckResults(ctx context.Context, pr vcs.PullRequest) (map[string]bool, error) {
	owner, name := splitRepoName(pr.Repo)
	statuses, err := listAll(func(page gh.ListOptions) ([]*gh.RepoStatus, *gh.Response, error) {
		combinedStatus, resp, err := f.newRepoClient(pr.Repo).Repositories.GetCombinedStatus(ctx, owner, name, string(pr.Head), &page)
		if err != nil {
			return nil, nil, fmt.Errorf("list statuses: %w", err)
		}
		return combinedStatus.Statuses, resp, nil
	})
	if err != nil {
		return nil, err
	}
	runs, err := listAll(func(page gh.ListOptions) ([]*gh.CheckRun, *gh.Response, error) {
		options := &gh.ListCheckRunsOptions{ListOptions: page}
		result, resp, err := f.newRepoClient(pr.Repo).Checks.ListCheckRunsForRef(ctx, owner, name, string(pr.Head), options)
		if err != nil {
			return nil, nil, fmt.Errorf("list check runs: %w", err)
		}
		return result.CheckRuns, resp, nil
	})
	passedByName := map[string]bool{}
	recordResult := func(name, result string) {
		othersPassed, seen := passedByName[strings.ToLower(name)]
		passedByName[strings.ToLower(name)] = (othersPassed || !seen) && slices.Contains([]string{"success", "neutral", "skipped"}, result)
	}
	for _, status := range statuses {
		recordResult(status.GetContext(), status.GetState())
	}
	for _, run := range runs {
		recordResult(run.GetName(), run.GetConclusion())
	}
	return passedByName, err
}
