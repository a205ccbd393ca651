-- name: ClaimRepoForResync :one
UPDATE repos SET swept_at = now()
WHERE id = (
    SELECT id FROM repos WHERE swept_at < now() - make_interval(secs => @interval_seconds::float8)
    ORDER BY swept_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
)
RETURNING *;

-- name: DeferResync :exec
UPDATE repos SET swept_at = greatest(swept_at, now() + make_interval(secs => @delay_seconds::float8))
WHERE forge = @forge AND installation = @installation;

-- name: ListPullRequestsForResync :many
SELECT p.id, p.number, p.facts, p.control, p.active_at, (p.closed_at IS NOT NULL)::boolean AS ended,
    coalesce(rollouts.base, '')::text AS analysis_base, now()::timestamptz AS now,
    EXISTS (SELECT FROM runs WHERE runs.pull_id = p.id AND finished_at IS NULL) AS has_active_runs
FROM pulls p LEFT JOIN rollouts ON rollouts.pull_id = p.id
WHERE p.repo_id = $1 AND (p.closed_at IS NULL OR p.number = (SELECT min(number) FROM pulls o WHERE o.repo_id = $1 AND o.number > 0));

-- name: GetLatestEndTime :one
SELECT coalesce(max(closed_at), 'epoch')::timestamptz FROM pulls;

-- name: PruneDeliveries :exec
DELETE FROM deliveries WHERE received_at < now() - interval '8 days';

-- A dependent's run may still be reading a replaced plan, so it is retained for an hour.
-- name: PruneBundles :exec
DELETE FROM artifacts WHERE role IN ('evidence', 'file') AND run_id IN (
    SELECT runs.id FROM runs
    WHERE runs.id IN (SELECT run_id FROM artifacts WHERE role = 'evidence')
        AND runs.finished_at < now() - interval '1 hour'
        AND NOT EXISTS (SELECT FROM records r WHERE r.pull_id = runs.pull_id AND r.unit = runs.unit AND runs.id = ANY(r.plans))
);

-- An errored state may be the only copy, and an unsaved state blocks its unit, so their runs and pull requests are retained.
-- name: PrunePullRequests :exec
DELETE FROM pulls WHERE closed_at < now() - make_interval(secs => @retention_seconds::float8)
    AND NOT EXISTS (SELECT FROM runs JOIN unsaved_states ON run_id = runs.id WHERE pull_id = pulls.id AND (has_copy OR NOT resolved));

-- name: PruneRuns :exec
DELETE FROM runs WHERE finished_at < now() - make_interval(secs => @retention_seconds::float8)
    AND NOT EXISTS (SELECT FROM records r WHERE r.pull_id = runs.pull_id AND r.unit = runs.unit AND runs.id = ANY(r.plans))
    AND NOT EXISTS (SELECT FROM unsaved_states WHERE run_id = runs.id AND (has_copy OR NOT resolved));

-- A "planned" entry is retained while its pull request is open, and permanently if the unit was applied.
-- name: PruneAudit :exec
DELETE FROM audit WHERE action = 'planned' AND at < now() - make_interval(secs => @retention_seconds::float8)
    AND NOT EXISTS (SELECT FROM pulls p WHERE p.repo_id = audit.repo_id AND p.number = audit.number AND p.closed_at IS NULL)
    AND NOT EXISTS (SELECT FROM audit a WHERE a.repo_id = audit.repo_id AND a.number = audit.number AND a.unit = audit.unit
        AND a.head = audit.head AND a.action = 'apply began');

-- name: PruneBlobs :exec
DELETE FROM blobs WHERE id IN (
    SELECT id FROM blobs WHERE NOT EXISTS (SELECT FROM artifacts WHERE blob_id = blobs.id) FOR UPDATE SKIP LOCKED
);

-- name: ReadGauges :one
SELECT
    (SELECT count(*) FROM runs WHERE finished_at IS NULL AND state = 'queued') AS queued,
    (SELECT coalesce(extract(epoch FROM now() - min(created_at)), 0) FROM runs WHERE finished_at IS NULL AND state = 'queued')::float8 AS oldest_queued_seconds,
    (SELECT coalesce(sum(json_array_length(publication -> 'drifted')), 0) FROM publications JOIN pulls ON pulls.id = pull_id WHERE number = 0 AND closed_at IS NULL)::bigint AS drifted,
    (SELECT count(*) FROM runs JOIN pulls ON pulls.id = pull_id
        WHERE closed_at IS NULL AND state = 'interrupted' AND NOT EXISTS (
            SELECT FROM runs later WHERE later.pull_id = runs.pull_id AND later.unit = runs.unit AND later.id > runs.id
        )) AS interrupted;

-- A drift check's active_at is its start time.
-- name: WasAppliedDuringCheck :one
SELECT EXISTS (
    SELECT FROM pulls drift JOIN runs ON runs.repo_id = drift.repo_id
    WHERE drift.id = $1 AND runs.unit = $2 AND applies_plan IS NOT NULL AND coalesce(finished_at, now()) >= drift.active_at
);
