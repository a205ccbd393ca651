version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: internal/store/queries
    gen:
      go:
        package: query
        out: internal/store/internal/query
        sql_package: pgx/v5
        omit_unused_structs: true
        query_parameter_limit: 1
        # Released tables and columns keep their names, since an old replica still uses them during an upgrade.
        rename:
          asked: Generation
          control: Workflow
          covers: CoveredRevision
          done: DoneGeneration
          facts: Snapshot
          failures: FailureCount
          pull_id: PullRequestID
          run_line: RunRow
          sealed: Ciphertext
          seconds: DurationSeconds
          step: Request
          swept_at: ResyncedAt
          ids: IDs
          blob_ids: BlobIDs
          job_ids: JobIDs
          pull_request_ids: PullRequestIDs
          repo_ids: RepoIDs
          run_ids: RunIDs
          ttl_seconds: TTLSeconds
        overrides:
          - {db_type: timestamptz, go_type: time.Time}
          - {db_type: pg_catalog.timestamptz, go_type: time.Time}
          - {column: pulls.id, go_type: &pull_request terrace/internal/pullrequest.ID}
          - {column: "*.pull_id", go_type: *pull_request}
          - {column: runs.id, go_type: &run terrace/internal/rollout.RunID}
          - {column: "*.run_id", go_type: *run}
          - {column: "*.unit", go_type: terrace/internal/unit.ID}
          - {column: "*.head", go_type: &commit terrace/internal/gitid.Commit}
          - {column: rollouts.base, go_type: *commit}
          - {column: "*.forge", go_type: terrace/vcs.Kind}
          - {column: "*.number", go_type: int}
          - {column: pulls.facts, go_type: terrace/internal/pullrequest.ForgeSnapshot}
          - {column: pulls.control, go_type: terrace/internal/pullrequest.WorkflowState}
          - {column: rollouts.analysis, go_type: {import: terrace/internal/pullrequest, type: Analysis, pointer: true}}
          - {column: records.record, go_type: terrace/internal/rollout.UnitRecord}
          - {column: publications.publication, go_type: terrace/internal/pullrequest.Publication}
          - {column: runs.step, go_type: terrace/internal/rollout.RunRequest}
          - {column: runs.kind, go_type: terrace/internal/rollout.RunKind}
          - {column: commands.author, go_type: terrace/vcs.User}
          - {column: commands.comment_id, go_type: terrace/vcs.CommentID}
          - {column: commands.revision, go_type: terrace/internal/rollout.Revision}
          - {column: unsaved_states.backend_serial, go_type: {type: int64, pointer: true}}
          - {column: audit.action, go_type: terrace/internal/pullrequest.AuditAction}
