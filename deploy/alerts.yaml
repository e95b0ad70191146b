# Prometheus alert rules for the metrics of `tarn serve`. They expect the scrape job to be named tarn.
groups:
  - name: tarn
    rules:
      - alert: TarnDown
        expr: up{job="tarn"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: TarnCannotStoreEvents
        expr: tarn_collect_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The collector answers 503. Its disk is full or failing.

      - alert: TarnStreamAvoided
        expr: tarn_collect_avoided_streams > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A remote stream is slow or down. `tarn status` names it.

      - alert: TarnSpilling
        expr: tarn_collect_spill_bytes > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanize1024 }}B of events are only on the disk of {{ $labels.instance }}."

      - alert: TarnEventsMissing
        expr: tarn_probe_alert == 1
        labels: {severity: critical}
        annotations:
          summary: Over 2% of the probe's events are missing from the archive or the lake after 10 minutes.

      - alert: TarnStreamDamaged
        expr: increase(tarn_stream_losses_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: A damaged part of the stream was skipped. The log names its records.

      - alert: TarnLakeUnreadable
        expr: tarn_lake_readable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The lake's files cannot be read, so lag and disk are unknown.

      - alert: TarnDiskFilling
        expr: tarn_disk_free_bytes / tarn_disk_size_bytes < 0.1 or predict_linear(tarn_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lake's disk is over 90% full, or will be full in six hours.

      - alert: TarnLakeBehind
        expr: tarn_lag_seconds{stage="lake"} > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events wait {{ $value | humanizeDuration }} for their tables."

      - alert: TarnArchiveBehind
        expr: tarn_lag_seconds{stage="archive"} > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events wait {{ $value | humanizeDuration }} for the archive, so the stream cannot be trimmed."

      - alert: TarnOverloaded
        expr: rate(tarn_collect_refused_total{reason="overloaded"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The collector keeps answering 429.

      - alert: TarnManyRejects
        expr: rate(tarn_ingest_rejects_total[10m]) > 0.01 * rate(tarn_ingest_rows_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the events are set aside. The rejects tables have the reasons.

      - alert: TarnWebhookBehind
        expr: tarn_webhook_lag_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The webhook {{ $labels.webhook }} is {{ $value | humanizeDuration }} behind."

      - alert: TarnUpkeepFailing
        expr: tarn_upkeep_failing > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Upkeep keeps failing. `tarn status` has the error.

      - alert: TarnAPIErrors
        expr: >-
          sum by (instance) (rate(tarn_api_request_seconds_count{code=~"5.."}[5m]))
          > 0.05 * sum by (instance) (rate(tarn_api_request_seconds_count[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the API's answers are errors or timeouts.

      - alert: TarnAPISlow
        expr: histogram_quantile(0.95, sum by (instance, le) (rate(tarn_api_request_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One API request in twenty takes over five seconds.
