# Valkey and three workers that serve examples/human-review.ts. docs/cluster.md explains it.
#   export VALKEY_PASSWORD=$(openssl rand -hex 16) OPENAI_API_KEY=...
#   docker compose -f examples/cluster/compose.yaml up --build
name: troupe

services:
  valkey:
    image: valkey/valkey:9
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD:?Set VALKEY_PASSWORD to letters and digits}
      - --appendonly
      - "yes"
      - --appendfsync
      - everysec
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD}
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - valkey:/data
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    build:
      context: ../..
      dockerfile: examples/cluster/Dockerfile
    command: [worker, examples/human-review.ts, --workspace, workspace]
    environment:
      TROUPE_REDIS: redis://:${VALKEY_PASSWORD}@valkey:6379
      # Name here any other variable that config2.yaml uses.
      OPENAI_API_KEY:
    volumes:
      - ../../config2.yaml:/app/config2.yaml:ro
      - workspace:/app/workspace
    depends_on:
      valkey:
        condition: service_healthy
    deploy:
      replicas: 3
    init: true
    restart: unless-stopped

volumes:
  valkey:
  workspace:
