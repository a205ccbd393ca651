package conformance

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

const marker = "<!-- terrace -->"

func TestForge_WritesAndAccounts(t *testing.T) {
	t.Parallel()
	runOnAllForges(t, func(t *testing.T, f *fixture) {
		t.Helper()
		prRef, pr := f.openPullRequest(forgetest.PullRequestSpec{Branch: "dns"})
		for name, step := range map[string]func(*testing.T, *fixture, forgetest.PullRequest, vcs.PullRequest){
			"commands": testCommands, "comments": testComments, "statuses": testStatuses, "issues": testIssues, "accounts": testAccounts,
		} {
			t.Run(name, func(t *testing.T) { step(t, f, prRef, pr) })
		}
	})
}

func testCommands(t *testing.T, f *fixture, prRef forgetest.PullRequest, pr vcs.PullRequest) {
	t.Helper()
	id := must(f.server.CreateComment(f.ctx, prRef, forgetest.Reviewer, "terrace plan"))(t)
	isCommandEvent := func(e vcs.Event) bool { return e.Kind == vcs.Commented && e.Comment.ID == id }
	event := f.waitForEvent("the comment", isCommandEvent)
	assert.Equal(t, pr.Number, event.Number)
	assert.Equal(t, vcs.Comment{ID: id, Author: f.server.Account(forgetest.Reviewer), Body: "terrace plan"}, event.Comment)

	require.NoError(t, f.forge.AddReaction(f.ctx, pr, id))
	require.NoError(t, f.forge.AddReaction(f.ctx, pr, id), "a job may run twice")
	assert.Equal(t, []forgetest.User{forgetest.Bot}, must(f.server.ListReactions(f.ctx, prRef, id))(t))

	require.NoError(t, f.server.EditComment(f.ctx, prRef, id, "terrace apply"))
	laterID := must(f.server.CreateComment(f.ctx, prRef, forgetest.Reviewer, "later"))(t)
	f.waitForEvent("the later comment", func(e vcs.Event) bool { return e.Comment.ID == laterID })
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range f.events {
		assert.False(t, isCommandEvent(event), "an edit is not a command")
	}
}

func testComments(t *testing.T, f *fixture, prRef forgetest.PullRequest, pr vcs.PullRequest) {
	t.Helper()
	must(f.server.CreateComment(f.ctx, prRef, forgetest.Author, marker+" pasted by someone else"))(t)
	_, err := f.forge.FindComment(f.ctx, pr, marker)
	require.ErrorIs(t, err, vcs.ErrNotFound)

	must(f.forge.CreateComment(f.ctx, pr, "A reply that quotes "+marker))(t)
	id := must(f.forge.CreateComment(f.ctx, pr, marker+"\nPlanning"))(t)
	assert.Equal(t, id, must(f.forge.FindComment(f.ctx, pr, marker))(t))
	event := f.waitForEvent("the bot's comment", func(e vcs.Event) bool { return e.Comment.ID == id })
	assert.Equal(t, must(f.forge.GetCurrentUser(f.ctx))(t), event.Comment.Author)

	maxLengthBody := marker + strings.Repeat("x", f.forge.Info().MaxCommentBytes-len(marker))
	require.NoError(t, f.forge.EditComment(f.ctx, pr, id, maxLengthBody))
	comments := must(f.server.ListComments(f.ctx, prRef))(t)
	lastComment := comments[len(comments)-1]
	assert.Equal(t, id, lastComment.ID)
	assert.Equal(t, forgetest.Bot, lastComment.Author)
	assert.Len(t, lastComment.Body, len(maxLengthBody))

	require.NoError(t, f.server.DeleteComment(f.ctx, prRef, id))
	require.ErrorIs(t, f.forge.EditComment(f.ctx, pr, id, marker), vcs.ErrNotFound)
}

