# See "Deployment" in docs/operations.md. Only the proxy publishes a port.
x-iact: &iact
  image: iact-assets
  user: ${IACT_USER:?set it to the uid:gid that owns the analysis folder}
  init: true
  restart: unless-stopped
  env_file: secrets/postgres.env
  environment:
    IACT_HOME: ${IACT_HOME:?set it to the absolute path of the analysis folder}
    DAGSTER_HOME: /var/lib/iact
    IACT_DAGSTER_HOME: /var/lib/iact
    IACT_CODE_SOCKET: /run/iact/code.sock
    POSTGRES_HOST: postgres
    POSTGRES_PORT: "5432"
  volumes:
    # The same path as on the host, so that features.duckdb opens there too.
    - ${IACT_HOME}:${IACT_HOME}
    - dagster:/var/lib/iact
    - socket:/run/iact
    - ./dagster.yaml:/var/lib/iact/dagster.yaml:ro
    - ./workspace.yaml:/var/lib/iact/workspace.yaml:ro
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    env_file: secrets/postgres.env
    environment:
      POSTGRES_USER: iact
      POSTGRES_DB: iact
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username iact
      interval: 5s
      retries: 24

  # Sensors and runs execute here.
  code:
    <<: *iact
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: dagster code-server start --module-name iact_assets.definitions --socket /run/iact/code.sock

  daemon:
    <<: *iact
    command: dagster-daemon run --workspace workspace.yaml

  webserver:
    <<: *iact
    command: dagster-webserver --workspace workspace.yaml --host 0.0.0.0 --port 3000

  proxy:
    image: nginx:stable
    restart: unless-stopped
    ports:
      - ${IACT_PORT:-443}:443
    environment:
      IACT_LISTEN: "443"
      IACT_WEBSERVER: webserver:3000
      IACT_SECRETS: /run/secrets
    volumes:
      - ./nginx.conf.template:/etc/nginx/templates/default.conf.template:ro
    secrets: [htpasswd, tls.crt, tls.key]
    depends_on: [webserver]

secrets:
  htpasswd:
    file: secrets/htpasswd
  tls.crt:
    file: secrets/tls.crt
  tls.key:
    file: secrets/tls.key

volumes:
  dagster:
  postgres:
  socket:
