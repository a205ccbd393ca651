package fakegitlab

import (
	"fmt"
	"slices"

	"terrace/internal/testutil/fakeforge"
)

// listEvents lists push events, newest first.
func (s *Server) listEvents(c request) fakeforge.Response {
	pushes := slices.Clone(c.repo.Pushes)
	slices.Reverse(pushes)
	return paginate(s, c, pushes, func(push *fakeforge.Push) fakeforge.Object {
		action := "pushed"
		if push.IsCreation {
			action = "created"
		}
		return fakeforge.Object{
			"id": push.ID, "author": s.renderUser(push.Pusher), "created_at": push.CreatedAt,
			"push_data": fakeforge.Object{"action": action, "ref_type": "branch", "ref": push.Branch, "commit_to": push.Head},
		}
	})
}

func (s *Server) addPushNote(event fakeforge.Event) {
	pr := event.PullRequest
	previous, current := pr.Versions[len(pr.Versions)-2], pr.Versions[len(pr.Versions)-1]
	const format = "added 1 commit\n\n<ul><li>%s - Change</li></ul>\n\n" +
		"[Compare with previous version](/%s/-/merge_requests/%d/diffs?diff_id=%d&start_sha=%s)"
	s.addSystemNote(pr, event.Pusher, fmt.Sprintf(format, current.Head, pr.Repo.Name, pr.Number, current.ID, previous.Head))
}
