import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { Refusal } from '../../../shared/nostr/refusal.js';
import { sha256 } from '../../support/events.js';
import {
  alice,
  bob,
  collect,
  digestOf,
  MIB,
  outcome,
  PATIENT,
  rawRequest,
  serveBlobs,
  stagedFiles,
  tokenFor,
  wasmModule,
} from '../support.js';

it('answers 201, then 200, with a JSON descriptor built from the public URL', async () => {
  let nowMs = Date.now();
  const { upload, url } = await serveBlobs({ publicUrl: () => 'https://blobs.example', clock: () => nowMs });
  const module = wasmModule();
  const digest = sha256(module);
  const descriptor = {
    url: `https://blobs.example/${digest}.wasm`,
    sha256: digest,
    size: module.length,
    type: 'application/wasm',
    uploaded: Math.floor(nowMs / 1000),
  };
  for (const [author, status] of [
    [alice, 201],
    [bob, 200],
  ] as const) {
    const response = await upload(module, {
      authorization: tokenFor(module, author),
      'content-type': 'text/html',
    });
    expect([response.status, response.headers.get('content-type'), await response.json()]).toEqual([
      status,
      'application/json',
      descriptor,
    ]);
    expect(await (await fetch(`${url}/list/${author.pubkey}`)).json()).toEqual([descriptor]);
    nowMs += 5000;
  }
});

it('takes the type from the bytes, and never one that a browser runs', async () => {
  const { upload, url } = await serveBlobs();
  const text = 'text/plain; charset=utf-8';
  for (const [body, type] of [
    [Buffer.from('GIF89a\x01\x00\x01\x00\x00\x00\x00;', 'latin1'), 'image/gif'],
    [gzipSync('a'), 'application/gzip'],
    ['%PDF-1.7\n', 'application/pdf'],
    [`BM${'将'.repeat(3000)}`, text],
    ['<!doctype html><script>alert(1)</script>', text],
    ['<?xml version="1.0"?><svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>', text],
    [Buffer.from('\ufeff<?xml version="1.0"?><svg/>', 'utf16le'), text],
    [Buffer.from('\ufeffThe rules, as Notepad saves them', 'utf16le'), text],
    [wasmModule().subarray(0, 30), 'application/octet-stream'],
    ['', 'application/octet-stream'],
  ] as const) {
    expect((await upload(body, { 'content-type': 'image/svg+xml' })).status).toBe(201);
    const { headers } = await fetch(`${url}/${sha256(body)}.html`);
    expect(headers.get('content-type')).toBe(type);
    expect(headers.get('content-security-policy')).toMatch(/default-src 'none'.*sandbox$/);
  }
});

it('refuses garbage declared as a module, also when it is known', async () => {
  const { upload } = await serveBlobs();
  await upload('known');
  for (const body of ['known', 'garbage', wasmModule().subarray(0, 30)]) {
    expect(outcome(await upload(body, { 'content-type': 'Application/WASM; a=b' }))).toMatch(
      /^415 .*not a valid module/,
    );
  }
});

it('keeps nothing of bytes that are not the announced or the signed ones', async () => {
  const { upload, store, directory } = await serveBlobs();
  const authorization = tokenFor('meant');
  expect(outcome(await upload('sent', { authorization, 'x-sha-256': sha256('meant') }))).toMatch(
    /^409 the bytes hash to/,
  );
  expect(outcome(await upload('sent', { authorization }))).toMatch(/^401 .*no x tag/);
  expect(outcome(await upload('sent', { authorization, 'x-sha-256': sha256('sent') }))).toMatch(
    /^401 .*no x tag/,
  );
  expect(outcome(await upload('sent', { 'x-sha-256': 'short' }))).toMatch(/^400/);
  expect([await collect(store.records()), await collect(store.unrecorded()), stagedFiles(directory)]).toEqual(
    [[], [], []],
  );
});

it('applies the rules of PUT to HEAD', async () => {
  const { url, upload } = await serveBlobs({
    limits: { maxBlobBytes: 100, blobQuotaBytes: 50 },
    mayUpload: (pubkey) =>
      pubkey === alice.pubkey ? undefined : new Refusal('restricted', 'ask Zoë\r\nX: y'),
  });
  const head = async (headers: Record<string, string>) =>
    outcome(await fetch(`${url}/upload`, { method: 'HEAD', headers }));
  const asked = { authorization: tokenFor('a'), 'x-sha-256': sha256('a'), 'x-content-length': '1' };
  expect(await head(asked)).toBe('200');
  expect(await head({ 'x-sha-256': sha256('a'), 'x-content-length': '1' })).toMatch(/^401/);
  expect(await head({ ...asked, 'x-sha-256': sha256('b') })).toMatch(/^401/);
  expect(await head({ ...asked, authorization: tokenFor('a', bob) })).toBe('403 ask Zo???X: y');
  expect(outcome(await upload('a', { authorization: tokenFor('a', bob) }))).toBe('403 ask Zo???X: y');
  expect(await head({ authorization: asked.authorization })).toMatch(/^411/);
  expect(await head({ ...asked, 'x-content-length': '-1' })).toMatch(/^400/);
  expect(await head({ ...asked, 'x-content-length': '101' })).toMatch(/^413 .*100 bytes/);
  expect(await head({ ...asked, 'x-content-length': '51' })).toMatch(/^507 .*quota of 50 bytes/);
});

