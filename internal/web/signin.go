package web

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"terrace/internal/service"
	"terrace/vcs"
)

const (
	flowCookie   = "terrace_signin"
	oauthTimeout = 20 * time.Second
	flowTTL      = 10 * time.Minute
)

// oauthFlow is an OAuth sign-in in progress. Its cookie binds the callback to the browser that started it.
type oauthFlow struct {
	Forge    vcs.Kind `json:"forge"`
	State    string   `json:"state"`
	Verifier string   `json:"verifier"`
	Next     string   `json:"next"`
}

type signInBody struct {
	Forges             []link
	HasTokenLogin      bool
	Next, ErrorMessage string
}

func (s *server) serveSignIn(req *request) error {
	if req.viewer != nil {
		return s.redirect(req, req.FormValue("next"))
	}
	return s.renderSignIn(req, http.StatusOK, req.FormValue("next"), "")
}

func (s *server) renderSignIn(req *request, status int, next, errorMessage string) error {
	body := signInBody{HasTokenLogin: s.OperatorToken != "", Next: next, ErrorMessage: errorMessage}
	for _, kind := range slices.Sorted(maps.Keys(s.OAuthApps)) {
		// The flow cookie must be set on the host to which the forge redirects.
		authURL := s.publicURL.JoinPath("auth", string(kind)).String() + "?" + url.Values{"next": {next}}.Encode()
		body.Forges = append(body.Forges, link{Label: kind.DisplayName(), URL: authURL})
	}
	return s.renderPage(req, page{View: "signin", Title: "Sign in", Status: status, Body: body})
}

func (s *server) buildOAuthConfig(req *request) (vcs.Kind, *oauth2.Config, error) {
	kind := vcs.Kind(chi.URLParam(req.Request, "kind"))
	app, found := s.OAuthApps[kind]
	if !found {
		return kind, nil, service.ErrNotFound
	}
	forge := s.Forges[kind].OAuth()
	return kind, &oauth2.Config{
		ClientID: app.ClientID, ClientSecret: app.ClientSecret, Scopes: forge.Scopes,
		Endpoint:    oauth2.Endpoint{AuthURL: forge.AuthURL, TokenURL: forge.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
		RedirectURL: s.publicURL.JoinPath("auth", string(kind), "callback").String(),
	}, nil
}

func (s *server) startOAuth(req *request) error {
	kind, config, err := s.buildOAuthConfig(req)
	if err != nil {
		return err
	}
	flow := oauthFlow{Forge: kind, State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: req.FormValue("next")}
	if err := writeCookie(s.cookies, req.w, flowCookie, flow, flowTTL); err != nil {
		return err
	}
	http.Redirect(req.w, req.Request, config.AuthCodeURL(flow.State, oauth2.S256ChallengeOption(flow.Verifier)), http.StatusSeeOther)
	return nil
}

func (s *server) finishOAuth(req *request) error {
	kind, config, err := s.buildOAuthConfig(req)
	if err != nil {
		return err
	}
	flow, isValid := readCookie[oauthFlow](s.cookies, req.Request, flowCookie, time.Now())
	if !isValid || flow.Forge != kind || !hmac.Equal([]byte(flow.State), []byte(req.FormValue("state"))) {
		return s.renderSignIn(req, http.StatusBadRequest, flow.Next, "The sign-in expired or started in another browser. Try again.")
	}
	s.cookies.expire(req.w, flowCookie)
	if req.FormValue("code") == "" {
		return s.renderSignIn(req, http.StatusForbidden, flow.Next, kind.DisplayName()+" denied the sign-in request.")
	}

	ctx, cancel := context.WithTimeout(req.Context(), oauthTimeout)
	defer cancel()
	var user vcs.User
	token, err := config.Exchange(ctx, req.FormValue("code"), oauth2.VerifierOption(flow.Verifier))
	if err == nil {
		user, err = s.Forges[kind].GetTokenOwner(ctx, token.AccessToken)
	}
	if err != nil {
		s.Log.WarnContext(ctx, "a sign-in failed", "forge", kind, "error", err)
		return s.renderSignIn(req, http.StatusBadGateway, flow.Next,
			kind.DisplayName()+" did not confirm your identity. Try again. The server log has the cause.")
	}
	return s.startSession(req, kind, user, flow.Next)
}

func (s *server) signInWithToken(req *request) error {
	next := req.PostFormValue("next")
	if !s.loginLimiter.allow(req.RemoteAddr) {
		req.w.Header().Set("Retry-After", strconv.Itoa(int(loginInterval.Seconds())))
		return s.renderSignIn(req, http.StatusTooManyRequests, next, "Too many sign-in attempts. Try again in 10 seconds.")
	}
	// Comparing fixed-length hashes does not leak the token's length.
	tokenHash := s.cookies.sign("door", strings.TrimSpace(req.PostFormValue("token")))
	if !hmac.Equal([]byte(tokenHash), []byte(s.hashLoginSecret(""))) {
		s.Log.WarnContext(req.Context(), "rejected an invalid operator token", "from", req.RemoteAddr)
		return s.renderSignIn(req, http.StatusForbidden, next, "The operator token is incorrect.")
	}
	return s.startSession(req, "", vcs.User{Login: operatorName}, next)
}

func (s *server) signOut(req *request) error {
	if req.viewer != nil {
		if err := s.Service.DeleteSession(req.Context(), req.viewer.ID); err != nil {
			return err
		}
	}
	s.cookies.expire(req.w, sessionCookie)
	return s.redirect(req, "/signin")
}

const (
	loginInterval = 10 * time.Second
	loginBurst    = 5
)

// loginRateLimiter limits operator token attempts per client address.
type loginRateLimiter struct {
	byHost *lru.Cache[string, *rate.Limiter]
}

func newLoginRateLimiter() *loginRateLimiter {
	const maxHosts = 50_000
	byHost, _ := lru.New[string, *rate.Limiter](maxHosts) // New fails only for a non-positive size.
	return &loginRateLimiter{byHost: byHost}
}

func (l *loginRateLimiter) allow(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	limiter := rate.NewLimiter(rate.Every(loginInterval), loginBurst)
	if existing, found, _ := l.byHost.PeekOrAdd(host, limiter); found {
		limiter = existing
	}
	return limiter.Allow()
}
