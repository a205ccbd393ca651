package conformance

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/vcs"
	"terrace/vcs/gitea"
)

func TestGitea(t *testing.T) {
	t.Parallel()
	f := newFixture(t, startGitea)
	server := f.server.(*giteatest.Server)
	callAPI := func(t *testing.T, user forgetest.User, method, path string, body giteatest.Object) {
		t.Helper()
		require.NoError(t, server.CallAPI(f.ctx, user, method, path, body, nil))
	}

	must(server.PushToRef(f.ctx, forgetest.Reader, f.repo, forgetest.Change{Files: forgetest.Files{"a": "a"}}, "refs/for/main/idea"))(t)
	prRef := forgetest.PullRequest{Repo: f.repo, Number: 1}
	pr := f.waitForChange(prRef, nil)

	t.Run("pull request pushed to refs/for is treated as a fork", func(t *testing.T) {
		assert.Equal(t, server.Account(forgetest.Reader), pr.Author)
		assert.True(t, pr.Fork)
		assert.True(t, must(f.forge.ListOpenPullRequests(f.ctx, f.repo))(t)[0].Fork)
	})

	t.Run("reviews are paginated", func(t *testing.T) {
		path := fmt.Sprintf("/repos/%s/pulls/1/reviews", f.repo.Name)
		callAPI(t, forgetest.Author, http.MethodPost, path, giteatest.Object{"event": "PENDING", "body": "Not sent yet"})
		require.NoError(t, server.SubmitApproval(f.ctx, prRef, forgetest.Reviewer))
		for range 20 {
			callAPI(t, forgetest.Reviewer, http.MethodPost, path, giteatest.Object{"event": "COMMENT", "body": "Hm."})
		}
		require.NoError(t, server.RequestChanges(f.ctx, prRef, forgetest.SecondReviewer))
		reviews := must(f.forge.ListReviews(f.ctx, pr))(t)
		require.Len(t, reviews, 2)
		assert.Equal(t, []vcs.ReviewState{vcs.Approved, vcs.ChangesRequested}, []vcs.ReviewState{reviews[0].State, reviews[1].State})
	})

	t.Run("user-owned repository has collaborators and no teams", func(t *testing.T) {
		fork := must(server.ForkRepo(f.ctx, f.repo))(t)
		for user, permission := range map[forgetest.User]string{forgetest.Bot: "admin", forgetest.Author: "write", forgetest.Reviewer: "read"} {
			callAPI(t, forgetest.Reader, http.MethodPut, "/repos/"+fork.Name+"/collaborators/"+string(user), giteatest.Object{"permission": permission})
		}
		for user, expected := range map[forgetest.User]vcs.Access{
			forgetest.Reader: vcs.Write, forgetest.Author: vcs.Write, forgetest.Reviewer: vcs.Read, forgetest.NonMember: vcs.NoAccess,
		} {
			assert.Equal(t, expected, must(f.forge.GetAccess(f.ctx, fork, server.Account(user)))(t), user)
		}
	})

	t.Run("insufficient access is reported", func(t *testing.T) {
		newClient := func(token string) vcs.Forge {
			return must(gitea.New(gitea.Config{URL: server.URL(), Token: token, WebhookSecret: "s"}))(t)
		}
		writerClient := newClient(server.Token(forgetest.Renovate))
		_, err := writerClient.GetAccess(f.ctx, f.repo, server.Account(forgetest.Author))
		require.ErrorIs(t, err, vcs.ErrForbidden)
		findings := fmt.Sprint(must(writerClient.CheckCredentials(f.ctx))(t))
		assert.Contains(t, findings, "renovate is not an administrator of: acme/")
		assert.Contains(t, findings, "renovate cannot list the members of acme/readers.")

		readUserClient := newClient(must(server.CreateToken(f.ctx, forgetest.Bot, "read:user"))(t))
		assert.Contains(t, must(readUserClient.CheckCredentials(f.ctx))(t)[0].Fix, "write:repository")
	})

	t.Run("OAuth application is created", func(t *testing.T) {
		assert.NotEmpty(t, must(server.CreateOAuthApp(f.ctx, "http://127.0.0.1/callback"))(t).ClientSecret)
	})
}
