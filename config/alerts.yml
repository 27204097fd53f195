# Prometheus alert rules for mrstream. After a change, run: promtool test rules config/alerts.test.yml

groups:
  - name: mrstream
    rules:
      - alert: MrstreamDown
        expr: up{job="mrstream"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its outputs may be out of date"

      - alert: MrstreamInputMissing
        expr: mrstream_job_input_missing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "An input of {{ $labels.job_name }} is missing or unmounted; the last output stays"

      # A missing input fails the job too, and has the alert above.
      - alert: MrstreamJobFailing
        expr: mrstream_job_failed == 1 unless mrstream_job_input_missing == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} keeps failing; `mrstream status` shows why"

      # Set the threshold above the time that your largest update takes.
      - alert: MrstreamOutputStale
        expr: mrstream_job_lag_seconds > 600 unless mrstream_job_failed == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The output of {{ $labels.job_name }} is {{ $value | humanizeDuration }} behind its input"

      # Rejects stand until their file is corrected or removed, and so does this alert.
      - alert: MrstreamRecordsRejected
        expr: mrstream_job_rejected_records > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} has rejected records ({{ $value }}); see _REJECTED in its output"

      - alert: MrstreamTestFailing
        expr: mrstream_test_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The test {{ $labels.job_name }} gives rows; mrstream cat prints them"

      - alert: MrstreamReloadFailed
        expr: mrstream_reload_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its new config, and still runs the old one"

      # An alert on a result is silent while that is not exported.
      - alert: MrstreamResultsNotExported
        expr: mrstream_job_result_exported == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The `metrics` of {{ $labels.job_name }} are missing; see the log, or give Prometheus the token"

  # An example, for a job `pages` with the columns path, n and p95, and metrics = ["n", "p95"].
  - name: results
    rules:
      - alert: SlowPages
        expr: mrstream_result_pages_p95 > 500 and mrstream_result_pages_n >= 100
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One in twenty requests for {{ $labels.path }} takes over {{ $value }} ms"
