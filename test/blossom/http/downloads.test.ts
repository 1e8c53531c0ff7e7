import { randomBytes } from 'node:crypto';
import { appendFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sha256 } from '../../support/events.js';
import {
  alice,
  blobPath,
  digestOf,
  flipLastByte,
  MIB,
  outcome,
  PATIENT,
  rawRequest,
  serveBlobs,
  tokenFor,
  wasmModule,
} from '../support.js';

describe.each([
  ['from memory', 64 * MIB],
  ['from disk', 0],
])('a blob served %s', (_name, blobCacheBytes) => {
  async function holding(body: Buffer) {
    const server = await serveBlobs({ limits: { blobCacheBytes } });
    const { sha256: digest } = (await server.store.put(body)).record;
    const get = (headers: Record<string, string> = {}, method = 'GET') =>
      fetch(`${server.url}/${digest}`, { method, headers });
    return { ...server, digest, get };
  }

  it('has the stored type under any extension, and the same headers for HEAD', async () => {
    const module = wasmModule('m', 400_000);
    const { url, digest } = await holding(module);
    for (const name of [
      digest,
      `${digest}.wasm`,
      `${digest}.html`,
      `${digest}.tar.gz?x=1`,
      digest.toUpperCase(),
    ]) {
      for (const method of ['GET', 'HEAD']) {
        const response = await fetch(`${url}/${name}`, { method });
        expect(Object.fromEntries(response.headers)).toMatchObject({
          'content-type': 'application/wasm',
          'content-length': String(module.length),
          'accept-ranges': 'bytes',
          'access-control-allow-origin': '*',
          'cache-control': 'public, max-age=31536000, immutable',
          'x-content-type-options': 'nosniff',
          etag: `"${digest}"`,
        });
        expect(await digestOf(response)).toBe(method === 'GET' ? digest : sha256(''));
      }
    }
  });

  it('may be empty', async () => {
    const { get } = await holding(Buffer.alloc(0));
    for (const response of [await get(), await get({ range: 'bytes=-1' })]) {
      expect([response.status, await response.text()]).toEqual([200, '']);
    }
  });

  it('follows the rules of ranges', async () => {
    const { get } = await holding(Buffer.from('0123456789'));
    const whole = [200, null, '0123456789'];
    const none = [416, 'bytes */10', 'the blob has 10 bytes\n'];
    for (const [range, expected] of Object.entries({
      'bytes=0-0': [206, 'bytes 0-0/10', '0'],
      'BYTES=7-': [206, 'bytes 7-9/10', '789'],
      'bytes=-2': [206, 'bytes 8-9/10', '89'],
      'bytes=-20': [206, 'bytes 0-9/10', '0123456789'],
      [`bytes=8-${'9'.repeat(400)}`]: [206, 'bytes 8-9/10', '89'],
      'bytes=3-4, ,1-2,50-': [206, 'bytes 1-4/10', '1234'],
      'bytes=10-': none,
      'bytes=-0': none,
      [`bytes=${'9'.repeat(400)}-`]: none,
      'bytes=0-1,5-6': whole,
      'bytes=5-2': whole,
      'bytes=-': whole,
      'lines=1-2': whole,
    })) {
      const response = await get({ range });
      expect([response.status, response.headers.get('content-range'), await response.text()], range).toEqual(
        expected,
      );
    }
  });

  it('follows the rules of conditions', async () => {
    const { get, digest } = await holding(Buffer.from('0123456789'));
    const status = async (...request: Parameters<typeof get>) => (await get(...request)).status;
    expect(await status({ 'if-none-match': `"other", W/"${digest}"` })).toBe(304);
    expect(await status({ 'if-none-match': '*' }, 'HEAD')).toBe(304);
    expect(await status({ 'if-none-match': '"other"' })).toBe(200);
    expect(await status({ 'if-match': '"other"' })).toBe(412);
    expect(await status({ 'if-match': `"${digest}"`, 'if-range': `"${digest}"`, range: 'bytes=1-2' })).toBe(
      206,
    );
    expect(await status({ 'if-range': '"other"', range: 'bytes=1-2' })).toBe(200);
    expect(await status({ range: 'bytes=1-2' }, 'HEAD')).toBe(200);
  });

  it('answers any generated range with the bytes that it names', async () => {
    const body = randomBytes(1000);
    const { get } = await holding(body);
    const bound = fc.oneof(
      fc.nat(1200).map(String),
      fc.constantFrom('', '', '1e3', '0x1', ' 1', '00', '9'.repeat(30)),
    );
    const ranges = fc.array(
      fc.tuple(bound, bound).map((ends) => ends.join('-')),
      { maxLength: 3 },
    );
    const seen = new Set();
    const isRight = fc.asyncProperty(fc.oneof(ranges.map(String), fc.string()), async (range) => {
      const response = await get({ range: `bytes=${range}` });
      const received = Buffer.from(await response.arrayBuffer());
      seen.add(response.status);
      if (response.status === 416) return;
      const [, start = 0, end = 999] =
        /^bytes (\d+)-(\d+)\/1000$/.exec(response.headers.get('content-range') ?? '') ?? [];
      expect(received.equals(body.subarray(Number(start), Number(end) + 1))).toBe(true);
    });
    await fc.assert(isRight, { seed: 2, numRuns: 300 });
    expect(seen).toEqual(new Set([200, 206, 416]));
  });

  it.each([
    ['changed', flipLastByte],
    ['grown', (directory: string, digest: string) => appendFileSync(blobPath(directory, digest), 'more')],
    ['gone', (directory: string, digest: string) => rmSync(blobPath(directory, digest))],
  ])('is never completed once its bytes are %s, until an upload heals it', async (_how, harm) => {
    const body = randomBytes(MIB);
    const { get, upload, digest, directory, logs } = await holding(body);
    harm(directory, digest);
    for (const headers of [{}, { range: 'bytes=0-' }]) {
      const result = await get(headers)
        .then(async (response) => (await digestOf(response)) && response.status)
        .catch(() => 'cut short');
      expect([503, 'cut short']).toContain(result);
    }
    expect(logs.join()).toMatch(new RegExp(`error .*damaged.*${digest}`));
    expect((await upload(body)).status).toBe(200);
    expect(await digestOf(await get())).toBe(digest);
  });

  it('is cut off from a reader that does not read', async () => {
    const { store, port, server } = await serveBlobs({
      limits: { blobCacheBytes: blobCacheBytes * 4, blobStallSeconds: 1 },
    });
    const { record } = await store.put(Buffer.alloc(24 * MIB));
    const dropped = new Promise((resolve) =>
      server.once('connection', (socket) => socket.once('close', resolve)),
    );
    const { socket, closed } = rawRequest(port, `GET /${record.sha256}`);
    await dropped;
    socket.resume();
    await closed;
    expect(socket.bytesRead).toBeGreaterThan(0);
    expect(socket.bytesRead).toBeLessThan(record.size);
  });
});

