package api

import (
	"time"

	"terrace/internal/unit"
	"terrace/locks"
)

// LockList is the output of `terrace locks --json`.
type LockList struct {
	Locks []Lock `json:"locks"`
}

// Lock is the JSON format of [locks.Lock].
type Lock struct {
	Repo     string    `json:"repo"`
	Unit     unit.ID   `json:"unit"`
	Holder   int       `json:"holder,omitempty"`
	Since    time.Time `json:"since,omitzero"`
	Started  bool      `json:"started,omitempty"`
	Applying bool      `json:"applying,omitempty"`
	Queue    []int     `json:"queue,omitempty"`
}

// NewLockList converts unitLocks to their JSON format.
func NewLockList(unitLocks []locks.Lock) LockList {
	return LockList{convertAll(unitLocks, func(l locks.Lock) Lock {
		return Lock{Repo: l.Repo, Unit: l.Unit, Holder: l.Holder, Since: l.Since, Started: l.Started, Applying: l.Applying, Queue: l.Queue}
	})}
}
