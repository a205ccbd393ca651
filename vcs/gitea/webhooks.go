package gitea

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// webhookPayload contains the payload fields that Terrace reads.
type webhookPayload struct {
	Action        string `json:"action"`
	Ref           string `json:"ref"`
	Number        int    `json:"number"`
	IsPullRequest bool   `json:"is_pull"`
	Repository    struct {
		ID            int64  `json:"id"`
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	Issue struct {
		Number int `json:"number"`
	} `json:"issue"`
	Comment struct {
		ID   vcs.CommentID `json:"id"`
		User vcs.User      `json:"user"`
		Body string        `json:"body"`
	} `json:"comment"`
}

// AuthenticateDelivery implements vcs.WebhookDecoder. Gitea signs the JSON payload, even in a form-encoded delivery.
func (f *Forge) AuthenticateDelivery(header http.Header, body []byte) error {
	return adapt.VerifySignature(f.config.WebhookSecret, adapt.ExtractPayload(header, body), header.Get("X-Gitea-Signature"))
}

// DecodeDelivery implements vcs.WebhookDecoder.
func (f *Forge) DecodeDelivery(header http.Header, body []byte) (vcs.Event, error) {
	event := vcs.Event{Forge: vcs.Gitea, DeliveryID: header.Get("X-Gitea-Delivery")}
	name := header.Get("X-Gitea-Event")
	if !slices.Contains([]string{"pull_request", "pull_request_approved", "pull_request_rejected", "issue_comment", "push"}, name) {
		return event, nil
	}
	var payload webhookPayload
	if err := json.Unmarshal(adapt.ExtractPayload(header, body), &payload); err != nil {
		return vcs.Event{}, fmt.Errorf("decode the %s delivery: %w", name, err)
	}
	event.Repo = vcs.Repo{ID: payload.Repository.ID, Name: payload.Repository.FullName, DefaultBranch: payload.Repository.DefaultBranch}
	switch name {
	case "push":
		if branch, ok := strings.CutPrefix(payload.Ref, "refs/heads/"); ok {
			event.Kind, event.Branch = vcs.BranchPushed, branch
		}
	case "issue_comment":
		if payload.IsPullRequest && payload.Action == "created" {
			event.Kind, event.Number = vcs.Commented, payload.Issue.Number
			event.Comment = vcs.Comment{ID: payload.Comment.ID, Author: payload.Comment.User, Body: payload.Comment.Body}
		}
	default:
		if slices.Contains([]string{"opened", "reopened", "synchronized", "edited", "closed", "reviewed"}, payload.Action) {
			event.Kind, event.Number = vcs.PullRequestChanged, payload.Number
		}
	}
	return adapt.ValidateEvent(event)
}
