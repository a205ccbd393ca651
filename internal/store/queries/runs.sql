-- name: ListActiveRuns :many
SELECT id, unit, step, (state = 'running')::boolean AS running, (applies_plan IS NOT NULL)::boolean AS apply_started, cancelled
FROM runs WHERE pull_id = $1 AND finished_at IS NULL;

-- name: AddRun :one
INSERT INTO runs (repo_id, pull_id, unit, kind, head, step) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id;

-- name: SetRunJobs :exec
UPDATE runs SET job_id = jobs.job_id, lease_until = now()
FROM (SELECT unnest(@run_ids::bigint[]) AS run_id, unnest(@job_ids::bigint[]) AS job_id) jobs
WHERE runs.id = jobs.run_id AND state = 'queued';

-- name: GetQueuedRun :one
SELECT runs.unit, runs.kind, repos.forge, repos.forge_id, EXISTS (
    SELECT FROM runs apply
    WHERE apply.repo_id = runs.repo_id AND apply.unit = runs.unit AND apply.kind = 'apply' AND apply.state = 'queued'
        AND apply.finished_at IS NULL
) AS is_apply_queued
FROM runs JOIN repos ON repos.id = runs.repo_id
WHERE runs.id = $1 AND runs.state = 'queued';

-- name: ClaimRun :one
UPDATE runs SET state = 'running', holder = @holder::text, job_id = @job_id, attempts = attempts + 1, started_at = now(),
    lease_until = now() + make_interval(secs => @lease_seconds::float8)
WHERE id = @id AND state = 'queued'
RETURNING pull_id, step, attempts, extract(epoch FROM now() - created_at)::float8 AS queued_seconds;

-- name: RenewRun :one
UPDATE runs SET lease_until = now() + make_interval(secs => @lease_seconds::float8)
WHERE id = @id AND holder = @holder::text
RETURNING cancelled;

-- name: BeginApply :execrows
UPDATE runs SET applies_plan = @plan_id::bigint
WHERE id = @id AND holder = @holder::text AND applies_plan IS NULL AND lease_until > clock_timestamp();

-- name: FinishRun :execrows
UPDATE runs SET state = @state, holder = NULL, finished_at = now() WHERE id = @id AND holder = @holder::text;

-- name: RequeueRun :execrows
UPDATE runs SET state = 'queued', holder = NULL, attempts = @attempts
WHERE id = @id AND holder = @holder::text AND applies_plan IS NULL;

-- name: CancelRun :one
UPDATE runs SET cancelled = true,
    state = CASE state WHEN 'queued' THEN 'cancelled' ELSE state END,
    finished_at = CASE state WHEN 'queued' THEN now() ELSE finished_at END
WHERE id = $1
RETURNING job_id, (finished_at IS NOT NULL)::boolean AS finished;

-- An apply that has begun expires grace_seconds later, so that OpenTofu or Terraform can exit.
-- name: ClaimExpiredRuns :many
UPDATE runs SET holder = @holder::text, lease_until = now() + make_interval(secs => @lease_seconds::float8)
WHERE id IN (
    SELECT id FROM runs
    WHERE finished_at IS NULL AND state = 'running'
        AND lease_until + make_interval(secs => CASE WHEN applies_plan IS NULL THEN 0 ELSE @grace_seconds::float8 END) < now()
    FOR NO KEY UPDATE SKIP LOCKED
)
RETURNING id, pull_id, step, attempts;

-- name: ListOverdueRuns :many
SELECT id, job_id, kind, (SELECT number FROM pulls WHERE pulls.id = pull_id)::integer AS pull_request_number
FROM runs WHERE finished_at IS NULL AND state = 'queued' AND coalesce(lease_until, created_at) < now() - make_interval(secs => @tolerance_seconds::float8)
FOR NO KEY UPDATE OF runs SKIP LOCKED;

-- name: GetRunPullRequestID :one
SELECT pull_id FROM runs WHERE id = $1;

-- name: AppendLog :exec
INSERT INTO logs (run_id, key_id, sealed) VALUES ($1, $2, $3);

-- name: ReadLog :many
SELECT id, sealed FROM logs WHERE run_id = $1 AND id > @after_id ORDER BY id;
