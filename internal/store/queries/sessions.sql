-- name: AddSession :exec
INSERT INTO sessions (id, expires_at) VALUES (@id, now() + make_interval(secs => @ttl_seconds::float8));

-- name: IsSessionValid :one
SELECT EXISTS (SELECT FROM sessions WHERE id = $1 AND expires_at > now());

-- name: DeleteSession :exec
DELETE FROM sessions WHERE id = $1;

-- name: PruneSessions :exec
DELETE FROM sessions WHERE expires_at <= now();
