package view_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/pullrequest"
	"terrace/internal/requirements"
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/vcs"
)

func TestDescribeReason_RequirementsNameUnitsAndCause(t *testing.T) {
	t.Parallel()
	review := requirements.Review{
		User: vcs.User{ID: 2, Login: "dana"}, State: vcs.Approved, Access: vcs.Write, CoveredRevision: 3, SameCode: true,
	}
	pr := vcs.PullRequest{Repo: vcs.Repo{DefaultBranch: "main"}, BaseBranch: "main", State: vcs.Open, Head: "8b7d0e4aaaa"}
	rolloutView := view.Rollout{CommandPrefix: "atlantis", Head: string(pr.Head)}
	units := []requirements.Unit{{ID: "c", PublishedRevision: 3}, {ID: "b", PublishedRevision: 4}, {ID: "a", PublishedRevision: 5}}
	evaluateRequirements := func() pullrequest.Reason {
		snapshot := requirements.Snapshot{PullRequest: pr, Reviews: []requirements.Review{review}, CodeRevision: 2}
		decision := requirements.Evaluate(rules.Rules{Approvals: 1}, snapshot, requirements.Request{}, units)
		return pullrequest.Reason{Kind: pullrequest.RequirementsUnmet, Requirements: decision}
	}
	assert.True(t, evaluateRequirements().Requirements.Allows("c"))
	assert.Equal(t,
		[]string{"a and b: @dana approved before these changes were published. Ask for a new approval, then comment `atlantis apply`."},
		rolloutView.DescribeReason(evaluateRequirements()))

	review.SameCode, review.Commit = false, "3f2a1c9bbbb"
	assert.Equal(t, []string{"The pull request needs an approval. @dana approved 3f2a1c9, and the head is now 8b7d0e4. " +
		"Ask someone with write access, other than the author, to approve, then comment `atlantis apply`."},
		rolloutView.DescribeReason(evaluateRequirements()))
}

func TestDescribeReason_StoredAbortReason(t *testing.T) {
	t.Parallel()
	for stored, expected := range map[string]string{
		`{"halt": "cancelled", "abortedBy": "dana"}`: "It was cancelled by `dana`.",
		// Commit 11309bc stored a sentence.
		`{"halt": "The pull was closed while it was being applied."}`: "The pull was closed while it was being applied.",
		`{}`: "",
	} {
		var request pullrequest.ApplyRequest
		require.NoError(t, json.Unmarshal([]byte(stored), &request))
		actual := new(view.Rollout).DescribeReason(pullrequest.Reason{Kind: request.AbortReason, Actor: request.AbortedBy})
		assert.Equal(t, []string{expected}, actual)
	}
}

func TestDescribeReason_ListsUnitsInNaturalOrder(t *testing.T) {
	t.Parallel()
	reason := pullrequest.Reason{Kind: pullrequest.NothingToSkip, Units: []unit.ID{"a10", "a2", "a`3", "{actor}", "a1", "~x", "~y"}}
	expected := "Nothing is left to do for `a1`, `a2`, `a10`, `a'3`, `{actor}` and 2 more."
	assert.Equal(t, []string{expected}, new(view.Rollout).DescribeReason(reason))
}

// listReasonKinds returns the values of the ReasonKind constants in the Go file at path.
func listReasonKinds(t *testing.T, path string) []string {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
	require.NoError(t, err)
	var kinds []string
	for node := range ast.Preorder(file) {
		spec, isValueSpec := node.(*ast.ValueSpec)
		if !isValueSpec {
			continue
		}
		if typeName, isNamed := spec.Type.(*ast.Ident); isNamed && typeName.Name == "ReasonKind" {
			literal, isLiteral := spec.Values[0].(*ast.BasicLit)
			require.True(t, isLiteral, spec.Names[0].Name)
			kind, err := strconv.Unquote(literal.Value)
			require.NoError(t, err)
			kinds = append(kinds, kind)
		}
	}
	require.NotEmpty(t, kinds, path)
	return kinds
}

func TestDescribeReason_EveryKindHasSentence(t *testing.T) {
	t.Parallel()
	// A sentence ends with a period or with the cause, and has no unreplaced variable.
	const sentencePattern = `^[^{}]+ [^{}]+\.$`
	for _, kind := range listReasonKinds(t, "../pullrequest/reason.go") {
		if kind := pullrequest.ReasonKind(kind); kind != pullrequest.RequirementsUnmet {
			assert.Regexp(t, sentencePattern, new(view.Rollout).DescribeReason(pullrequest.Reason{Kind: kind, Cause: "cause."})[0], kind)
		}
	}
	for _, kind := range listReasonKinds(t, "../requirements/decision.go") {
		decision := requirements.Decision{Reasons: []requirements.Reason{{Kind: requirements.ReasonKind(kind)}}}
		actual := new(view.Rollout).DescribeReason(pullrequest.Reason{Kind: pullrequest.RequirementsUnmet, Requirements: decision})
		assert.Regexp(t, sentencePattern, actual[0], kind)
	}
}
