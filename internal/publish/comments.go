package publish

import (
	"context"
	"errors"

	"terrace/internal/render"
	"terrace/internal/store"
	"terrace/vcs"
)

// addReactions reacts to new commands. Reactions are optional, so it logs every forge error except a rate limit, which
// it returns.
func (p *publishPass) addReactions(ctx context.Context) error {
	commands, err := p.Store.Inbox.ClaimPendingReactions(ctx, p.state.ID)
	for _, command := range commands {
		botUser, err := p.forge.GetCurrentUser(ctx)
		if err == nil && botUser.ID != command.Author.ID {
			err = p.forge.AddReaction(ctx, p.pullRequest, command.ID)
		}
		if _, isRateLimited := errors.AsType[*vcs.RateLimitError](err); isRateLimited {
			return err
		} else if err != nil {
			p.Log.WarnContext(ctx, "could not react to a command", "repo", p.state.Repo.FullName(), "pull", p.state.Number, "error", err)
		}
	}
	return err
}

// upsertComment creates or updates the summary comment. A pull request that never had units or problems gets none.
func (p *publishPass) upsertComment(ctx context.Context) error {
	published := p.published
	if published.CommentID == 0 && !published.CreateAttempted && (len(p.view.Units)+len(p.view.Problems) == 0 || p.state.Ended) {
		return nil
	}
	body := render.FormatComment(p.view, p.forge.Info().MaxCommentBytes)
	if hashText(body) == published.BodyHash {
		return nil
	}
	// Until the forge responds, the comment's content is unknown.
	published.BodyHash = ""
	if err := p.savePublication(ctx); err != nil {
		return err
	}
	err := p.editComment(ctx, body)
	if errors.Is(err, vcs.ErrNotFound) {
		published.CommentID, published.CreateAttempted = 0, true
		if err := p.savePublication(ctx); err != nil {
			return err
		}
		published.CommentID, err = p.forge.CreateComment(ctx, p.pullRequest, body)
	}
	if err == nil {
		published.BodyHash = hashText(body)
	}
	return err
}

// editComment replaces the summary comment's body. It returns vcs.ErrNotFound if there is no such comment.
func (p *publishPass) editComment(ctx context.Context, body string) (err error) {
	published := p.published
	if published.CommentID == 0 {
		if !published.CreateAttempted {
			return vcs.ErrNotFound
		}
		if published.CommentID, err = p.forge.FindComment(ctx, p.pullRequest, render.CommentMarker); err != nil {
			return err
		}
	}
	return p.forge.EditComment(ctx, p.pullRequest, published.CommentID, body)
}

// postReplies posts each reply once. After an attempt with an unknown outcome, it searches for the reply before posting
// again.
func (p *publishPass) postReplies(ctx context.Context, replies []store.Reply) error {
	for _, reply := range replies {
		err := vcs.ErrNotFound
		if reply.Attempted {
			_, err = p.forge.FindComment(ctx, p.pullRequest, reply.Marker)
		}
		if errors.Is(err, vcs.ErrNotFound) {
			if err := p.Store.Outbox.MarkReplyAttempted(ctx, reply); err != nil {
				return err
			}
			_, err = p.forge.CreateComment(ctx, p.pullRequest, reply.Marker+"\n"+reply.Body)
		}
		if err == nil {
			err = p.Store.Outbox.DeleteReply(ctx, reply)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
