global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: genesis
    static_configs:
      # The node's metrics_listen. On a cluster that is the head, which reports for every actor.
      - targets: ["127.0.0.1:9464"]
