package store

import (
	"context"
	"crypto/rand"
	"time"

	"terrace/internal/store/internal/query"
)

// Sessions stores the sessions of the web UI.
type Sessions struct{ *database }

// SessionID identifies a web UI session.
type SessionID string

// Create stores a session that expires after ttl.
func (s Sessions) Create(ctx context.Context, ttl time.Duration) (SessionID, error) {
	id := rand.Text()
	return SessionID(id), s.queries.AddSession(ctx, query.AddSessionParams{ID: id, TTLSeconds: ttl.Seconds()})
}

// IsValid reports whether the session exists and has not expired.
func (s Sessions) IsValid(ctx context.Context, id SessionID) (bool, error) {
	return s.queries.IsSessionValid(ctx, string(id))
}

// Delete invalidates the session on every replica.
func (s Sessions) Delete(ctx context.Context, id SessionID) error {
	return s.queries.DeleteSession(ctx, string(id))
}
