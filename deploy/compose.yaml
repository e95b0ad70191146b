# The scaled set-up on one machine. Not run: only `docker compose config` has checked this file.
#
#   export TARN_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --detach
#   docker compose -f deploy/compose.yaml exec query tarn key create --role admin
#
# Events go to 127.0.0.1:8421 and :8422, and the API and the pages are on 127.0.0.1:8420.
name: tarn

x-node: &node
  build: ..
  restart: on-failure
  stop_grace_period: 1m
  environment:
    TARN_PASSWORD: &password ${TARN_PASSWORD:?set it to eight or more letters and digits}
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: tarn
    AWS_SECRET_ACCESS_KEY: *password
    AWS_EC2_METADATA_DISABLED: "true"
  configs: [{source: tarn, target: /var/lib/tarn/tarn.yaml}]
  depends_on: &needs
    postgres: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}
    topic: {condition: service_completed_successfully}

x-collector: &collector
  <<: *node
  command: serve --roles collect --listen 0.0.0.0:8420

services:
  # A collector's volume holds what it spills while Kafka is down.
  collect-1: {<<: *collector, ports: ["127.0.0.1:8421:8420"], volumes: ["collect-1:/var/lib/tarn"]}
  collect-2: {<<: *collector, ports: ["127.0.0.1:8422:8420"], volumes: ["collect-2:/var/lib/tarn"]}
  ingest:
    <<: *node
    command: serve --roles ingest --listen 0.0.0.0:8420
    deploy: {replicas: 2}
  query:
    <<: *node
    command: serve --roles query,jobs --listen 0.0.0.0:8420
    ports: ["127.0.0.1:8420:8420"]
    depends_on:
      <<: *needs
      trino: {condition: service_healthy}

  postgres:
    image: postgres:15
    environment: {POSTGRES_USER: tarn, POSTGRES_PASSWORD: *password}
    healthcheck: {test: pg_isready -h 127.0.0.1 -U tarn, interval: 2s, retries: 30}
    volumes: ["postgres:/var/lib/postgresql/data"]

  minio:
    image: minio/minio
    command: server /data
    environment: {MINIO_ROOT_USER: tarn, MINIO_ROOT_PASSWORD: *password, MINIO_UPDATE: "off"}
    healthcheck: {test: mc ready local, interval: 2s, retries: 30}
    volumes: ["minio:/data"]
  bucket:
    image: minio/minio
    entrypoint: mc mb --ignore-existing store/tarn
    environment: {MC_HOST_store: "http://tarn:${TARN_PASSWORD}@minio:9000"}
    depends_on: {minio: {condition: service_healthy}}

  # One broker has no replicas. In production take three, and min.insync.replicas=2.
  kafka:
    image: &kafka apache/kafka:3.9.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck: {test: "/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list", interval: 5s, retries: 30}
    volumes: ["kafka:/var/lib/kafka/data"]
  topic:
    image: *kafka
    entrypoint: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic events --partitions 4
    depends_on: {kafka: {condition: service_healthy}}

  trino:
    image: trinodb/trino:434
    environment: {TARN_PASSWORD: *password}
    configs: [{source: catalog, target: /etc/trino/catalog/tarn.properties}]
    depends_on: {postgres: {condition: service_healthy}}

configs:
  tarn:
    content: |
      storage: s3://tarn/lake
      database: "postgres://tarn:$${TARN_PASSWORD}@postgres:5432/tarn?sslmode=disable"
      streams: ["kafka://kafka:9092/events"]
      engines: {trino: "http://trino:8080?catalog=tarn"}
  catalog:
    content: |
      connector.name=iceberg
      iceberg.security=READ_ONLY
      iceberg.catalog.type=jdbc
      iceberg.jdbc-catalog.catalog-name=tarn
      iceberg.jdbc-catalog.driver-class=org.postgresql.Driver
      iceberg.jdbc-catalog.connection-url=jdbc:postgresql://postgres:5432/tarn
      iceberg.jdbc-catalog.connection-user=tarn
      iceberg.jdbc-catalog.connection-password=$${ENV:TARN_PASSWORD}
      iceberg.jdbc-catalog.default-warehouse-dir=s3://tarn/unused
      fs.native-s3.enabled=true
      s3.endpoint=http://minio:9000
      s3.region=us-east-1
      s3.path-style-access=true
      s3.aws-access-key=tarn
      s3.aws-secret-key=$${ENV:TARN_PASSWORD}

volumes: {collect-1: {}, collect-2: {}, postgres: {}, minio: {}, kafka: {}}
