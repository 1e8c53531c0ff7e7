# docker compose up -d                     rulekeep on 127.0.0.1:7777
# docker compose --profile https up -d     the same, behind Caddy with a certificate for DOMAIN
# docker compose run --rm backup           a backup, sent away with restic
# docker compose --profile club up -d      with a club, beside a relay that has a public address
# Settings go in a file named .env beside this one: see docs/reference/deployment.md.

x-rulekeep: &rulekeep
  build: .
  command: [serve]
  user: node
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  ulimits:
    nofile: 65536
  env_file:
    - path: .env
      required: false
  healthcheck:
    test:
      - CMD
      - node
      - -e
      - "fetch('http://127.0.0.1:' + process.env.RULEKEEP_PORT + '/readyz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"
    interval: 15s
    timeout: 5s
    start_period: 10s

x-environment: &environment
  RULEKEEP_DATA: /data
  RULEKEEP_HOST: 0.0.0.0
  RULEKEEP_PORT: "7777"
  RULEKEEP_PUBLIC_URL: &public-url ${RULEKEEP_PUBLIC_URL:-${DOMAIN:+wss://${DOMAIN}}}
  # With a DOMAIN, Caddy's fixed address below; and any that .env adds. No other sender of X-Forwarded-For is believed.
  RULEKEEP_TRUST_PROXY: ${DOMAIN:+172.31.77.2,}${RULEKEEP_TRUST_PROXY:-}

x-caddy: &caddy
  image: caddy:2
  restart: unless-stopped
  ports: ["80:80", "443:443", "443:443/udp"]
  networks:
    clients:
    default:
      ipv4_address: 172.31.77.2

services:
  rulekeep:
    <<: *rulekeep
    environment: *environment
    ports: ["127.0.0.1:7777:7777"]
    volumes: ["data:/data", "backup:/backup"]

  caddy:
    <<: *caddy
    profiles: [https]
    environment:
      DOMAIN: ${DOMAIN:-localhost}
      UPSTREAM: rulekeep:7777
    volumes: ["caddy:/data", "./deploy/Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on:
      rulekeep:
        condition: service_healthy

  backup: &backup
    <<: *rulekeep
    profiles: [backup]
    command: [backup, /backup, --with-key, --then, restic backup --host rulekeep .]
    restart: "no"
    healthcheck:
      disable: true
    # The store tells its readers apart by process id.
    pid: service:rulekeep
    env_file:
      - path: restic.env
        required: false
    environment:
      RESTIC_CACHE_DIR: /tmp/restic
    tmpfs: [/tmp]
    volumes: ["data:/data", "backup:/backup"]

  # For restic's other commands, such as init and restore. It needs no running server.
  restic:
    <<: *backup
    entrypoint: [restic]
    command: [snapshots]
    pid: ""
    volumes: ["backup:/backup"]

  # It runs modules, so it gets neither the store nor the rest of .env.
  club:
    <<: *rulekeep
    profiles: [club]
    command: [club, --key, /data/club.key, --state, /data/state]
    env_file: []
    environment:
      RULEKEEP_RELAY: *public-url
      RULEKEEP_RULES: ${RULEKEEP_RULES:-}
      RULEKEEP_INITIAL_RATING: ${RULEKEEP_INITIAL_RATING:-}
      RULEKEEP_K_FACTOR: ${RULEKEEP_K_FACTOR:-}
    healthcheck:
      disable: true
    volumes: ["club:/data"]

  # The cluster profile: docker compose --profile cluster up -d cluster.
  # It needs a secret: echo "CLUSTER_SECRET=$(openssl rand -hex 24)" >> .env. See docs/reference/cluster.md.
  cluster:
    <<: *caddy
    profiles: [cluster]
    environment:
      DOMAIN: ${DOMAIN:-localhost}
    volumes: ["caddy:/data", "./deploy/cluster.Caddyfile:/etc/caddy/Caddyfile:ro"]
    depends_on: [node1, node2, node3]

  node1: &node
    <<: *rulekeep
    profiles: [cluster]
    environment:
      <<: *environment
      RULEKEEP_DATABASE: postgres://rulekeep:${CLUSTER_SECRET:-}@postgres/rulekeep
      RULEKEEP_BLOBS: s3://rulekeep?endpoint=http://s3:8333
      AWS_ACCESS_KEY_ID: rulekeep
      AWS_SECRET_ACCESS_KEY: ${CLUSTER_SECRET:-}
    volumes: ["/data", "backup:/backup"]
    depends_on:
      postgres:
        condition: service_healthy
      bucket:
        condition: service_completed_successfully
  node2: *node
  node3: *node

  postgres:
    image: postgres:18
    profiles: [cluster]
    restart: unless-stopped
    # The settings of the benchmark. The defaults suit a far smaller database.
    command: [postgres, -c, shared_buffers=1GB, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: rulekeep
      POSTGRES_PASSWORD: ${CLUSTER_SECRET:-}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rulekeep]
      interval: 5s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: unless-stopped
    command: [server, -s3, -ip=s3, -master.peers=none, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: rulekeep
      AWS_SECRET_ACCESS_KEY: ${CLUSTER_SECRET:-}
    volumes: ["s3:/data"]

  # Makes the bucket, and has its writes synced before they are acknowledged.
  # The shell exits with 0 even when SeaweedFS is not up yet, so what it prints must show that both are done.
  bucket:
    image: chrislusf/seaweedfs:4.18
    profiles: [cluster]
    restart: on-failure
    entrypoint: [sh, -c]
    command:
      - |
        ask() { echo "$$1" | timeout 20 weed shell -master=s3:9333 -filer=s3:8888; }
        until ask s3.bucket.list | grep -w rulekeep; do sleep 1; ask 's3.bucket.create -name rulekeep'; done
        until ask fs.configure | grep '"fsync": *true'; do
          sleep 1; ask 'fs.configure -locationPrefix=/buckets/rulekeep/ -fsync -apply'
        done
    depends_on: [s3]

networks:
  # Caddy's published ports. On a network without IPv6, Docker shows it every IPv6 client as one address.
  clients:
    enable_ipv6: ${IPV6:-true}
  default:
    ipam:
      config:
        - subnet: 172.31.77.0/24
          ip_range: 172.31.77.128/25

volumes:
  data:
  backup:
  club:
  caddy:
  postgres:
  s3:
