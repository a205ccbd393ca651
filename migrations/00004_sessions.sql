-- +goose Up

-- The sessions of the pages that nobody has signed out of. Who they are is in the signed cookie, so an id alone lets nobody in.
CREATE TABLE sessions (
    id         text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
