# Laid over compose.yaml, this drives real GKE and keeps the database:
#
#   GOOGLE_APPLICATION_CREDENTIALS=/path/to/credentials.json \
#     docker compose -f deploy/compose.yaml -f deploy/compose.gke.yaml up --build --detach
#
# User 65532 must be able to read that file.
services:
  server:
    environment:
      SLIPWAY_SIMULATOR: !reset null
      GOOGLE_APPLICATION_CREDENTIALS: /run/secrets/google
    secrets: [google]

  postgres:
    tmpfs: !reset []
    volumes: ["database:/var/lib/postgresql/data"]

  simulator:
    profiles: [unused]

secrets:
  google:
    file: ${GOOGLE_APPLICATION_CREDENTIALS:?name a file of Google credentials}

volumes:
  database:
