// Package webhook receives webhook deliveries. It authenticates, decodes and stores each one before it responds.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5"

	"terrace/vcs"
)

const storeTimeout = 30 * time.Second

// NewHandler serves POST /webhooks/KIND for each of forges. It calls sink with each relevant event; sink must store the
// event before it returns.
func NewHandler(forges []vcs.Forge, allowlist Allowlist, sink func(context.Context, vcs.Event) error, log *slog.Logger) http.Handler {
	router := chi.NewRouter()
	for _, forge := range forges {
		info := forge.Info()
		router.Method(http.MethodPost, "/webhooks/"+string(info.Kind),
			&receiver{decoder: forge, info: info, allowlist: allowlist, sink: sink, log: log.With("forge", info.Kind)})
	}
	return router
}

// receiver handles the deliveries of one forge.
type receiver struct {
	decoder   vcs.WebhookDecoder
	info      vcs.Info
	allowlist Allowlist
	sink      func(context.Context, vcs.Event) error
	log       *slog.Logger
}

// response is displayed in the forge's delivery log.
type response struct {
	status int
	text   string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	req.Body = http.MaxBytesReader(w, req.Body, r.info.MaxDeliveryBytes)
	resp := r.handleDelivery(req)
	if resp.status >= http.StatusBadRequest && resp.status < http.StatusInternalServerError {
		r.log.WarnContext(req.Context(), "delivery rejected", "status", resp.status, "reason", resp.text, "from", req.RemoteAddr)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(resp.status)
	_, _ = fmt.Fprintln(w, resp.text)
}

func (r *receiver) handleDelivery(req *http.Request) response {
	if req.ContentLength > r.info.MaxDeliveryBytes {
		return r.newTooLargeResponse()
	}
	body, err := io.ReadAll(req.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return r.newTooLargeResponse()
	}
	if err != nil {
		return response{http.StatusBadRequest, "the request body is truncated"}
	}
	if err := r.decoder.AuthenticateDelivery(req.Header, body); err != nil {
		return response{http.StatusUnauthorized, err.Error()}
	}
	event, err := r.decoder.DecodeDelivery(req.Header, body)
	switch {
	case err != nil:
		return response{http.StatusBadRequest, err.Error()}
	case event.Kind == vcs.Ignored:
		return response{http.StatusOK, "ignored: Terrace does not handle this event"}
	case !r.allowlist.Allows(r.info.Host, event.Repo.Name):
		r.log.InfoContext(req.Context(), "repository is not on the allowlist", "repo", r.info.Host+"/"+event.Repo.Name)
		return response{http.StatusOK, fmt.Sprintf("ignored: %s/%s is not on the allowlist", r.info.Host, event.Repo.Name)}
	default:
		return r.storeEvent(req.Context(), event)
	}
}

func (r *receiver) newTooLargeResponse() response {
	return response{http.StatusRequestEntityTooLarge, fmt.Sprintf("a delivery may have at most %d bytes", r.info.MaxDeliveryBytes)}
}

func (r *receiver) storeEvent(ctx context.Context, event vcs.Event) response {
	// A forge does not redeliver after a timeout, so continue if the client disconnects.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if err := r.sink(ctx, event); err != nil {
		r.log.ErrorContext(ctx, "delivery not stored", "delivery", event.DeliveryID, "repo", event.Repo.Name, "error", err)
		return response{http.StatusServiceUnavailable, "the event could not be stored"}
	}
	return response{http.StatusAccepted, "stored"}
}
