package fakegitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"terrace/internal/gitid"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// statusStates maps GitLab's state names. GitLab accepts "failed" and rejects "failure".
var statusStates = map[string]vcs.StatusState{"pending": vcs.Pending, "success": vcs.Success, "failed": vcs.Failure}

type pipeline struct {
	id     int64
	repo   *fakeforge.Repo
	commit gitid.Commit
	ref    string
	// sourceCommit is the head of the source branch. It differs from commit in a merged results pipeline.
	sourceCommit gitid.Commit
	// pullRequest is set for a merge request pipeline.
	pullRequest *fakeforge.PullRequest
}

// listJobs returns the latest job of each name.
func (p *pipeline) listJobs() []*fakeforge.Status {
	var jobs []*fakeforge.Status
	for _, job := range p.repo.Statuses {
		if job.Pipeline == p.id {
			jobs = append(slices.DeleteFunc(jobs, func(previousJob *fakeforge.Status) bool { return previousJob.Name == job.Name }), job)
		}
	}
	return jobs
}

func (s *Server) findLatestPipeline(matches func(*pipeline) bool) *pipeline {
	for _, p := range slices.Backward(s.pipelines) {
		if matches(p) {
			return p
		}
	}
	return nil
}

// findHeadPipeline returns the pipeline of the head commit, or that of an earlier push if the head has none.
func (s *Server) findHeadPipeline(pr *fakeforge.PullRequest) *pipeline {
	belongsToPR := func(p *pipeline) bool { return p.pullRequest == pr || (p.repo == pr.Source && p.ref == pr.Branch) }
	return cmp.Or(s.findLatestPipeline(func(p *pipeline) bool { return belongsToPR(p) && p.sourceCommit == pr.Head() }), s.findLatestPipeline(belongsToPR))
}

// StartPipeline starts a merge request pipeline, like GitLab CI, and returns its commit.
func (s *Server) StartPipeline(ctx context.Context, pr forgetest.PullRequest, mergedResults bool) (commit gitid.Commit, err error) {
	err = s.WithPullRequest(pr, func(p *fakeforge.PullRequest) error {
		newPipeline := &pipeline{id: s.NextID(), repo: p.Repo, commit: p.Head(), ref: dialect{}.HeadRef(p.Number), sourceCommit: p.Head(), pullRequest: p}
		if mergedResults {
			newPipeline.ref = fmt.Sprintf("refs/merge-requests/%d/merge", p.Number)
			if newPipeline.commit, err = p.CreateMergeCommit(ctx); err != nil {
				return err
			}
		}
		s.pipelines, commit = append(s.pipelines, newPipeline), newPipeline.commit
		body := fakeforge.MustMarshalJSON(fakeforge.Object{
			"object_kind": "pipeline", "project": renderProject(p.Repo),
			"object_attributes": fakeforge.Object{"id": newPipeline.id, "iid": len(s.pipelines), "sha": commit, "status": "pending"},
			"merge_request":     fakeforge.Object{"iid": p.Number, "target_project_id": p.Repo.ID},
		})
		s.DeliverWebhook(p.Repo, buildSignedHeader("Pipeline Hook", body, p.Repo.WebhookSecret()), body)
		return nil
	})
	return commit, err
}

// ListPipelines returns the job states of each pipeline of repo, oldest first.
func (s *Server) ListPipelines(repo vcs.Repo) (pipelines []map[string]vcs.StatusState) {
	s.WithLock(func() {
		for _, p := range s.pipelines {
			if p.repo.ID == repo.ID {
				jobStates := map[string]vcs.StatusState{}
				for _, job := range p.listJobs() {
					jobStates[job.Name] = job.State
				}
				pipelines = append(pipelines, jobStates)
			}
		}
	})
	return pipelines
}

