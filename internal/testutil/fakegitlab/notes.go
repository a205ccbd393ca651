package fakegitlab

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"terrace/internal/testutil/fakeforge"
	"terrace/vcs"
)

// quickActionPattern ignores code fences, which some GitLab versions do not detect.
var quickActionPattern = regexp.MustCompile(`(?m)^/\w+.*`)

// readTextField returns a body field in which GitLab executes quick actions, and records an error if it contains one.
func (s *Server) readTextField(c request, field string) (string, fakeforge.Response) {
	text := strings.TrimSpace(strings.ReplaceAll(c.BodyField(field), "\r", ""))
	if action := quickActionPattern.FindString(text); action != "" {
		s.RecordErrorf("%s triggered the quick action %q", c.user, action)
	}
	if text == "" || utf8.RuneCountInString(text) > 1_000_000 {
		return "", fakeforge.NewErrorResponse(http.StatusBadRequest, "400 Bad request - "+field+" is blank or too long")
	}
	return text, fakeforge.Response{}
}

func (s *Server) renderNote(comment *fakeforge.Comment) fakeforge.Object {
	return fakeforge.Object{
		"id": comment.ID, "author": s.renderUser(comment.Author), "body": comment.Body, "system": comment.System,
		"created_at": comment.CreatedAt, "updated_at": comment.UpdatedAt,
	}
}

func (s *Server) listNotes(c request) fakeforge.Response {
	notes := slices.Clone(c.pullRequest.Comments)
	if c.URL.Query().Get("sort") != "asc" {
		slices.Reverse(notes)
	}
	return paginate(s, c, notes, s.renderNote)
}

func (s *Server) createNote(c request) fakeforge.Response {
	// The response for this limit has no Retry-After header.
	if remaining, _ := s.ConsumeRateLimit("notes of "+string(c.user), 60, time.Minute); remaining < 0 {
		return fakeforge.Response{Status: http.StatusTooManyRequests, Body: fakeforge.Object{
			"message": fakeforge.Object{"error": "This endpoint has been requested too many times. Try again later."},
		}}
	}
	body, errResponse := s.readTextField(c, "body")
	if errResponse.Status != 0 {
		return errResponse
	}
	return respondCreated(s.renderNote(s.AddComment(c.pullRequest, c.user, body)))
}

func (s *Server) withNote(handler func(request, *fakeforge.Comment) fakeforge.Response) func(request) fakeforge.Response {
	return func(c request) fakeforge.Response {
		pr, comment := c.repo.FindComment(vcs.CommentID(c.PathInt("note")))
		if pr != c.pullRequest {
			return respondNotFound("Note")
		}
		return handler(c, comment)
	}
}

func (s *Server) getNote(_ request, comment *fakeforge.Comment) fakeforge.Response {
	return respondOK(s.renderNote(comment))
}

func (s *Server) editNote(c request, comment *fakeforge.Comment) fakeforge.Response {
	if comment.Author != c.user {
		return fakeforge.NewErrorResponse(http.StatusForbidden, "403 Forbidden")
	}
	body, errResponse := s.readTextField(c, "body")
	if errResponse.Status != 0 {
		return errResponse
	}
	s.UpdateComment(c.pullRequest, comment, body)
	return respondOK(s.renderNote(comment))
}

func (s *Server) createAwardEmoji(c request, comment *fakeforge.Comment) fakeforge.Response {
	if slices.Contains(comment.Reactions, c.user) {
		return respondNotFound("Award Emoji Name has already been taken")
	}
	comment.Reactions, comment.UpdatedAt = append(comment.Reactions, c.user), s.Now()
	return respondCreated(fakeforge.Object{"id": s.NextID(), "name": c.BodyField("name"), "user": s.renderUser(c.user)})
}

func (s *Server) renderIssue(issue *fakeforge.Issue) fakeforge.Object {
	state := "closed"
	if issue.Open {
		state = "opened"
	}
	return fakeforge.Object{
		"id": issue.Number + 5000, "iid": issue.Number, "author": s.renderUser(issue.Author), "title": issue.Title, "description": issue.Body, "state": state,
	}
}

func (s *Server) listIssues(c request) fakeforge.Response {
	issues := slices.DeleteFunc(slices.Clone(c.repo.Issues), func(issue *fakeforge.Issue) bool {
		author := strconv.FormatInt(s.Account(issue.Author).ID, 10)
		return cmp.Or(c.URL.Query().Get("author_id"), author) != author
	})
	return paginate(s, c, issues, s.renderIssue)
}

func (s *Server) createIssue(c request) fakeforge.Response {
	body, errResponse := s.readTextField(c, "description")
	if errResponse.Status != 0 {
		return errResponse
	}
	return respondCreated(s.renderIssue(c.repo.AddIssue(c.BodyField("title"), body)))
}

func (s *Server) editIssue(c request) fakeforge.Response {
	issue := fakeforge.Find(c.repo.Issues, func(issue *fakeforge.Issue) bool { return issue.Number == c.PathInt("issue") })
	if issue == nil {
		return respondNotFound("Issue")
	}
	body, errResponse := s.readTextField(c, "description")
	if errResponse.Status != 0 {
		return errResponse
	}
	issue.Title, issue.Body = c.BodyField("title"), body
	if event := c.BodyField("state_event"); event != "" {
		issue.Open = event == "reopen"
	}
	return respondOK(s.renderIssue(issue))
}
