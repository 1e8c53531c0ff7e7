FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts && chmod +x dist/cli/main.js

FROM node:22-bookworm-slim
# Without the native library, signatures are checked in WebAssembly and events are stored at about half the rate.
RUN apt-get update \
  && apt-get install -y --no-install-recommends libsecp256k1-1 restic ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node /data /backup \
  && ln -s /app/dist/cli/main.js /usr/local/bin/rulekeep
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
USER node
WORKDIR /data
ENV NODE_ENV=production RULEKEEP_DATA=/data RULEKEEP_HOST=0.0.0.0 RULEKEEP_PORT=7777
VOLUME /data
EXPOSE 7777
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:' + process.env.RULEKEEP_PORT + '/readyz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["node", "/app/dist/cli/main.js"]
CMD ["serve"]
