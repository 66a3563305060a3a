# Slipway, PostgreSQL and the GKE simulator on one machine:
#
#   export SLIPWAY_TOKEN=$(openssl rand -hex 32) POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   export TOKEN_SHA256=$(printf %s "$SLIPWAY_TOKEN" | openssl sha256 -r | cut -c-64)
#   docker compose -f deploy/compose.yaml up --build
#
# Add `-f deploy/compose.gke.yaml` to drive real GKE.
name: slipway

x-program: &program
  build: {context: .., dockerfile: deploy/Dockerfile}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *program
    environment:
      SLIPWAY_DATABASE_URL: postgres://slipway@postgres/slipway?sslmode=disable
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}
      SLIPWAY_CONFIG: /etc/slipway/config.yaml
      SLIPWAY_PUBLIC_URL: http://127.0.0.1:8080
      SLIPWAY_SIMULATOR: simulator:8085
    configs:
      - {source: server, target: /etc/slipway/config.yaml}
    # There is no TLS here, so tokens must not leave the machine.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
    depends_on: [postgres]
    stop_grace_period: 70s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: slipway
      POSTGRES_PASSWORD: *password
    # The simulator forgets its clusters when it stops, and so does this.
    tmpfs: [/var/lib/postgresql/data]
    restart: unless-stopped

  simulator:
    <<: *program
    entrypoint: [gkesim]
    command: [--addr, ":8085"]

configs:
  server:
    content: |
      auth:
        tokens: [{name: admin, sha256: "${TOKEN_SHA256:?give the SHA-256 of a token, as compose.yaml shows}"}]
        admins: ["token:admin"]
