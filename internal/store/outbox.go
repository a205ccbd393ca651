package store

import (
	"context"

	"terrace/internal/pullrequest"
	"terrace/internal/store/internal/query"
)

// Outbox stores the replies to post, and what has been published to the forge.
type Outbox struct{ *database }

// Reply is a comment in the outbox.
type Reply struct {
	ID           int64
	Marker, Body string
	// Attempted means that the reply may already exist on the forge.
	Attempted bool
}

// MarkReplyAttempted records that reply is about to be posted.
func (s Outbox) MarkReplyAttempted(ctx context.Context, reply Reply) error {
	return s.queries.MarkReplyAttempted(ctx, reply.ID)
}

// DeleteReply removes a posted reply from the outbox.
func (s Outbox) DeleteReply(ctx context.Context, reply Reply) error {
	return s.queries.DeleteReply(ctx, reply.ID)
}

// SavePublication records what the forge shows. Only the holder of the publish task may call it.
func (s Outbox) SavePublication(ctx context.Context, id pullrequest.ID, publication pullrequest.Publication) error {
	return s.queries.SavePublication(ctx, query.SavePublicationParams{PullRequestID: id, Publication: publication})
}

// AddReply adds a reply to the outbox. marker identifies it among the comments on the forge.
func (t *Tx) AddReply(ctx context.Context, marker, body string) error {
	t.SchedulePublish(PublishImmediately)
	return t.queries.AddReply(ctx, query.AddReplyParams{PullRequestID: t.State.ID, Marker: marker, Body: sanitizeText(body)})
}
