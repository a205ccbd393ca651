package fakegithub

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/testutil/fakeforge"
)

// listActivities lists pushes, newest first. Unlike other lists, it is paginated with a cursor.
func (s *Server) listActivities(c request) fakeforge.Response {
	query := c.URL.Query()
	cursor, _ := strconv.ParseInt(query.Get("after"), 10, 64)
	pushes := slices.DeleteFunc(slices.Clone(c.repo.Pushes), func(push *fakeforge.Push) bool {
		return "refs/heads/"+push.Branch != query.Get("ref") || (cursor != 0 && push.ID >= cursor)
	})
	slices.Reverse(pushes)
	items, nextPage := fakeforge.Paginate(c.Request, pushes, 30, s.options.MaxPageSize, func(push *fakeforge.Push) fakeforge.Object {
		activityType := "push"
		if push.IsCreation {
			activityType = "branch_creation"
		}
		return fakeforge.Object{
			"id": push.ID, "ref": "refs/heads/" + push.Branch, "after": push.Head, "timestamp": push.CreatedAt,
			"activity_type": activityType, "actor": s.renderUser(push.Pusher),
		}
	})
	if nextPage != 0 {
		query.Set("after", strconv.FormatInt(pushes[len(items)-1].ID, 10))
		c.ResponseHeader.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL(), c.URL.EscapedPath(), query.Encode()))
	}
	return respondOK(items)
}

func (s *Server) listCommits(c request) fakeforge.Response {
	commits, err := c.pullRequest.ListCommits(c.Context())
	if err != nil {
		return fakeforge.NewErrorResponse(http.StatusInternalServerError, err.Error())
	}
	return respondOK(paginate(s, c, commits, func(commit fakeforge.Commit) fakeforge.Object {
		object := fakeforge.Object{"sha": commit.SHA, "author": nil}
		if commit.Author != "" {
			object["author"] = s.renderUser(commit.Author)
		}
		return object
	}))
}

func (s *Server) listMatchingRefs(c request) fakeforge.Response {
	listing, err := c.repo.RunGit(c.Context(), "for-each-ref", "--format=%(objectname) %(refname)", "refs/"+c.PathValue("ref"))
	if err != nil {
		return fakeforge.NewErrorResponse(http.StatusInternalServerError, err.Error())
	}
	refs := []fakeforge.Object{}
	for line := range strings.Lines(listing) {
		sha, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		refs = append(refs, fakeforge.Object{"ref": name, "object": fakeforge.Object{"type": "commit", "sha": sha}})
	}
	return respondOK(refs)
}
