package main

import (
	"context"

	"terrace/internal/git"
	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
	"terrace/internal/localplan"
	"terrace/internal/rollout"
	"terrace/planner"
)

// changeFlags select the base and head revisions in a checkout.
type changeFlags struct {
	Base string `help:"Revision to compare with. The default is the default branch." placeholder:"REV"`
	Head string `help:"Revision with the change. The default is the working tree." placeholder:"REV"`
}

// change is a resolved base and an unresolved head. Resolving the head can be slow, so mergeHead does it on demand.
type change struct {
	checkout git.Checkout
	base     gitid.Commit
	headRev  string
}

func (f changeFlags) openChange(ctx context.Context, dir string) (change, error) {
	checkout, err := git.OpenCheckout(ctx, dir)
	if err != nil {
		return change{}, err
	}
	base, err := checkout.ResolveBase(ctx, f.Base)
	return change{checkout: checkout, base: base, headRev: f.Head}, err
}

// mergeHead resolves headRev and merges it into the base, as the server does.
func (c change) mergeHead(ctx context.Context) (localplan.Change, error) {
	head, err := c.checkout.ResolveRevision(ctx, c.headRev)
	if err != nil {
		return localplan.Change{}, err
	}
	mergeCommit, err := mirror.Merge(ctx, c.checkout.Repo, c.base, head)
	return localplan.Change{
		Repo:   c.checkout.Repo,
		Source: rollout.Source{Base: c.base, Head: head},
		Query:  planner.Query{Base: c.base, Head: mergeCommit},
	}, err
}
