package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/vcs"
)

const (
	sessionCookie = "terrace_session"
	sessionTTL    = 12 * time.Hour
	// operatorName is not a valid login on any forge, so the audit log cannot confuse it with a user.
	operatorName = "(operator)"
)

// session identifies a signed-in user. It is stored in a cookie, and contains no forge token.
type session struct {
	// ID is also in the store until sign-out, so that signing out invalidates copies of the cookie.
	ID store.SessionID `json:"id"`
	// Forge is empty for the operator.
	Forge vcs.Kind `json:"forge,omitempty"`
	User  vcs.User `json:"user"`
	// SecretHash identifies the secret used to sign in, so that rotating the secret invalidates the session.
	SecretHash string `json:"door"`
}

func (s *session) getActor() service.Actor {
	return service.Actor{Forge: s.Forge, User: s.User, IsOperator: s.Forge == ""}
}

// hashLoginSecret returns an HMAC of the OAuth client secret of forge, or of the operator token if forge is empty. It
// returns "" if that secret is not configured.
func (s *server) hashLoginSecret(forge vcs.Kind) string {
	secret := s.OAuthApps[forge].ClientSecret
	if forge == "" {
		secret = s.OperatorToken
	}
	if secret == "" {
		return ""
	}
	return s.cookies.sign("door", secret)
}

// authenticate sets req.viewer if the request has a valid session.
func (s *server) authenticate(req *request) error {
	claims, isValid := readCookie[session](s.cookies, req.Request, sessionCookie, time.Now())
	if !isValid || claims.SecretHash == "" || claims.SecretHash != s.hashLoginSecret(claims.Forge) {
		return nil
	}
	isActive, err := s.Service.IsSessionValid(req.Context(), claims.ID)
	if isActive {
		req.viewer = &claims
	}
	return err
}

func (s *server) startSession(req *request, forge vcs.Kind, user vcs.User, next string) error {
	id, err := s.Service.CreateSession(req.Context(), sessionTTL)
	if err != nil {
		return err
	}
	claims := session{ID: id, Forge: forge, User: user, SecretHash: s.hashLoginSecret(forge)}
	if err := writeCookie(s.cookies, req.w, sessionCookie, claims, sessionTTL); err != nil {
		return err
	}
	s.Log.InfoContext(req.Context(), "signed in", "forge", forge, "user", user.Login)
	return s.redirect(req, next)
}

// cookieCodec signs cookies, so that any replica can verify them.
type cookieCodec struct {
	key    []byte
	secure bool
}

type expiringValue[T any] struct {
	Value     T         `json:"value"`
	ExpiresAt time.Time `json:"until"`
}

func (c cookieCodec) sign(purpose, text string) string {
	mac := hmac.New(sha256.New, c.key)
	fmt.Fprint(mac, purpose, "\n", text)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// formatName adds the __Host- prefix under HTTPS, which prevents a sibling domain from setting the cookie.
func (c cookieCodec) formatName(name string) string {
	if c.secure {
		return "__Host-" + name
	}
	return name
}

// set sets a cookie with SameSite=Lax, since users arrive through links on the forge.
func (c cookieCodec) set(w http.ResponseWriter, name, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Over plain HTTP, a browser would drop a Secure cookie.
		Name: c.formatName(name), Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: c.secure, SameSite: http.SameSiteLaxMode,
	})
}

func (c cookieCodec) expire(w http.ResponseWriter, name string) { c.set(w, name, "", -1) }

func writeCookie[T any](c cookieCodec, w http.ResponseWriter, name string, value T, ttl time.Duration) error {
	encoded, err := json.Marshal(expiringValue[T]{Value: value, ExpiresAt: time.Now().Add(ttl)})
	if err != nil {
		return fmt.Errorf("encode a cookie: %w", err)
	}
	text := base64.RawURLEncoding.EncodeToString(encoded)
	c.set(w, name, text+"."+c.sign(name, text), int(ttl.Seconds()))
	return nil
}

func readCookie[T any](c cookieCodec, r *http.Request, name string, now time.Time) (value T, isValid bool) {
	cookie, err := r.Cookie(c.formatName(name))
	if err != nil {
		return value, false
	}
	text, signature, _ := strings.Cut(cookie.Value, ".")
	if !hmac.Equal([]byte(signature), []byte(c.sign(name, text))) {
		return value, false
	}
	var content expiringValue[T]
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(encoded, &content) != nil || !now.Before(content.ExpiresAt) {
		return value, false
	}
	return content.Value, true
}
