package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// IsMergeQueueCommit implements vcs.Reader. Each merge group has a branch with a reserved prefix.
func (f *Forge) IsMergeQueueCommit(ctx context.Context, repo vcs.Repo, commit gitid.Commit) (isQueued bool, err error) {
	path := fmt.Sprintf("repositories/%d/git/matching-refs/%s", repo.ID, url.PathEscape("heads/gh-readonly-queue/"))
	// GitHub may send the webhook shortly before the API returns the branch.
	err = adapt.RetryUntilReady(ctx, func() (bool, error) {
		refs, err := doRequest[[]*gh.Reference](ctx, f.newRepoClient(repo), http.MethodGet, path, nil)
		isQueued = slices.ContainsFunc(refs, func(ref *gh.Reference) bool { return ref.GetObject().GetSHA() == string(commit) })
		return isQueued || err != nil, err
	})
	return isQueued, adapt.WrapError("list the merge queue's branches", err)
}
