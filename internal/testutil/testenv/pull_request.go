package testenv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"terrace/internal/gitid"
	"terrace/internal/publish"
	"terrace/internal/render"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// PullRequest is a pull request in the repository of an Env.
type PullRequest struct {
	forgetest.PullRequest

	Branch string
	// Head is the last commit that the test pushed.
	Head     gitid.Commit
	env      *Env
	headRepo vcs.Repo
}

// OpenPullRequest opens a pull request that changes files, as the author.
func (e *Env) OpenPullRequest(files forgetest.Files) *PullRequest {
	e.TB.Helper()
	return e.OpenPullRequestWith(forgetest.Change{Files: files}, forgetest.PullRequestSpec{})
}

// OpenPullRequestWith pushes change and opens the pull request that spec describes. An empty spec.Branch is generated.
func (e *Env) OpenPullRequestWith(change forgetest.Change, spec forgetest.PullRequestSpec) *PullRequest {
	e.TB.Helper()
	p := e.PushBranch(change, spec)
	p.Open(spec)
	return p
}

// PushBranch pushes the branch of a pull request without opening it.
func (e *Env) PushBranch(change forgetest.Change, spec forgetest.PullRequestSpec) *PullRequest {
	e.TB.Helper()
	if spec.Branch == "" {
		spec.Branch = forgetest.GenerateName("change")
	}
	p := &PullRequest{Branch: spec.Branch, env: e, headRepo: e.Repo}
	if spec.Fork.ID != 0 {
		p.headRepo = spec.Fork
	}
	change.Base = spec.Base
	p.PushChange(change)
	return p
}

// Open opens the pull request for a branch from PushBranch.
func (p *PullRequest) Open(spec forgetest.PullRequestSpec) {
	p.env.TB.Helper()
	spec.Branch = p.Branch
	var err error
	p.PullRequest, err = p.env.Forge.OpenPullRequest(p.env.TB.Context(), p.env.Repo, spec)
	require.NoError(p.env.TB, err)
}

// Push commits files to the branch.
func (p *PullRequest) Push(files forgetest.Files) {
	p.env.TB.Helper()
	p.PushChange(forgetest.Change{Files: files})
}

// PushChange commits change to the branch.
func (p *PullRequest) PushChange(change forgetest.Change) {
	p.env.TB.Helper()
	change.Branch = p.Branch
	var err error
	p.Head, err = p.env.Forge.PushCommit(p.env.TB.Context(), p.headRepo, change)
	require.NoError(p.env.TB, err)
	if p.Number == 0 {
		return
	}
	p.env.WaitUntil("the forge to report the new head", func() (bool, string) {
		head, err := p.env.Forge.GetHead(p.env.TB.Context(), p.PullRequest)
		return head == p.Head, fmt.Sprint(head, err)
	})
}

// Approve approves as the reviewer.
func (p *PullRequest) Approve() {
	p.env.TB.Helper()
	require.NoError(p.env.TB, p.env.Forge.SubmitApproval(p.env.TB.Context(), p.PullRequest, forgetest.Reviewer))
}

// Merge merges the pull request.
func (p *PullRequest) Merge() {
	p.env.TB.Helper()
	require.NoError(p.env.TB, p.env.Forge.MergePullRequest(p.env.TB.Context(), p.PullRequest))
}

// Close closes the pull request.
func (p *PullRequest) Close() {
	p.env.TB.Helper()
	require.NoError(p.env.TB, p.env.Forge.ClosePullRequest(p.env.TB.Context(), p.PullRequest))
}

// PostComment posts body as author, without waiting for a reply.
func (p *PullRequest) PostComment(author forgetest.User, body string) vcs.CommentID {
	p.env.TB.Helper()
	id, err := p.env.Forge.CreateComment(p.env.TB.Context(), p.PullRequest, author, body)
	require.NoError(p.env.TB, err)
	return id
}

// RunCommand posts body as the author, and returns the bot's reply. The reply to an accepted apply is posted when the
// apply ends.
func (p *PullRequest) RunCommand(body string) string {
	p.env.TB.Helper()
	return p.RunCommandAs(forgetest.Author, body)
}

