-- name: ListOpenPullRequests :many
SELECT p.id, p.repo_id, p.number, p.facts, p.active_at, publication
FROM pulls p JOIN publications ON publications.pull_id = p.id
WHERE p.closed_at IS NULL AND p.repo_id = ANY(@repo_ids::bigint[])
ORDER BY p.active_at DESC, p.id DESC;

-- name: GetPullRequestRepo :one
SELECT repos.* FROM pulls JOIN repos ON repos.id = pulls.repo_id WHERE pulls.id = $1;

-- name: GetFreezeReason :one
SELECT coalesce((SELECT reason FROM freezes), '')::text;

-- An apply is one row: its "apply began" entry, with the action and detail of its result.
-- name: SearchAudit :many
SELECT a.id, a.at, coalesce(a.repo_id, 0)::bigint AS repo_key, a.number, a.unit, a.action, a.actor, a.approvers, a.head, a.detail,
    coalesce(result.action, '')::text AS result_action, coalesce(result.detail, '')::text AS cause,
    coalesce((SELECT id FROM pulls WHERE pulls.repo_id = a.repo_id AND pulls.number = a.number), 0)::bigint AS pull_request_id,
    coalesce((SELECT id FROM runs WHERE runs.id = a.run_id), 0)::bigint AS existing_run_id
FROM audit a
LEFT JOIN LATERAL (
    SELECT action, detail FROM audit later
    WHERE a.action = 'apply began' AND later.unit = a.unit AND later.id > a.id AND later.run_id = a.run_id
    ORDER BY later.id LIMIT 1
) result ON true
WHERE a.id < @before_id AND coalesce(a.repo_id, 0) = ANY(@repo_ids::bigint[])
    AND a.action NOT IN ('planned', 'applied', 'apply failed', 'interrupted')
    AND strpos(lower(a.unit) || '/', lower(@unit::text)) > 0
ORDER BY a.id DESC LIMIT @row_limit;

-- name: SearchRuns :many
SELECT * FROM run_lines
WHERE id < @before_id AND repo_id = ANY(@repo_ids::bigint[]) AND strpos(lower(unit) || '/', lower(@unit::text)) > 0
    AND (NOT @active_only::boolean OR state IN ('queued', 'running'))
ORDER BY id DESC LIMIT @row_limit;

-- name: ListUnitRuns :many
SELECT * FROM run_lines WHERE pull_id = $1 AND unit = $2 ORDER BY id DESC LIMIT @row_limit;

-- name: GetRun :one
SELECT * FROM run_lines WHERE id = $1;
