package fakeforge

import (
	"bytes"
	"net/http"
)

type delivery struct {
	url    string
	header http.Header
	body   []byte
}

// EmitEvent delivers event to its repository's webhook, asynchronously and in no fixed order.
func (c *Core) EmitEvent(event Event) {
	if event.PullRequest != nil {
		event.Repo = event.PullRequest.Repo
	}
	header, body := c.dialect.EncodeEvent(event, event.Repo.hookSecret)
	if header != nil {
		c.DeliverWebhook(event.Repo, header, body)
	}
}

// DeliverWebhook sends body to the webhook of repo without retries, like GitHub and GitLab.
func (c *Core) DeliverWebhook(repo *Repo, header http.Header, body []byte) {
	if repo.hookURL == "" || c.dropDeliveries {
		return
	}
	header.Set("Content-Type", "application/json")
	c.sentDeliveries = append(c.sentDeliveries, delivery{url: repo.hookURL, header: header, body: body})
	c.sendDelivery(c.sentDeliveries[len(c.sentDeliveries)-1])
}

// WebhookSecret returns the secret of the repository's webhook.
func (r *Repo) WebhookSecret() string { return r.hookSecret }

func (c *Core) sendDelivery(d delivery) {
	c.inFlight.Go(func() {
		req, err := http.NewRequestWithContext(c.shutdownCtx, http.MethodPost, d.url, bytes.NewReader(d.body))
		if err != nil {
			c.WithLock(func() { c.RecordErrorf("deliver: %w", err) })
			return
		}
		req.Header = d.header.Clone()
		if resp, err := c.transport.RoundTrip(req); err == nil {
			resp.Body.Close()
		}
	})
}

// DropDeliveries sets whether subsequent deliveries are discarded. It acquires the lock.
func (c *Core) DropDeliveries(drop bool) {
	c.WithLock(func() { c.dropDeliveries = drop })
}

// RedeliverAll resends all previous deliveries with their original IDs. It acquires the lock.
func (c *Core) RedeliverAll() {
	c.WithLock(func() {
		for _, d := range c.sentDeliveries {
			c.sendDelivery(d)
		}
	})
}
