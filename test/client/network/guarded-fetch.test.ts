import { once } from 'node:events';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { guardedLookup, reachOf } from '../../../client/network/address-guard.js';
import { fetchBytes, guardedFetch } from '../../../client/network/guarded-fetch.js';
import {
  deadServer,
  endlessServer,
  mockHttp,
  servingServer,
  silentServer,
  statusServer,
} from '../../support/mock-http.js';

const resolve = async () => ['127.0.0.1'];
const text = async (...args: Parameters<typeof fetchBytes>) =>
  Buffer.from(await fetchBytes(...args)).toString();
const forbidden = { kind: 'usage', message: expect.stringContaining('is not a public address') };
const unavailable = (message: string) => ({ kind: 'unavailable', message: expect.stringContaining(message) });

// These open no socket.
describe('the reach of an address', () => {
  it.each([
    ['loopback', '127.0.0.1 127.8.8.8 ::1 ::ffff:127.0.0.1 ::ffff:7f00:1'],
    ['private', '10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.9 100.64.0.1 0.0.0.0 224.0.0.1 255.255.255.255'],
    [
      'private',
      '198.18.0.1 240.0.0.1 :: fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::a00:1',
    ],
    ['private', '64:ff9b::a00:1 64:ff9b::7f00:1 2002:a00:1:: 2001::1 2001:db8::1 nonsense'],
    ['public', '172.32.0.1 11.0.0.1 2a00::1 ::ffff:11.0.0.1 64:ff9b::b00:1'],
  ])('is %s for %s', (reach, addresses) => {
    for (const address of addresses.split(' ')) expect([address, reachOf(address)]).toEqual([address, reach]);
  });

  const lookUp = (addresses: string[], named: string[] = []) =>
    new Promise((done) => {
      const lookup = guardedLookup(new URL('http://blobs.test'), { named, resolve: async () => addresses });
      lookup('blobs.test', { all: true }, (error, found) => done(error ?? found));
    });

  it('keeps only the public addresses of a name', async () => {
    expect(await lookUp(['10.0.0.1', '11.0.0.1', '::1'])).toEqual([{ address: '11.0.0.1', family: 4 }]);
  });

  it('opens no private network because a loopback server was named', async () => {
    expect(await lookUp(['10.0.0.1'], ['ws://localhost:7777'])).toMatchObject(forbidden);
  });
});

describe('a guarded fetch', () => {
  it.each(['127.0.0.1', '127.1', '2130706433', '0x7f.0.0.1', '[::ffff:127.0.0.1]', 'blobs.test'])(
    'does not connect to loopback written as %s',
    async (host) => {
      const origin = await servingServer('secret');
      let connections = 0;
      origin.server.on('connection', () => connections++);
      await expect(text(`http://${host}:${origin.port}/`, { resolve })).rejects.toMatchObject(forbidden);
      expect(connections).toBe(0);
    },
  );

  it('goes where the user has allowed', async () => {
    const { port } = await servingServer('ok');
    const url = `http://blobs.test:${port}/`;
    expect(await text(url, { resolve, allowPrivate: true })).toBe('ok');
    expect(await text(url, { resolve, named: [`ws://blobs.test:${port}/relay`] })).toBe('ok');
    expect(await text(`http://127.0.0.1:${port}`, { named: ['ws://localhost:7777'] })).toBe('ok');
    await expect(text(url, { resolve, named: [`ws://blobs.test:${port + 1}`] })).rejects.toMatchObject(
      forbidden,
    );
  });

  it.each(['127.0.0.1', 'other.test'])('checks again after a redirect to %s', async (host) => {
    const target = await servingServer('secret');
    const origin = await statusServer(302, { location: `http://${host}:${target.port}/` });
    const url = `http://blobs.test:${origin.port}`;
    await expect(text(url, { resolve, named: [url] })).rejects.toMatchObject(forbidden);
    expect([origin.requests, target.requests]).toEqual([['GET /'], []]);
    expect(await text(url, { resolve, allowPrivate: true })).toBe('secret');
  });

  it('takes only http and https, without a password', async () => {
    const { port, url, requests } = await statusServer(307, { location: 'data:,x' });
    for (const address of ['data:,x', `ws://127.0.0.1:${port}`, 'x', `http://a:b@127.0.0.1:${port}`, url]) {
      await expect(text(address, { allowPrivate: true })).rejects.toMatchObject({ kind: 'usage' });
    }
    expect(requests).toHaveLength(1);
  });

  const trickle = () =>
    mockHttp((_, response) => {
      const timer = setInterval(() => response.write('x'), 10);
      response.on('close', () => clearInterval(timer));
    });
  const cutShort = () =>
    mockHttp((_, response) =>
      response.writeHead(200, { 'content-length': 9 }).write('x', () => response.destroy()),
    );

  it.each([
    ['is dead', deadServer, {}, ''],
    ['cuts its answer short', cutShort, {}, ''],
    ['refuses', () => statusServer(403, { 'x-reason': 'not you' }), {}, 'HTTP 403: not you'],
    ['redirects for ever', () => statusServer(301, { location: '/again' }), {}, 'more than 5 redirects'],
    ['announces too much', () => servingServer('12345'), { maxBytes: 4 }, 'over 4 bytes'],
    ['never ends', endlessServer, { maxBytes: 1024 * 1024 }, 'over 1 MiB'],
    ['says nothing', silentServer, { idleTimeoutMs: 100 }, 'silent for 0.1 s'],
    ['stalls', () => mockHttp((_, response) => response.write('x')), { idleTimeoutMs: 100 }, 'silent for'],
    ['trickles', trickle, { totalTimeoutMs: 200 }, 'not finished within 0.2 s'],
  ])('gives up on an origin that %s', async (_, start, options, message) => {
    const { url } = await start();
    await expect(text(url, { named: [url], ...options })).rejects.toMatchObject(unavailable(message));
  });

  it('gives up on a resolver that never answers', async () => {
    const options = { resolve: () => new Promise<string[]>(() => {}), totalTimeoutMs: 100 };
    await expect(text('http://blobs.test', options)).rejects.toMatchObject(unavailable('not finished'));
  });

  it('closes the connection when the reader leaves', async () => {
    const { url, server } = await endlessServer();
    const closed = once(server, 'request').then(([, response]) => once(response, 'close'));
    for await (const chunk of guardedFetch(url, { named: [url] })) {
      expect(chunk.length).toBeGreaterThan(0);
      break;
    }
    await closed;
  });

  it("throws an abort's own reason", async () => {
    const stop = new AbortController();
    const { url } = await mockHttp(() => stop.abort(new Error('enough')));
    await expect(text(url, { named: [url], signal: stop.signal })).rejects.toThrow('enough');
  });

  it('opens no socket after an abort that comes as it starts', async () => {
    const { url, server } = await servingServer('later');
    let connections = 0;
    server.on('connection', () => connections++);
    const stop = new AbortController();
    const aborted = text(url, { named: [url], signal: stop.signal });
    stop.abort(new Error('enough'));
    await expect(aborted).rejects.toThrow('enough');
    expect(await text(url, { named: [url] })).toBe('later');
    expect(connections).toBe(1);
  });
});

describe('an answer that is packed unasked', () => {
  async function packed(encoding, body, options = {}) {
    const { url } = await mockHttp((_, response) => {
      response.writeHead(200, { 'content-encoding': encoding }).write(body);
      response.end();
    });
    return text(url, { named: [url], ...options });
  }

  it.each([
    ['gzip', gzipSync],
    ['X-Gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
  ])('as %s is unpacked, up to the bound', async (encoding, pack) => {
    const body = pack('a'.repeat(100_000));
    expect(await packed(encoding, body, { maxBytes: 100_000 })).toBe('a'.repeat(100_000));
    await expect(packed(encoding, body, { maxBytes: 99_999 })).rejects.toMatchObject(unavailable('is over'));
    for (const damaged of [body.subarray(0, -3), 'not packed at all'])
      await expect(packed(encoding, damaged)).rejects.toMatchObject(unavailable('damaged or cut short'));
    expect(await packed(encoding, body, { method: 'HEAD' })).toBe('');
  });

  it('is bounded also if it unpacks to nothing', async () => {
    const body = Buffer.concat(Array(1000).fill(gzipSync('')));
    await expect(packed('gzip', body, { maxBytes: 1000 })).rejects.toMatchObject(unavailable('is over'));
  });

  it('is taken as it is under a label that names no packing', async () => {
    expect(await packed('utf-8', 'plain')).toBe('plain');
  });
});
