package store

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/jackc/pgx/v5"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store/internal/query"
	"terrace/runner/bundle"
)

// Artifacts stores the encrypted plans, outputs and errored states of runs.
type Artifacts struct{ *database }

// artifactRole is the purpose of a blob within its run.
type artifactRole string

const (
	roleRunOutput    artifactRole = "display"
	rolePlanArtifact artifactRole = "evidence"
	roleFile         artifactRole = "file"
	roleErroredState artifactRole = "errored_state"
)

// computeBlobID returns an HMAC of digest, so that a database dump cannot be used to confirm a guess at a blob's
// content.
func (s *database) computeBlobID(digest bundle.Digest) string {
	mac := hmac.New(sha256.New, s.digestKey)
	mac.Write([]byte("blob " + digest))
	return hex.EncodeToString(mac.Sum(nil))
}

// attachBlobs stores the blobs in digests that do not exist yet, and links all of them to run.
func (s *database) attachBlobs(ctx context.Context, queries *query.Queries, run rollout.RunID, role artifactRole,
	digests []bundle.Digest, readBlob func(bundle.Digest) ([]byte, error),
) error {
	digestsByID := make(map[string]bundle.Digest, len(digests))
	ids := make([]string, len(digests))
	for i, digest := range digests {
		ids[i] = s.computeBlobID(digest)
		digestsByID[ids[i]] = digest
	}
	// A consistent insertion order prevents deadlocks between runs that add the same blobs.
	slices.Sort(ids)
	existingIDs, err := queries.LockBlobs(ctx, ids)
	if err != nil {
		return err
	}
	for _, id := range existingIDs {
		delete(digestsByID, id)
	}
	for _, id := range ids {
		digest, isMissing := digestsByID[id]
		if !isMissing {
			continue
		}
		content, err := readBlob(digest)
		if err != nil {
			return err
		}
		ciphertext, err := s.keys.Encrypt(content, id)
		if err != nil {
			return err
		}
		if err := queries.AddBlob(ctx, query.AddBlobParams{ID: id, KeyID: s.keyID(), Ciphertext: ciphertext}); err != nil {
			return err
		}
	}
	return queries.AddArtifacts(ctx, query.AddArtifactsParams{RunID: run, Role: string(role), BlobIDs: ids})
}

func (s *database) attachBlob(ctx context.Context, queries *query.Queries, run rollout.RunID, role artifactRole, content []byte) error {
	sum := sha256.Sum256(content)
	digests := []bundle.Digest{bundle.Digest(hex.EncodeToString(sum[:]))}
	return s.attachBlobs(ctx, queries, run, role, digests, func(bundle.Digest) ([]byte, error) { return content, nil })
}

func (s *database) loadArtifacts(
	ctx context.Context, queries *query.Queries, role artifactRole, runs ...rollout.RunID,
) (map[rollout.RunID][]byte, error) {
	rows, err := queries.ListArtifacts(ctx, query.ListArtifactsParams{RunIDs: convertIDs(runs), Role: string(role)})
	if err != nil {
		return nil, err
	}
	contents := make(map[rollout.RunID][]byte, len(rows))
	for _, row := range rows {
		if contents[row.RunID], err = s.keys.Decrypt(row.Ciphertext, row.BlobID); err != nil {
			return nil, fmt.Errorf("decrypt the %s of run %d: %w", role, row.RunID, err)
		}
	}
	return contents, nil
}

func (s Artifacts) loadArtifact(ctx context.Context, role artifactRole, run rollout.RunID) ([]byte, error) {
	contents, err := s.loadArtifacts(ctx, s.queries, role, run)
	content, found := contents[run]
	if err == nil && !found {
		return nil, fmt.Errorf("the %s of run %d: %w", role, run, ErrNotFound)
	}
	return content, err
}

// SaveBundle stores the files of planBundle. Its manifest is part of the plan artifact.
func (s Artifacts) SaveBundle(ctx context.Context, run rollout.RunID, planBundle bundle.Bundle) error {
	return s.withTx(ctx, func(_ pgx.Tx, queries *query.Queries) error {
		return s.attachBlobs(ctx, queries, run, roleFile, planBundle.Manifest.ListDigests(), func(digest bundle.Digest) ([]byte, error) {
			blob, err := planBundle.Open(ctx, digest)
			if err != nil {
				return nil, err
			}
			defer blob.Close()
			return io.ReadAll(blob)
		})
	})
}

