package fakeforge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// WithPullRequest calls f with the stored pull request while holding the lock.
func (c *Core) WithPullRequest(pr forgetest.PullRequest, f func(*PullRequest) error) error {
	return c.WithRepo(pr.Repo, func(repo *Repo) error {
		storedPR := repo.FindPullRequest(pr.Number)
		if storedPR == nil {
			return fmt.Errorf("%s has no pull request %d", repo.Name, pr.Number)
		}
		return f(storedPR)
	})
}

// OpenPullRequest implements forgetest.PullRequests.
func (c *Core) OpenPullRequest(ctx context.Context, repo vcs.Repo, spec forgetest.PullRequestSpec) (newPR forgetest.PullRequest, err error) {
	err = c.WithRepo(repo, func(r *Repo) error {
		storedPR := &PullRequest{
			Repo: r, Source: r, Number: r.nextNumber(), Title: cmp.Or(spec.Title, spec.Branch), Branch: spec.Branch,
			Base: cmp.Or(spec.Base, forgetest.DefaultBranch), Author: cmp.Or(spec.Author, forgetest.Author), State: vcs.Open, Draft: spec.Draft,
		}
		if fork := c.FindRepoByID(spec.Fork.ID); fork != nil {
			storedPR.Source, storedPR.Author = fork, cmp.Or(spec.Author, forgetest.Reader)
		}
		if err := c.updateHead(ctx, storedPR, Event{Action: Opened}); err != nil {
			return err
		}
		r.PullRequests, newPR = append(r.PullRequests, storedPR), forgetest.PullRequest{Repo: repo, Number: storedPR.Number}
		return nil
	})
	return newPR, err
}

// updateHead sets the head of pr to the tip of its branch, and emits event for pr.
func (c *Core) updateHead(ctx context.Context, pr *PullRequest, event Event) error {
	head, err := pr.Source.git.Run(ctx, "rev-parse", "--verify", "refs/heads/"+pr.Branch)
	if err != nil {
		return err
	}
	ref := c.dialect.HeadRef(pr.Number)
	args := []string{"update-ref", ref, head}
	if pr.Source != pr.Repo {
		args = []string{"fetch", "--quiet", "--no-auto-gc", pr.Source.git.Dir, "+refs/heads/" + pr.Branch + ":" + ref}
	}
	if _, err := pr.Repo.git.Run(ctx, args...); err != nil {
		return err
	}
	pr.Versions = append(pr.Versions, Version{ID: c.NextID(), Head: gitid.Commit(head), CreatedAt: c.Now()})
	event.PullRequest = pr
	c.EmitEvent(event)
	return nil
}

// CreateMergeCommit creates a commit that merges the head and the base, without updating a branch. It fails on a
// conflict.
func (p *PullRequest) CreateMergeCommit(ctx context.Context) (gitid.Commit, error) {
	return p.Repo.mergeRevisions(ctx, "refs/heads/"+p.Base, string(p.Head()))
}

func (r *Repo) mergeRevisions(ctx context.Context, target, source string) (gitid.Commit, error) {
	tree, err := r.git.Run(ctx, "merge-tree", "--write-tree", target, source)
	if err != nil {
		return "", err
	}
	commit, err := r.git.Run(ctx, "commit-tree", "-m", "Merge", "-p", target, "-p", source, tree)
	return gitid.Commit(commit), err
}

func (c *Core) mergeIntoBranch(ctx context.Context, repo *Repo, branch, source string, user forgetest.User) error {
	commit, err := repo.mergeRevisions(ctx, "refs/heads/"+branch, source)
	if err != nil {
		return err
	}
	if _, err := repo.git.Run(ctx, "update-ref", "refs/heads/"+branch, string(commit)); err != nil {
		return err
	}
	return c.handlePush(ctx, repo, &Push{Branch: branch, Pusher: user, Head: commit})
}

