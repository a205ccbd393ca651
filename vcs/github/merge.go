package github

import (
	"context"
	"errors"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// getBranchRules collects the rule types that Terrace reads from all rulesets of the base branch.
func (f *Forge) getBranchRules(ctx context.Context, pr vcs.PullRequest) (*gh.BranchRules, error) {
	owner, name := splitRepoName(pr.Repo)
	pages, err := listAll(func(page gh.ListOptions) ([]*gh.BranchRules, *gh.Response, error) {
		pageRules, resp, err := f.newRepoClient(pr.Repo).Repositories.ListRulesForBranch(ctx, owner, name, pr.BaseBranch, &page)
		return []*gh.BranchRules{pageRules}, resp, adapt.WrapError("read the base branch's rules", err)
	})
	rules := &gh.BranchRules{}
	if adapt.HasStatus(err, http.StatusForbidden, http.StatusNotFound) {
		return rules, nil // The billing plan or the server version does not support rulesets.
	}
	for _, page := range pages {
		rules.MergeQueue = append(rules.MergeQueue, page.GetMergeQueue()...)
		rules.PullRequest = append(rules.PullRequest, page.GetPullRequest()...)
		rules.RequiredLinearHistory = append(rules.RequiredLinearHistory, page.GetRequiredLinearHistory()...)
		rules.RequiredStatusChecks = append(rules.RequiredStatusChecks, page.GetRequiredStatusChecks()...)
	}
	return rules, err
}

// MergePullRequest implements vcs.Writer. If a ruleset requires a merge queue, it enqueues pr.
func (f *Forge) MergePullRequest(ctx context.Context, pr vcs.PullRequest) error {
	if pr.Head == "" {
		return adapt.ErrNoHead
	}
	rules, err := f.getBranchRules(ctx, pr)
	if err != nil {
		return err
	}
	if len(rules.MergeQueue) > 0 {
		return f.addToMergeQueue(ctx, pr)
	}
	repo, err := f.getRepository(ctx, pr.Repo)
	if err != nil {
		return err
	}
	owner, name := splitRepoName(toRepo(repo, 0))
	_, _, err = f.newRepoClient(pr.Repo).PullRequests.Merge(ctx, owner, name, pr.Number, "",
		&gh.PullRequestOptions{SHA: string(pr.Head), MergeMethod: selectMergeMethod(repo, rules)})
	return adapt.WrapMergeError(err)
}

func (f *Forge) addToMergeQueue(ctx context.Context, pr vcs.PullRequest) error {
	owner, name := splitRepoName(pr.Repo)
	_, _, err := f.newRepoClient(pr.Repo).PullRequests.MergeAsync(ctx, owner, name, pr.Number,
		gh.PullRequestMergeAsyncRequest{SHA: new(string(pr.Head)), MergeAction: new("merge_queue")})
	if _, accepted := errors.AsType[*gh.AcceptedError](err); accepted {
		return nil
	}
	return adapt.WrapMergeError(err)
}

// selectMergeMethod returns the first method that repo and rules allow.
func selectMergeMethod(repo *gh.Repository, rules *gh.BranchRules) string {
	settings := map[string]*bool{"merge": repo.AllowMergeCommit, "squash": repo.AllowSquashMerge, "rebase": repo.AllowRebaseMerge}
	for _, method := range []string{"merge", "squash", "rebase"} {
		isExcluded := slices.ContainsFunc(rules.PullRequest, func(rule *gh.PullRequestBranchRule) bool {
			allowedMethods := rule.Parameters.AllowedMergeMethods
			return len(allowedMethods) > 0 && !slices.Contains(allowedMethods, gh.PullRequestMergeMethod(method))
		})
		isForbidden := isExcluded || (method == "merge" && len(rules.RequiredLinearHistory) > 0)
		if allowed := settings[method]; !isForbidden && (allowed == nil || *allowed) {
			return method
		}
	}
	return "merge"
}