func testStatuses(t *testing.T, f *fixture, _ forgetest.PullRequest, pr vcs.PullRequest) {
	t.Helper()
	getStatus := func() vcs.Status { return must(f.server.GetStatuses(f.ctx, f.repo, pr.Head))(t)["terrace/plan"] }
	// Covers every state transition, including self-transitions.
	pending, success, failure := vcs.Pending, vcs.Success, vcs.Failure
	for _, state := range []vcs.StatusState{pending, pending, success, success, failure, failure, pending, failure, success, pending} {
		status := vcs.Status{Name: "terrace/plan", State: state, Description: "Now " + string(state), URL: "https://terrace.example.com/1"}
		require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, status))
		assert.Equal(t, status, getStatus())
	}
	require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, vcs.Status{Name: "terrace/plan", State: pending, Description: "Still going"}))
	assert.Equal(t, pending, getStatus().State)

	longStatus := vcs.Status{Name: "terrace/plan", State: failure, Description: "Failed: " + strings.Repeat("é🚀", 300)}
	require.NoError(t, f.forge.SetStatus(f.ctx, pr, pr.Head, longStatus))
	assert.Regexp(t, "^Failed: é.*…$", getStatus().Description)
}

func testIssues(t *testing.T, f *fixture, _ forgetest.PullRequest, _ vcs.PullRequest) {
	t.Helper()
	upsertIssue := func(text string, open bool) []forgetest.Issue {
		require.NoError(t, f.forge.UpsertIssue(f.ctx, f.repo, vcs.Issue{Marker: marker, Title: text, Body: marker + text, Open: open}))
		return must(f.server.ListIssues(f.ctx, f.repo))(t)
	}
	assert.Empty(t, upsertIssue("No drift", false))
	for _, step := range []struct {
		text string
		open bool
	}{{"One drifted", true}, {"One drifted", true}, {"Two drifted", true}, {"No drift", false}, {"One drifted", true}} {
		expected := forgetest.Issue{Author: forgetest.Bot, Title: step.text, Body: marker + step.text, Open: step.open}
		assert.Equal(t, []forgetest.Issue{expected}, upsertIssue(step.text, step.open))
	}
}

func testAccounts(t *testing.T, f *fixture, _ forgetest.PullRequest, _ vcs.PullRequest) {
	t.Helper()
	author, reader := f.server.Account(forgetest.Author), f.server.Account(forgetest.Reader)
	assert.Equal(t, f.server.Account(forgetest.Bot), must(f.forge.GetCurrentUser(f.ctx))(t))
	for user, expected := range map[vcs.User]vcs.Access{
		author: vcs.Write, reader: vcs.Read, f.server.Account(forgetest.NonMember): vcs.NoAccess,
		{ID: 99999, Login: "nobody"}:     vcs.NoAccess,
		{ID: 99999, Login: author.Login}: vcs.NoAccess,
	} {
		assert.Equal(t, expected, must(f.forge.GetAccess(f.ctx, f.repo, user))(t), user)
	}

	team := forgetest.GenerateName("dba")
	require.NoError(t, f.server.CreateTeam(f.ctx, team, forgetest.Author))
	assert.True(t, must(f.forge.IsTeamMember(f.ctx, f.repo, "acme/"+team, author))(t))
	assert.True(t, must(f.forge.IsTeamMember(f.ctx, f.repo, strings.ToUpper("acme/"+team), author))(t))
	assert.False(t, must(f.forge.IsTeamMember(f.ctx, f.repo, "acme/"+team, reader))(t))
	assert.False(t, must(f.forge.IsTeamMember(f.ctx, f.repo, "acme/no-such-team", author))(t))
	assert.False(t, must(f.forge.IsTeamMember(f.ctx, f.repo, "elsewhere/"+team, author))(t))

	assert.Equal(t, reader, must(f.forge.GetTokenOwner(f.ctx, f.server.Token(forgetest.Reader)))(t))
	_, err := f.forge.GetTokenOwner(f.ctx, "wrong")
	require.ErrorIs(t, err, vcs.ErrForbidden)
	assert.Contains(t, f.forge.OAuth().AuthURL, f.server.URL()+"/")

	findings := must(f.forge.CheckCredentials(f.ctx))(t)
	assert.NotEmpty(t, findings)
	for _, finding := range findings {
		assert.Empty(t, finding.Fix, finding.Text)
	}
	login := must(f.forge.GetModuleLogin(f.ctx, f.repo))(t)
	assert.NotEqual(t, must(f.forge.GetRemote(f.ctx, f.repo))(t).Login.Token, login.Token)
}
