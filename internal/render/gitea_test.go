//go:build long

package render_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/render"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func TestFormatComment_GiteaLinksOnlyIntendedReferences(t *testing.T) {
	t.Parallel()
	gitea, err := giteatest.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gitea.Close()) })
	repo, err := gitea.CreateRepo(t.Context(), forgetest.RepoSpec{Files: forgetest.Files{"a": "a"}})
	require.NoError(t, err)

	openPullRequest := func(branch string) forgetest.PullRequest {
		_, err := gitea.PushCommit(t.Context(), repo, forgetest.Change{Branch: branch, Files: forgetest.Files{"a": branch}})
		require.NoError(t, err)
		pr, err := gitea.OpenPullRequest(t.Context(), repo, forgetest.PullRequestSpec{Branch: branch})
		require.NoError(t, err)
		return pr
	}
	ownPR, holderPR, unrelatedPR := openPullRequest("own"), openPullRequest("holder"), openPullRequest("unrelated")

	text := fmt.Sprintf("see #%d ` | </details> \n```\n #%[1]d %s/%s/pulls/%[1]d", unrelatedPR.Number, gitea.URL(), repo.Name)
	r := newEdgeCaseRollout(t)
	r.LockWait.Holders = []view.LockHolder{{PullRequest: holderPR.Number, Units: []unit.ID{unit.ID(text)}}}
	u := &r.Units[0]
	u.ID, u.Text, u.Reasons, u.Warnings = unit.ID(text), text, []string{text}, []string{text}
	_, err = gitea.CreateComment(t.Context(), ownPR, forgetest.Bot, render.FormatComment(r, 0))
	require.NoError(t, err)

	isReferenced := func(pr forgetest.PullRequest) bool {
		var events []struct{ Type string }
		path := fmt.Sprintf("/repos/%s/issues/%d/timeline", repo.Name, pr.Number)
		require.NoError(t, gitea.CallAPI(t.Context(), forgetest.Bot, http.MethodGet, path, nil, &events))
		for _, event := range events {
			if event.Type == "comment_ref" {
				return true
			}
		}
		return false
	}
	assert.True(t, isReferenced(holderPR))
	assert.False(t, isReferenced(unrelatedPR))
}
