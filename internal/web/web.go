// Package web serves the web UI. Pages are rendered on the server, and a small script updates them by polling, which
// any replica can serve.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"terrace/internal/command"
	"terrace/internal/service"
	"terrace/vcs"
)

// Options configure the web UI's data sources and sign-in methods.
type Options struct {
	Service *service.Service
	// PublicURL is the external URL of the web UI. Its path is a prefix that a proxy strips.
	PublicURL string
	// CookieKey signs cookies. It must be identical on every replica.
	CookieKey []byte
	Forges    vcs.Forges
	// OAuthApps has an entry for each forge that supports sign-in.
	OAuthApps map[vcs.Kind]OAuthApp
	// OperatorToken is empty if token sign-in is disabled.
	OperatorToken string
	Log           *slog.Logger
}

// OAuthApp is an OAuth application on a forge.
type OAuthApp struct{ ClientID, ClientSecret string }

type server struct {
	Options

	publicURL    *url.URL
	templates    *templateSet
	cookies      cookieCodec
	loginLimiter *loginRateLimiter
}

// New returns the web UI's HTTP handler.
func New(options Options) (http.Handler, error) {
	publicURL, err := url.Parse(options.PublicURL)
	if err != nil {
		return nil, fmt.Errorf("parse the public URL: %w", err)
	}
	s := &server{
		Options: options, publicURL: publicURL,
		cookies:      cookieCodec{key: options.CookieKey, secure: publicURL.Scheme == "https"},
		loginLimiter: newLoginRateLimiter(),
	}
	if s.templates, err = parseTemplates(publicURL.Path); err != nil {
		return nil, err
	}
	csrfProtection := http.NewCrossOriginProtection()
	if publicURL.Host != "" {
		// A proxy may rewrite the Host header, against which the Origin of older browsers is checked.
		if err := csrfProtection.AddTrustedOrigin(publicURL.Scheme + "://" + publicURL.Host); err != nil {
			return nil, fmt.Errorf("parse the public URL: %w", err)
		}
	}
	return s.newRouter(csrfProtection), nil
}

func (s *server) newRouter(csrfProtection *http.CrossOriginProtection) http.Handler {
	const maxFormBytes, compressionLevel = 16 << 10, 1
	router := chi.NewRouter()
	router.Use(addSecurityHeaders, csrfProtection.Handler, middleware.RequestSize(maxFormBytes), middleware.Compress(compressionLevel))
	router.NotFound(s.allowAnonymous(func(*request) error { return service.ErrNotFound }))
	router.Get("/static/{name}", s.templates.serveAsset)

	router.Get("/signin", s.allowAnonymous(s.serveSignIn))
	router.Get("/auth/{kind}", s.allowAnonymous(s.startOAuth))
	router.Get("/auth/{kind}/callback", s.allowAnonymous(s.finishOAuth))
	router.Post("/signin", s.allowAnonymous(s.signInWithToken))
	router.Post("/signout", s.allowAnonymous(s.signOut))

	router.Get("/", s.requireSignIn(s.servePullRequests))
	router.Get("/locks", s.requireSignIn(s.serveLocks))
	router.Get("/drift", s.requireSignIn(s.serveDrift))
	router.Get("/history", s.requireSignIn(s.serveHistory))
	router.Get("/runs", s.requireSignIn(s.serveRuns))
	router.Get("/runs/{id}", s.requireSignIn(s.serveRun))
	router.Get("/pulls/{id}", s.requireSignIn(s.serveRollout))
	router.Get("/pulls/{id}/plans", s.requireSignIn(s.servePlans))
	router.Get("/pulls/{id}/unit", s.requireSignIn(s.serveUnit))
	router.Post("/pulls/{id}/unlock", s.requireSignIn(s.newCommandHandler(command.Unlock)))
	router.Post("/pulls/{id}/cancel", s.requireSignIn(s.newCommandHandler(command.Cancel)))
	return router
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func addSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// request is an HTTP request with its response writer and session.
type request struct {
	*http.Request

	w http.ResponseWriter
	// viewer is nil unless someone is signed in.
	viewer *session
}

// parseID returns the id path parameter, or 0, which matches no row, if it is not a number.
func (req *request) parseID() int64 {
	id, _ := strconv.ParseInt(chi.URLParam(req.Request, "id"), 10, 64)
	return id
}

type handler func(*request) error

// httpError is an error that is shown to the user.
type httpError struct {
	Status      int
	Title, Text string
}

func (e *httpError) Error() string { return e.Text }

func (s *server) allowAnonymous(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		req := &request{Request: r, w: w}
		err := s.authenticate(req)
		if err == nil {
			err = handle(req)
		}
		if err != nil && r.Context().Err() == nil {
			s.renderError(req, err)
		}
	}
}

func (s *server) requireSignIn(handle handler) http.HandlerFunc {
	return s.allowAnonymous(func(req *request) error {
		switch {
		case req.viewer != nil:
			return handle(req)
		case req.Method == http.MethodGet:
			return s.redirect(req, "/signin?"+url.Values{"next": {req.URL.RequestURI()}}.Encode())
		default:
			return s.redirect(req, "/signin")
		}
	})
}

func (s *server) renderError(req *request, err error) {
	httpErr, isHTTPError := errors.AsType[*httpError](err)
	forbiddenErr, isForbidden := errors.AsType[*service.ForbiddenError](err)
	switch {
	case errors.Is(err, service.ErrNotFound):
		httpErr = &httpError{http.StatusNotFound, "Not found", "This page does not exist, or you do not have read access to its repository."}
	case isForbidden:
		httpErr = &httpError{http.StatusForbidden, "Permission denied", "This page or action requires write access to " + forbiddenErr.Repo + "."}
	case errors.Is(err, service.ErrNotOpen):
		httpErr = &httpError{http.StatusConflict, "Pull request not open", "This action requires an open pull request."}
	case errors.Is(err, service.ErrForgeUnavailable):
		httpErr = &httpError{
			http.StatusBadGateway, "Forge request failed",
			"Terrace could not load your repository permissions from the forge. Try again. The server log has the cause.",
		}
	case !isHTTPError:
		s.Log.ErrorContext(req.Context(), "could not serve a page", "path", req.URL.Path, "error", err)
		httpErr = &httpError{http.StatusInternalServerError, "Internal server error", "Try again. The server log has the cause."}
	}
	if err := s.renderPage(req, page{View: "error", Title: httpErr.Title, Status: httpErr.Status, Body: httpErr}); err != nil {
		http.Error(req.w, httpErr.Text, httpErr.Status)
	}
}

// redirect redirects to location within the web UI. Any other location, which may come from an untrusted link,
// redirects to the home page.
func (s *server) redirect(req *request, location string) error {
	// Unlike Parse, ParseRequestURI also rejects a tab after a #. Browsers strip tabs, and treat a backslash as a slash.
	target, err := url.ParseRequestURI(location)
	if err != nil || !strings.HasPrefix(location, "/") || target.Path != path.Clean(target.Path) || strings.Contains(location, `\`) {
		location = "/"
	}
	http.Redirect(req.w, req.Request, s.publicURL.Path+location, http.StatusSeeOther)
	return nil
}
