package fakegithub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

func formatState(open bool) string {
	if open {
		return "open"
	}
	return "closed"
}

func (s *Server) renderPullRequest(pr *fakeforge.PullRequest) fakeforge.Object {
	return fakeforge.Object{
		"number": pr.Number, "title": pr.Title, "user": s.renderUser(pr.Author), "state": formatState(pr.State == vcs.Open), "draft": pr.Draft,
		"html_url": fmt.Sprintf("%s/%s/pull/%d", s.URL(), pr.Repo.Name, pr.Number),
		"head":     fakeforge.Object{"ref": pr.Branch, "sha": pr.Head(), "repo": s.renderRepo(pr.Source)},
		"base":     fakeforge.Object{"ref": pr.Base, "repo": s.renderRepo(pr.Repo)},
	}
}

func (s *Server) listPullRequests(c request) fakeforge.Response {
	return respondOK(paginate(s, c, c.repo.ListOpenPullRequests(), s.renderPullRequest))
}

func (s *Server) getPullRequest(c request) fakeforge.Response {
	object := s.renderPullRequest(c.pullRequest)
	object["merged"], object["mergeable_state"] = c.pullRequest.State == vcs.Merged, s.getMergeableState(c)
	return respondOK(object)
}

func (s *Server) getMergeableState(c request) string {
	if c.pullRequest.State != vcs.Open {
		return "unknown"
	}
	if _, err := c.pullRequest.CreateMergeCommit(c.Context()); err != nil {
		return "dirty"
	}
	hasUnmetCheck := slices.ContainsFunc(c.pullRequest.Protection().Statuses, func(name string) bool {
		return c.repo.GetLatestStatuses(c.pullRequest.Head())[name].State != vcs.Success && !slices.Contains(s.checkRuns, checkRun{c.pullRequest.Head(), name, "success"})
	})
	switch decision := getReviewDecision(c.pullRequest); {
	case c.pullRequest.Draft:
		return "draft"
	case hasUnmetCheck || (decision != nil && decision != "APPROVED"):
		return "blocked"
	default:
		return "clean"
	}
}

// getReviewDecision returns nil if no review is required.
func getReviewDecision(pr *fakeforge.PullRequest) any {
	switch requiredApprovals := pr.Protection().Approvals; {
	case requiredApprovals == 0:
		return nil
	case len(pr.ListCurrentReviews(vcs.ChangesRequested)) > 0:
		return "CHANGES_REQUESTED"
	case len(pr.ListCurrentReviews(vcs.Approved)) < requiredApprovals:
		return "REVIEW_REQUIRED"
	default:
		return "APPROVED"
	}
}

// handleGraphQL serves the only query that Terrace sends. The query is not validated against a schema.
func (s *Server) handleGraphQL(c request) fakeforge.Response {
	var variables struct {
		Owner, Name string
		Number      int
	}
	err := json.Unmarshal([]byte(c.BodyField("variables")), &variables)
	repo := s.FindRepoByName(variables.Owner + "/" + variables.Name)
	if err != nil || repo == nil || repo.FindPullRequest(variables.Number) == nil || !strings.Contains(c.BodyField("query"), "reviewDecision") {
		return respondOK(fakeforge.Object{"errors": []fakeforge.Object{{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}}})
	}
	pr := fakeforge.Object{"reviewDecision": getReviewDecision(repo.FindPullRequest(variables.Number))}
	return respondOK(fakeforge.Object{"data": fakeforge.Object{"repository": fakeforge.Object{"pullRequest": pr}}})
}

func (s *Server) renderReview(review *fakeforge.Review) fakeforge.Object {
	state := strings.ToUpper(string(review.State))
	if review.Dismissed {
		state = "DISMISSED"
	}
	return fakeforge.Object{"id": review.ID, "user": s.renderUser(review.Author), "state": state, "commit_id": review.Commit, "submitted_at": review.CreatedAt}
}

func (s *Server) listReviews(c request) fakeforge.Response {
	return respondOK(paginate(s, c, c.pullRequest.Reviews, s.renderReview))
}

func (s *Server) listRules(c request) fakeforge.Response {
	return respondOK(paginate(s, c, s.options.Rules, func(rule fakeforge.Object) fakeforge.Object { return rule }))
}

func (s *Server) hasRule(kind string) bool {
	return slices.ContainsFunc(s.options.Rules, func(rule fakeforge.Object) bool { return rule["type"] == kind })
}

func (s *Server) getBranch(c request) fakeforge.Response {
	name, contexts := c.PathValue("branch"), []string{}
	if c.repo.ResolveRevision(c.Request, "refs/heads/"+name) == "" {
		return notFoundResponse
	}
	isProtected := c.repo.Protection != nil && name == forgetest.DefaultBranch
	if isProtected {
		contexts = append(contexts, c.repo.Protection.Statuses...)
	}
	return respondOK(fakeforge.Object{
		"name": name, "protected": isProtected,
		"protection": fakeforge.Object{"enabled": isProtected, "required_status_checks": fakeforge.Object{"contexts": contexts}},
	})
}

func (s *Server) mergePullRequest(c request) fakeforge.Response {
	switch sha := c.BodyField("sha"); {
	case sha != "" && sha != string(c.pullRequest.Head()):
		return fakeforge.NewErrorResponse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case s.getMergeableState(c) != "clean" || s.hasRule("merge_queue") || (s.hasRule("required_linear_history") && c.BodyField("merge_method") == "merge"):
		return fakeforge.NewErrorResponse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	if err := s.ForceMerge(c.Context(), c.pullRequest); err != nil {
		return fakeforge.NewErrorResponse(http.StatusInternalServerError, err.Error())
	}
	return respondOK(fakeforge.Object{"merged": true})
}

func (s *Server) mergeAsync(c request) fakeforge.Response {
	if sha := c.BodyField("sha"); sha != "" && sha != string(c.pullRequest.Head()) {
		return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "Head branch was modified.")
	}
	if _, err := s.addToMergeQueue(c.Context(), c.pullRequest); err != nil {
		return fakeforge.NewErrorResponse(http.StatusBadRequest, err.Error())
	}
	return fakeforge.Response{Status: http.StatusAccepted, Body: fakeforge.Object{"status": "pending"}}
}
