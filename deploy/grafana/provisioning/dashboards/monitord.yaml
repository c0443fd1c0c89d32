apiVersion: 1
providers:
  - name: monitord
    type: file
    options:
      path: /var/lib/grafana/dashboards
