-- +goose Up

-- A run as the pages show it. Its length is 0 until it starts.
CREATE VIEW run_lines AS
SELECT r.id, r.repo_id, r.pull_id, (SELECT number FROM pulls WHERE pulls.id = r.pull_id)::integer AS number,
       r.unit, r.kind, r.head, r.state, r.cancelled, r.created_at,
       coalesce(extract(epoch FROM coalesce(r.finished_at, now()) - r.started_at), 0)::float8 AS seconds
FROM runs r;
