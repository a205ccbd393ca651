-- name: LockRepo :exec
-- The first key is "lock" in ASCII, and distinguishes these from other advisory locks.
SELECT pg_advisory_xact_lock(1819239275, hashint8(sqlc.arg(repo_id)::bigint));

-- name: GetPullRequestState :many
SELECT * FROM lock_states WHERE pull_id = @pull_id;

-- name: ListRepoStates :many
SELECT * FROM lock_states WHERE repo_id = @repo_id ORDER BY pull_id;

-- name: ListReposWithClaims :many
SELECT r.id, (r.host || '/' || r.name)::text AS name
FROM repos r
WHERE r.id IN (SELECT repo_id FROM lock_claims) AND @repo_id::bigint IN (0, r.id)
ORDER BY 2, 1;

-- name: ListReposWithWaiters :many
SELECT DISTINCT c.repo_id FROM lock_claims c
WHERE cardinality(c.wanted) > (SELECT count(*) FROM locks l WHERE l.pull_id = c.pull_id)
ORDER BY 1;

-- name: GetNextSequence :one
SELECT nextval('lock_numbers')::bigint AS sequence, number, active_at,
       (active_at < now() - interval '24 hours')::boolean AS inactive
FROM pulls WHERE id = @pull_id AND repo_id = @repo_id;

-- name: SaveClaim :exec
INSERT INTO lock_claims (pull_id, repo_id, ticket, emergency, wanted, started, applying)
VALUES (@pull_id, @repo_id, @ticket, @emergency, @wanted, @started, @applying)
ON CONFLICT (pull_id) DO UPDATE
SET ticket = excluded.ticket, emergency = excluded.emergency,
    wanted = excluded.wanted, started = excluded.started, applying = excluded.applying;

-- name: DeleteClaim :exec
DELETE FROM lock_claims WHERE pull_id = @pull_id;

-- name: ReleaseLocks :exec
DELETE FROM locks WHERE repo_id = @repo_id AND unit IN (SELECT unnest(@units::text[]));

-- name: AcquireLocks :exec
INSERT INTO locks (repo_id, unit, pull_id, token)
SELECT @repo_id, unnest(@units::text[]), @pull_id, @token;

-- name: ListStateHolders :many
SELECT s.unit, l.pull_id, p.number
FROM state_locks s JOIN locks l USING (repo_id, unit) JOIN pulls p ON p.id = l.pull_id
WHERE s.repo_id = @repo_id AND s.location = @location;

-- name: ReleaseStateLock :exec
DELETE FROM state_locks s USING locks l
WHERE (l.repo_id, l.unit) = (s.repo_id, s.unit) AND l.pull_id = @pull_id AND s.unit = @unit;

-- name: AcquireStateLock :exec
INSERT INTO state_locks (repo_id, location, unit)
SELECT l.repo_id, @location, l.unit FROM locks l WHERE l.pull_id = @pull_id AND l.unit = @unit
ON CONFLICT (repo_id, location) DO UPDATE SET unit = excluded.unit;
