package runner

import "terrace/internal/unit"

// Failure is an error caused by the repository's code or by an external program, which a retry will not fix. Any other
// error is a cancellation, comes from the [Server], or is internal to Terrace.
type Failure struct { //nolint:errname // It is also stored and displayed as a run's result.
	// Summary is one line, without values.
	Summary string `json:"summary"`
	// File is relative to the repository root. File and Line may be unset.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Detail is a masked excerpt of the relevant output.
	Detail string `json:"detail,omitempty"`
	// MissingBackend is the unit whose state bucket or lock table does not exist, if that is
	// the cause. It is the run's unit or one of its upstreams.
	MissingBackend unit.ID `json:"missingBackend,omitempty"`
	// IsIndependent means that a plan would also fail after the unit's upstreams are applied.
	IsIndependent bool `json:"independent,omitempty"`
	// StateLockID identifies the state lock that another process holds, if that is the cause.
	StateLockID string `json:"stateLockId,omitempty"`
}

func (f *Failure) Error() string {
	return unit.Problem{File: f.File, Line: f.Line, Cause: f.Summary}.String()
}
