# Host names are those of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # List every worker: each exports only the partitions and streams that it holds.
  - job_name: streamdet
    static_configs:
      - targets: ["streamdet:9464"]
