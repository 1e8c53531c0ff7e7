import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import type { Fault } from '../../../dev/faults/shapes.js';
import { account, sha256, sign } from '../../support/events.js';
import { download, join, PATIENT, testDev, upload } from '../support.js';

const note = (kind = 1) => sign(account(), { kind });

describe('faults of the relay', () => {
  it('delay answers and keep their order', async () => {
    const dev = await testDev();
    dev.faults.add({ type: 'delay', ms: 200, times: 1 });
    const client = await join(dev);
    const start = performance.now();
    client.send('REQ', 'slow', { kinds: [3417] });
    const verbs = [(await client.take())[0], (await client.take())[0]];
    expect(performance.now() - start).toBeGreaterThanOrEqual(200);
    expect([verbs, dev.faults.list()]).toEqual([['EVENT', 'EOSE'], []]);
  });

  it('delay an event on its way in, so that it can arrive late, and later frames wait behind it', async () => {
    const dev = await testDev({ limits: { maxPastSeconds: 0 } });
    const client = await join(dev);
    dev.faults.add({ type: 'delay', on: 'publish', ms: 1000, filter: { kinds: [3423] } });
    const [ply, behind] = [await dev.sign({ kind: 3423 }), note()];
    client.send('EVENT', ply);
    client.send('EVENT', behind);
    expect(await client.take()).toEqual(['OK', ply.id, false, expect.stringContaining('is in the past')]);
    expect(await client.take()).toEqual(['OK', behind.id, true, '']);
  });

  it.each([
    ['publish', 0],
    ['answer', 1],
  ] as const)('drop the connection on %s, with %i events stored and no OK', async (on, stored) => {
    const dev = await testDev();
    dev.faults.add({ type: 'drop', on, times: 1 });
    const client = await join(dev);
    client.send('EVENT', note());
    expect([await client.closed, client.frames]).toEqual([1006, []]);
    expect(await (await join(dev)).count({ kinds: [1] })).toBe(stored);
  });

  it('cut every connection on request', async () => {
    const dev = await testDev();
    const clients = [await join(dev), await join(dev)];
    dev.disconnect();
    expect(await Promise.all(clients.map(({ closed }) => closed))).toEqual([1006, 1006]);
  });

  it('withhold the OK of a matching event, which is stored and delivered all the same', async () => {
    const dev = await testDev();
    const client = await join(dev);
    dev.faults.add({ type: 'withhold-ok', filter: { kinds: [7] }, times: 1 });
    await client.subscribe('live', { kinds: [7] });
    const [before, silent, after] = [note(), note(7), note()];
    for (const event of [before, silent, after]) client.send('EVENT', event);
    await Promise.all([client.okFor(before.id), client.okFor(after.id)]);
    expect([await client.nextEvent('live'), client.frames]).toEqual([silent, []]);
    expect((await client.publish(silent)).message).toMatch(/^duplicate:/);
  });

  it('refuse events and queries in the given words, until removed', async () => {
    const dev = await testDev();
    const client = await join(dev);
    const id = dev.faults.add({ type: 'refuse', reason: 'rate-limited: slow down' });
    dev.faults.add({ type: 'refuse', on: 'query', reason: 'restricted: "no"', times: 1 });
    const event = note();
    for (let round = 0; round < 3; round++) {
      expect(await client.publish(event)).toEqual({ ok: false, message: 'rate-limited: slow down' });
    }
    expect((await client.subscribe('q', {})).end).toEqual(['CLOSED', 'q', 'restricted: "no"']);
    expect(await client.query({ kinds: [1] })).toEqual([]);
    dev.faults.remove(id);
    expect(await client.publish(event)).toEqual({ ok: true, message: '' });
  });

  it('drop a client that piles up too much behind a delay', async () => {
    const dev = await testDev();
    const client = await join(dev);
    dev.faults.add({ type: 'delay', on: 'query', ms: 600_000 });
    for (let index = 0; index < 140; index++) client.send('REQ', 'q', { search: 'x'.repeat(500_000) });
    expect(await client.closed).toBe(1006);
  });
});

