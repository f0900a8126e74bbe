# Alert rules for Prometheus. They assume a scrape job named tarn, with an administrator's token.
groups:
  - name: tarn
    rules:
      - alert: TarnIsDown
        expr: up{job="tarn"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: TarnFailsRequests
        expr: sum(rate(tarn_requests_total{status=~"5.."}[5m])) > 0.1
        for: 10m
        annotations:
          summary: The server answers with errors. Its log has the causes
      - alert: TarnIngestFails
        expr: max by (ingest, table) (tarn_ingest_failing) == 1
        for: 10m
        annotations:
          summary: "The ingest into {{ $labels.table }} fails. See tarn status"
      - alert: TarnIngestIsStuck
        expr: tarn_ingest_lag > 0 and time() - tarn_ingest_last_commit_timestamp_seconds > 1800
        annotations:
          summary: "The ingest into {{ $labels.table }} is behind, and has not committed for half an hour"
      - alert: TarnReplicationHasStoppedTables
        expr: max by (ingest, table) (tarn_ingest_stopped_tables) > 0
        for: 10m
        annotations:
          summary: "A replication cannot follow some tables. {{ $labels.table }} says which, and why"
      - alert: TarnViewIsLate
        expr: tarn_view_staleness_seconds > 2 * tarn_view_target_lag_seconds
        for: 10m
        annotations:
          summary: "The materialized view {{ $labels.view }} is far behind its target lag. See tarn status"
      - alert: TarnTableHasAProblem
        expr: max by (table) (tarn_table_problem) == 1
        for: 30m
        annotations:
          summary: "{{ $labels.table }} cannot be read or maintained. See tarn status"
      - alert: TarnTableIsUnhealthy
        expr: min by (table) (tarn_table_health) < 50
        for: 6h
        annotations:
          summary: "Maintenance does not keep up with {{ $labels.table }}"
      # Name the tables that should change every day.
      - alert: TarnTableIsStale
        expr: time() - max by (table) (tarn_table_last_write_timestamp_seconds{table=~"shop\\..*"}) > 26 * 3600
        annotations:
          summary: "{{ $labels.table }} has not changed for over a day"