it('keeps a hot blob in memory, and only as much as it may', async () => {
  const { store, url, directory } = await serveBlobs({ limits: { blobCacheBytes: MIB } });
  const digests: string[] = [];
  for (let n = 0; n < 24; n++) {
    const { sha256: digest } = (await store.put(Buffer.alloc(100_000, n))).record;
    digests.push(await digestOf(await fetch(`${url}/${digest}`)));
    rmSync(blobPath(directory, digest));
  }
  const statuses = [];
  for (const digest of digests) statuses.push((await fetch(`${url}/${digest}`, { method: 'HEAD' })).status);
  expect(statuses).toEqual([...Array(14).fill(503), ...Array(10).fill(200)]);
});

it('stops reading for requests that were queued on a connection that ended', async () => {
  const { store, port } = await serveBlobs({ limits: { blobCacheBytes: 0 } });
  const { record } = await store.put(Buffer.alloc(24 * MIB));
  let reading = 0;
  const read = store.read.bind(store);
  store.read = async function* (digest) {
    reading++;
    try {
      yield* read(digest);
    } finally {
      reading--;
    }
  };
  const { socket } = rawRequest(port, `GET /${record.sha256}`);
  socket.write(`GET /${record.sha256} HTTP/1.1\r\nHost: a\r\n\r\n`.repeat(4));
  await expect.poll(() => reading, PATIENT).toBe(5);
  socket.destroy();
  await expect.poll(() => reading, PATIENT).toBe(0);
});

