package giteatest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

const draftPrefix = "WIP: "

type pullRequestResponse struct {
	Title  string               `json:"title"`
	State  vcs.PullRequestState `json:"state"`
	Merged bool                 `json:"merged"`
	Head   struct {
		SHA gitid.Commit `json:"sha"`
	} `json:"head"`
}

func buildPullRequestPath(pr forgetest.PullRequest) string {
	return fmt.Sprintf("/repos/%s/pulls/%d", pr.Repo.Name, pr.Number)
}

func (s *Server) getPullRequest(ctx context.Context, pr forgetest.PullRequest) (pullRequestResponse, error) {
	var response pullRequestResponse
	err := s.CallAPI(ctx, Admin, http.MethodGet, buildPullRequestPath(pr), nil, &response)
	return response, err
}

func (s *Server) editPullRequest(ctx context.Context, pr forgetest.PullRequest, fields Object) error {
	return s.CallAPI(ctx, forgetest.Author, http.MethodPatch, buildPullRequestPath(pr), fields, nil)
}

// OpenPullRequest implements forgetest.PullRequests.
func (s *Server) OpenPullRequest(ctx context.Context, repo vcs.Repo, spec forgetest.PullRequestSpec) (forgetest.PullRequest, error) {
	author, head, title := forgetest.Author, spec.Branch, cmp.Or(spec.Title, spec.Branch)
	if spec.Fork.ID != 0 {
		author, head = forgetest.Reader, string(forgetest.Reader)+":"+head
	}
	if spec.Draft {
		title = draftPrefix + title
	}
	var response createResponse
	err := s.CallAPI(ctx, cmp.Or(spec.Author, author), http.MethodPost, "/repos/"+repo.Name+"/pulls",
		Object{"title": title, "head": head, "base": cmp.Or(spec.Base, forgetest.DefaultBranch)}, &response)
	return forgetest.PullRequest{Repo: repo, Number: response.Number}, err
}

// UpdateBranch implements forgetest.PullRequests.
func (s *Server) UpdateBranch(ctx context.Context, pr forgetest.PullRequest) (gitid.Commit, error) {
	return s.UpdateBranchAs(ctx, pr, forgetest.Author)
}

// UpdateBranchAs implements forgetest.PullRequests.
func (s *Server) UpdateBranchAs(ctx context.Context, pr forgetest.PullRequest, user forgetest.User) (gitid.Commit, error) {
	if err := s.CallAPI(ctx, user, http.MethodPost, buildPullRequestPath(pr)+"/update", nil, nil); err != nil {
		return "", err
	}
	return s.GetHead(ctx, pr)
}

// SetBaseBranch implements forgetest.PullRequests.
func (s *Server) SetBaseBranch(ctx context.Context, pr forgetest.PullRequest, base string) error {
	return s.editPullRequest(ctx, pr, Object{"base": base})
}

// MarkReady implements forgetest.PullRequests.
func (s *Server) MarkReady(ctx context.Context, pr forgetest.PullRequest) error {
	response, err := s.getPullRequest(ctx, pr)
	if err != nil {
		return err
	}
	return s.editPullRequest(ctx, pr, Object{"title": strings.TrimPrefix(response.Title, draftPrefix)})
}

// ClosePullRequest implements forgetest.PullRequests.
func (s *Server) ClosePullRequest(ctx context.Context, pr forgetest.PullRequest) error {
	return s.editPullRequest(ctx, pr, Object{"state": vcs.Closed})
}

// ReopenPullRequest implements forgetest.PullRequests.
func (s *Server) ReopenPullRequest(ctx context.Context, pr forgetest.PullRequest) error {
	return s.editPullRequest(ctx, pr, Object{"state": vcs.Open})
}

// MergePullRequest implements forgetest.PullRequests. It retries while Gitea checks for conflicts.
func (s *Server) MergePullRequest(ctx context.Context, pr forgetest.PullRequest) error {
	return s.waitUntil(ctx, func() (bool, error) {
		err := s.CallAPI(ctx, forgetest.Author, http.MethodPost, buildPullRequestPath(pr)+"/merge", Object{"Do": "merge"}, nil)
		statusErr, ok := errors.AsType[*statusError](err)
		// Only the message distinguishes this transient error from a permanent one.
		return !ok || !strings.Contains(statusErr.body, "try again later"), err
	})
}

// GetHead implements forgetest.Observer.
func (s *Server) GetHead(ctx context.Context, pr forgetest.PullRequest) (gitid.Commit, error) {
	response, err := s.getPullRequest(ctx, pr)
	return response.Head.SHA, err
}

// GetState implements forgetest.Observer.
func (s *Server) GetState(ctx context.Context, pr forgetest.PullRequest) (vcs.PullRequestState, error) {
	response, err := s.getPullRequest(ctx, pr)
	if response.Merged {
		return vcs.Merged, err
	}
	return response.State, err
}
