package gitlab

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"terrace/internal/webhooksig"
	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// maxSignatureAge limits replays of a signed delivery, and allows for clock skew.
const maxSignatureAge = 5 * time.Minute

// webhookPayload contains the payload fields that Terrace reads.
type webhookPayload struct {
	Ref       string `json:"ref"`
	ProjectID int64  `json:"project_id"`
	Project   struct {
		ID            int64  `json:"id"`
		Path          string `json:"path_with_namespace"`
		DefaultBranch string `json:"default_branch"`
	} `json:"project"`
	User struct {
		Username string `json:"username"`
	} `json:"user"`
	Attributes struct {
		ID              vcs.CommentID `json:"id"`
		IID             int           `json:"iid"`
		TargetProjectID int64         `json:"target_project_id"`
		Action          string        `json:"action"`
		AuthorID        int64         `json:"author_id"`
		Note            string        `json:"note"`
		NoteableType    string        `json:"noteable_type"` //nolint:misspell // GitLab's spelling.
		System          bool          `json:"system"`
	} `json:"object_attributes"`
	MergeRequest struct {
		IID             int   `json:"iid"`
		TargetProjectID int64 `json:"target_project_id"`
	} `json:"merge_request"`
}

// AuthenticateDelivery implements vcs.WebhookDecoder.
func (f *Forge) AuthenticateDelivery(header http.Header, body []byte) error {
	if f.signingKey != nil {
		return f.checkSignature(header, body)
	}
	// Comparing digests also hides the secret's length.
	actual, expected := sha256.Sum256([]byte(header.Get("X-Gitlab-Token"))), sha256.Sum256([]byte(f.config.WebhookSecret))
	if !hmac.Equal(actual[:], expected[:]) {
		return vcs.ErrBadSignature
	}
	return nil
}

func (f *Forge) checkSignature(header http.Header, body []byte) error {
	timestamp := header.Get("Webhook-Timestamp")
	expected := []byte(webhooksig.Sign(f.signingKey, header.Get("Webhook-Id"), timestamp, body))
	isExpected := func(actual string) bool { return hmac.Equal([]byte(actual), expected) }
	if !slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), isExpected) {
		return vcs.ErrBadSignature
	}
	if sentAt, err := strconv.ParseInt(timestamp, 10, 64); err != nil || time.Since(time.Unix(sentAt, 0)).Abs() > maxSignatureAge {
		return fmt.Errorf("%w: its timestamp differs from the server time by more than %s", vcs.ErrBadSignature, maxSignatureAge)
	}
	return nil
}

// DecodeDelivery implements vcs.WebhookDecoder.
func (f *Forge) DecodeDelivery(header http.Header, body []byte) (vcs.Event, error) {
	// X-Gitlab-Event-UUID is not usable as an ID: different deliveries can share it.
	event := vcs.Event{Forge: vcs.GitLab, DeliveryID: cmp.Or(header.Get("Idempotency-Key"), header.Get("Webhook-Id"))}
	name := gl.EventType(header.Get("X-Gitlab-Event"))
	if !slices.Contains([]gl.EventType{gl.EventTypeMergeRequest, gl.EventTypeNote, gl.EventTypePush, gl.EventTypePipeline}, name) {
		return event, nil
	}
	var payload webhookPayload
	if err := json.Unmarshal(body, &payload); err != nil {
		return vcs.Event{}, fmt.Errorf("decode the %s delivery: %w", name, err)
	}
	attributes := payload.Attributes
	event.Repo = vcs.Repo{Name: payload.Project.Path, DefaultBranch: payload.Project.DefaultBranch}
	event.Repo.ID = cmp.Or(payload.Project.ID, payload.ProjectID, attributes.TargetProjectID)
	branch, isBranch := strings.CutPrefix(payload.Ref, "refs/heads/")
	// Older versions omit a note's action, and send it only on creation.
	isNew := cmp.Or(attributes.Action, "create") == "create"
	switch {
	case name == gl.EventTypeMergeRequest:
		// Every action is relevant: the payload does not always show a target branch or draft status change.
		event.Kind, event.Number = vcs.PullRequestChanged, attributes.IID
	case name == gl.EventTypePipeline && payload.MergeRequest.IID != 0 && payload.MergeRequest.TargetProjectID == event.Repo.ID:
		// A new pipeline lacks Terrace's statuses, so the merge request could be merged without them.
		event.Kind, event.Number = vcs.PullRequestChanged, payload.MergeRequest.IID
	case name == gl.EventTypePush && isBranch:
		event.Kind, event.Branch = vcs.BranchPushed, branch
	case name == gl.EventTypeNote && attributes.NoteableType == "MergeRequest" && isNew && !attributes.System:
		event.Kind, event.Number = vcs.Commented, payload.MergeRequest.IID
		author := vcs.User{ID: attributes.AuthorID, Login: payload.User.Username}
		event.Comment = vcs.Comment{ID: attributes.ID, Author: author, Body: attributes.Note}
	}
	return adapt.ValidateEvent(event)
}
