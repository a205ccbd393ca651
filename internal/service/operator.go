package service

import (
	"context"

	"terrace/internal/rollout"
)

// Freeze blocks new applies in every repository.
func (s *Service) Freeze(ctx context.Context, actor Actor, reason string) error {
	if !actor.IsOperator {
		return ErrNotOperator
	}
	return s.store.Freezes.Begin(ctx, actor.User.Login, reason)
}

// Unfreeze ends a freeze. It returns ErrNotFound if there is none.
func (s *Service) Unfreeze(ctx context.Context, actor Actor) error {
	if !actor.IsOperator {
		return ErrNotOperator
	}
	return s.store.Freezes.End(ctx, actor.User.Login)
}

// RotateKey re-encrypts with the newest key every value that uses an older one, and returns their count.
func (s *Service) RotateKey(ctx context.Context, actor Actor) (int, error) {
	if !actor.IsOperator {
		return 0, ErrNotOperator
	}
	return s.store.Keys.Reencrypt(ctx)
}

// GetErroredState returns the state that run id failed to write to its backend. It contains secrets.
func (s *Service) GetErroredState(ctx context.Context, actor Actor, id rollout.RunID) ([]byte, error) {
	if !actor.IsOperator {
		return nil, ErrNotOperator
	}
	return s.store.Artifacts.LoadErroredState(ctx, id)
}
