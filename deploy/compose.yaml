# Everything on one machine, reachable only from it. See docs/guides/deploy.md.
name: monitord

services:
  kafka:
    image: apache/kafka:4.1.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The defaults need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  monitord:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [run, --config, /etc/monitord/monitord.toml]
    restart: unless-stopped
    network_mode: service:prometheus
    depends_on: [kafka]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 60s
    environment:
      MONITORD_HTTP__TOKEN: ${MONITORD_HTTP__TOKEN:?set it in the environment or in deploy/.env}
    tmpfs: [/tmp]
    volumes:
      - ./monitord.toml:/etc/monitord/monitord.toml:ro
      - ${MONITORD_MODELS:?name the folder that holds monitord.model}:/models:ro
      - state:/var/lib/monitord
      - kernels:/var/cache/monitord

  # monitord and Alertmanager share this container's network, so the addresses in prometheus.yml, all on
  # 127.0.0.1, hold with containers and without.
  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090", "127.0.0.1:9093:9093", "127.0.0.1:9464:9464"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    network_mode: service:prometheus
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in the environment or in deploy/.env}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes: { kafka: {}, state: {}, kernels: {}, prometheus: {}, alertmanager: {}, grafana: {} }
