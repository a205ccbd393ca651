-- name: RecordDelivery :execrows
INSERT INTO deliveries (forge, id) VALUES ($1, $2) ON CONFLICT DO NOTHING;

-- name: FindRepo :one
SELECT * FROM repos WHERE forge = $1 AND forge_id = $2;

-- name: GetRepo :one
SELECT * FROM repos WHERE id = $1;

-- name: ListRepos :many
SELECT * FROM repos ORDER BY host, name;

-- name: SaveRepo :one
INSERT INTO repos (forge, forge_id, host, name, default_branch, installation)
VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (forge, forge_id) DO UPDATE
SET host = excluded.host, name = excluded.name, default_branch = excluded.default_branch, installation = excluded.installation
RETURNING *;

-- name: FindPullRequest :one
SELECT id FROM pulls WHERE repo_id = $1 AND number = $2;

-- name: AddPullRequest :one
WITH added AS (
    INSERT INTO pulls (repo_id, number) VALUES ($1, $2)
    ON CONFLICT (repo_id, number) DO UPDATE SET number = excluded.number
    RETURNING id
)
INSERT INTO publications (pull_id, publication) SELECT id, '{}' FROM added
ON CONFLICT (pull_id) DO UPDATE SET pull_id = excluded.pull_id
RETURNING pull_id;

-- base_branch is empty until the first reconcile finishes, and that reconcile may have fetched the base before this push.
-- name: ListPullRequestsByBaseBranch :many
SELECT id FROM pulls WHERE repo_id = $1 AND (base_branch = $2 OR base_branch = '') AND closed_at IS NULL AND number > 0;

-- name: ListOpenPullRequestIDs :many
SELECT id FROM pulls WHERE closed_at IS NULL AND number > 0;

-- name: AddCommand :execrows
INSERT INTO commands (pull_id, comment_id, author, body, revision, head)
SELECT p.id, $2, $3, $4, coalesce((control ->> 'revision')::bigint, 0), coalesce(control ->> 'head', '')
FROM pulls p WHERE p.id = $1
ON CONFLICT DO NOTHING;

-- name: ListPendingCommands :many
SELECT * FROM commands WHERE pull_id = $1 AND NOT handled ORDER BY comment_id;

-- name: MarkCommandHandled :execrows
UPDATE commands SET handled = true, body = '' WHERE id = $1 AND NOT handled;

-- name: ClaimPendingReactions :many
UPDATE commands SET reacted = true WHERE pull_id = $1 AND NOT reacted RETURNING comment_id, author;