// OpenBlob opens one file of a bundle.
func (s Artifacts) OpenBlob(ctx context.Context, digest bundle.Digest) (io.ReadCloser, error) {
	id := s.computeBlobID(digest)
	ciphertext, err := s.queries.GetBlob(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read a file of the stored plan: %w", mapNotFound(err))
	}
	content, err := s.keys.Decrypt(ciphertext, id)
	return io.NopCloser(bytes.NewReader(content)), err
}

// SavePlanArtifact stores the plan data that later runs need, including its secrets.
func (t *Tx) SavePlanArtifact(ctx context.Context, run rollout.RunID, artifact []byte) error {
	return t.db.attachBlob(ctx, t.queries, run, rolePlanArtifact, artifact)
}

// LoadPlanArtifact returns the data stored by SavePlanArtifact.
func (s Artifacts) LoadPlanArtifact(ctx context.Context, run rollout.RunID) ([]byte, error) {
	return s.loadArtifact(ctx, rolePlanArtifact, run)
}

// SaveErroredState stores a state that OpenTofu or Terraform failed to write, independently of the run's result. That
// blocks the run's unit, so it enqueues a reconcile of the open pull requests, even if the run has already ended.
func (s Artifacts) SaveErroredState(ctx context.Context, run rollout.RunID, state []byte) error {
	return s.withTx(ctx, func(tx pgx.Tx, queries *query.Queries) error {
		id, err := queries.GetRunPullRequestID(ctx, run)
		if err != nil {
			return mapNotFound(err)
		}
		if err := s.attachBlob(ctx, queries, run, roleErroredState, state); err != nil {
			return err
		}
		openIDs, err := queries.ListOpenPullRequestsOfRunRepo(ctx, run)
		if err != nil {
			return err
		}
		if err := s.enqueueTasks(ctx, tx, TaskReconcile, 0, openIDs...); err != nil {
			return err
		}
		return s.enqueueTasks(ctx, tx, TaskPublish, 0, id)
	})
}

// LoadErroredState returns the state stored by SaveErroredState.
func (s Artifacts) LoadErroredState(ctx context.Context, run rollout.RunID) ([]byte, error) {
	return s.loadArtifact(ctx, roleErroredState, run)
}

// SaveRunOutput stores the user-visible output of run.
func (t *Tx) SaveRunOutput(ctx context.Context, run rollout.RunID, output pullrequest.RunOutput) error {
	content, err := json.Marshal(output)
	if err != nil {
		return fmt.Errorf("encode run output: %w", err)
	}
	return t.db.attachBlob(ctx, t.queries, run, roleRunOutput, content)
}

// LoadRunOutputs returns the output of each of runs that has one.
func (s Artifacts) LoadRunOutputs(ctx context.Context, runs []rollout.RunID) (pullrequest.RunOutputs, error) {
	return s.loadRunOutputs(ctx, s.queries, runs)
}

// LoadRunOutputs returns the run outputs that the pull request's view needs.
func (t *Tx) LoadRunOutputs(ctx context.Context) (pullrequest.RunOutputs, error) {
	return t.db.loadRunOutputs(ctx, t.queries, t.State.ListVisibleRuns())
}

func (s *database) loadRunOutputs(ctx context.Context, queries *query.Queries, runs []rollout.RunID) (pullrequest.RunOutputs, error) {
	contents, err := s.loadArtifacts(ctx, queries, roleRunOutput, runs...)
	if err != nil {
		return nil, err
	}
	runOutputs := make(pullrequest.RunOutputs, len(contents))
	for run, content := range contents {
		var output pullrequest.RunOutput
		if err := json.Unmarshal(content, &output); err != nil {
			return nil, fmt.Errorf("decode the output of run %d: %w", run, err)
		}
		runOutputs[run] = output
	}
	return runOutputs, nil
}