describe('faults of the blob store', () => {
  it.each([1, 2, 300_000])(
    'serve a blob of %i bytes missing, corrupt, cut short, then whole',
    async (size) => {
      const dev = await testDev();
      const bytes = randomBytes(size);
      const digest = sha256(bytes);
      await upload(dev, bytes);
      for (const type of ['blob-missing', 'blob-corrupt', 'blob-cut-short'] as const) {
        dev.faults.add({ type, sha256: digest, times: 1 });
      }
      const other = await download(dev, dev.example.digest);
      expect(sha256(Buffer.from(await other.arrayBuffer()))).toBe(dev.example.digest);

      expect((await download(dev, digest)).status).toBe(404);
      expect((await download(dev, digest, { method: 'HEAD' })).status).toBe(200);
      const corrupt = await download(dev, digest);
      const got = Buffer.from(await corrupt.arrayBuffer());
      expect([corrupt.status, got.length, got.filter((byte, index) => byte !== bytes[index]).length]).toEqual(
        [200, size, 1],
      );
      expect(Object.fromEntries(corrupt.headers)).toMatchObject({
        'cache-control': 'no-store',
        'access-control-allow-origin': '*',
      });
      const short = await download(dev, digest);
      expect([short.status, short.headers.get('content-length')]).toEqual([200, String(size)]);
      await expect(short.arrayBuffer()).rejects.toThrow('terminated');
      expect(sha256(Buffer.from(await (await download(dev, digest)).arrayBuffer()))).toBe(digest);
    },
  );

  it('delay, drop and refuse transfers', async () => {
    const dev = await testDev();
    dev.faults.add({ type: 'delay', on: 'download', ms: 100, times: 1 });
    dev.faults.add({ type: 'drop', on: 'download', times: 1 });
    const start = performance.now();
    await expect(download(dev, dev.example.digest)).rejects.toThrow('fetch failed');
    expect(performance.now() - start).toBeGreaterThanOrEqual(95);
    dev.faults.add({ type: 'refuse', on: 'upload', reason: 'full\r\nX: é', status: 507, times: 1 });
    const refused = await upload(dev, 'text');
    expect([refused.status, refused.headers.get('x-reason')]).toEqual([507, 'full??X: ?']);
    expect((await upload(dev, 'text')).status).toBe(201);
  });

  it('hold up neither a reset nor a close', async () => {
    const dev = await testDev();
    for (const end of [dev.reset, dev.close]) {
      dev.faults.add({ type: 'delay', on: 'download', ms: 600_000, times: 1 });
      const outcome = download(dev, dev.example.digest).catch(() => 'cut');
      await expect.poll(() => dev.faults.list(), PATIENT).toEqual([]);
      await end();
      expect(await outcome).toBe('cut');
    }
  });
});

it('names what is wrong with a fault', async () => {
  const { faults } = await testDev();
  const cases: [unknown, string][] = [
    [null, 'type is one of delay, drop'],
    [{ type: 'constructor' }, 'type is one of'],
    [{ type: 'delay' }, '"ms" of a delay fault is a whole number'],
    [{ type: 'delay', ms: 5, kind: 1 }, 'takes ms, on, filter, times, and no "kind"'],
    [{ type: 'drop', times: 0 }, 'a whole number from 1'],
    [{ type: 'drop', on: 'EVENT' }, 'is one of publish, query'],
    [{ type: 'drop', filter: { kind: 1 } }, 'is no filter'],
    [{ type: 'drop', on: 'query', filter: {} }, 'a filter picks events'],
    [{ type: 'refuse' }, '"reason" of a refuse fault'],
    [{ type: 'refuse', reason: '', on: 'answer' }, 'cannot be refused'],
    [{ type: 'refuse', reason: '', status: 500 }, 'a status goes only with'],
    [{ type: 'blob-corrupt', sha256: 'abc' }, '64 lowercase hex'],
  ];
  for (const [fault, message] of cases) expect(() => faults.add(fault as Fault)).toThrow(message);
  expect(faults.list()).toEqual([]);
});
