-- name: LockBlobs :many
SELECT id FROM blobs WHERE id = ANY(@ids::text[]) FOR KEY SHARE;

-- name: AddBlob :exec
INSERT INTO blobs (id, key_id, sealed) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: GetBlob :one
SELECT sealed FROM blobs WHERE id = $1;

-- name: AddArtifacts :exec
INSERT INTO artifacts (run_id, role, blob_id) SELECT @run_id, @role::text, unnest(@blob_ids::text[]) ON CONFLICT DO NOTHING;

-- name: ListArtifacts :many
SELECT run_id, blob_id, sealed FROM artifacts JOIN blobs ON blobs.id = blob_id
WHERE run_id = ANY(@run_ids::bigint[]) AND role = @role;

-- name: DeleteBundles :exec
DELETE FROM artifacts USING runs WHERE runs.id = run_id AND runs.pull_id = $1 AND role IN ('evidence', 'file');

-- name: EnsureDigestKey :one
INSERT INTO digest_key (key_id, sealed) VALUES ($1, $2)
ON CONFLICT (only_row) DO UPDATE SET only_row = true
RETURNING sealed;

-- name: UpdateDigestKey :exec
UPDATE digest_key SET key_id = $1, sealed = $2 WHERE key_id <> $1;

-- name: ListBlobsToReencrypt :many
SELECT id FROM blobs WHERE key_id <> $1 LIMIT 1000;

-- name: UpdateBlob :exec
UPDATE blobs SET key_id = $2, sealed = $3 WHERE id = $1;

-- name: ListLogsToReencrypt :many
SELECT run_id, id, sealed FROM logs WHERE key_id <> $1 LIMIT 200;

-- name: UpdateLog :exec
UPDATE logs SET key_id = $3, sealed = $4 WHERE run_id = $1 AND id = $2;