it('takes a blob of exactly the limit, and known blobs when it is full', async () => {
  const { upload } = await serveBlobs({ limits: { maxBlobBytes: 5, blobQuotaBytes: 7, maxBlobs: 2 } });
  const outcomes = [];
  for (const body of ['123456', '12345', 'abc', 'a', 'b', '12345'])
    outcomes.push(outcome(await upload(body)));
  expect(outcomes).toEqual([
    '413 the blob is larger than the limit of 5 bytes',
    '201',
    "507 the blob does not fit in the store's quota of 7 bytes",
    '201',
    "507 the blob does not fit in the store's quota of 2 blobs",
    '200',
  ]);
});

it('takes a chunked body whole, and stops one that passes the limit', async () => {
  const { url, directory } = await serveBlobs({ limits: { maxBlobBytes: 3 * MIB } });
  const send = (body: Buffer) =>
    fetch(`${url}/upload`, {
      method: 'PUT',
      body: new Blob([body]).stream(),
      duplex: 'half',
      headers: { authorization: tokenFor(body) },
    });
  const body = randomBytes(3 * MIB);
  expect((await send(body)).status).toBe(201);
  expect(await digestOf(await fetch(`${url}/${sha256(body)}`))).toBe(sha256(body));
  expect((await send(Buffer.alloc(16 * MIB))).status).toBe(413);
  expect(stagedFiles(directory)).toEqual([]);
});

it('gets a refusal to a client that is still sending', async () => {
  const { port, upload } = await serveBlobs({ limits: { maxBlobBytes: MIB } });
  const body = Buffer.alloc(16 * MIB);
  expect(outcome(await upload(body))).toMatch(/^413/);
  await rawRequest(port, 'PUT /upload', { 'content-length': body.length }).waitFor(
    /^HTTP\/1.1 401.*24242 event\n$/s,
  );
  const readsLast = rawRequest(port, 'PUT /upload', { 'content-length': body.length });
  expect(await new Promise((resolve) => readsLast.socket.write(body, resolve))).toBeFalsy();
  await readsLast.waitFor(/^HTTP\/1.1 401/);
});

it('asks for the body only after the checks, if the client waits to be asked', async () => {
  const { port } = await serveBlobs();
  const headers = { expect: '100-continue', 'content-length': 4 };
  const refused = rawRequest(port, 'PUT /upload', headers);
  expect(await refused.waitFor(/event\n$/)).toMatch(/^HTTP\/1.1 401/);
  const allowed = rawRequest(port, 'PUT /upload', { ...headers, authorization: tokenFor('body') });
  await allowed.waitFor(/^HTTP\/1.1 100 Continue\r\n\r\n$/);
  allowed.socket.write('body');
  await allowed.waitFor(/\r\n\r\nHTTP\/1.1 201/);
});

it('bounds uploads in progress, and frees the place and the file of an aborted one', async () => {
  const { port, upload, directory, store, logs } = await serveBlobs({ limits: { maxUploads: 1 } });
  const { socket } = rawRequest(port, 'PUT /upload', {
    authorization: tokenFor('half'),
    'content-length': 8,
  });
  socket.write('half');
  await expect.poll(() => stagedFiles(directory), PATIENT).toHaveLength(1);
  const busy = await upload('next');
  expect([busy.status, busy.headers.get('retry-after')]).toEqual([429, '5']);
  socket.destroy();
  await expect.poll(async () => (await upload('next')).status, PATIENT).toBe(201);
  expect([stagedFiles(directory), await store.audit(sha256('half'))]).toEqual([[], 'absent']);
  expect(logs.join()).not.toMatch(/error/);
});

it.each([
  ['stalls', 60_000],
  ['drips', 20],
])('cuts off an upload that %s', async (_how, everyMs) => {
  const { port, directory } = await serveBlobs({ limits: { blobStallSeconds: 0.2 } });
  const { socket, waitFor, closed } = rawRequest(port, 'PUT /upload', {
    authorization: tokenFor('a'),
    'content-length': MIB,
  });
  const drip = setInterval(() => socket.write('a'), everyMs);
  await waitFor(/^HTTP\/1.1 408.*no progress/s).finally(() => clearInterval(drip));
  expect(stagedFiles(directory)).toEqual([]);
  socket.resume();
  await closed;
});
