package service

import (
	"context"
	"fmt"

	"terrace/internal/command"
	"terrace/internal/pullrequest"
	"terrace/internal/store"
)

// ExecuteCommand executes cmd on pull request id, if an uncached forge request confirms the write access of actor. It
// supports unlock and cancel. The other verbs are bound to the revision that their author saw, so they need a comment.
func (s *Service) ExecuteCommand(ctx context.Context, actor Actor, id pullrequest.ID, cmd command.Command) error {
	repo, err := s.authorizeRepo(ctx, actor, id, s.authorizer.fetchAccess)
	if err != nil {
		return err
	}
	if !repo.Writable {
		return &ForbiddenError{Repo: repo.Name}
	}
	return s.UpdatePullRequest(ctx, id, func(tx *store.Tx) error {
		switch {
		case tx.State.Ended, tx.State.Mode == pullrequest.ModeDrift, cmd.Verb == command.Unlock && tx.State.Analysis == nil:
			return ErrNotOpen
		case cmd.Verb == command.Unlock:
			tx.State.Unlock(actor.User.Login)
		case cmd.Verb == command.Cancel:
			tx.State.Cancel(actor.User.Login)
		default:
			return fmt.Errorf("the %s command must be given in a comment", cmd.Verb)
		}
		return nil
	})
}

// HandleComments executes the command in each of comments that is still pending. Each comment carries its author's
// permissions.
func HandleComments(ctx context.Context, tx *store.Tx, comments []pullrequest.Comment) error {
	for _, comment := range comments {
		isPending, err := tx.MarkCommandHandled(ctx, comment)
		if err != nil {
			return err
		}
		if isPending {
			pullrequest.HandleCommand(tx.State, comment)
			tx.SchedulePublish(store.PublishImmediately)
		}
	}
	return nil
}
