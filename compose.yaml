# docker compose up -d                     rulekeep on 127.0.0.1:7777
# docker compose --profile https up -d     the same, behind Caddy with a certificate for DOMAIN
# Settings go in a file named .env beside this one: see docs/self-hosting.md.

x-rulekeep: &rulekeep
  build: .
  command: [serve]
  user: node
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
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
  RULEKEEP_PORT: '7777'
  RULEKEEP_PUBLIC_URL: ${DOMAIN:+wss://${DOMAIN}}
  # Caddy's fixed address below. No other sender of X-Forwarded-For is believed.
  RULEKEEP_TRUST_PROXY: 172.31.77.2

x-caddy: &caddy
  image: caddy:2
  restart: unless-stopped
  ports: ['80:80', '443:443']
  volumes: ['caddy:/data']
  networks:
    default:
      ipv4_address: 172.31.77.2

services:
  rulekeep:
    <<: *rulekeep
    environment: *environment
    ports: ['127.0.0.1:7777:7777']
    volumes: ['data:/data']

  caddy:
    <<: *caddy
    profiles: [https]
    command: [caddy, reverse-proxy, --from, '${DOMAIN:-localhost}', --to, 'rulekeep:7777']
    depends_on:
      rulekeep:
        condition: service_healthy

networks:
  default:
    ipam:
      config:
        - subnet: 172.31.77.0/24
          ip_range: 172.31.77.128/25

volumes:
  data:
  caddy:
