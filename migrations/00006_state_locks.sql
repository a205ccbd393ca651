-- +goose Up

-- The state that a locked unit uses. It is released with the unit's lock.
CREATE TABLE state_locks (
    repo_id  bigint NOT NULL,
    -- A hash of the backend settings that locate the state.
    location text NOT NULL,
    unit     text NOT NULL,
    CONSTRAINT one_holder_for_each_state PRIMARY KEY (repo_id, location),
    UNIQUE (repo_id, unit),
    FOREIGN KEY (repo_id, unit) REFERENCES locks ON DELETE CASCADE
);
