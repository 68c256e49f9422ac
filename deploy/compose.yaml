# export RECSVC_TOKEN=$(openssl rand -hex 32); docker compose --file deploy/compose.yaml up --build
name: recsvc

services:
  recsvc:
    image: recsvc
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      RECSVC_ADMIN_TOKEN: &token ${RECSVC_TOKEN:?set it to a secret of your choice}
      RECSVC_TOKEN: *token
    ports:
      - 127.0.0.1:50051:50051
    volumes:
      - data:/data
    tmpfs:
      - /tmp
    read_only: true
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, recsvc, status, --server=127.0.0.1:50051]
      start_period: 2m

volumes:
  data:
