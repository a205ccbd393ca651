package giteatest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

// callRepoAPI sends a request whose response is a repository.
func (s *Server) callRepoAPI(ctx context.Context, user forgetest.User, method, path string, body Object) (vcs.Repo, error) {
	var repo struct {
		ID       int64  `json:"id"`
		FullName string `json:"full_name"`
	}
	err := s.CallAPI(ctx, user, method, path, body, &repo)
	return vcs.Repo{ID: repo.ID, Name: repo.FullName, DefaultBranch: forgetest.DefaultBranch}, err
}

// CreateRepo implements forgetest.Repos.
func (s *Server) CreateRepo(ctx context.Context, spec forgetest.RepoSpec) (vcs.Repo, error) {
	repo, err := s.callRepoAPI(ctx, Admin, http.MethodPost, "/orgs/"+forgetest.Org+"/repos", Object{
		"name": cmp.Or(spec.Name, forgetest.GenerateName("live")), "private": !spec.Public, "default_branch": forgetest.DefaultBranch,
	})
	if err != nil {
		return vcs.Repo{}, err
	}
	if _, err := s.PushCommit(ctx, repo, forgetest.Change{Message: "Start", Files: spec.Files}); err != nil {
		return vcs.Repo{}, err
	}
	// Gitea rejects pull requests until a background job has marked the repository as non-empty.
	err = s.waitUntil(ctx, func() (bool, error) {
		var state struct {
			Empty bool `json:"empty"`
		}
		err := s.CallAPI(ctx, Admin, http.MethodGet, "/repos/"+repo.Name, nil, &state)
		return err != nil || !state.Empty, err
	})
	if err != nil || spec.WebhookURL == "" {
		return repo, err
	}
	return repo, s.CallAPI(ctx, Admin, http.MethodPost, "/repos/"+repo.Name+"/hooks", Object{
		"type": "gitea", "active": true,
		// These are the documented events.
		"events": []string{"push", "pull_request_only", "pull_request_comment", "pull_request_review", "pull_request_sync"},
		"config": Object{"url": spec.WebhookURL, "content_type": "json", "secret": cmp.Or(spec.WebhookSecret, forgetest.WebhookSecret)},
	}, nil)
}

// ForkRepo implements forgetest.Repos.
func (s *Server) ForkRepo(ctx context.Context, repo vcs.Repo) (vcs.Repo, error) {
	return s.callRepoAPI(ctx, forgetest.Reader, http.MethodPost, "/repos/"+repo.Name+"/forks", Object{})
}

// RenameRepo implements forgetest.Repos.
func (s *Server) RenameRepo(ctx context.Context, repo vcs.Repo, name string) (vcs.Repo, error) {
	return s.callRepoAPI(ctx, Admin, http.MethodPatch, "/repos/"+repo.Name, Object{"name": name})
}

// ProtectBranch implements forgetest.Repos.
func (s *Server) ProtectBranch(ctx context.Context, repo vcs.Repo, rule forgetest.Protection) error {
	return s.CallAPI(ctx, Admin, http.MethodPost, "/repos/"+repo.Name+"/branch_protections", Object{
		"rule_name": forgetest.DefaultBranch, "enable_push": true, "block_on_rejected_reviews": true,
		"required_approvals": rule.Approvals, "enable_status_check": len(rule.Statuses) > 0, "status_check_contexts": rule.Statuses,
	}, nil)
}

// PushCommit implements forgetest.Repos.
func (s *Server) PushCommit(ctx context.Context, repo vcs.Repo, change forgetest.Change) (gitid.Commit, error) {
	pusher := forgetest.Author
	if !strings.HasPrefix(repo.Name, forgetest.Org+"/") {
		pusher = forgetest.Reader
	}
	return s.PushToRef(ctx, cmp.Or(change.Pusher, pusher), repo, change, "refs/heads/"+cmp.Or(change.Branch, forgetest.DefaultBranch))
}

// PushToRef commits change in a temporary clone, and pushes it to ref as user.
func (s *Server) PushToRef(ctx context.Context, user forgetest.User, repo vcs.Repo, change forgetest.Change, ref string) (gitid.Commit, error) {
	dir, err := os.MkdirTemp(s.dir, "clone-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	clone := forgetest.NewGitRepo(dir)
	remote := strings.Replace(s.url, "://", fmt.Sprintf("://%s:%s@", user, forgetest.Password), 1) + "/" + repo.Name + ".git"
	if _, err := clone.Run(ctx, "clone", "--quiet", "--bare", "--template=", remote, "."); err != nil {
		return "", err
	}
	_, commit, err := change.Apply(ctx, clone)
	if err != nil {
		return "", err
	}
	_, err = clone.Run(ctx, "push", "--quiet", "--force", "origin", string(commit)+":"+ref)
	return commit, err
}

// GetStatuses implements forgetest.Observer.
func (s *Server) GetStatuses(ctx context.Context, repo vcs.Repo, commit gitid.Commit) (map[string]vcs.Status, error) {
	var combinedStatus struct {
		Statuses []struct {
			Name        string          `json:"context"`
			State       vcs.StatusState `json:"status"`
			Description string          `json:"description"`
			URL         string          `json:"target_url"`
		} `json:"statuses"`
	}
	err := s.CallAPI(ctx, Admin, http.MethodGet, fmt.Sprintf("/repos/%s/commits/%s/status", repo.Name, commit), nil, &combinedStatus)
	statuses := map[string]vcs.Status{}
	for _, status := range combinedStatus.Statuses {
		statuses[status.Name] = vcs.Status(status)
	}
	return statuses, err
}

// ListIssues implements forgetest.Observer.
func (s *Server) ListIssues(ctx context.Context, repo vcs.Repo) ([]forgetest.Issue, error) {
	var response []struct {
		User  userResponse `json:"user"`
		Title string       `json:"title"`
		Body  string       `json:"body"`
		State string       `json:"state"`
	}
	err := s.CallAPI(ctx, Admin, http.MethodGet, "/repos/"+repo.Name+"/issues?type=issues&state=all", nil, &response)
	issues := make([]forgetest.Issue, len(response))
	for i, issue := range response {
		issues[i] = forgetest.Issue{Author: issue.User.Login, Title: issue.Title, Body: issue.Body, Open: issue.State == "open"}
	}
	return issues, err
}
