package worker

import (
	"context"
	"errors"
	"time"

	"terrace/internal/command"
	"terrace/vcs"
)

// ReceiveEvent stores a webhook event. It ignores comments that are not Terrace commands.
func (w *Worker) ReceiveEvent(ctx context.Context, event vcs.Event) error {
	forge, err := w.Repositories.Forges.Get(event.Forge)
	if err != nil {
		return err
	}
	if event.Kind == vcs.Commented {
		if _, err := command.Parse(w.Store.ServerInfo().CommandPrefix, event.Comment.Body); errors.Is(err, command.ErrNotACommand) {
			return nil
		}
	}
	// Forges do not redeliver webhooks, so the retries must outlast a database restart.
	const timeout = 30 * time.Second
	storeEvent := func(ctx context.Context) error { return w.Store.Inbox.SaveEvent(ctx, forge.Info().Host, event) }
	if err = storeEvent(ctx); err == nil {
		return nil
	}
	w.Log.WarnContext(ctx, "could not store a webhook delivery, retrying", "delivery", event.DeliveryID, "repo", event.Repo.Name, "error", err)
	return retryWithBackoff(ctx, timeout, storeEvent)
}