// RunCommandAs is like RunCommand, but posts as author.
func (p *PullRequest) RunCommandAs(author forgetest.User, body string) string {
	p.env.TB.Helper()
	replyCount := len(p.ListReplies())
	p.PostComment(author, body)
	return p.WaitForReply(replyCount)
}

// WaitForReply waits for the bot's reply with the zero-based index, and returns it.
func (p *PullRequest) WaitForReply(index int) string {
	p.env.TB.Helper()
	var replies []string
	p.env.WaitUntil("a reply", func() (bool, string) {
		replies = p.ListReplies()
		if len(replies) > index {
			return true, ""
		}
		return false, "none yet"
	})
	return replies[index]
}

// ListReplies returns the bot's comments other than the summary comment, oldest first.
func (p *PullRequest) ListReplies() []string {
	p.env.TB.Helper()
	return slices.DeleteFunc(p.listBotComments(), isSummaryComment)
}

// GetComment returns the bot's summary comment, or "" if there is none.
func (p *PullRequest) GetComment() string {
	p.env.TB.Helper()
	comments := slices.DeleteFunc(p.listBotComments(), func(body string) bool { return !isSummaryComment(body) })
	require.LessOrEqual(p.env.TB, len(comments), 1, "expected at most one summary comment")
	return strings.Join(comments, "")
}

// WaitForComment waits until the summary comment contains all of texts, and returns it.
func (p *PullRequest) WaitForComment(texts ...string) (comment string) {
	p.env.TB.Helper()
	p.env.WaitUntil(fmt.Sprintf("the comment to contain %q", texts), func() (bool, string) {
		comment = p.GetComment()
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(comment, text) }), comment
	})
	return comment
}

func isSummaryComment(body string) bool { return strings.HasPrefix(body, render.CommentMarker) }

func (p *PullRequest) listBotComments() []string {
	p.env.TB.Helper()
	comments, err := p.env.Forge.ListComments(p.env.TB.Context(), p.PullRequest)
	require.NoError(p.env.TB, err)
	var bodies []string
	for _, comment := range comments {
		if comment.Author == forgetest.Bot {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

// GetStatuses returns the current statuses of the head commit.
func (p *PullRequest) GetStatuses() (plan, apply vcs.Status) {
	p.env.TB.Helper()
	statuses, err := p.env.Forge.GetStatuses(p.env.TB.Context(), p.Repo, p.Head)
	require.NoError(p.env.TB, err)
	return statuses[publish.PlanStatus], statuses[publish.ApplyStatus]
}

// WaitForPlanSuccess calls WaitForPlanStatus with vcs.Success.
func (p *PullRequest) WaitForPlanSuccess() string {
	p.env.TB.Helper()
	return p.WaitForPlanStatus(vcs.Success)
}

// WaitForPlanStatus waits for the head's plan status to become final, asserts that it is expected, and returns the
// summary comment.
func (p *PullRequest) WaitForPlanStatus(expected vcs.StatusState) string {
	p.env.TB.Helper()
	var plan vcs.Status
	p.env.WaitUntil("a final plan status", func() (bool, string) {
		plan, _ = p.GetStatuses()
		return plan.State != "" && plan.State != vcs.Pending, fmt.Sprint(plan)
	})
	comment := p.GetComment()
	require.Equal(p.env.TB, expected, plan.State, "%s\n%s", plan.Description, comment)
	return comment
}

// WaitForApplyStatus waits until the head's apply status is expected, and returns it.
func (p *PullRequest) WaitForApplyStatus(expected vcs.StatusState) (apply vcs.Status) {
	p.env.TB.Helper()
	p.env.WaitUntil("the apply status "+string(expected), func() (bool, string) {
		if _, apply = p.GetStatuses(); apply.State == expected {
			return true, ""
		}
		return false, fmt.Sprint(apply, "\n", p.GetComment())
	})
	return apply
}

// Apply runs `terrace apply`, waits for the apply status to succeed, and returns the reply.
func (p *PullRequest) Apply() string {
	p.env.TB.Helper()
	reply := p.RunCommand("terrace apply")
	require.NotContains(p.env.TB, reply, "Not applied", p.GetComment())
	p.env.TB.Log(reply)
	p.WaitForApplyStatus(vcs.Success)
	return reply
}
