package render_test

import (
	"bytes"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	goldhtml "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"terrace/internal/outputs"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func newMaliciousTextGenerator() *rapid.Generator[string] {
	fragment := rapid.SampledFrom([]string{
		"@evil", "#666", "!666", "GH-666", "\n/merge", "\r/close", "/", "`", "``", "\n```\n", "````", "~~~", "|", `\`, `\|`,
		"<img src=x>", "</details>", "</code>", "<!--", "terrace:comment -->", render.CommentMarker, render.FormatReplyMarker("k"),
		"[x](http://evil.example)", "www.evil.example", "http://evil.example", "&#64;evil", "*x*", "_x_", "# ", "> ", "---", "1.", "$x$",
		" ", " ", "\n", "\n\n", "\t", "\x1b[31m", "\x00", "\xff", "\u202e", "%s", "é", "word", "(", ")", "\"", ".", ":", " → ",
	})
	return rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(fragment, 0, 6).Draw(t, "pieces"), "") })
}

// drawMaliciousRollout returns a rollout with malicious strings in every field.
func drawMaliciousRollout(t *rapid.T) view.Rollout {
	pool := rapid.SliceOfN(newMaliciousTextGenerator(), 7, 7).Draw(t, "pool")
	index := 0
	nextString := func() string { index++; return pool[index%len(pool)] }
	nextID := func() unit.ID { return unit.ID(nextString()) }
	nextList := func() []string { return []string{nextString(), nextString()} }

	r := view.Rollout{
		CommandPrefix: nextString(), Head: nextString(), BaseBranch: nextString(), URL: "https://terrace.example/" + nextString(),
		Blockers: []view.Blocker{{Text: nextString(), IsInstruction: true}, {Text: nextString()}}, Warnings: nextList(),
		Suspension: pullrequest.Suspension{Kind: rapid.SampledFrom(allSuspensions).Draw(t, "hold"), Actor: nextString(), Reason: nextString()},
	}
	if rapid.IntRange(0, 5).Draw(t, "rare") == 5 {
		r.Problems, r.LockWait.Holders = []unit.Problem{{File: nextString(), Cause: nextString()}}, []view.LockHolder{{PullRequest: 1, Units: []unit.ID{nextID()}}}
	}
	for _, state := range rapid.SliceOfN(rapid.SampledFrom(allStates), 1, 3).Draw(t, "states") {
		address, attribute := nextString(), nextString()
		u := view.Unit{
			State: state, Reasons: nextList(), Upstreams: []unit.ID{nextID(), nextID()}, Stage: nextString(), URL: "https://terrace.example/" + nextString(),
			Skip: rollout.Decision{Actor: nextString(), Reason: nextString()}, MovedTo: nextID(), Differences: nextList(), Commit: nextString(), Text: strings.Repeat(nextString(), 60),
			PlanOptions: view.PlanOptions{Flags: nextList()}, Operation: &pullrequest.Operation{Verb: nextString(), Args: nextList(), Text: nextString()},
			ChangedSincePush: true, IgnoredAttributes: nextList(), PendingOutputs: nextList(), Blocked: []outputs.Blocker{{Upstream: nextID(), Keys: nextList()}},
			Mocks: []outputs.AllowedMock{{Upstream: nextID(), Keys: nextList()}}, Redacted: rapid.Bool().Draw(t, "redacted"), UnmarkedVariables: nextList(),
			Problems: []unit.Problem{{File: nextString(), Cause: nextString()}}, Failure: &pullrequest.Failure{Summary: nextString(), File: nextString(), Detail: nextString()},
			ErroredState: nextString(), Warnings: nextList(), Policy: pullrequest.Policy{Denials: nextList(), Warnings: nextList(), Failure: nextString()},
			Hooks: []pullrequest.Hook{{Name: nextString(), Output: nextString()}, {Name: nextString(), Output: nextString()}},
		}
		for range 2 { // Two identical units, so that they are grouped.
			u.ID, u.Summary = nextID(), &tfplan.Summary{Resources: []tfplan.Resource{{
				Address: address, Action: tfplan.Replace, Reason: attribute, MovedFrom: attribute,
				Attributes: []tfplan.Attribute{{Path: attribute, After: tfplan.Value{Kind: tfplan.Known, Text: nextString()}}},
			}}}
			r.Units = append(r.Units, u)
		}
	}
	return r
}

var (
	allowedTagPattern = regexp.MustCompile(`^(h3|h4|p|strong|em|b|code|pre|ul|li|blockquote|table|thead|tbody|tr|th|td|details|summary|sub|a)$`)
	autolinkPattern   = regexp.MustCompile(`@evil|[#!-]666|evil\.example`)
)

// requireEscaped renders markdown with the library that Gitea uses, and checks that no untrusted text became markup, a
// link or a mention.
func requireEscaped(t require.TestingT, markdown string) {
	require.True(t, utf8.ValidString(markdown))
	require.NotContains(t, markdown, "\r")
	require.NotContains(t, "\n"+markdown, "\n/")
	require.NotContains(t, markdown[min(1, len(markdown)):], "<!-- terrace")

	var output bytes.Buffer
	source := []byte(markdown)
	document := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(source)
	renderer := goldhtml.New(goldhtml.WithExtensions(extension.NewGFMHTMLRenderer()), goldhtml.WithUnsafe())
	require.NoError(t, renderer.Render(&output, source, document))

	openTags := map[string]int{}
	for tokens := html.NewTokenizer(&output); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); token.Type {
		case html.StartTagToken, html.SelfClosingTagToken:
			require.True(t, allowedTagPattern.MatchString(token.Data), "<%s> in:\n%s", token.Data, markdown)
			require.True(t, token.Data != "a" || strings.HasPrefix(token.Attr[0].Val, "https://terrace.example/"), markdown)
			openTags[token.Data]++
		case html.EndTagToken:
			openTags[token.Data]--
		case html.TextToken:
			require.False(t, openTags["code"] == 0 && autolinkPattern.MatchString(token.Data), "%q in:\n%s", token.Data, markdown)
		default:
		}
	}
	for tag, n := range openTags {
		require.Zero(t, n, "<%s> in:\n%s", tag, markdown)
	}
}

func TestRender_EscapesMaliciousText(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r := drawMaliciousRollout(t)
		fullComment := render.FormatComment(r, 0)
		requireEscaped(t, fullComment)

		limit := rapid.IntRange(len(render.CommentMarker), len(fullComment)).Draw(t, "limit")
		truncatedComment := render.FormatComment(r, limit)
		require.LessOrEqual(t, len(truncatedComment), limit)
		require.True(t, strings.HasPrefix(truncatedComment, render.CommentMarker))
		requireEscaped(t, truncatedComment)

		outcome := pullrequest.ApplyOutcome{AppliedUnits: []unit.ID{r.Units[0].ID}, Actor: r.CommandPrefix + " ", EmergencyReason: r.Head, AbortReason: pullrequest.Reason{Kind: pullrequest.ReasonKind(r.BaseBranch)}}
		requireEscaped(t, render.FormatApplyResult(r, outcome))
		requireEscaped(t, render.FormatClosingNotice(r))
		require.NotContains(t, render.FormatTerminal(r), "\x1b")
	})
}

func TestFormatReply_EscapesMaliciousArguments(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		for _, s := range rapid.SliceOfN(newMaliciousTextGenerator(), 10, 10).Draw(t, "texts") {
			requireEscaped(t, render.FormatReply("%s, `plan -d %s` and %s%s", s, s, render.Code(s), unit.ID(s)))
			requireEscaped(t, render.FormatRejection([]string{s, s}, "Not applied."))
		}
	})
}

func TestFormatReply_ArgumentTypes(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "@dana, !7 holds `a/b` 100%: ask `@ops`, or run `terrace plan`. `terrace skip -d @x` [Log](https://t.example/a%29)",
		render.FormatReply("%s, %s holds %s %d%%: %v `%s skip -d %s` %s",
			render.User("dana"), render.PullRequestRef{Prefix: "!", Number: 7}, unit.ID("a/b"), 100, "ask @ops, or run `terrace plan`.",
			"terrace", "@x", render.Link{Label: "Log", URL: "https://t.example/a)"}))
	assert.Equal(t, "<!-- terrace:reply a+--%3E+b -->", render.FormatReplyMarker("a --> b"))
}
