-- +goose Up

-- An apply whose state may not have reached the backend. It blocks the run's unit until it is resolved.
CREATE TABLE unsaved_states (
    run_id         bigint PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    -- The run has an errored_state artifact.
    has_copy       boolean NOT NULL DEFAULT false,
    -- The serial of the backend's state when the apply ended, if it could be read.
    backend_serial bigint,
    resolved       boolean NOT NULL DEFAULT false
);

-- A trigger also covers the replicas of an earlier release. A copy that arrives after a discard blocks the unit again.
-- +goose StatementBegin
CREATE FUNCTION record_state_copy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unsaved_states (run_id, has_copy) VALUES (NEW.run_id, true)
    ON CONFLICT (run_id) DO UPDATE SET has_copy = true, resolved = false WHERE NOT unsaved_states.has_copy;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER record_state_copy AFTER INSERT ON artifacts
FOR EACH ROW WHEN (NEW.role = 'errored_state') EXECUTE FUNCTION record_state_copy();

-- Earlier releases did not record whether an interrupted apply saved its state. A later successful apply supersedes both.
INSERT INTO unsaved_states (run_id, has_copy, resolved)
SELECT runs.id, copies.run_id IS NOT NULL, EXISTS (
    SELECT FROM runs later
    WHERE later.repo_id = runs.repo_id AND later.unit = runs.unit AND later.id > runs.id
        AND later.applies_plan IS NOT NULL AND later.state = 'succeeded' AND later.step -> 'request' ->> 'operation' IS NULL
)
FROM runs
JOIN pulls ON pulls.id = runs.pull_id
LEFT JOIN (SELECT DISTINCT run_id FROM artifacts WHERE role = 'errored_state') copies ON copies.run_id = runs.id
WHERE copies.run_id IS NOT NULL
    OR (runs.state = 'interrupted' AND pulls.closed_at IS NULL AND runs.step -> 'request' ->> 'operation' IS NULL);
