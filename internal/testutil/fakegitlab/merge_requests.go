package fakegitlab

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"terrace/internal/testutil/fakeforge"
	"terrace/vcs"
)

func (s *Server) renderMergeRequest(pr *fakeforge.PullRequest) fakeforge.Object {
	state, title := string(pr.State), pr.Title
	if pr.State == vcs.Open {
		state = "opened"
	}
	if pr.Draft {
		title = "Draft: " + title
	}
	return fakeforge.Object{
		"id": pr.Repo.ID*1000 + int64(pr.Number), "iid": pr.Number, "title": title, "state": state, "draft": pr.Draft,
		"author": s.renderUser(pr.Author), "sha": pr.Head(), "web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", s.URL(), pr.Repo.Name, pr.Number),
		"source_project_id": pr.Source.ID, "source_branch": pr.Branch, "target_project_id": pr.Repo.ID, "target_branch": pr.Base,
	}
}

func (s *Server) listMergeRequests(c request) fakeforge.Response {
	if c.URL.Query().Get("state") == "opened" {
		return paginate(s, c, c.repo.ListOpenPullRequests(), s.renderMergeRequest)
	}
	return paginate(s, c, c.repo.PullRequests, s.renderMergeRequest)
}

func (s *Server) getMergeRequest(c request) fakeforge.Response {
	object := s.renderMergeRequest(c.pullRequest)
	object["detailed_merge_status"], object["head_pipeline"] = s.getMergeStatus(c), nil
	if head := s.findHeadPipeline(c.pullRequest); head != nil {
		object["head_pipeline"] = fakeforge.Object{"id": head.id, "project_id": head.repo.ID, "sha": head.commit, "ref": head.ref}
	}
	return respondOK(object)
}

// getMergeStatus returns the first failing check. The pipeline is checked last.
func (s *Server) getMergeStatus(c request) string {
	_, mergeErr := c.pullRequest.CreateMergeCommit(c.Context())
	rule := c.pullRequest.Protection()
	switch {
	case c.pullRequest.State != vcs.Open:
		return "not_open"
	case c.pullRequest.Draft:
		return "draft_status"
	case mergeErr != nil:
		return "conflict"
	case rule.Approvals > 0 && len(c.pullRequest.ListCurrentReviews(vcs.ChangesRequested)) > 0:
		return "requested_changes"
	case len(c.pullRequest.ListCurrentReviews(vcs.Approved)) < rule.Approvals:
		return "not_approved"
	case len(rule.Statuses) == 0:
		return "mergeable"
	}
	head := s.findHeadPipeline(c.pullRequest)
	hasJobState := func(state vcs.StatusState) bool {
		return slices.ContainsFunc(head.listJobs(), func(job *fakeforge.Status) bool { return job.State == state })
	}
	switch {
	case head != nil && hasJobState(vcs.Pending):
		return "ci_still_running"
	case head == nil || head.sourceCommit != c.pullRequest.Head() || hasJobState(vcs.Failure):
		return "ci_must_pass"
	default:
		return "mergeable"
	}
}

func (s *Server) acceptMergeRequest(c request) fakeforge.Response {
	switch sha := c.BodyField("sha"); {
	case s.getMergeStatus(c) != "mergeable":
		return fakeforge.NewErrorResponse(http.StatusMethodNotAllowed, "405 Method Not Allowed")
	case sha != "" && sha != string(c.pullRequest.Head()):
		return fakeforge.NewErrorResponse(http.StatusConflict, "SHA does not match HEAD of source branch")
	}
	if err := s.ForceMerge(c.Context(), c.pullRequest); err != nil {
		return fakeforge.NewErrorResponse(http.StatusUnprocessableEntity, "Branch cannot be merged")
	}
	return respondOK(s.renderMergeRequest(c.pullRequest))
}

// getApprovals reports "approved" without approvers when no rule applies, like GitLab.com.
func (s *Server) getApprovals(c request) fakeforge.Response {
	approvals := []fakeforge.Object{}
	for _, review := range c.pullRequest.ListCurrentReviews(vcs.Approved) {
		approval := fakeforge.Object{"user": s.renderUser(review.Author)}
		if !s.options.LegacyAPI {
			approval["approved_at"] = review.CreatedAt
		}
		approvals = append(approvals, approval)
	}
	return respondOK(fakeforge.Object{"approved": len(approvals) >= c.pullRequest.Protection().Approvals, "approved_by": approvals})
}

func (s *Server) listReviewers(c request) fakeforge.Response {
	states := map[vcs.ReviewState]string{vcs.Approved: "approved", vcs.ChangesRequested: "requested_changes"}
	reviews := slices.Concat(c.pullRequest.ListCurrentReviews(vcs.Approved), c.pullRequest.ListCurrentReviews(vcs.ChangesRequested))
	reviews = slices.DeleteFunc(reviews, func(review *fakeforge.Review) bool {
		state, isOverridden := s.reviewerStates[review]
		return isOverridden && state == ""
	})
	return paginate(s, c, reviews, func(review *fakeforge.Review) fakeforge.Object {
		return fakeforge.Object{"user": s.renderUser(review.Author), "state": cmp.Or(s.reviewerStates[review], states[review.State])}
	})
}

func (s *Server) listVersions(c request) fakeforge.Response {
	versions := slices.Clone(c.pullRequest.Versions)
	slices.Reverse(versions)
	return paginate(s, c, versions, func(version fakeforge.Version) fakeforge.Object {
		return fakeforge.Object{"id": version.ID, "head_commit_sha": version.Head, "created_at": version.CreatedAt}
	})
}