it('refuses with a reason and CORS on every path', async () => {
  const { url, upload } = await serveBlobs();
  await upload('kept');
  for (const [method, path, expected] of [
    ['GET', sha256('absent'), /^404 .*not hold/],
    ['HEAD', `${sha256('absent')}.wasm`, /^404/],
    ['GET', sha256('kept').slice(1), /^400 .*64 hex/],
    ['GET', 'g'.repeat(64), /^400/],
    ['GET', 'favicon.ico', /^404/],
    ['GET', '%ff%00/..%2f', /^404/],
    ['PUT', 'mirror', /^404/],
    ['POST', 'upload', /^405/],
    ['PUT', sha256('kept'), /^405/],
    ['DELETE', sha256('kept'), /^403 .*append-only/],
    ['GET', 'list/npub1', /^400/],
    ['GET', `list/${alice.pubkey}?limit=-1`, /^400 limit/],
    ['GET', `list/${alice.pubkey}?cursor=${sha256('absent')}`, /^400 the cursor/],
  ] as const) {
    const response = await fetch(`${url}/${path}`, { method, headers: { authorization: tokenFor('kept') } });
    expect(outcome(response), `${method} ${path}`).toMatch(expected);
    expect(response.headers.get('access-control-allow-origin')).toBe('*');
    expect(response.headers.get('access-control-expose-headers')).toMatch(/X-Reason, Content-Range/);
    expect(response.headers.get('cache-control')).toBe('no-store');
  }
  expect(await (await fetch(`${url}/${sha256('kept')}`)).text()).toBe('kept');
});

it('allows Authorization in the preflight of any path', async () => {
  const { url } = await serveBlobs();
  for (const path of ['upload', sha256('a')]) {
    expect(Object.fromEntries((await fetch(`${url}/${path}`, { method: 'OPTIONS' })).headers)).toMatchObject({
      'access-control-allow-origin': '*',
      'access-control-allow-headers': 'Authorization, *',
      'access-control-allow-methods': 'GET, HEAD, PUT, DELETE',
    });
  }
});

it('withholds a blob at once, also a cached one, and gives it back', async () => {
  const hidden = new Set<string>();
  const { url, upload, store } = await serveBlobs({ isWithheld: (digest) => hidden.has(digest) });
  for (const [uploaded, name] of ['old', 'middle', 'new'].entries()) {
    await store.put(Buffer.from(name), { uploaded, uploaders: [alice.pubkey] });
  }
  const status = async () => (await fetch(`${url}/${sha256('new')}`)).status;
  expect(await status()).toBe(200);
  hidden.add(sha256('new'));
  expect([await status(), (await upload('new')).status]).toEqual([451, 451]);
  const page = await (await fetch(`${url}/list/${alice.pubkey}?limit=2`)).json();
  expect(page).toMatchObject([{ sha256: sha256('middle') }, { sha256: sha256('old') }]);
  hidden.clear();
  expect(await status()).toBe(200);
});

it('says 503 while the volume or the index is away, without naming a path', async () => {
  const { url, upload, store, directory } = await serveBlobs();
  const away = '503 the blob store is unavailable; try again shortly';
  await upload('kept');
  renameSync(join(directory, 'sha256'), join(directory, 'unmounted'));
  expect([outcome(await fetch(`${url}/${sha256('kept')}`)), outcome(await upload('new'))]).toEqual([
    away,
    away,
  ]);
  await expect(store.ping()).rejects.toMatchObject({ problem: 'away' });
  renameSync(join(directory, 'unmounted'), join(directory, 'sha256'));
  await store.ping();
  expect((await upload('new')).status).toBe(201);
  await store.close();
  for (const path of [sha256('absent'), `list/${alice.pubkey}`])
    expect(outcome(await fetch(`${url}/${path}`))).toBe(away);
});
