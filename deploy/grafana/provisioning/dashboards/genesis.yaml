apiVersion: 1
providers:
  - name: genesis
    type: file
    options: {path: /etc/grafana/dashboards}
