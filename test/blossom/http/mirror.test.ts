import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { guardedFetch } from '../../../client/network/guarded-fetch.js';
import { sha256 } from '../../support/events.js';
import {
  alice,
  bob,
  fetchFromLoopback,
  flipLastByte,
  MIB,
  outcome,
  PATIENT,
  serveBlobs,
  stagedFiles,
  tokenFor,
  wasmModule,
} from '../support.js';

const module = wasmModule();

async function serveOrigin() {
  const requests = { seen: 0, open: 0 };
  const server = createServer(({ url = '' }, response) => {
    requests.seen++;
    requests.open++;
    response.once('close', () => requests.open--);
    const pour = () => response.write(Buffer.alloc(MIB), (error) => error || setImmediate(pour));
    if (url.startsWith('/good')) response.setHeader('content-type', 'text/html').end(module);
    else if (url === '/lying') response.end('other bytes');
    else if (url === '/endless') pour();
    else if (url === '/broken')
      response.writeHead(200, { 'content-length': 99 }).write('half', () => response.destroy());
    else if (url !== '/silent') response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

const send = (server: string, body: string, author = alice) =>
  fetch(`${server}/mirror`, { method: 'PUT', body, headers: { authorization: tokenFor(module, author) } });
const mirror = (server: string, url: string, author = alice) => send(server, JSON.stringify({ url }), author);

it('fetches a blob once, and again only to heal it', async () => {
  const origin = await serveOrigin();
  const { url, store, directory } = await serveBlobs({ fetchUrl: fetchFromLoopback });
  const source = `${origin.url}/good/${sha256(module)}.wasm`;
  const first = await mirror(url, source);
  expect([first.status, await first.json()]).toMatchObject([
    201,
    { sha256: sha256(module), type: 'application/wasm' },
  ]);
  expect([(await mirror(url, source, bob)).status, origin.requests.seen]).toEqual([200, 1]);
  expect(await store.uploadersOf(sha256(module))).toHaveLength(2);
  flipLastByte(directory, sha256(module));
  expect([(await mirror(url, source)).status, origin.requests.seen]).toEqual([200, 2]);
  expect(await store.audit(sha256(module))).toBe('whole');
});

it('never fetches one of its own URLs', async () => {
  const { url, upload } = await serveBlobs({ fetchUrl: () => expect.unreachable() });
  expect(outcome(await mirror(url, `${url}/${sha256(module)}`))).toMatch(/^502 the url is on this server/);
  const descriptor = await (await upload(module)).json();
  expect(await (await mirror(url, descriptor.url)).json()).toEqual(descriptor);
});

it.each([
  ['lying', 409],
  ['endless', 413],
  ['absent', 502],
  ['broken', 502],
  ['silent', 502],
])('keeps nothing from an origin that is %s, and lets go of it', async (path, status) => {
  const origin = await serveOrigin();
  const limits = { maxBlobBytes: 2 * MIB, blobStallSeconds: path === 'silent' ? 0.3 : 30 };
  const { url, store, directory } = await serveBlobs({ fetchUrl: fetchFromLoopback, limits });
  expect((await mirror(url, `${origin.url}/${path}`)).status).toBe(status);
  expect([(await store.totals()).blobs, stagedFiles(directory)]).toEqual([0, []]);
  await expect.poll(() => origin.requests.open, PATIENT).toBe(0);
});

it('answers 403 for an address that the guard does not allow', async () => {
  const origin = await serveOrigin();
  const { url } = await serveBlobs({ fetchUrl: async (source, limits) => guardedFetch(source, limits) });
  expect([(await mirror(url, `${origin.url}/good`)).status, origin.requests.seen]).toEqual([403, 0]);
});

it('refuses a malformed request', async () => {
  const { url } = await serveBlobs({ fetchUrl: () => expect.unreachable() });
  for (const body of ['', '{', 'null', '{"url":1}', '{"url":"http://"}', '{"url":"data:,a"}']) {
    expect(outcome(await send(url, body))).toMatch(/^400 the body/);
  }
  expect((await send(url, ' '.repeat(MIB))).status).toBe(413);
});