func (s *Server) getCommit(c request) fakeforge.Response {
	parents, err := c.repo.RunGit(c.Context(), "show", "--no-patch", "--format=%P", c.PathValue("sha"))
	if err != nil {
		return respondNotFound("Commit")
	}
	return respondOK(fakeforge.Object{"id": c.PathValue("sha"), "parent_ids": strings.Fields(parents)})
}

func (s *Server) renderJob(job *fakeforge.Status) fakeforge.Object {
	status := string(job.State)
	if job.State == vcs.Failure {
		status = "failed"
	}
	return fakeforge.Object{
		"id": job.ID, "sha": job.Commit, "pipeline_id": job.Pipeline, "ref": s.findLatestPipeline(func(p *pipeline) bool { return p.id == job.Pipeline }).ref,
		"name": job.Name, "status": status, "description": job.Description, "target_url": job.URL, "allow_failure": false, "author": s.renderUser(forgetest.Bot),
	}
}

func (s *Server) listStatuses(c request) fakeforge.Response {
	if c.repo.ResolveRevision(c.Request, c.PathValue("sha")) == "" {
		return respondNotFound("Commit")
	}
	var jobs []*fakeforge.Status
	for _, p := range s.pipelines {
		if p.repo == c.repo && string(p.commit) == c.PathValue("sha") {
			jobs = append(jobs, p.listJobs()...)
		}
	}
	jobs = slices.DeleteFunc(jobs, func(job *fakeforge.Status) bool { return cmp.Or(c.URL.Query().Get("name"), job.Name) != job.Name })
	return paginate(s, c, jobs, s.renderJob)
}

func (s *Server) createStatus(c request) fakeforge.Response {
	newStatus := vcs.Status{Name: c.BodyField("name"), State: statusStates[c.BodyField("state")], Description: c.BodyField("description"), URL: c.BodyField("target_url")}
	commit := c.repo.ResolveRevision(c.Request, c.PathValue("sha"))
	switch {
	case c.repo.GetAccess(c.user) < vcs.Write:
		return fakeforge.NewErrorResponse(http.StatusForbidden, "403 Forbidden")
	case commit == "":
		return respondNotFound("Commit")
	case newStatus.State == "" || utf8.RuneCountInString(newStatus.Description) > 255 || len(newStatus.URL) > 255:
		return fakeforge.NewErrorResponse(http.StatusBadRequest, "400 Bad request")
	}
	target := s.findOrCreatePipeline(c, commit)
	if target == nil {
		return respondNotFound("References for commit")
	}
	job := fakeforge.Find(target.listJobs(), func(job *fakeforge.Status) bool { return job.Name == newStatus.Name && job.State == vcs.Pending })
	switch {
	case job == nil:
		job = &fakeforge.Status{ID: s.NextID(), Commit: commit, Pipeline: target.id}
		c.repo.Statuses = append(c.repo.Statuses, job)
	case newStatus.State == vcs.Pending:
		return fakeforge.NewErrorResponse(http.StatusBadRequest, "Cannot transition status via :enqueue from :pending")
	}
	job.Status = newStatus
	return respondCreated(s.renderJob(job))
}

// findOrCreatePipeline returns the latest pipeline that matches the status request, or creates one if it can determine
// the ref.
func (s *Server) findOrCreatePipeline(c request, commit gitid.Commit) *pipeline {
	ref, id := c.BodyField("ref"), c.BodyField("pipeline_id")
	match := s.findLatestPipeline(func(p *pipeline) bool {
		return p.repo == c.repo && p.commit == commit && cmp.Or(ref, p.ref) == p.ref && (id == "" || id == strconv.FormatInt(p.id, 10))
	})
	if match != nil || id != "" {
		return match
	}
	if ref == "" {
		ref, _ = c.repo.RunGit(c.Context(), "for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", string(commit), "refs/heads")
	}
	if ref == "" {
		return nil
	}
	s.pipelines = append(s.pipelines, &pipeline{id: s.NextID(), repo: c.repo, commit: commit, ref: ref, sourceCommit: commit})
	return s.pipelines[len(s.pipelines)-1]
}
