package requirements_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/requirements"
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/vcs"
)

var author, dana, erin = vcs.User{ID: 1, Login: "author"}, vcs.User{ID: 2, Login: "dana"}, vcs.User{ID: 3, Login: "erin"}

// fixture initially describes a pull request that may be applied.
type fixture struct {
	rules    rules.Rules
	snapshot requirements.Snapshot
	request  requirements.Request
	units    []requirements.Unit
}

func newFixture() *fixture {
	return &fixture{
		rules: rules.Rules{Approvals: 1},
		snapshot: requirements.Snapshot{
			PullRequest:  vcs.PullRequest{Repo: vcs.Repo{DefaultBranch: "main"}, BaseBranch: "main", State: vcs.Open, Author: author, Head: "8b7d0e4aaaa"},
			Reviews:      []requirements.Review{newReview(dana, vcs.Approved)},
			CodeRevision: 2,
		},
		request: requirements.Request{User: author},
		units:   []requirements.Unit{{ID: "live/prod/app", Dir: "live/prod/app", PublishedRevision: 3}},
	}
}

func newReview(user vcs.User, state vcs.ReviewState) requirements.Review {
	return requirements.Review{User: user, State: state, Access: vcs.Write, CoveredRevision: 3, SameCode: true}
}

func (f *fixture) evaluate() requirements.Decision {
	return requirements.Evaluate(f.rules, f.snapshot, f.request, f.units)
}

func (f *fixture) listReasonKinds() (kinds []requirements.ReasonKind) {
	decision := f.evaluate()
	for _, reason := range slices.Concat(decision.Reasons, decision.Units[f.units[0].ID]) {
		kinds = append(kinds, reason.Kind)
	}
	return kinds
}

func (f *fixture) addOwners(owners rules.Owners) {
	owners.Units = unit.Globs{"live/prod"}
	f.rules.Owners = append(f.rules.Owners, owners)
}

func TestEvaluate_BlockersAndEmergencyOverride(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		mutate            func(*fixture)
		kind              requirements.ReasonKind
		waivedByEmergency bool
	}{
		"no approval":       {func(f *fixture) { f.snapshot.Reviews = nil }, requirements.NeedsApproval, true},
		"the author's own":  {func(f *fixture) { f.snapshot.Reviews[0].User = author }, requirements.NeedsApproval, true},
		"a bot's":           {func(f *fixture) { f.snapshot.Reviews[0].IsBot = true }, requirements.NeedsApproval, true},
		"a contributor's":   {func(f *fixture) { f.snapshot.Reviews[0].Contribution = requirements.ContributedCode }, requirements.NeedsApproval, true},
		"unknown pusher":    {func(f *fixture) { f.snapshot.Reviews[0].Contribution = requirements.ContributionUnknown }, requirements.NeedsApproval, true},
		"read access":       {func(f *fixture) { f.snapshot.Reviews[0].Access = vcs.Read }, requirements.NeedsApproval, true},
		"other code":        {func(f *fixture) { f.snapshot.Reviews[0].SameCode = false }, requirements.NeedsApproval, true},
		"code changed back": {func(f *fixture) { f.snapshot.CodeRevision = 4 }, requirements.NeedsApproval, true},
		"plan changed":      {func(f *fixture) { f.units[0].PublishedRevision = 4 }, requirements.StaleApproval, true},
		"one person twice":  {func(f *fixture) { f.rules.Approvals, f.snapshot.Reviews = 2, slices.Repeat(f.snapshot.Reviews, 2) }, requirements.NeedsApproval, true},
		"no owner":          {func(f *fixture) { f.addOwners(rules.Owners{Users: []string{"erin"}}) }, requirements.NeedsOwner, true},
		"no CODEOWNERS":     {func(f *fixture) { f.addOwners(rules.Owners{Codeowners: true}) }, requirements.OwnersUnknown, true},
		"freeze":            {func(f *fixture) { f.snapshot.FreezeReason = "sale" }, requirements.Frozen, true},
		"changes requested": {func(f *fixture) {
			f.snapshot.Reviews = append(f.snapshot.Reviews, newReview(erin, vcs.ChangesRequested))
		}, requirements.ChangesRequested, false},
		"draft":         {func(f *fixture) { f.snapshot.PullRequest.Draft = true }, requirements.Draft, false},
		"merged":        {func(f *fixture) { f.snapshot.PullRequest.State = vcs.Merged }, requirements.NotOpen, false},
		"other branch":  {func(f *fixture) { f.snapshot.PullRequest.BaseBranch = "dev" }, requirements.WrongBranch, false},
		"plan only":     {func(f *fixture) { f.rules.PlanOnly = true }, requirements.PlanOnly, false},
		"not mergeable": {func(f *fixture) { f.rules.Mergeable, f.snapshot.MergeBlockers = true, []string{"ci fails"} }, requirements.NotMergeable, false},
		"denied":        {func(f *fixture) { f.units[0].Policy = requirements.PolicyDenied }, requirements.DeniedByPolicy, false},
		"policy error":  {func(f *fixture) { f.units[0].Policy = requirements.PolicyFailed }, requirements.PolicyError, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture()
			tc.mutate(f)
			assert.Equal(t, []requirements.ReasonKind{tc.kind}, f.listReasonKinds())
			assert.False(t, f.evaluate().Allows("live/prod/app"))

			f.request.Emergency, f.rules.EmergencyTeam = true, "acme/oncall"
			assert.ElementsMatch(t, []requirements.ReasonKind{tc.kind, requirements.EmergencyNotAllowed}, f.listReasonKinds())
			f.request.Teams = []string{"acme/oncall"}
			assert.Equal(t, tc.waivedByEmergency, f.evaluate().Allows("live/prod/app"))
		})
	}
}

