package fakegithub

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"

	"terrace/internal/gitid"
	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
)

// webhookEvents maps each action to its webhook event name and action.
var webhookEvents = map[fakeforge.Action][2]string{
	fakeforge.Opened: {"pull_request", "opened"}, fakeforge.Pushed: {"pull_request", "synchronize"},
	fakeforge.MarkedReady: {"pull_request", "ready_for_review"}, fakeforge.Retargeted: {"pull_request", "edited"},
	fakeforge.Closed: {"pull_request", "closed"}, fakeforge.Merged: {"pull_request", "closed"}, fakeforge.Reopened: {"pull_request", "reopened"},
	fakeforge.Reviewed: {"pull_request_review", "submitted"}, fakeforge.Dismissed: {"pull_request_review", "dismissed"},
	fakeforge.Commented: {"issue_comment", "created"}, fakeforge.Edited: {"issue_comment", "edited"},
	fakeforge.BranchPushed: {"push", ""},
}

type dialect struct {
	s *Server
}

func (dialect) HeadRef(number int) string { return fmt.Sprintf("refs/pull/%d/head", number) }

func (d dialect) EncodeEvent(event fakeforge.Event, secret string) (http.Header, []byte) {
	name, action := webhookEvents[event.Action][0], webhookEvents[event.Action][1]
	payload := fakeforge.Object{"action": action}
	switch {
	case event.Comment != nil:
		payload["issue"] = fakeforge.Object{"number": event.PullRequest.Number, "pull_request": fakeforge.Object{}}
		payload["comment"] = d.s.renderComment(event.Comment)
	case event.PullRequest != nil:
		payload["pull_request"] = d.s.renderPullRequest(event.PullRequest)
	default:
		payload = fakeforge.Object{"ref": "refs/heads/" + event.Branch}
	}
	return d.s.buildSignedDelivery(event.Repo, name, payload, secret)
}

func (s *Server) buildSignedDelivery(repo *fakeforge.Repo, event string, payload fakeforge.Object, secret string) (http.Header, []byte) {
	payload["repository"] = s.renderFullRepo(repo)
	if s.options.App {
		payload["installation"] = fakeforge.Object{"id": InstallationID}
	}
	body := fakeforge.MustMarshalJSON(payload)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	header := http.Header{}
	header.Set("X-GitHub-Event", event)
	header.Set("X-GitHub-Delivery", rand.Text())
	header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	return header, body
}

// AddToMergeQueue enqueues pr, and returns the commit whose statuses the merge queue waits for.
func (s *Server) AddToMergeQueue(ctx context.Context, pr forgetest.PullRequest) (commit gitid.Commit, err error) {
	err = s.WithPullRequest(pr, func(p *fakeforge.PullRequest) error {
		commit, err = s.addToMergeQueue(ctx, p)
		return err
	})
	return commit, err
}

func (s *Server) addToMergeQueue(ctx context.Context, pr *fakeforge.PullRequest) (gitid.Commit, error) {
	commit, err := pr.CreateMergeCommit(ctx)
	if err != nil {
		return "", err
	}
	ref := fmt.Sprintf("refs/heads/gh-readonly-queue/%s/pr-%d-%s", pr.Base, pr.Number, pr.Head())
	if _, err := pr.Repo.RunGit(ctx, "update-ref", ref, string(commit)); err != nil {
		return "", err
	}
	header, body := s.buildSignedDelivery(pr.Repo, "merge_group", fakeforge.Object{
		"action": "checks_requested", "merge_group": fakeforge.Object{"head_sha": commit, "head_ref": ref, "base_ref": "refs/heads/" + pr.Base},
	}, pr.Repo.WebhookSecret())
	s.DeliverWebhook(pr.Repo, header, body)
	return commit, nil
}
