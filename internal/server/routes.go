package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"terrace/internal/config"
	"terrace/internal/web"
	"terrace/vcs"
	"terrace/webhook"
)

// newRouter returns the server's HTTP handler. /readyz fails once serverCtx is cancelled.
func (c *components) newRouter(
	serverCtx context.Context, receiveEvent func(context.Context, vcs.Event) error, settings *config.Server,
) (http.Handler, error) {
	router := chi.NewRouter()
	for kind, forge := range c.forges {
		webhookHandler := webhook.NewHandler([]vcs.Forge{forge}, c.allowlist, receiveEvent, c.log)
		router.Handle("/webhooks/"+string(kind), c.metrics.InstrumentWebhook(kind, webhookHandler))
	}
	router.Handle("/metrics", c.metrics.Handler())
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	router.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		const timeout = 2 * time.Second
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		switch {
		case serverCtx.Err() != nil:
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
		case c.store.Ping(ctx) != nil:
			http.Error(w, "the database is unreachable", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ready")
		}
	})
	webUI, err := web.New(web.Options{
		Service: c.service, PublicURL: c.store.ServerInfo().URL, CookieKey: c.store.Keys.Derive("cookies"),
		Forges: c.forges, OAuthApps: buildOAuthApps(settings), OperatorToken: settings.OperatorToken, Log: c.log,
	})
	if err != nil {
		return nil, err
	}
	router.Mount("/", webUI)
	return router, nil
}

func buildOAuthApps(settings *config.Server) map[vcs.Kind]web.OAuthApp {
	apps := map[vcs.Kind]web.OAuthApp{}
	for _, forge := range settings.ListEnabledForges() {
		if forge.OAuthClientID != "" {
			apps[forge.Kind] = web.OAuthApp{ClientID: forge.OAuthClientID, ClientSecret: forge.OAuthClientSecret}
		}
	}
	return apps
}
