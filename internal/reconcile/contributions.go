package reconcile

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/requirements"
	"terrace/vcs"
)

// addContributions sets the Contribution of each approval in snapshot that could otherwise count. base is the tip of the
// base branch. To conserve the forge's rate limit, it reuses the definite results of previous for the same head.
func addContributions(
	ctx context.Context, repo *repository.Repository, base gitid.Commit, snapshot *pullrequest.ForgeSnapshot,
	previous pullrequest.ForgeSnapshot,
) error {
	pr := snapshot.PullRequest
	knownContributions := map[string]requirements.Contribution{}
	if previous.PullRequest.Head == pr.Head && previous.PullRequest.BaseBranch == pr.BaseBranch {
		for _, review := range previous.Reviews {
			knownContributions[review.ID] = review.Contribution
		}
	}
	getHistory := sync.OnceValues(func() (vcs.History, error) { return repo.Forge.GetHistory(ctx, pr) })
	for i := range snapshot.Reviews {
		review := &snapshot.Reviews[i]
		if review.State != vcs.Approved || review.Access < vcs.Write || review.IsBot || review.User.ID == pr.Author.ID {
			continue
		}
		if review.Contribution = knownContributions[review.ID]; review.Contribution.IsDefinite() {
			continue
		}
		history, err := getHistory()
		if err != nil {
			return err
		}
		finder := contributionFinder{repo: repo, base: base, head: pr.Head, history: history}
		if review.Contribution, err = finder.findContribution(ctx, review.User); err != nil {
			return err
		}
	}
	return nil
}

// contributionFinder compares the commits in a pull request's history.
type contributionFinder struct {
	repo       *repository.Repository
	base, head gitid.Commit
	history    vcs.History
}

// commitRange is a push or a commit. before is empty at the start of a branch.
type commitRange struct{ before, after gitid.Commit }

// findContribution reports whether user pushed or authored a change. A later rewrite of the branch does not undo a push,
// since a squash keeps the code and drops the commit.
func (f contributionFinder) findContribution(ctx context.Context, user vcs.User) (requirements.Contribution, error) {
	ranges, isComplete := f.listRanges(ctx, user)
	for _, r := range ranges {
		addsChanges, err := mirror.AddsChanges(ctx, f.repo.Repo(), f.base, r.before, r.after)
		if err != nil {
			return requirements.ContributionUnknown, err
		}
		if addsChanges {
			return requirements.ContributedCode, nil
		}
	}
	if !isComplete {
		return requirements.ContributionUnknown, nil
	}
	return requirements.ContributedNothing, nil
}

// listRanges fetches and returns the pushes and commits of user. isComplete is false if the forge has not recorded the
// push of the head, or no longer serves a commit.
func (f contributionFinder) listRanges(ctx context.Context, user vcs.User) (ranges []commitRange, isComplete bool) {
	isComplete = slices.ContainsFunc(f.history.Pushes, func(push vcs.Push) bool { return push.Head == f.head })
	addRange := func(before, after gitid.Commit) {
		if f.repo.FetchCommits(ctx, f.base, cmp.Or(before, after), after) != nil {
			isComplete = false
			return
		}
		ranges = append(ranges, commitRange{before, after})
	}
	var previousHead gitid.Commit
	for _, push := range f.history.Pushes {
		if push.Pusher.ID == user.ID {
			addRange(previousHead, push.Head)
		}
		previousHead = push.Head
	}
	for _, commit := range f.history.Commits {
		if commit.Author.ID != user.ID {
			continue
		}
		if parent, err := mirror.FindFirstParent(ctx, f.repo.Repo(), commit.Commit); err == nil {
			addRange(parent, commit.Commit)
		} else {
			isComplete = false
		}
	}
	return ranges, isComplete
}
