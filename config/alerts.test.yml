# promtool test rules config/alerts.test.yml
# Each series has one value a minute; `1x4` stands for five ones.

rule_files: [alerts.yml]

tests:
  - name: a daemon that is down alerts, and one that restarts does not
    interval: 1m
    input_series:
      - { series: 'up{job="mrstream", instance="down:9464"}', values: 1 0x4 }
      - { series: 'up{job="mrstream", instance="restarted:9464"}', values: 1x3 0 0 }
      - { series: 'up{job="other", instance="other:80"}', values: 0x5 }
    alert_rule_test:
      - eval_time: 5m
        alertname: MrstreamDown
        exp_alerts:
          - exp_labels: { severity: critical, job: mrstream, instance: "down:9464" }
            exp_annotations: { summary: "down:9464 does not answer, so its outputs may be out of date" }

  - name: a lasting failure raises one alert, which names its cause
    interval: 1m
    input_series:
      - { series: 'mrstream_job_failed{job_name="retried"}', values: 1x8 }
      - { series: 'mrstream_job_failed{job_name="recovered"}', values: 0x3 1x3 0 }
      - { series: 'mrstream_job_failed{job_name="unmounted"}', values: 1x8 }
      - { series: 'mrstream_job_input_missing{job_name="retried"}', values: 0x8 }
      - { series: 'mrstream_job_input_missing{job_name="unmounted"}', values: 1x8 }
      - { series: 'mrstream_job_lag_seconds{job_name="retried"}', values: 600+60x8 }
    alert_rule_test:
      - { eval_time: 4m, alertname: MrstreamJobFailing }
      - eval_time: 8m
        alertname: MrstreamJobFailing
        exp_alerts:
          - exp_labels: { severity: critical, job_name: retried }
            exp_annotations: { summary: "retried keeps failing; `mrstream status` shows why" }
      - eval_time: 8m
        alertname: MrstreamInputMissing
        exp_alerts:
          - exp_labels: { severity: critical, job_name: unmounted }
            exp_annotations:
              summary: An input of unmounted is missing or unmounted; the last output stays
      - { eval_time: 8m, alertname: MrstreamOutputStale }

  - name: an output is stale when it lacks a change, not when nothing has changed
    interval: 1m
    input_series:
      - { series: 'mrstream_job_lag_seconds{job_name="slow"}', values: 0+60x12 0 }
      - { series: 'mrstream_job_lag_seconds{job_name="idle"}', values: 0x13 }
      - { series: 'mrstream_job_failed{job_name="slow"}', values: 0x13 }
    alert_rule_test:
      - { eval_time: 10m, alertname: MrstreamOutputStale }
      - eval_time: 12m
        alertname: MrstreamOutputStale
        exp_alerts:
          - exp_labels: { severity: warning, job_name: slow }
            exp_annotations: { summary: The output of slow is 12m 0s behind its input }
      - { eval_time: 13m, alertname: MrstreamOutputStale }

  - name: rejects alert until they are corrected
    interval: 1m
    input_series:
      - { series: 'mrstream_job_rejected_records{job_name="scores"}', values: 0 3x5 0 }
    alert_rule_test:
      - eval_time: 6m
        alertname: MrstreamRecordsRejected
        exp_alerts:
          - exp_labels: { severity: warning, job_name: scores }
            exp_annotations: { summary: scores has rejected records (3); see _REJECTED in its output }
      - { eval_time: 7m, alertname: MrstreamRecordsRejected }

  - name: a test alerts while it gives rows
    interval: 1m
    input_series:
      - { series: 'mrstream_test_failing{job_name="unique_id"}', values: 0 1x5 0 }
    alert_rule_test:
      - eval_time: 6m
        alertname: MrstreamTestFailing
        exp_alerts:
          - exp_labels: { severity: warning, job_name: unique_id }
            exp_annotations: { summary: The test unique_id gives rows; mrstream cat prints them }
      - { eval_time: 7m, alertname: MrstreamTestFailing }

  - name: a refused config alerts until a good one is loaded
    interval: 1m
    input_series:
      - { series: 'mrstream_reload_failed{instance="a:9464"}', values: 1x5 0 }
    alert_rule_test:
      - eval_time: 5m
        alertname: MrstreamReloadFailed
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a:9464" }
            exp_annotations: { summary: "a:9464 refused its new config, and still runs the old one" }
      - { eval_time: 6m, alertname: MrstreamReloadFailed }

  - name: a result alerts by its labels, and so does one that is not exported
    interval: 1m
    input_series:
      - { series: 'mrstream_result_pages_p95{path="/cart"}', values: 700x15 }
      - { series: 'mrstream_result_pages_n{path="/cart"}', values: 100x15 }
      - { series: 'mrstream_result_pages_p95{path="/rare"}', values: 900x15 }
      - { series: 'mrstream_result_pages_n{path="/rare"}', values: 3x15 }
      - { series: 'mrstream_job_result_exported{job_name="pages"}', values: 1x15 }
      - { series: 'mrstream_job_result_exported{job_name="users"}', values: 0x15 }
    alert_rule_test:
      - eval_time: 5m
        alertname: SlowPages
        exp_alerts:
          - exp_labels: { severity: warning, path: /cart }
            exp_annotations: { summary: One in twenty requests for /cart takes over 700 ms }
      - eval_time: 15m
        alertname: MrstreamResultsNotExported
        exp_alerts:
          - exp_labels: { severity: warning, job_name: users }
            exp_annotations: { summary: "The `metrics` of users are missing; see the log, or give Prometheus the token" }
