package store

import (
	"context"
	"fmt"

	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
)

// Logs stores the encrypted logs of runs.
type Logs struct{ *database }

// LogCursor is a position in a run's log. Zero is the start.
type LogCursor int64

func formatLogContext(run rollout.RunID) string { return fmt.Sprintf("log %d", run) }

// Append encrypts text and appends it to the log of run.
func (s Logs) Append(ctx context.Context, run rollout.RunID, text []byte) error {
	ciphertext, err := s.keys.Encrypt(text, formatLogContext(run))
	if err != nil {
		return err
	}
	return s.queries.AppendLog(ctx, query.AppendLogParams{RunID: run, KeyID: s.keyID(), Ciphertext: ciphertext})
}

// Read returns the log of run after the cursor from, and the cursor at its current end.
func (s Logs) Read(ctx context.Context, run rollout.RunID, from LogCursor) (text []byte, end LogCursor, err error) {
	rows, err := s.queries.ReadLog(ctx, query.ReadLogParams{RunID: run, AfterID: int64(from)})
	if err != nil {
		return nil, from, err
	}
	end = from
	for _, row := range rows {
		chunk, err := s.keys.Decrypt(row.Ciphertext, formatLogContext(run))
		if err != nil {
			return nil, from, err
		}
		text, end = append(text, chunk...), LogCursor(row.ID)
	}
	return text, end, nil
}
