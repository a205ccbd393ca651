-- +goose Up

CREATE TABLE repos (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    forge          text NOT NULL,
    forge_id       bigint NOT NULL,
    host           text NOT NULL,
    name           text NOT NULL,
    default_branch text NOT NULL,
    installation   bigint NOT NULL,
    swept_at       timestamptz NOT NULL DEFAULT now(),
    UNIQUE (forge, forge_id)
);

-- Number 0 is the repository's drift check, which plans like a pull and never applies.
CREATE TABLE pulls (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repo_id   bigint NOT NULL REFERENCES repos ON DELETE CASCADE,
    number    integer NOT NULL CHECK (number >= 0),
    -- The last push or command.
    active_at timestamptz NOT NULL DEFAULT now(),
    -- Set once the pull has ended and holds nothing any more.
    closed_at timestamptz,
    base_branch text NOT NULL DEFAULT '',
    -- What the forge last said.
    facts     json NOT NULL DEFAULT '{}',
    control   json NOT NULL DEFAULT '{}',
    UNIQUE (repo_id, number)
);
CREATE INDEX pulls_open ON pulls (repo_id) WHERE closed_at IS NULL;

-- A pull's current rollout. A new one takes a new id.
CREATE TABLE rollouts (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pull_id  bigint NOT NULL UNIQUE REFERENCES pulls ON DELETE CASCADE,
    base     text NOT NULL,
    head     text NOT NULL,
    analysis json NOT NULL
);

CREATE TABLE records (
    pull_id bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    unit    text NOT NULL,
    record  json NOT NULL,
    -- The plans whose bundles must be kept.
    plans   bigint[] NOT NULL,
    PRIMARY KEY (pull_id, unit)
);

-- The pull's own diff at each head that was seen.
CREATE TABLE heads (
    pull_id bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    head    text NOT NULL,
    diff_id text NOT NULL,
    PRIMARY KEY (pull_id, head)
);

-- covers is the revision that was published when the review was first seen.
CREATE TABLE reviews (
    pull_id   bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    review_id text NOT NULL,
    covers    bigint NOT NULL,
    PRIMARY KEY (pull_id, review_id)
);

-- The state that each unit was last seen to use, whichever pull planned it.
CREATE TABLE lineages (
    repo_id bigint NOT NULL REFERENCES repos ON DELETE CASCADE,
    unit    text NOT NULL,
    lineage text NOT NULL,
    PRIMARY KEY (repo_id, unit)
);
CREATE INDEX lineages_lineage ON lineages (repo_id, lineage);

CREATE TABLE deliveries (
    forge       text NOT NULL,
    id          text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (forge, id)
);

-- Work on a pull that one replica does at a time, and repeats if asked meanwhile.
CREATE TABLE chores (
    pull_id    bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    kind       text NOT NULL CHECK (kind IN ('reconcile', 'publish')),
    asked      bigint NOT NULL DEFAULT 1,
    done       bigint NOT NULL DEFAULT 0,
    due_at     timestamptz,
    -- When a job was last queued for it. A claim clears it.
    woken_at   timestamptz,
    holder     text,
    -- The holder's lease or, with no holder, the end of a wait after a failure.
    busy_until timestamptz NOT NULL DEFAULT '-infinity',
    failures   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (pull_id, kind)
);
CREATE INDEX chores_pending ON chores (busy_until) WHERE due_at IS NOT NULL OR holder IS NOT NULL;

CREATE TABLE commands (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pull_id     bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    comment_id  bigint NOT NULL,
    author      json NOT NULL,
    body        text NOT NULL,
    -- What was published when the comment arrived.
    revision    bigint NOT NULL,
    head        text NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    reacted     boolean NOT NULL DEFAULT false,
    handled     boolean NOT NULL DEFAULT false,
    UNIQUE (pull_id, comment_id)
);