// ForceMerge merges pr, ignoring branch protection. The caller must hold the lock.
func (c *Core) ForceMerge(ctx context.Context, pr *PullRequest) error {
	if err := c.mergeIntoBranch(ctx, pr.Repo, pr.Base, string(pr.Head()), pr.Author); err != nil {
		return err
	}
	pr.State = vcs.Merged
	c.EmitEvent(Event{Action: Merged, PullRequest: pr})
	return nil
}

// MergePullRequest implements forgetest.PullRequests. It bypasses branch protection.
func (c *Core) MergePullRequest(ctx context.Context, pr forgetest.PullRequest) error {
	return c.WithPullRequest(pr, func(p *PullRequest) error { return c.ForceMerge(ctx, p) })
}

// UpdateBranch implements forgetest.PullRequests.
func (c *Core) UpdateBranch(ctx context.Context, pr forgetest.PullRequest) (gitid.Commit, error) {
	return c.UpdateBranchAs(ctx, pr, forgetest.Author)
}

// UpdateBranchAs implements forgetest.PullRequests.
func (c *Core) UpdateBranchAs(ctx context.Context, pr forgetest.PullRequest, user forgetest.User) (head gitid.Commit, err error) {
	err = c.WithPullRequest(pr, func(p *PullRequest) error {
		if _, err := p.Source.git.Run(ctx, "fetch", "--quiet", "--no-auto-gc", p.Repo.git.Dir, "refs/heads/"+p.Base); err != nil {
			return err
		}
		err := c.mergeIntoBranch(ctx, p.Source, p.Branch, "FETCH_HEAD", user)
		head = p.Head()
		return err
	})
	return head, err
}

func (c *Core) updatePullRequest(pr forgetest.PullRequest, action Action, edit func(*PullRequest)) error {
	return c.WithPullRequest(pr, func(p *PullRequest) error {
		edit(p)
		c.EmitEvent(Event{Action: action, PullRequest: p})
		return nil
	})
}

// SetBaseBranch implements forgetest.PullRequests.
func (c *Core) SetBaseBranch(_ context.Context, pr forgetest.PullRequest, base string) error {
	return c.updatePullRequest(pr, Retargeted, func(p *PullRequest) { p.Base = base })
}

// MarkReady implements forgetest.PullRequests.
func (c *Core) MarkReady(_ context.Context, pr forgetest.PullRequest) error {
	return c.updatePullRequest(pr, MarkedReady, func(p *PullRequest) { p.Draft = false })
}

// ClosePullRequest implements forgetest.PullRequests.
func (c *Core) ClosePullRequest(_ context.Context, pr forgetest.PullRequest) error {
	return c.updatePullRequest(pr, Closed, func(p *PullRequest) { p.State = vcs.Closed })
}

// ReopenPullRequest implements forgetest.PullRequests.
func (c *Core) ReopenPullRequest(ctx context.Context, pr forgetest.PullRequest) error {
	return c.WithPullRequest(pr, func(p *PullRequest) error {
		p.State = vcs.Open
		return c.updateHead(ctx, p, Event{Action: Reopened})
	})
}

// GetHead implements forgetest.Observer.
func (c *Core) GetHead(_ context.Context, pr forgetest.PullRequest) (head gitid.Commit, err error) {
	err = c.WithPullRequest(pr, func(p *PullRequest) error {
		head = p.Head()
		return nil
	})
	return head, err
}

// GetState implements forgetest.Observer.
func (c *Core) GetState(_ context.Context, pr forgetest.PullRequest) (state vcs.PullRequestState, err error) {
	err = c.WithPullRequest(pr, func(p *PullRequest) error {
		state = p.State
		return nil
	})
	return state, err
}

// Protection returns the protection rule of the base branch.
func (p *PullRequest) Protection() forgetest.Protection {
	if p.Repo.Protection == nil || p.Base != forgetest.DefaultBranch {
		return forgetest.Protection{}
	}
	return *p.Repo.Protection
}

// ListOpenPullRequests returns the open pull requests, oldest first.
func (r *Repo) ListOpenPullRequests() []*PullRequest {
	return slices.DeleteFunc(slices.Clone(r.PullRequests), func(p *PullRequest) bool { return p.State != vcs.Open })
}
