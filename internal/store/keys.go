package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"terrace/internal/store/internal/query"
	"terrace/internal/tfplan"
)

// Keys derives and rotates encryption keys.
type Keys struct{ *database }

// Reencrypt re-encrypts with the newest key every value that uses an older key, and returns their count. The older keys
// can then be removed.
func (s Keys) Reencrypt(ctx context.Context) (int, error) {
	total := 0
	for _, reencryptBatch := range []func(context.Context) (int, error){s.reencryptBlobs, s.reencryptLogs} {
		for {
			count, err := reencryptBatch(ctx)
			if total += count; err != nil {
				return total, err
			}
			if count == 0 {
				break
			}
		}
	}
	// The digest key goes last: until it is re-encrypted, a server without the old key refuses to start.
	ciphertext, err := s.keys.Encrypt(s.digestKey, digestKeyContext)
	if err != nil {
		return total, err
	}
	return total, s.queries.UpdateDigestKey(ctx, query.UpdateDigestKeyParams{KeyID: s.keyID(), Ciphertext: ciphertext})
}

func (s Keys) reencryptValue(ciphertext []byte, context string) ([]byte, error) {
	plaintext, err := s.keys.Decrypt(ciphertext, context)
	if err != nil {
		return nil, err
	}
	return s.keys.Encrypt(plaintext, context)
}

func (s Keys) reencryptBlobs(ctx context.Context) (int, error) {
	ids, err := s.queries.ListBlobsToReencrypt(ctx, s.keyID())
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		ciphertext, err := s.queries.GetBlob(ctx, id)
		if errors.Is(err, pgx.ErrNoRows) {
			continue
		}
		if err == nil {
			ciphertext, err = s.reencryptValue(ciphertext, id)
		}
		if err == nil {
			err = s.queries.UpdateBlob(ctx, query.UpdateBlobParams{ID: id, KeyID: s.keyID(), Ciphertext: ciphertext})
		}
		if err != nil {
			return 0, err
		}
	}
	return len(ids), nil
}

func (s Keys) reencryptLogs(ctx context.Context) (int, error) {
	rows, err := s.queries.ListLogsToReencrypt(ctx, s.keyID())
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		ciphertext, err := s.reencryptValue(row.Ciphertext, formatLogContext(row.RunID))
		if err == nil {
			err = s.queries.UpdateLog(ctx, query.UpdateLogParams{RunID: row.RunID, ID: row.ID, KeyID: s.keyID(), Ciphertext: ciphertext})
		}
		if err != nil {
			return 0, err
		}
	}
	return len(rows), nil
}

// DigestKey returns the key of plan digests and value hashes. It is identical on every replica.
func (s Keys) DigestKey() tfplan.HashKey { return s.digestKey }

// Derive returns a key for purpose, which is identical on every replica.
func (s Keys) Derive(purpose string) []byte { return s.keys.DeriveKey(purpose) }
