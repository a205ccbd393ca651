-- name: AddUnsavedState :exec
INSERT INTO unsaved_states (run_id, backend_serial) VALUES ($1, $2)
ON CONFLICT (run_id) DO UPDATE SET backend_serial = excluded.backend_serial;

-- name: ResolveUnsavedState :exec
UPDATE unsaved_states SET resolved = true WHERE run_id = $1 AND has_copy = $2;

-- name: ListUnsavedStates :many
SELECT DISTINCT ON (runs.unit) run_id, runs.unit, pulls.number, has_copy
FROM unsaved_states JOIN runs ON runs.id = run_id JOIN pulls ON pulls.id = runs.pull_id
WHERE runs.repo_id = $1 AND NOT resolved
ORDER BY runs.unit, run_id DESC;

-- name: GetBackendSerial :one
SELECT backend_serial FROM unsaved_states WHERE run_id = $1;

-- name: ListOpenPullRequestsOfRunRepo :many
SELECT pulls.id FROM runs JOIN pulls ON pulls.repo_id = runs.repo_id
WHERE runs.id = $1 AND pulls.closed_at IS NULL AND pulls.number > 0
ORDER BY pulls.id;
