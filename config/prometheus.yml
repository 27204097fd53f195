# Scrapes one mrstream daemon at its default address:
#
#   prometheus --config.file=config/prometheus.yml

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: mrstream
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # A job's `metrics` are its data. Unless Prometheus runs as the daemon's user, it needs the daemon's MRSTREAM_TOKEN.
    # authorization:
    #   credentials_file: /etc/prometheus/mrstream.token
