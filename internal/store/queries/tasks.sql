-- Rows are locked in ID order, so that concurrent requests cannot deadlock. If enqueue is true, a task that can be
-- claimed now and has no job is returned with needs_job, and the caller must insert one.
-- name: RequestTasks :many
INSERT INTO chores (pull_id, kind, due_at, woken_at)
SELECT DISTINCT id, @kind::text, now() + make_interval(secs => @delay_seconds::float8), CASE WHEN @enqueue::boolean THEN now() END
FROM unnest(@pull_request_ids::bigint[]) AS id ORDER BY id
ON CONFLICT (pull_id, kind) DO UPDATE SET asked = chores.asked + 1, due_at = least(chores.due_at, excluded.due_at),
    woken_at = coalesce(chores.woken_at, CASE WHEN chores.busy_until <= now() THEN excluded.woken_at END)
RETURNING pull_id, asked, coalesce(woken_at = now(), false)::boolean AS needs_job;

-- name: ClaimTask :one
UPDATE chores SET holder = @holder::text, due_at = NULL, woken_at = NULL, busy_until = now() + make_interval(secs => @lease_seconds::float8)
WHERE pull_id = @pull_id AND kind = @kind AND busy_until <= now() AND (due_at <= now() OR holder IS NOT NULL)
RETURNING asked, failures;

-- name: RenewTask :execrows
UPDATE chores SET busy_until = now() + make_interval(secs => @lease_seconds::float8)
WHERE pull_id = @pull_id AND kind = @kind AND holder = @holder::text;

-- name: IsTaskHolder :one
SELECT EXISTS (SELECT FROM chores WHERE pull_id = @pull_id AND kind = @kind AND holder = @holder::text);

-- name: FinishTask :exec
UPDATE chores SET holder = NULL, busy_until = '-infinity', done = @done, failures = 0
WHERE pull_id = @pull_id AND kind = @kind AND holder = @holder::text;

-- name: DeferTask :exec
UPDATE chores SET holder = NULL, due_at = now(), busy_until = now() + make_interval(secs => @delay_seconds::float8), failures = @failures
WHERE pull_id = @pull_id AND kind = @kind AND holder = @holder::text;

-- name: GetTaskProgress :one
SELECT done, failures,
    (CASE WHEN holder IS NULL THEN extract(epoch FROM greatest(busy_until, now()) - now()) ELSE 0 END)::float8 AS retry_delay_seconds
FROM chores WHERE pull_id = $1 AND kind = $2;

-- name: MarkDueTasksEnqueued :many
UPDATE chores SET woken_at = now()
WHERE (pull_id, kind) IN (
    SELECT pull_id, kind FROM chores
    WHERE (due_at IS NOT NULL OR holder IS NOT NULL) AND busy_until <= now() AND (due_at <= now() OR holder IS NOT NULL)
        AND (woken_at IS NULL OR woken_at < now() - make_interval(secs => @tolerance_seconds::float8))
    ORDER BY woken_at NULLS FIRST LIMIT 100 FOR NO KEY UPDATE SKIP LOCKED
)
RETURNING pull_id, kind;
