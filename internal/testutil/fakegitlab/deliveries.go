package fakegitlab

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
)

var actions = map[fakeforge.Action]string{
	fakeforge.Opened: "open", fakeforge.Pushed: "update", fakeforge.MarkedReady: "update", fakeforge.Retargeted: "update",
	fakeforge.Closed: "close", fakeforge.Reopened: "reopen", fakeforge.Merged: "merge",
	fakeforge.Reviewed: "approved", fakeforge.Dismissed: "unapproved", fakeforge.Commented: "create", fakeforge.Edited: "update",
}

type dialect struct {
	s *Server
}

func (dialect) HeadRef(number int) string { return fmt.Sprintf("refs/merge-requests/%d/head", number) }

func (d dialect) EncodeEvent(event fakeforge.Event, secret string) (http.Header, []byte) {
	if event.Review != nil {
		d.s.addReviewNote(event)
	}
	if event.Action == fakeforge.Pushed {
		d.s.addPushNote(event)
	}
	name, payload := "Push Hook", fakeforge.Object{"object_kind": "push", "ref": "refs/heads/" + event.Branch}
	switch comment := event.Comment; {
	case event.Action == fakeforge.Edited && d.s.options.LegacyAPI:
		return nil, nil
	case comment != nil:
		attributes := fakeforge.Object{"id": comment.ID, "author_id": d.s.Account(comment.Author).ID, "note": comment.Body, "noteable_type": "MergeRequest"} //nolint:misspell // GitLab's spelling.
		if !d.s.options.LegacyAPI {
			attributes["action"] = actions[event.Action]
		}
		name, payload = "Note Hook", fakeforge.Object{
			"object_kind": "note", "object_attributes": attributes, "user": d.s.renderUser(comment.Author), "merge_request": d.s.renderMergeRequest(event.PullRequest),
		}
	case event.PullRequest != nil:
		attributes := d.s.renderMergeRequest(event.PullRequest)
		attributes["action"] = actions[event.Action]
		name, payload = "Merge Request Hook", fakeforge.Object{"object_kind": "merge_request", "object_attributes": attributes}
	}
	payload["project"] = renderProject(event.Repo)
	body := fakeforge.MustMarshalJSON(payload)
	return buildSignedHeader(name, body, secret), body
}

func buildSignedHeader(event string, body []byte, secret string) http.Header {
	id, timestamp := rand.Text(), strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"X-Gitlab-Event": {event}, "Idempotency-Key": {id}, "Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}}
	encodedKey, isSigningToken := strings.CutPrefix(secret, "whsec_")
	if key, err := base64.StdEncoding.DecodeString(encodedKey); isSigningToken && err == nil {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	} else {
		header.Set("X-Gitlab-Token", secret)
	}
	return header
}

// addReviewNote adds the system note for a review. GitLab writes an approval's note in a background job.
func (s *Server) addReviewNote(event fakeforge.Event) {
	writeNote := func(body string) { s.addSystemNote(event.PullRequest, event.Review.Author, body) }
	switch isApproval := event.Review.State == vcs.Approved; {
	case isApproval && event.Action == fakeforge.Dismissed:
		writeNote("unapproved this merge request")
	case isApproval && s.deferNotes:
		s.deferredNotes = append(s.deferredNotes, func() { writeNote("approved this merge request") })
	case isApproval:
		writeNote("approved this merge request")
	case event.Action == fakeforge.Reviewed:
		writeNote("requested changes")
	default:
		// GitLab has no dismissal. The closest action is that another user removes the reviewer.
		s.addSystemNote(event.PullRequest, forgetest.Bot, "removed review request for @"+string(event.Review.Author))
	}
}

func (s *Server) addSystemNote(pr *fakeforge.PullRequest, author forgetest.User, body string) {
	now := s.Now()
	pr.Comments = append(pr.Comments, &fakeforge.Comment{
		ID: vcs.CommentID(s.NextID()), Author: author, Body: body, CreatedAt: now, UpdatedAt: now, System: true,
	})
}

// DeferNotes writes any deferred system notes, and sets whether those of later approvals are deferred.
func (s *Server) DeferNotes(enabled bool) {
	s.WithLock(func() {
		for _, writeNote := range s.deferredNotes {
			writeNote()
		}
		s.deferNotes, s.deferredNotes = enabled, nil
	})
}
