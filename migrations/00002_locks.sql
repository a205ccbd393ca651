-- +goose Up

-- Orders the line, orders emergencies, and tells one taking of a lock from the next.
CREATE SEQUENCE lock_numbers;

-- What each pull wants. It waits for as long as it does not hold all of it.
CREATE TABLE lock_claims (
    pull_id   bigint PRIMARY KEY REFERENCES pulls ON DELETE CASCADE,
    repo_id   bigint NOT NULL,
    ticket    bigint NOT NULL,
    -- 0, or higher for an emergency that was declared later.
    emergency bigint NOT NULL,
    wanted    text[] NOT NULL CHECK (cardinality(wanted) > 0),
    started   text[] NOT NULL,
    applying  text[] NOT NULL,
    UNIQUE (repo_id, pull_id)
);

CREATE TABLE locks (
    repo_id  bigint NOT NULL,
    unit     text NOT NULL,
    pull_id  bigint NOT NULL,
    token    bigint NOT NULL,
    taken_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT one_holder_for_each_unit PRIMARY KEY (repo_id, unit),
    FOREIGN KEY (repo_id, pull_id) REFERENCES lock_claims (repo_id, pull_id) ON DELETE CASCADE
);
CREATE INDEX locks_pull ON locks (pull_id);

-- Each claim with what it holds, so that one statement reads a consistent state.
CREATE VIEW lock_states AS
SELECT c.pull_id, c.repo_id, c.ticket, c.emergency, c.wanted, c.started, c.applying, p.number, p.active_at,
       (p.active_at < now() - interval '24 hours')::boolean AS inactive,
       coalesce(l.units, '{}')::text[] AS held,
       coalesce(l.tokens, '{}')::bigint[] AS tokens,
       coalesce(l.taken_at, '{}')::timestamptz[] AS taken_at
FROM lock_claims c
JOIN pulls p ON p.id = c.pull_id
CROSS JOIN LATERAL (
    SELECT array_agg(unit) AS units, array_agg(token) AS tokens, array_agg(taken_at) AS taken_at
    FROM locks WHERE locks.pull_id = c.pull_id
) l;