-- Comments that are yet to be posted.
CREATE TABLE replies (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pull_id   bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    marker    text NOT NULL,
    body      text NOT NULL,
    attempted boolean NOT NULL DEFAULT false
);
CREATE INDEX replies_pull ON replies (pull_id);

-- What the forge shows of a pull.
CREATE TABLE publications (
    pull_id     bigint PRIMARY KEY REFERENCES pulls ON DELETE CASCADE,
    publication json NOT NULL
);

CREATE TABLE runs (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repo_id      bigint NOT NULL REFERENCES repos ON DELETE CASCADE,
    pull_id      bigint NOT NULL REFERENCES pulls ON DELETE CASCADE,
    unit         text NOT NULL,
    kind         text NOT NULL CHECK (kind IN ('plan', 'apply')),
    head         text NOT NULL,
    step         json NOT NULL,
    state        text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled', 'interrupted')),
    job_id       bigint NOT NULL DEFAULT 0,
    attempts     integer NOT NULL DEFAULT 0,
    holder       text,
    lease_until  timestamptz,
    cancelled    boolean NOT NULL DEFAULT false,
    -- The plan whose apply this run began. A plan's apply starts at most once.
    applies_plan bigint UNIQUE,
    created_at   timestamptz NOT NULL DEFAULT now(),
    started_at   timestamptz,
    finished_at  timestamptz,
    CHECK ((state = 'running') = (holder IS NOT NULL)),
    CHECK ((state IN ('queued', 'running')) = (finished_at IS NULL)),
    CHECK (applies_plan IS NULL OR (kind = 'apply' AND state <> 'queued'))
);
CREATE UNIQUE INDEX runs_one_for_each_unit ON runs (pull_id, unit) WHERE finished_at IS NULL;
CREATE UNIQUE INDEX runs_one_apply_for_each_unit ON runs (repo_id, unit)
    WHERE finished_at IS NULL AND applies_plan IS NOT NULL;
CREATE INDEX runs_of_pull ON runs (pull_id, unit, id);
CREATE INDEX runs_of_repo ON runs (repo_id, id);

CREATE TABLE logs (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    id     bigint GENERATED ALWAYS AS IDENTITY,
    key_id text NOT NULL,
    sealed bytea NOT NULL,
    PRIMARY KEY (run_id, id)
);
CREATE INDEX logs_key ON logs (key_id);

-- Encrypted content, stored once under a keyed hash of itself.
CREATE TABLE blobs (
    id      text PRIMARY KEY,
    key_id  text NOT NULL,
    sealed  bytea NOT NULL
);
ALTER TABLE blobs ALTER sealed SET STORAGE EXTERNAL;

-- What a run left behind. A plan has the id of the run that made it.
CREATE TABLE artifacts (
    run_id  bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    role    text NOT NULL CHECK (role IN ('display', 'evidence', 'file', 'errored_state')),
    blob_id text NOT NULL REFERENCES blobs,
    PRIMARY KEY (run_id, role, blob_id)
);
CREATE INDEX artifacts_bundles ON artifacts (run_id) WHERE role = 'evidence';
CREATE INDEX artifacts_blob ON artifacts (blob_id);

-- The key of digests and blob ids. It is itself encrypted, so that it outlives a rotation.
CREATE TABLE digest_key (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    key_id   text NOT NULL,
    sealed   bytea NOT NULL
);

CREATE TABLE freezes (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    reason   text NOT NULL CHECK (reason <> '')
);

-- The audit trail outlives pulls and runs.
CREATE TABLE audit (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL DEFAULT now(),
    repo_id   bigint REFERENCES repos,
    number    integer NOT NULL,
    unit      text NOT NULL,
    action    text NOT NULL,
    actor     text NOT NULL,
    approvers text[] NOT NULL,
    head      text NOT NULL,
    run_id    bigint NOT NULL,
    detail    text NOT NULL
);
CREATE INDEX audit_repo ON audit (repo_id, id);
CREATE INDEX audit_unit ON audit (unit text_pattern_ops, id);
