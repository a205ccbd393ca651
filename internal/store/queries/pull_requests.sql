-- name: LockPullRequest :exec
SELECT FROM pulls WHERE id = $1 FOR NO KEY UPDATE;

-- name: GetPullRequest :one
SELECT sqlc.embed(repos), p.number, p.facts, p.control, (p.closed_at IS NOT NULL)::boolean AS ended, publication,
    coalesce(rollouts.id, 0)::bigint AS analysis_id,
    coalesce((SELECT reason FROM freezes), '')::text AS freeze_reason,
    clock_timestamp()::timestamptz AS now
FROM pulls p
JOIN repos ON repos.id = p.repo_id
JOIN publications ON publications.pull_id = p.id
LEFT JOIN rollouts ON rollouts.pull_id = p.id
WHERE p.id = $1;

-- name: SavePullRequest :exec
UPDATE pulls SET facts = $2, control = $3, base_branch = $4,
    active_at = CASE WHEN @has_user_activity::boolean THEN now() ELSE active_at END,
    closed_at = CASE WHEN @ended::boolean THEN coalesce(closed_at, now()) END
WHERE id = $1;

-- name: GetAnalysis :one
SELECT analysis FROM rollouts WHERE id = $1;

-- name: SaveAnalysis :one
INSERT INTO rollouts (pull_id, base, head, analysis) VALUES ($1, $2, $3, $4)
ON CONFLICT (pull_id) DO UPDATE SET id = DEFAULT, base = excluded.base, head = excluded.head, analysis = excluded.analysis
RETURNING id;

-- name: ListRecords :many
SELECT unit, record FROM records WHERE pull_id = $1;

-- name: SaveRecord :batchexec
INSERT INTO records (pull_id, unit, record, plans) VALUES ($1, $2, $3, $4)
ON CONFLICT (pull_id, unit) DO UPDATE SET record = excluded.record, plans = excluded.plans;

-- name: ListHeads :many
SELECT head, diff_id FROM heads WHERE pull_id = $1;

-- name: SaveHead :exec
INSERT INTO heads (pull_id, head, diff_id) VALUES ($1, $2, $3)
ON CONFLICT (pull_id, head) DO UPDATE SET diff_id = excluded.diff_id;

-- name: RecordReview :one
INSERT INTO reviews (pull_id, review_id, covers) VALUES ($1, $2, $3)
ON CONFLICT (pull_id, review_id) DO UPDATE SET covers = reviews.covers
RETURNING covers;

-- name: SaveLineage :exec
INSERT INTO lineages (repo_id, unit, lineage) VALUES ($1, $2, $3)
ON CONFLICT (repo_id, unit) DO UPDATE SET lineage = excluded.lineage WHERE lineages.lineage <> excluded.lineage;

-- name: ListUnitsByLineage :many
SELECT unit, lineage FROM lineages WHERE repo_id = $1 AND lineage = ANY(@lineages::text[]) ORDER BY unit;

-- name: SavePublication :exec
UPDATE publications SET publication = $2 WHERE pull_id = $1;

-- name: AddReply :exec
INSERT INTO replies (pull_id, marker, body) VALUES ($1, $2, $3);

-- name: ListPendingReplies :many
SELECT * FROM replies WHERE pull_id = $1 ORDER BY id;

-- name: MarkReplyAttempted :exec
UPDATE replies SET attempted = true WHERE id = $1;

-- name: DeleteReply :exec
DELETE FROM replies WHERE id = $1;

-- name: AddAuditEntry :exec
INSERT INTO audit (repo_id, number, unit, action, actor, approvers, head, run_id, detail)
VALUES (nullif(@repo_id::bigint, 0), @number, @unit, @action, @actor, coalesce(@approvers::text[], '{}'), @head, @run_id, @detail);

-- name: SaveFreeze :exec
INSERT INTO freezes (reason) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET reason = excluded.reason;

-- name: DeleteFreeze :execrows
DELETE FROM freezes;

-- name: ListPullRequestsAtHead :many
SELECT p.id FROM pulls p JOIN repos ON repos.id = p.repo_id
WHERE p.repo_id = @repo_id AND p.closed_at IS NULL AND p.number > 0 AND p.facts -> 'pull' ->> 'head' = @head::text
ORDER BY p.base_branch <> repos.default_branch, p.facts -> 'pull' ->> 'fork' IS NOT NULL, p.number;

-- name: ListUnitsWithLineage :many
SELECT unit FROM lineages WHERE repo_id = $1;
