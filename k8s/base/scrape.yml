# For your Prometheus, unless it already follows the prometheus.io annotations on the head's pod.
scrape_configs:
  - job_name: genesis
    static_configs:
      - targets: ["genesis.genesis.svc:9464"]
