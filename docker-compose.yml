# docker compose --profile demo up --detach    with simulated traffic
# docker compose up --detach                   for your own routers; see docs/deployment.md
#
# Nothing here asks for a password, so every port is on loopback. To let routers reach the collector,
# set COLLECTOR_ADDRESS to this host's address on their network.

x-streamdet: &streamdet
  build:
    context: .
    dockerfile: deploy/docker/Dockerfile
  environment:
    STREAMDET_KAFKA__BROKERS: kafka:19092
    STREAMDET_HTTP__LISTEN: 0.0.0.0:9464
    STREAMDET_SINKS__ALERTMANAGER__URLS: http://alertmanager:9093
  volumes:
    - ./config:/etc/streamdet:ro
  read_only: true
  tmpfs:
    - /tmp
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      CLUSTER_ID: c3RyZWFtZGV0LWthZmthMQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:29092
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:29092
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 20s
      timeout: 20s
      start_period: 2m
    restart: unless-stopped

  goflow2:
    image: netsampler/goflow2:v2.2.6
    command:
      - -listen=netflow://:2055,sflow://:6343
      - -format=bin
      - -transport=kafka
      - -transport.kafka.brokers=kafka:19092
      - -transport.kafka.topic=flow-messages
    ports:
      - ${COLLECTOR_ADDRESS:-127.0.0.1}:2055:2055/udp # NetFlow and IPFIX
      - ${COLLECTOR_ADDRESS:-127.0.0.1}:6343:6343/udp # sFlow
    depends_on:
      kafka: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/__health"]
    restart: unless-stopped

  streamdet:
    <<: *streamdet
    command: [streamdet, run, --config, streamdet.toml]
    ports:
      - 127.0.0.1:9464:9464
    depends_on:
      kafka: { condition: service_healthy }
    stop_grace_period: 30s
    restart: unless-stopped

  demo:
    <<: *streamdet
    profiles: [demo]
    command: [sh, -c, "streamdet demo --config streamdet.toml --emit | streamdet replay --config streamdet.toml -"]
    depends_on:
      streamdet: { condition: service_healthy }
    healthcheck:
      disable: true

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    command: [--config.file=/etc/alertmanager/alertmanager.yml, --storage.path=/alertmanager, --cluster.listen-address=]
    ports:
      - 127.0.0.1:9093:9093
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    environment: # read-only, with no account and so no default password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamdet.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    restart: unless-stopped

volumes:
  kafka:
  prometheus:
  alertmanager:
