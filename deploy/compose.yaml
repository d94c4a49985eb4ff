# Prometheus and Grafana, beside a node that was started with GENESIS_METRICS_LISTEN=127.0.0.1:9464.
#   GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
# Both use the host's network, so that they reach the node on loopback, and listen only there.
name: genesis-monitoring

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    network_mode: host
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    restart: unless-stopped
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/genesis.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/genesis.json:/etc/grafana/dashboards/genesis.json:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  grafana:
