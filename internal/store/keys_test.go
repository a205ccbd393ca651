package store_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
	"terrace/runner/bundle"
	"terrace/vcs"
)

const (
	oldKey = "the-old-key-of-the-rotation-test-0"
	newKey = "the-new-key-of-the-rotation-test-1"
)

func openWithKeys(t *testing.T, pool *pgxpool.Pool, keys ...string) (*store.Store, error) {
	t.Helper()
	keyring, err := encryption.Parse(strings.Join(keys, ","))
	require.NoError(t, err)
	return store.Open(t.Context(), pool, keyring, pullrequest.ServerInfo{})
}

func createPullRequest(t *testing.T, db *store.Store) pullrequest.ID {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, db.Inbox.SaveEvent(ctx, "forge.test", vcs.Event{
		Kind: vcs.PullRequestChanged, Forge: vcs.Gitea, Repo: vcs.Repo{ID: 1, Name: "a/b"}, Number: 1,
	}))
	repos, err := db.Repos.List(ctx)
	require.NoError(t, err)
	id, err := db.PullRequests.Find(ctx, repos[0].Key, 1)
	require.NoError(t, err)
	return id
}

// storeSecretInAllArtifacts creates a run, and stores secret in each kind of artifact and in its log.
func storeSecretInAllArtifacts(
	t *testing.T, db *store.Store, secret []byte, logLineCount int,
) (run rollout.RunID, fileDigest bundle.Digest) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, db.PullRequests.Update(ctx, createPullRequest(t, db), func(tx *store.Tx) error {
		require.NoError(t, tx.StartRuns(ctx, []rollout.RunRequest{{Kind: rollout.PlanRun, Unit: "web"}}))
		run = tx.State.Runs["web"].ID
		require.NoError(t, tx.SaveRunOutput(ctx, run, pullrequest.RunOutput{Text: string(secret)}))
		return tx.SavePlanArtifact(ctx, run, append([]byte("evidence "), secret...))
	}))

	spool, err := bundle.NewSpool(t.TempDir())
	require.NoError(t, err)
	defer spool.Close()
	fileDigest, err = spool.Add(bytes.NewReader(secret))
	require.NoError(t, err)
	require.NoError(t, db.Artifacts.SaveBundle(ctx, run, bundle.Bundle{Manifest: bundle.Manifest{Plan: fileDigest}, Open: spool.Open}))
	require.NoError(t, db.Artifacts.SaveErroredState(ctx, run, append([]byte("state "), secret...)))
	for range logLineCount {
		require.NoError(t, db.Logs.Append(ctx, run, secret))
	}
	return run, fileDigest
}

func TestReencrypt_RunDataIsEncryptedAndSurvivesRotation(t *testing.T) {
	t.Parallel()
	// logLineCount exceeds the size of one re-encryption batch.
	const blobCount, logLineCount = 4, 250
	ctx, pool, secret := t.Context(), pgtest.NewPool(t), []byte(rand.Text())
	oldKeyStore, err := openWithKeys(t, pool, oldKey)
	require.NoError(t, err)
	run, fileDigest := storeSecretInAllArtifacts(t, oldKeyStore, secret, logLineCount)

	var storedCount, plaintextCount int
	require.NoError(t, pool.QueryRow(ctx, `SELECT count(*), count(*) FILTER (WHERE position($1 IN sealed) > 0)
		FROM (SELECT sealed FROM blobs UNION ALL SELECT sealed FROM logs) AS everything`, secret).Scan(&storedCount, &plaintextCount))
	assert.Equal(t, blobCount+logLineCount, storedCount)
	assert.Zero(t, plaintextCount)
	_, err = openWithKeys(t, pool, newKey)
	require.ErrorContains(t, err, "not the one that this database was written with")

	bothKeysStore, err := openWithKeys(t, pool, newKey, oldKey)
	require.NoError(t, err)
	for _, expected := range []int{storedCount, 0} {
		reencryptedCount, err := bothKeysStore.Keys.Reencrypt(ctx)
		require.NoError(t, err)
		assert.Equal(t, expected, reencryptedCount)
	}
	_, err = openWithKeys(t, pool, oldKey)
	require.Error(t, err)
	_, _, err = oldKeyStore.Logs.Read(ctx, run, 0)
	require.ErrorAs(t, err, new(*encryption.UnknownKeyError))

	newKeyStore, err := openWithKeys(t, pool, newKey)
	require.NoError(t, err)
	assert.Equal(t, oldKeyStore.Keys.DigestKey(), newKeyStore.Keys.DigestKey(),
		"approvals depend on digests, so the digest key must not change")
	log, _, err := newKeyStore.Logs.Read(ctx, run, 0)
	require.NoError(t, err)
	assert.Equal(t, bytes.Repeat(secret, logLineCount), log)
	blob, err := newKeyStore.Artifacts.OpenBlob(ctx, fileDigest)
	require.NoError(t, err)
	content, err := io.ReadAll(blob)
	require.NoError(t, err)
	assert.Equal(t, secret, content)
	artifact, err := newKeyStore.Artifacts.LoadPlanArtifact(ctx, run)
	require.NoError(t, err)
	state, err := newKeyStore.Artifacts.LoadErroredState(ctx, run)
	require.NoError(t, err)
	runOutputs, err := newKeyStore.Artifacts.LoadRunOutputs(ctx, []rollout.RunID{run})
	require.NoError(t, err)
	for _, text := range []string{string(artifact), string(state), runOutputs[run].Text} {
		assert.Contains(t, text, string(secret))
	}
}
