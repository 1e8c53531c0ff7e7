// Starts the house, and serves the page on which to play against it.
// npx tsx examples/arena/main.ts [--port N] [--relay URL]
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';
import { connect } from 'rulekeep/client';
import { openBackend, run } from '../support/backend.js';

import { startHouse } from './house.js';

const pathOf = (name: string): string => fileURLToPath(new URL(`page/${name}`, import.meta.url));

async function servePage(port: number, relayUrl: string, house: string): Promise<number> {
  const script = await build({ entryPoints: [pathOf('page.ts')], bundle: true, format: 'esm', write: false });
  const files = new Map([
    ['/', ['text/html', await readFile(pathOf('index.html'), 'utf8')]],
    ['/style.css', ['text/css', await readFile(pathOf('style.css'), 'utf8')]],
    ['/board.css', ['text/css', await readFile(pathOf('board.css'), 'utf8')]],
    ['/page.js', ['text/javascript', script.outputFiles[0]?.text]],
    ['/config.json', ['application/json', JSON.stringify({ relayUrl, house })]],
  ]);
  // The client reads the relay's limits and clock over HTTP.
  const { origin } = new URL(relayUrl);
  const policy = `default-src 'self'; img-src data:; connect-src 'self' ${origin} ${origin.replace(/^ws/, 'http')}`;
  const server = createServer((request, response) => {
    const file = files.get(request.url?.split('?')[0] ?? '');
    const [type, body] = file ?? ['text/plain', 'Not found'];
    const headers = { 'content-type': `${type}; charset=utf-8`, 'content-security-policy': policy };
    response.writeHead(file ? 200 : 404, { ...headers, 'cache-control': 'no-store' }).end(body);
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

await run(async () => {
  const { values } = parseArgs({
    options: { relay: { type: 'string' }, port: { type: 'string', default: '0' } },
  });
  const backend = await openBackend(values.relay);
  try {
    const house = await startHouse(await connect({ relay: backend.relayUrl }));
    const port = await servePage(Number(values.port), backend.relayUrl, house);
    const stopped = new Promise((stop) => process.once('SIGINT', stop).once('SIGTERM', stop));
    console.log(`Relay: ${backend.relayUrl}\nArena: http://127.0.0.1:${port}/`);
    await stopped;
  } finally {
    await backend.close();
  }
  process.exit(0);
});
