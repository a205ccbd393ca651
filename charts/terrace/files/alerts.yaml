# The chart replaces each job="terrace" with its release's labels. Prometheus can load this file unchanged if the job is named terrace.
groups:
  - name: terrace
    rules:
      - alert: TerraceDown
        expr: absent(up{job="terrace"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Terrace replica is up.
          description: No plans or applies are running. Check the pods' events and logs.
      - alert: TerraceDatabaseDown
        expr: terrace_database_up{job="terrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Terrace cannot reach its database.
          description: "{{ $labels.instance }} rejects webhooks and interrupts its runs. Check PostgreSQL."
      - alert: TerraceApplyInterrupted
        expr: max by (namespace, job) (terrace_interrupted_applies{job="terrace"}) > 0
        labels: {severity: critical}
        annotations:
          summary: An apply was interrupted.
          description: Resources may exist that the state does not record. Run `terrace runs`, and read the comment on the pull request.
      - alert: TerraceDiskFull
        expr: terrace_disk_full{job="terrace"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica's disk is full.
          description: "{{ $labels.instance }} accepts no runs. Increase its volume size, or lower TERRACE_PROVIDER_CACHE_SIZE."
      - alert: TerraceQueueSlow
        expr: max by (namespace, job) (terrace_oldest_queued_run_seconds{job="terrace"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Runs are queued for more than 15 minutes.
          description: "The oldest run has been queued for {{ $value | humanizeDuration }}. Add replicas, or increase their memory."
      - alert: TerraceForgeFailing
        expr: >-
          sum by (namespace, job, forge) (rate(terrace_forge_requests_total{job="terrace",result=~"unauthorized|server_error|unreachable"}[10m]))
          / sum by (namespace, job, forge) (rate(terrace_forge_requests_total{job="terrace"}[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Forge API requests are failing.
          description: "{{ $labels.forge }} is unavailable or rejects Terrace's credentials. Run `terrace doctor`."
      - alert: TerraceForgeRateLimited
        expr: sum by (namespace, job, forge) (rate(terrace_forge_requests_total{job="terrace",result="rate_limited"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A forge is rate limiting Terrace.
          description: "Comments and statuses on {{ $labels.forge }} are delayed. Use a dedicated account or App for Terrace."
      - alert: TerraceWebhooksRefused
        expr: >-
          sum by (namespace, job, forge) (rate(terrace_webhook_deliveries_total{job="terrace",code!~"2.."}[30m]))
          / sum by (namespace, job, forge) (rate(terrace_webhook_deliveries_total{job="terrace"}[30m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most webhook deliveries are rejected.
          description: "Check that the webhook secret on {{ $labels.forge }} matches Terrace's."
      - alert: TerraceDrift
        expr: max by (namespace, job) (terrace_drifted_units{job="terrace"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Some units differ from the default branch.
          description: "The latest drift check found changes in {{ $value }} units. See the Drift page of the web UI."
