import { readFileSync, writeFileSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { readExampleModule } from '../../client/rules/example-game.js';
import { catalogueServer } from '../server/pages/support.js';
import { eventually } from '../support/cluster.js';
import { PROJECT_ROOT, startProgram } from '../support/command.js';
import { sha256 } from '../support/events.js';
import { describeSlow, findProgram } from '../support/requirements.js';
import { scratchDirectory } from '../support/scratch.js';

const CADDY = findProgram('caddy');

/** Caddy with a shipped file, on a socket of its own, in front of that server. Gives a way to ask it. */
async function caddyBefore(httpUrl: string, name: string) {
  const home = scratchDirectory();
  const [config, socketPath, { host }] = [join(home, 'Caddyfile'), join(home, 'socket'), new URL(httpUrl)];
  const shipped = readFileSync(join(PROJECT_ROOT, 'deploy', name), 'utf8').replace(/node\d:7777/g, host);
  writeFileSync(
    config,
    `{\nadmin off\n}\n${shipped.replace('\trespond', `bind unix/${socketPath}\nrespond`)}`,
  );
  const env = { DOMAIN: 'http://localhost', UPSTREAM: host, XDG_CONFIG_HOME: home, XDG_DATA_HOME: home };
  startProgram(CADDY ?? '', ['run', '--config', config], { env });
  const ask = async (path: string, more: Record<string, string> = {}, method = 'GET') => {
    const headers = { 'Accept-Encoding': 'gzip, br, zstd', ...more };
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request({ socketPath, path, method, headers }, resolve).on('error', reject).end(),
    );
    return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
  };
  await eventually(async () => expect((await ask('/readyz')).status).toBe(200));
  return ask;
}

describeSlow('caddy', CADDY, 'the shipped Caddy settings', () => {
  it.each(['Caddyfile', 'cluster.Caddyfile'])(
    '%s compresses whole answers alone, and hides the metrics',
    async (name) => {
      const server = await catalogueServer();
      await server.publishExample();
      const module = Buffer.from(await readExampleModule());
      const path = `/${sha256(module)}.wasm`;
      const ask = await caddyBefore(server.httpUrl, name);

      const whole = await ask(path);
      expect(gunzipSync(whole.body).equals(module)).toBe(true);
      expect(gunzipSync((await ask('/')).body).toString()).toContain('Noughts and crosses');
      expect((await ask(path, { Range: 'bytes=100-9999' })).body.equals(module.subarray(100, 10_000))).toBe(
        true,
      );
      expect((await ask(path, {}, 'HEAD')).headers['content-length']).toBe(String(module.length));
      expect((await ask(path, { 'If-None-Match': whole.headers.etag ?? '' })).status).toBe(304);
      for (const metrics of ['/metrics', '/metrics?a', '/%6detrics', '/a/../metrics']) {
        expect((await ask(metrics)).status, metrics).toBe(404);
      }
    },
  );
});