func TestEvaluate_IgnoresNonBlockingConditions(t *testing.T) {
	t.Parallel()
	f := newFixture()
	readerReview := newReview(erin, vcs.ChangesRequested)
	readerReview.Access = vcs.Read
	f.snapshot.Reviews, f.snapshot.MergeBlockers, f.units[0].Policy = append(f.snapshot.Reviews, readerReview), []string{"ci"}, requirements.PolicyWaived
	assert.Empty(t, f.listReasonKinds())
	assert.Equal(t, []vcs.User{dana}, f.evaluate().Approvers)

	f.rules.Approvals, f.snapshot.Reviews = 0, nil
	assert.Empty(t, f.listReasonKinds())
}

func TestEvaluate_DestroyRequiresMoreOwners(t *testing.T) {
	t.Parallel()
	f := newFixture()
	f.addOwners(rules.Owners{Users: []string{"Dana"}, Teams: []string{"acme/sre"}, DestroyApprovals: 2})
	assert.Empty(t, f.listReasonKinds())
	assert.Equal(t, []string{"acme/sre"}, requirements.ListRelevantTeams(f.rules, vcs.GitHub, "", f.units))
	assert.Empty(t, requirements.ListRelevantTeams(f.rules, vcs.GitHub, "", []requirements.Unit{{ID: "live/dev", Dir: "live/dev"}}))

	f.units[0].Destroys = true
	memberReview := newReview(erin, vcs.Approved)
	memberReview.Teams, memberReview.CoveredRevision = []string{"acme/sre"}, 2
	f.snapshot.Reviews = append(f.snapshot.Reviews, memberReview)
	assert.Equal(t, []requirements.ReasonKind{requirements.NeedsOwner}, f.listReasonKinds())
	f.snapshot.Reviews[1].CoveredRevision = 3
	assert.Empty(t, f.listReasonKinds())
}

func TestEvaluate_CodeownersDialects(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		forge    vcs.Kind
		text     string
		expected requirements.ReasonKind
	}{
		{vcs.GitHub, "\uFEFF* @erin\r\n/live/prod/ @a.b @Dana # ours\r\n/größe/ @erin", ""},
		{vcs.GitHub, "/live/ @dana\n*.hcl @erin", requirements.NeedsOwner},
		{vcs.GitHub, "* @erin\n/live/prod/app/", ""},
		{vcs.GitHub, "/ @erin", requirements.NeedsOwner},
		{vcs.GitHub, "/live/ dana@example.com", requirements.OwnersUnknown},
		{vcs.GitLab, "prod/app/ @erin", requirements.NeedsOwner},
		{vcs.GitLab, "[One]\n/live/ @erin\n[Two]\n/live/ @dana", requirements.NeedsOwner},
		{vcs.GitLab, "[One]\n/live/ @erin\n[one]\n/live/ @dana", ""},
		{vcs.GitLab, "^[Optional] @erin\n/live/\n[Our team] @dana\n/live/", ""},
		{vcs.GitLab, "[Two][2] @dana @erin\n/live/", requirements.NeedsOwner},
		{vcs.GitLab, "* @erin\n!/live/\n/live/prod/ @erin", ""},
		{vcs.GitLab, "!/live/\n[Other]\n* @erin", requirements.NeedsOwner},
		{vcs.Gitea, "live/.* dana", ""},
		{vcs.Gitea, "live/.* @erin\n.*\\\\.hcl @dana", requirements.NeedsOwner},
		{vcs.Gitea, "!live/.* @erin\nlive/.* @dana", ""},
		{vcs.Gitea, "live/( @dana", requirements.OwnersUnknown},
	} {
		f := newFixture()
		f.addOwners(rules.Owners{Codeowners: true})
		f.snapshot.Forge, f.snapshot.Codeowners = tc.forge, tc.text
		assert.Equal(t, tc.expected, append(f.listReasonKinds(), "")[0], tc.text)
	}

	f := newFixture()
	f.addOwners(rules.Owners{Codeowners: true})
	assert.Equal(t, []string{"acme/a/b"}, requirements.ListRelevantTeams(f.rules, vcs.GitHub, "/docs/ @acme/docs\n/live/ @acme/a/b", f.units))
	assert.Equal(t, []string{"acme"}, requirements.ListRelevantTeams(f.rules, vcs.GitLab, "/live/ @acme", f.units))
}

func TestMayWaive_RequiresOwnerOfEveryPolicy(t *testing.T) {
	t.Parallel()
	newPolicy := func(path string, users ...string) rules.Policy {
		return rules.Policy{Path: path, Owners: rules.Principals{Users: users}}
	}
	r := rules.Rules{Policies: []rules.Policy{newPolicy("a", "dana"), newPolicy("b", "erin"), newPolicy("b", "dana"), newPolicy("c")}}
	assert.True(t, requirements.MayWaive(r, dana, nil, "a"))
	for _, policyPaths := range [][]string{nil, {"b"}, {"a", "c"}, {"gone"}} {
		assert.False(t, requirements.MayWaive(r, dana, nil, policyPaths...), policyPaths)
	}
}
