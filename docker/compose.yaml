# docs/cluster.md says how to start this, and what has not been tested.
name: devtempo

x-checked: &checked
  interval: 30s
  timeout: 25s
  retries: 3
  start_period: 120s

x-service: &service
  restart: unless-stopped
  # This driver rotates each container's log.
  logging: {driver: local}

x-timezone: &timezone
  TZ: ${TZ:-UTC}

x-devtempo: &devtempo
  <<: *service
  # Only `daemon` builds this image. No registry has it, so none is asked.
  image: devtempo
  pull_policy: never
  init: true
  environment:
    <<: *timezone
    POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in docker/.env}
    DEVTEMPO_DAGSTER_DATABASE: postgresql+psycopg2://devtempo:${POSTGRES_PASSWORD}@postgres/dagster
  volumes:
    - home:/data/home
    - ./settings.yaml:/data/home/settings.yaml:ro
    - ${RAW_DATA:?set it in docker/.env}:/data/raw:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *devtempo
  stop_grace_period: 2m
  depends_on:
    daemon: {condition: service_healthy}
  healthcheck:
    <<: *checked
    test: [CMD-SHELL, 'celery --broker "redis://:$$REDIS_PASSWORD@redis" inspect ping --timeout 5 | grep -q "@$$(hostname):"']

services:
  daemon:
    <<: *devtempo
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [up, --only, daemon]
    healthcheck:
      <<: *checked
      test: [CMD, env, DAGSTER_HOME=/data/home/dagster/cluster, dagster-daemon, liveness-check]

  webserver:
    <<: *devtempo
    command: [up, --only, webserver, --host, 0.0.0.0]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/server_info')"]

  mlflow:
    <<: *devtempo
    command: [up, --only, mlflow, --host, 0.0.0.0]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]

  worker:
    <<: *worker
    command: [worker, --queue, dagster]
    deploy: {replicas: 2}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: devtempo:cuda
    build: {context: .., dockerfile: docker/Dockerfile, args: {TORCH: cu132}}
    command: [worker, --queue, gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    <<: *service
    image: postgres:18
    environment:
      <<: *timezone
      POSTGRES_USER: devtempo
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      # The image refuses to start on a volume of an earlier major version. CHANGELOG.md has the upgrade step.
      - postgres:/var/lib/postgresql
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, devtempo]

  redis:
    <<: *service
    image: redis:8
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD}"]
    environment:
      <<: *timezone
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: [redis:/data]
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  proxy:
    <<: *service
    image: caddy:2
    environment:
      <<: *timezone
      LOGIN_USER: ${LOGIN_USER:?set it in docker/.env}
      LOGIN_HASH: ${LOGIN_HASH:?set it in docker/.env}
      SERVER_NAME: ${SERVER_NAME:-localhost}
    ports:
      - ${LISTEN:-127.0.0.1}:3000:3000
      - ${LISTEN:-127.0.0.1}:5000:5000
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - proxy:/data
    depends_on: [webserver, mlflow]
    healthcheck:
      <<: *checked
      test: [CMD, nc, -z, 127.0.0.1, "3000"]

volumes:
  home:
  postgres:
  redis:
  proxy:
