# Terrace and its database on one host. docs/install.md describes .env and secrets/.
name: terrace

services:
  terrace:
    build: .
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    # Expose this port through a reverse proxy that terminates TLS.
    ports: ["127.0.0.1:8080:8080"]
    env_file: .env
    environment:
      TERRACE_DATABASE_URL_FILE: /run/secrets/database-url
      TERRACE_ENCRYPTION_KEY_FILE: /run/secrets/encryption-key
      TERRACE_GITHUB_TOKEN_FILE: /run/secrets/token
      TERRACE_GITHUB_WEBHOOK_SECRET_FILE: /run/secrets/webhook-secret
    secrets: [database-url, encryption-key, token, webhook-secret]
    volumes: ["data:/var/lib/terrace"]
    read_only: true
    tmpfs: ["/tmp:exec", "/home/terrace:uid=65532,gid=65532"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # The apply timeout plus the grace period plus one minute. The server exits as soon as its applies finish.
    stop_grace_period: 2h3m

  postgres:
    image: docker.io/library/postgres:18.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: terrace
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres-password
    secrets: [postgres-password]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=terrace]
      interval: 5s
      start_period: 1m
    stop_grace_period: 2m

secrets:
  database-url: {file: secrets/database-url}
  encryption-key: {file: secrets/encryption-key}
  postgres-password: {file: secrets/postgres-password}
  token: {file: secrets/token}
  webhook-secret: {file: secrets/webhook-secret}

volumes:
  data:
  postgres:
