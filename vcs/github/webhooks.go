package github

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"terrace/internal/gitid"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// handledActions maps each event that Terrace handles to its relevant actions.
var handledActions = map[string][]string{
	"pull_request":        {"opened", "reopened", "synchronize", "edited", "closed", "ready_for_review", "converted_to_draft"},
	"pull_request_review": {"submitted", "dismissed"},
	"issue_comment":       {"created"},
	"merge_group":         {"checks_requested"},
	"push":                {""},
}

// webhookPayload contains the payload fields that Terrace reads.
type webhookPayload struct {
	Action string `json:"action"`
	Ref    string `json:"ref"`
	// Repository does not use the library's type, because some of its fields have different types in a push event.
	Repository struct {
		ID            int64  `json:"id"`
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	} `json:"repository"`
	Installation struct {
		ID int64 `json:"id"`
	} `json:"installation"`
	PullRequest struct {
		Number int `json:"number"`
	} `json:"pull_request"`
	// GitHub also represents a pull request as an issue.
	Issue struct {
		Number      int       `json:"number"`
		PullRequest *struct{} `json:"pull_request"`
	} `json:"issue"`
	Comment struct {
		ID   vcs.CommentID `json:"id"`
		User vcs.User      `json:"user"`
		Body string        `json:"body"`
	} `json:"comment"`
	MergeGroup struct {
		Head gitid.Commit `json:"head_sha"`
	} `json:"merge_group"`
}

// AuthenticateDelivery implements vcs.WebhookDecoder. It does not accept SHA-1 signatures.
func (f *Forge) AuthenticateDelivery(header http.Header, body []byte) error {
	signature, ok := strings.CutPrefix(header.Get(gh.SHA256SignatureHeader), "sha256=")
	if !ok {
		return vcs.ErrBadSignature
	}
	return adapt.VerifySignature(f.config.WebhookSecret, body, signature)
}

// DecodeDelivery implements vcs.WebhookDecoder.
func (f *Forge) DecodeDelivery(header http.Header, body []byte) (vcs.Event, error) {
	event := vcs.Event{Forge: vcs.GitHub, DeliveryID: header.Get(gh.DeliveryIDHeader)}
	name := header.Get(gh.EventTypeHeader)
	if handledActions[name] == nil {
		return event, nil
	}
	var payload webhookPayload
	if err := json.Unmarshal(adapt.ExtractPayload(header, body), &payload); err != nil {
		return vcs.Event{}, fmt.Errorf("decode the %s delivery: %w", name, err)
	}
	if !slices.Contains(handledActions[name], payload.Action) {
		return event, nil
	}
	repo := payload.Repository
	event.Repo = vcs.Repo{ID: repo.ID, Name: repo.FullName, DefaultBranch: repo.DefaultBranch, Installation: payload.Installation.ID}
	switch name {
	case "push":
		if branch, ok := strings.CutPrefix(payload.Ref, "refs/heads/"); ok {
			event.Kind, event.Branch = vcs.BranchPushed, branch
		}
	case "issue_comment":
		if payload.Issue.PullRequest != nil {
			event.Kind, event.Number = vcs.Commented, payload.Issue.Number
			event.Comment = vcs.Comment{ID: payload.Comment.ID, Author: payload.Comment.User, Body: payload.Comment.Body}
		}
	case "merge_group":
		event.Kind, event.Commit = vcs.MergeQueued, payload.MergeGroup.Head
	default:
		event.Kind, event.Number = vcs.PullRequestChanged, payload.PullRequest.Number
	}
	return adapt.ValidateEvent(event)
}
