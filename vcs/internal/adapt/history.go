package adapt

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"terrace/internal/retryafter"
	"terrace/vcs"
)

// MaxActivityEvents limits the search for a branch's creation in an activity log that cannot be filtered by branch.
const MaxActivityEvents = 2000

// TimedPush is a push with the time at which the forge recorded it.
type TimedPush struct {
	vcs.Push

	Time time.Time
}

// MergePushes combines two incomplete records, each sorted oldest first. The repository's activity log includes pushes
// before the pull request was opened, but omits some users and bulk pushes. The pull request's timeline supplies those.
// The log takes precedence, because the timeline attributes existing commits to whoever opens or retargets the pull
// request.
func MergePushes(activityLog, timeline []TimedPush) []vcs.Push {
	timedPushes := slices.Clone(activityLog)
	for _, push := range timeline {
		if !slices.ContainsFunc(activityLog, func(logged TimedPush) bool { return logged.Head == push.Head }) {
			timedPushes = append(timedPushes, push)
		}
	}
	slices.SortStableFunc(timedPushes, func(a, b TimedPush) int { return a.Time.Compare(b.Time) })
	pushes := make([]vcs.Push, len(timedPushes))
	for i, push := range timedPushes {
		pushes[i] = push.Push
	}
	return pushes
}

// IsInaccessible reports whether err means that an object, such as a fork, is deleted or hidden from Terrace's account.
func IsInaccessible(err error) bool {
	return errors.Is(err, vcs.ErrNotFound) || errors.Is(err, vcs.ErrForbidden)
}

// ComputeMinAge returns the minimum time since createdAt on the forge's clock, which it reads from the response header.
// Timestamps may be truncated to seconds.
func ComputeMinAge(header http.Header, createdAt time.Time) time.Duration {
	return max(0, -retryafter.ComputeDelay(header, createdAt)-time.Second)
}
