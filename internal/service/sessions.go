package service

import (
	"context"
	"time"

	"terrace/internal/store"
)

// CreateSession starts a session that expires after ttl.
func (s *Service) CreateSession(ctx context.Context, ttl time.Duration) (store.SessionID, error) {
	return s.store.Sessions.Create(ctx, ttl)
}

// IsSessionValid reports whether session id exists and has not expired.
func (s *Service) IsSessionValid(ctx context.Context, id store.SessionID) (bool, error) {
	return s.store.Sessions.IsValid(ctx, id)
}

// DeleteSession ends session id on every replica.
func (s *Service) DeleteSession(ctx context.Context, id store.SessionID) error {
	return s.store.Sessions.Delete(ctx, id)
}
