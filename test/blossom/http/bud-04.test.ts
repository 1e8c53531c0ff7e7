import { describe, expect, it } from 'vitest';
import { sha256 } from '../../support/events.js';
import { deadServer, endlessServer, servingServer, statusServer } from '../../support/mock-http.js';
import { testServer } from '../../support/server.js';
import { tokenFor, wasmModule } from '../support.js';

const module = wasmModule();
const digest = sha256(module);

const askToMirror = (server: { httpUrl: string }, url: string) =>
  fetch(`${server.httpUrl}/mirror`, {
    method: 'PUT',
    body: JSON.stringify({ url }),
    headers: { authorization: tokenFor(module) },
  });

describe('PUT /mirror on the assembled server', () => {
  it('opens no connection to a loopback address, however it is written', async () => {
    const [server, origin] = [await testServer(), await servingServer(module)];
    let connections = 0;
    origin.server.on('connection', () => connections++);
    for (const host of ['127.0.0.1', 'localhost', '2130706433', '0x7f.1', '[::ffff:127.0.0.1]']) {
      const response = await askToMirror(server, `http://${host}:${origin.port}/${digest}`);
      expect([response.status, response.headers.get('x-reason')]).toEqual([
        403,
        expect.stringContaining('not a public address'),
      ]);
    }
    expect(connections).toBe(0);
  });

  it('copies from another server, through a redirect, once the operator allows private addresses', async () => {
    const [server, origin] = [await testServer({ allowPrivate: true }), await testServer()];
    await origin.backend.stores.blobs.put(module);
    const redirect = await statusServer(302, { location: `${origin.httpUrl}/${digest}.wasm` });
    const response = await askToMirror(server, redirect.url);
    expect([response.status, await response.json()]).toMatchObject([
      201,
      { sha256: digest, type: 'application/wasm' },
    ]);
    await origin.close();
    expect(Buffer.from(await (await fetch(`${server.httpUrl}/${digest}`)).arrayBuffer())).toEqual(module);
  });

  it('keeps nothing from a lying, dead, empty, looping or endless origin', async () => {
    const server = await testServer({ allowPrivate: true, limits: { maxBlobBytes: 200_000 } });
    const origins = [
      servingServer('lie'),
      deadServer(),
      statusServer(404),
      statusServer(302, { location: '/' }),
      endlessServer(),
    ];
    const statuses: number[] = [];
    for (const { url } of await Promise.all(origins)) statuses.push((await askToMirror(server, url)).status);
    expect(statuses).toEqual([409, 502, 502, 502, 413]);
    expect((await server.backend.stores.blobs.totals()).blobs).toBe(0);
  });

  it('fetches nothing for a key that may not upload', async () => {
    const [server, origin] = [
      await testServer({ allowPrivate: true, publishers: [] }),
      await servingServer(module),
    ];
    expect((await askToMirror(server, origin.url)).status).toBe(403);
    expect(origin.requests).toEqual([]);
  });
});
