# A cluster to try on one machine: three instances, PostgreSQL and one Kafka broker.
#
#   export POLLEN_ADMIN_TOKEN=$(openssl rand -hex 32)
#   docker compose up --build
#
# The instances answer on 127.0.0.1:8080 to 8082, and Kafka on 127.0.0.1:9092.
name: pollen

x-instance: &instance
  build: .
  restart: unless-stopped
  stop_grace_period: 30s # longer than --drain
  environment:
    POLLEN_ADMIN_TOKEN: ${POLLEN_ADMIN_TOKEN:?set it to a long random text}
    POLLEN_DB: postgres://pollen:pollen@postgres/pollen
    POLLEN_KAFKA: kafka:19092
  depends_on: [postgres, kafka] # an instance waits for both to answer

services:
  pollen-1:
    <<: *instance
    ports: ["127.0.0.1:8080:8080"]
  pollen-2:
    <<: *instance
    ports: ["127.0.0.1:8081:8080"]
  pollen-3:
    <<: *instance
    ports: ["127.0.0.1:8082:8080"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: pollen
      POSTGRES_PASSWORD: pollen
    volumes: ["postgres:/var/lib/postgresql/data"]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

volumes:
  postgres:
  kafka:
