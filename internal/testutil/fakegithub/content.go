package fakegithub

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"terrace/internal/gitid"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func newValidationError(message string) fakeforge.Response {
	return fakeforge.Response{Status: http.StatusUnprocessableEntity, Body: fakeforge.Object{
		"message": "Validation Failed", "errors": []fakeforge.Object{{"code": "custom", "message": message}},
	}}
}

var invalidBodyResponse = newValidationError("Body is blank or too long (maximum is 65536 characters)")

func isValidBody(body string) bool {
	return strings.TrimSpace(body) != "" && utf8.RuneCountInString(body) <= 65536
}

func (s *Server) renderComment(comment *fakeforge.Comment) fakeforge.Object {
	return fakeforge.Object{
		"id": comment.ID, "user": s.renderUser(comment.Author), "body": comment.Body,
		"created_at": comment.CreatedAt.Truncate(time.Second), "updated_at": comment.UpdatedAt.Truncate(time.Second),
	}
}

func (s *Server) getComment(c request) fakeforge.Response {
	pr, comment := c.repo.FindComment(vcs.CommentID(c.PathInt("comment_id")))
	if comment == nil {
		return notFoundResponse
	}
	object := s.renderComment(comment)
	object["issue_url"] = fmt.Sprintf("%s%s/repos/%s/issues/%d", s.URL(), apiPath, c.repo.Name, pr.Number)
	return respondOK(object)
}

func (s *Server) listComments(c request) fakeforge.Response {
	return respondOK(paginate(s, c, c.pullRequest.Comments, s.renderComment))
}

func (s *Server) createComment(c request) fakeforge.Response {
	if !isValidBody(c.BodyField("body")) {
		return invalidBodyResponse
	}
	return respondCreated(s.renderComment(s.AddComment(c.pullRequest, c.user, c.BodyField("body"))))
}

func (s *Server) editComment(c request) fakeforge.Response {
	pr, comment := c.repo.FindComment(vcs.CommentID(c.PathInt("comment_id")))
	switch {
	case comment == nil:
		return notFoundResponse
	case !isValidBody(c.BodyField("body")):
		return invalidBodyResponse
	case comment.Author != c.user:
		s.RecordErrorf("%s edited a comment of %s", c.user, comment.Author) // GitHub allows any user with write access to do this.
	}
	s.UpdateComment(pr, comment, c.BodyField("body"))
	return respondOK(s.renderComment(comment))
}

func (s *Server) createReaction(c request) fakeforge.Response {
	_, comment := c.repo.FindComment(vcs.CommentID(c.PathInt("comment_id")))
	reaction := fakeforge.Object{"content": c.BodyField("content"), "user": s.renderUser(c.user)}
	switch {
	case comment == nil:
		return notFoundResponse
	case slices.Contains(comment.Reactions, c.user):
		return respondOK(reaction)
	default:
		comment.Reactions = append(comment.Reactions, c.user)
		return respondCreated(reaction)
	}
}

func (s *Server) renderIssue(issue *fakeforge.Issue) fakeforge.Object {
	return fakeforge.Object{"number": issue.Number, "user": s.renderUser(issue.Author), "title": issue.Title, "body": issue.Body, "state": formatState(issue.Open)}
}

func (s *Server) listIssues(c request) fakeforge.Response {
	query := c.URL.Query()
	issues := slices.DeleteFunc(slices.Clone(c.repo.Issues), func(issue *fakeforge.Issue) bool {
		author, stateFilter := s.Account(issue.Author).Login, cmp.Or(query.Get("state"), "open")
		return cmp.Or(query.Get("creator"), author) != author || (stateFilter != "all" && stateFilter != formatState(issue.Open))
	})
	return respondOK(paginate(s, c, issues, s.renderIssue))
}

func (s *Server) createIssue(c request) fakeforge.Response {
	if !isValidBody(c.BodyField("body")) {
		return invalidBodyResponse
	}
	return respondCreated(s.renderIssue(c.repo.AddIssue(c.BodyField("title"), c.BodyField("body"))))
}

func (s *Server) editIssue(c request) fakeforge.Response {
	issue := fakeforge.Find(c.repo.Issues, func(issue *fakeforge.Issue) bool { return issue.Number == c.PathInt("issue_number") })
	if issue == nil {
		return notFoundResponse
	}
	if !isValidBody(c.BodyField("body")) {
		return invalidBodyResponse
	}
	issue.Title, issue.Body, issue.Open = c.BodyField("title"), c.BodyField("body"), cmp.Or(c.BodyField("state"), formatState(issue.Open)) == "open"
	return respondOK(s.renderIssue(issue))
}

func renderStatus(status vcs.Status) fakeforge.Object {
	return fakeforge.Object{
		"context": status.Name, "state": status.State, "description": status.Description, "target_url": status.URL,
		"created_at": time.Now(), "updated_at": time.Now(),
	}
}

func (s *Server) createStatus(c request) fakeforge.Response {
	commit := c.repo.ResolveRevision(c.Request, c.PathValue("sha"))
	newStatus := vcs.Status{Name: c.BodyField("context"), State: vcs.StatusState(c.BodyField("state")), Description: c.BodyField("description"), URL: c.BodyField("target_url")}
	previousStatuses := slices.DeleteFunc(slices.Clone(c.repo.Statuses), func(other *fakeforge.Status) bool {
		return other.Commit != commit || !strings.EqualFold(other.Name, newStatus.Name)
	})
	switch {
	case commit == "":
		return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "No commit found for SHA: "+c.PathValue("sha"))
	case utf8.RuneCountInString(newStatus.Description) > 140:
		return newValidationError("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(newStatus.Description, func(r rune) bool { return r > 0xFFFF }):
		return newValidationError("description doesn't accept 4-byte Unicode")
	case len(previousStatuses) >= 1000:
		return newValidationError("This SHA and context has reached the maximum number of statuses.")
	}
	c.repo.Statuses = append(c.repo.Statuses, &fakeforge.Status{Status: newStatus, ID: s.NextID(), Commit: commit})
	return respondCreated(renderStatus(newStatus))
}

func (s *Server) getCombinedStatus(c request) fakeforge.Response {
	statuses := slices.SortedFunc(maps.Values(c.repo.GetLatestStatuses(gitid.Commit(c.PathValue("ref")))), func(a, b vcs.Status) int { return cmp.Compare(a.Name, b.Name) })
	return respondOK(fakeforge.Object{"total_count": len(statuses), "statuses": paginate(s, c, statuses, renderStatus)})
}

type checkRun struct {
	commit           gitid.Commit
	name, conclusion string
}

// FinishCheckRun adds a completed check run to the head of pr, like GitHub Actions.
func (s *Server) FinishCheckRun(pr forgetest.PullRequest, name, conclusion string) error {
	return s.WithPullRequest(pr, func(p *fakeforge.PullRequest) error {
		s.checkRuns = slices.DeleteFunc(s.checkRuns, func(run checkRun) bool { return run.commit == p.Head() && run.name == name })
		s.checkRuns = append(s.checkRuns, checkRun{p.Head(), name, conclusion})
		return nil
	})
}

func (s *Server) listCheckRuns(c request) fakeforge.Response {
	runs := slices.DeleteFunc(slices.Clone(s.checkRuns), func(run checkRun) bool { return string(run.commit) != c.PathValue("ref") })
	return respondOK(fakeforge.Object{"total_count": len(runs), "check_runs": paginate(s, c, runs, func(run checkRun) fakeforge.Object {
		return fakeforge.Object{"name": run.name, "status": "completed", "conclusion": run.conclusion}
	})})
}
