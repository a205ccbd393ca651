package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/internal/view"
)

func TestComment_NamesUnknownSyntaxThatBlocks(t *testing.T) {
	t.Parallel()
	unknown := unit.SyntaxElement{Kind: unit.BlockSyntax, Name: "future", File: "root.hcl", Line: 3}
	blocked := view.Unit{ID: "app", Change: unit.Direct, State: rollout.Blocked, Blocked: []outputs.Blocker{{Upstream: "net", UnknownSyntax: unknown}}}
	assert.Contains(t, render.FormatComment(newRollout(blocked), 0), "Terrace does not support the block `future` in `root.hcl`. Remove it")
}
