package service

import (
	"errors"

	"terrace/internal/store"
)

var (
	// ErrNotFound means that the object does not exist, or that the actor may not read its repository.
	ErrNotFound = store.ErrNotFound
	// ErrNotOpen means that the pull request is not open, so there is nothing to unlock or cancel.
	ErrNotOpen = errors.New("the pull request is not open")
	// ErrNotOperator means that only an operator may perform the action.
	ErrNotOperator = errors.New("the action requires an operator")
	// ErrForgeUnavailable means that the actor's access level could not be read from the forge.
	ErrForgeUnavailable = errors.New("the forge did not return the user's access level")
)

// ForbiddenError means that the actor may read Repo, but the action requires write access.
type ForbiddenError struct{ Repo string }

func (e *ForbiddenError) Error() string { return "the action requires write access to " + e.Repo }
