package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/serverrules"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/repository"
	"terrace/internal/requirements"
	"terrace/internal/store"
	"terrace/vcs"
)

// Resyncer periodically compares the stored pull requests with the forge's, and schedules drift checks.
type Resyncer struct {
	Store        *store.Store
	Repositories *repository.Opener
	Rules        *serverrules.Config
	// Interval is the time between two resyncs of a repository.
	Interval time.Duration
	Log      *slog.Logger
}

// ResyncRepositories detects changes whose webhooks were missed, since forges do not redeliver them. It never reads
// comments, so a missed command is not executed late.
func (r *Resyncer) ResyncRepositories(ctx context.Context) error {
	errs := r.enqueueGrantable(ctx)
	for {
		// Use half the interval, so that timer jitter does not skip a repository.
		repo, err := r.Store.Repos.ClaimForResync(ctx, r.Interval/2)
		if errors.Is(err, store.ErrNotFound) {
			return errs
		} else if err != nil {
			return errors.Join(errs, err)
		}
		if !r.Repositories.IsAllowed(repo.Host, repo.Name) {
			continue
		}
		err = r.resyncRepo(ctx, repo)
		if rateLimit, isRateLimited := errors.AsType[*vcs.RateLimitError](err); isRateLimited {
			r.Log.InfoContext(ctx, "resync deferred by the forge's rate limit", "repo", repo.FullName(), "wait", rateLimit.RetryAfter)
			err = r.Store.Repos.DeferResync(ctx, repo, rateLimit.RetryAfter)
		}
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("resync %s: %w", repo.FullName(), err))
		}
	}
}

// enqueueGrantable enqueues a reconcile for the pull requests that have become next in a lock queue through a timeout.
func (r *Resyncer) enqueueGrantable(ctx context.Context) error {
	ids, err := r.Store.Locks.ListGrantable(ctx)
	if err != nil {
		return err
	}
	return r.Store.Tasks.Enqueue(ctx, store.TaskReconcile, ids...)
}

func (r *Resyncer) resyncRepo(ctx context.Context, repo pullrequest.Repo) error {
	forge, err := r.Repositories.GetForge(repo)
	if err != nil {
		return err
	}
	summaries, err := r.Store.PullRequests.ListForResync(ctx, repo.Key)
	if err != nil {
		return err
	}
	openPRs, err := forge.ListOpenPullRequests(ctx, repo.Repo)
	if errors.Is(err, vcs.ErrNotFound) {
		return r.resyncMissingRepo(ctx, summaries, err)
	} else if err != nil {
		return err
	}
	tips, err := r.fetchBaseTips(ctx, repo, summaries)
	if err != nil {
		return err
	}
	numbers := findOutdatedPullRequests(summaries, openPRs, tips)
	if r.isDriftCheckDue(repo, summaries) {
		numbers = append(numbers, pullrequest.DriftNumber)
	}
	ids := make([]pullrequest.ID, len(numbers))
	for i, number := range numbers {
		if ids[i], err = r.Store.PullRequests.Ensure(ctx, repo.Key, number); err != nil {
			return err
		}
	}
	if err := r.Store.Tasks.Enqueue(ctx, store.TaskReconcile, ids...); err != nil {
		return err
	}
	unchangedPRs := slices.DeleteFunc(summaries, func(summary store.PullRequestSummary) bool {
		return summary.Ended || summary.Number == pullrequest.DriftNumber || slices.Contains(numbers, summary.Number)
	})
	return r.resyncUnchanged(ctx, forge, unchangedPRs)
}

// resyncMissingRepo enqueues a reconcile for the open pull requests of a repository that the forge cannot find, which
// eventually ends them. It returns cause until they have all ended.
func (r *Resyncer) resyncMissingRepo(ctx context.Context, summaries []store.PullRequestSummary, cause error) error {
	var ids []pullrequest.ID
	for _, summary := range summaries {
		if !summary.Ended {
			ids = append(ids, summary.ID)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return errors.Join(cause, r.Store.Tasks.Enqueue(ctx, store.TaskReconcile, ids...))
}

// resyncUnchanged checks what the pull request list omits: reviews, and pipelines that lack the statuses.
func (r *Resyncer) resyncUnchanged(ctx context.Context, forge vcs.Forge, summaries []store.PullRequestSummary) error {
	for _, summary := range summaries {
		if forge.Info().StatusPerPipeline {
			if err := r.Store.Tasks.Enqueue(ctx, store.TaskPublish, summary.ID); err != nil {
				return err
			}
		}
		// Reviews cost one request per pull request, and are irrelevant to one that cannot apply.
		if !summary.HasLocks {
			continue
		}
		reviews, err := forge.ListReviews(ctx, summary.PullRequest)
		isSameReview := func(current vcs.Review, stored requirements.Review) bool { return current == stored.Review }
		if err == nil && !slices.EqualFunc(reviews, summary.Reviews, isSameReview) {
			err = r.Store.Tasks.Enqueue(ctx, store.TaskReconcile, summary.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchBaseTips returns the tip of each base branch. The tip is empty if the fetch fails; reconciling the branch's pull
// requests reports the error.
func (r *Resyncer) fetchBaseTips(
	ctx context.Context, repo pullrequest.Repo, summaries []store.PullRequestSummary,
) (map[string]gitid.Commit, error) {
	tips := map[string]gitid.Commit{}
	for _, summary := range summaries {
		branch := summary.PullRequest.BaseBranch
		if _, fetched := tips[branch]; fetched || summary.Ended || summary.Number == pullrequest.DriftNumber || branch == "" {
			continue
		}
		opened, err := r.Repositories.Open(ctx, repo)
		if err != nil {
			return nil, err
		}
		tip, err := opened.FetchBranches(ctx, vcs.PullRequest{BaseBranch: branch})
		if _, isRateLimited := errors.AsType[*vcs.RateLimitError](err); isRateLimited {
			return nil, err
		}
		tips[branch] = tip
	}
	return tips, nil
}

// findOutdatedPullRequests returns the numbers of the pull requests whose stored state differs from the forge's. It
// ignores those opened before Terrace first received an event from the repository.
func findOutdatedPullRequests(summaries []store.PullRequestSummary, openPRs []vcs.PullRequest, tips map[string]gitid.Commit) []int {
	unmatchedPRs := map[int]vcs.PullRequest{}
	for _, pr := range openPRs {
		unmatchedPRs[pr.Number] = pr
	}
	var numbers []int
	firstNumber := math.MaxInt
	for _, summary := range summaries {
		if summary.Number == pullrequest.DriftNumber {
			continue
		}
		firstNumber = min(firstNumber, summary.Number)
		current, isOpen := unmatchedPRs[summary.Number]
		delete(unmatchedPRs, summary.Number)
		hasChanged := current.Head != summary.PullRequest.Head || current.BaseBranch != summary.PullRequest.BaseBranch ||
			current.Draft != summary.PullRequest.Draft || tips[current.BaseBranch] != summary.Base
		if isOpen == summary.Ended || (isOpen && hasChanged) {
			numbers = append(numbers, summary.Number)
		}
	}
	for number := range unmatchedPRs {
		if number > firstNumber {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (r *Resyncer) isDriftCheckDue(repo pullrequest.Repo, summaries []store.PullRequestSummary) bool {
	interval := r.Rules.ResolveRules(repo.Host, repo.Name, repoconfig.File{}).DriftInterval
	return interval > 0 && !slices.ContainsFunc(summaries, func(summary store.PullRequestSummary) bool {
		return summary.Number == pullrequest.DriftNumber && (summary.IdleDuration < interval || summary.HasActiveRuns)
	})
}
