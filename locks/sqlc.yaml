version: "2"
sql:
  - engine: postgresql
    schema:
      - ../migrations/00001_pulls.sql
      - ../migrations/00002_locks.sql
      - ../migrations/00006_state_locks.sql
    queries: queries.sql
    gen:
      go:
        package: query
        out: internal/query
        sql_package: pgx/v5
        omit_unused_structs: true
        query_parameter_limit: 1
        rename:
          pull_id: PullRequestID
          taken_at: AcquiredAt
          ticket: QueueSequence
          emergency: EmergencySequence
          wanted: Requested
        overrides:
          - db_type: timestamptz
            go_type: time.Time
          - db_type: pg_catalog.timestamptz
            go_type: time.Time
