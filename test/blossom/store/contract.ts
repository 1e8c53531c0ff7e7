import { randomBytes, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { BlobBytes } from '../../../blossom/store/blob-bytes.js';
import {
  type BlobIndex,
  type BlobRecord,
  MAX_UPLOADERS_PER_BLOB,
} from '../../../blossom/store/blob-index.js';
import type { BlobStoreOptions } from '../../../blossom/store/open.js';
import { sha256 } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { alice, bob, bytesOf, collect, MIB, openStore, stagedFiles, wasmModule } from '../support.js';

/** One empty deployment. Each call of `open…` gives another node's view of it; the suite closes those. */
export interface BlobBackend {
  openBytes(): Promise<BlobBytes>;
  openIndex(): Promise<BlobIndex>;
  /** Changes stored bytes behind the adapter's back; undefined removes them. */
  tamper(sha256: string, bytes: Buffer | undefined): Promise<void>;
}

function staged(bytes: Buffer) {
  const path = join(scratchDirectory(), 'staged');
  writeFileSync(path, bytes);
  return { path, sha256: sha256(bytes), size: bytes.length };
}

async function closedAfterTest<T extends { close(): Promise<void> }>(opening: Promise<T>) {
  const part = await opening;
  onTestFinished(() => part.close());
  return part;
}

const recordOf = (name: string, size = 10, uploaded = 1000): BlobRecord => ({
  sha256: sha256(name),
  size,
  type: 'text/plain',
  uploaded,
});
const hold = (name: string, size: number, lifetimeMs = 60_000) => ({
  id: randomUUID(),
  sha256: sha256(name),
  size,
  lifetimeMs,
});
const QUOTA = { bytes: 100, blobs: Infinity };

function describeBytes(create: () => Promise<BlobBackend>) {
  const open = async () => closedAfterTest((await create()).openBytes());
  const read = async (bytes: BlobBytes, ...what: Parameters<BlobBytes['read']>) => {
    const chunks = await bytes.read(...what);
    return chunks && bytesOf(chunks);
  };

  it.each([0, 1, 3 * MIB + 1])('gives back %i bytes', async (size) => {
    const bytes = await open();
    const data = randomBytes(size);
    expect(await bytes.place(staged(data))).toBe(true);
    expect(await bytes.sizeOf(sha256(data))).toBe(size);
    expect((await read(bytes, sha256(data)))?.equals(data)).toBe(true);
  });

  it('reads ranges with both ends included', async () => {
    const bytes = await open();
    const data = randomBytes(300_000);
    await bytes.place(staged(data));
    for (const [start, end] of [
      [0, 0],
      [5, 200_000],
      [299_999, 299_999],
    ]) {
      expect((await read(bytes, sha256(data), { start, end }))?.equals(data.subarray(start, end + 1))).toBe(
        true,
      );
    }
  });

  it('says undefined for an absent name', async () => {
    const bytes = await open();
    await bytes.ping();
    expect(await bytes.sizeOf(sha256('no'))).toBeUndefined();
    expect(await bytes.read(sha256('no'))).toBeUndefined();
  });

  it('lets one of several racing writers win, and never overwrites', async () => {
    const backend = await create();
    const bytes = await closedAfterTest(backend.openBytes());
    const data = Buffer.from('contested');
    const won = await Promise.all([0, 1, 2, 3].map(() => bytes.place(staged(data))));
    expect(won.filter(Boolean)).toHaveLength(1);
    await backend.tamper(sha256(data), Buffer.from('present'));
    expect(await bytes.place(staged(data))).toBe(false);
    expect(await read(bytes, sha256(data))).toEqual(Buffer.from('present'));
  });

  it('replaces damaged bytes, and does not list what it set aside', async () => {
    const backend = await create();
    const bytes = await closedAfterTest(backend.openBytes());
    const good = Buffer.from('good');
    await bytes.place(staged(good));
    await backend.tamper(sha256(good), Buffer.from('bad'));
    await bytes.place(staged(Buffer.from('other')));
    await bytes.replaceDamaged(staged(good));
    expect(await read(bytes, sha256(good))).toEqual(good);
    expect((await collect(bytes.digests())).sort()).toEqual([sha256(good), sha256('other')].sort());
  });
}

function describeIndex(create: () => Promise<BlobBackend>) {
  const open = async () => closedAfterTest((await create()).openIndex());

  it('keeps the first record, gathers uploaders, and counts a blob once', async () => {
    const index = await open();
    expect(await index.totals()).toEqual({ blobs: 0, bytes: 0 });
    const first = recordOf('a', 5 * 2 ** 30, 2 ** 40);
    expect(await index.record(first, [bob.pubkey, bob.pubkey])).toEqual({ record: first, created: true });
    expect(await index.record({ ...first, uploaded: 1 }, [alice.pubkey, bob.pubkey])).toEqual({
      record: first,
      created: false,
    });
    expect(await index.get(first.sha256)).toEqual(first);
    expect(await index.get(sha256('b'))).toBeUndefined();
    expect(await index.uploadersOf(first.sha256)).toEqual([alice.pubkey, bob.pubkey].sort());
    expect(await index.list(alice.pubkey, { limit: 9 })).toEqual([first]);
    expect(await index.totals()).toEqual({ blobs: 1, bytes: first.size });
  });

  it('bounds the uploaders of a blob', async () => {
    const index = await open();
    await index.record(
      recordOf('a'),
      Array.from({ length: MAX_UPLOADERS_PER_BLOB + 1 }, (_, n) => sha256(String(n))),
    );
    await index.record(recordOf('a'), [alice.pubkey]);
    expect(await index.uploadersOf(sha256('a'))).toHaveLength(MAX_UPLOADERS_PER_BLOB);
    expect(await index.list(alice.pubkey, { limit: 1 })).toEqual([]);
  });

  it('lists and pages as a naive filter does', async () => {
    const index = await open();
    const all = Array.from({ length: 60 }, (_, n) => recordOf(String(n), n, n % 7));
    await Promise.all(
      all.map((record) => index.record(record, [record.size % 3 ? alice.pubkey : bob.pubkey])),
    );
    const order = (a: BlobRecord, b: BlobRecord) =>
      b.uploaded - a.uploaded || b.sha256.localeCompare(a.sha256);
    const time = fc.option(fc.nat(8), { nil: undefined });
    const query = fc.record({
      limit: fc.integer({ min: 1, max: 50 }),
      since: time,
      until: time,
      after: fc.option(fc.constantFrom(...all), { nil: undefined }),
    });
    const agrees = fc.asyncProperty(query, async ({ limit, since, until, after }) => {
      const listed = all.filter(
        (r) =>
          r.size % 3 &&
          r.uploaded >= (since ?? 0) &&
          r.uploaded <= (until ?? 9) &&
          (!after || order(after, r) < 0),
      );
      expect(await index.list(alice.pubkey, { limit, since, until, after })).toEqual(
        listed.sort(order).slice(0, limit),
      );
      const paged = all
        .filter((r) => r.sha256 > (after?.sha256 ?? ''))
        .sort((a, b) => a.sha256.localeCompare(b.sha256));
      expect(await index.page(after?.sha256 ?? '', limit)).toEqual(paged.slice(0, limit));
    });
    await fc.assert(agrees, { seed: 1, numRuns: 200 });
  });

  it('holds reserved room until it is released or recorded', async () => {
    const index = await open();
    const first = hold('a', 60);
    expect(await index.reserve(first, QUOTA)).toBe(true);
    expect(await index.reserve(hold('b', 41), QUOTA)).toBe(false);
    await index.release(first.id);
    expect(await index.reserve(hold('b', 70), QUOTA)).toBe(true);
    await index.record(recordOf('b', 70), []);
    expect(await index.reserve(hold('c', 31), QUOTA)).toBe(false);
    expect(await index.reserve(hold('c', 30), QUOTA)).toBe(true);
    expect(await index.reserve(hold('b', 70), QUOTA)).toBe(true);
    expect(await index.reserve(hold('d', 0), { bytes: Infinity, blobs: 2 })).toBe(false);
  });

  it('counts two reservations of one blob once, and keeps the room while either stands', async () => {
    const index = await open();
    const first = hold('a', 60);
    expect([await index.reserve(first, QUOTA), await index.reserve(hold('a', 60), QUOTA)]).toEqual([
      true,
      true,
    ]);
    await index.release(first.id);
    expect(await index.reserve(hold('b', 60), QUOTA)).toBe(false);
  });

  it('lets the reservation of a dead process lapse', async () => {
    const index = await open();
    expect(await index.reserve(hold('a', 100, 20), QUOTA)).toBe(true);
    await expect.poll(() => index.reserve(hold('b', 100), QUOTA), { timeout: 20_000 }).toBe(true);
  });
}

function describeStore(create: () => Promise<BlobBackend>) {
  const node = async (backend: BlobBackend, options: Partial<BlobStoreOptions> = {}) => {
    const bytes = await backend.openBytes();
    return { bytes, ...(await openStore({ bytes, index: await backend.openIndex(), ...options })) };
  };

  it('shows a blob to another node at once, with its time and uploaders', async () => {
    const backend = await create();
    const [one, two] = [await node(backend), await node(backend)];
    const module = wasmModule();
    const record = { sha256: sha256(module), size: module.length, type: 'application/wasm', uploaded: 77 };
    expect(await two.store.stat(record.sha256)).toBeUndefined();
    const options = { sha256: record.sha256, uploaded: 77, uploaders: [bob.pubkey] };
    expect(await one.store.put([module.subarray(0, 2), module.subarray(2)], options)).toEqual({
      record,
      created: true,
      healed: false,
    });
    expect(await collect(two.store.records())).toEqual([record]);
    expect(await two.store.uploadersOf(record.sha256)).toEqual([bob.pubkey]);
    expect(await bytesOf(two.store.read(record.sha256))).toEqual(module);
    expect(await two.store.put(module)).toEqual({ record, created: false, healed: false });
  });

  it('keeps nothing of a refused or broken upload', async () => {
    const { store, bytes, directory } = await node(await create(), { maxBlobBytes: 10 });
    const broken = new Error('the source broke');
    async function* breaking() {
      yield Buffer.from('half');
      throw broken;
    }
    await expect(store.put(breaking())).rejects.toBe(broken);
    await expect(store.put(Buffer.from('a'), { sha256: sha256('b') })).rejects.toMatchObject({
      problem: 'wrong-digest',
    });
    await expect(store.put(Buffer.alloc(11))).rejects.toMatchObject({ problem: 'too-large' });
    await expect(store.put(Buffer.from('a'), { declaredType: 'application/wasm' })).rejects.toMatchObject({
      problem: 'not-a-module',
    });
    expect(await store.totals()).toEqual({ blobs: 0, bytes: 0 });
    expect([await collect(bytes.digests()), stagedFiles(directory)]).toEqual([[], []]);
  });

  it('creates a blob once when nodes race for it', async () => {
    const backend = await create();
    const nodes = [await node(backend, { quotaBytes: 4 }), await node(backend, { quotaBytes: 4 })];
    const results = await Promise.all(
      [...nodes, ...nodes].map(({ store }) => store.put(Buffer.from('same'))),
    );
    expect(results.filter(({ created }) => created)).toHaveLength(1);
    expect(await nodes[0].store.totals()).toEqual({ blobs: 1, bytes: 4 });
  });

  it('holds the quota when nodes race for the last room', async () => {
    const backend = await create();
    const nodes = [await node(backend, { quotaBytes: 550 }), await node(backend, { quotaBytes: 550 })];
    const results = await Promise.allSettled(
      Array.from({ length: 20 }, (_, n) => nodes[n % 2].store.put(Buffer.alloc(100, n))),
    );
    expect(results.flatMap((result) => (result.status === 'rejected' ? result.reason.problem : []))).toEqual(
      Array(15).fill('quota'),
    );
    expect(await nodes[0].store.totals()).toEqual({ blobs: 5, bytes: 500 });
    expect(await collect(nodes[0].bytes.digests())).toHaveLength(5);
  });

  it.each([
    ['damaged', Buffer.from('rulez')],
    ['damaged', Buffer.alloc(0)],
    ['absent', undefined],
  ])('finds %s bytes, never reads them as whole, and heals them in a full store', async (health, left) => {
    const backend = await create();
    const { store } = await node(backend, { quotaBytes: 5 });
    const { record } = await store.put(Buffer.from('rules'));
    await backend.tamper(record.sha256, left);
    expect(await store.audit(record.sha256)).toBe(health);
    await expect(store.read(record.sha256).next()).rejects.toMatchObject({ problem: 'damaged' });
    expect(await store.put(Buffer.from('rules'))).toEqual({ record, created: false, healed: true });
    expect(await store.audit(record.sha256)).toBe('whole');
  });

  it('finds bytes without a record, and adopts them', async () => {
    const { store, bytes } = await node(await create());
    await store.put(Buffer.from('recorded'));
    await bytes.place(staged(Buffer.from('orphan')));
    expect(await collect(store.unrecorded())).toEqual([sha256('orphan')]);
    expect(await store.put(store.read(sha256('orphan')))).toMatchObject({ created: true, healed: false });
    expect(await collect(store.unrecorded())).toEqual([]);
  });

  it('does not record damaged bytes that it finds under a new name', async () => {
    const backend = await create();
    const { store, bytes } = await node(backend);
    await bytes.place(staged(Buffer.from('right')));
    await backend.tamper(sha256('right'), Buffer.from('wrong'));
    expect(await store.put(Buffer.from('right'))).toMatchObject({ created: true, healed: true });
    expect(await store.audit(sha256('right'))).toBe('whole');
  });
}

/** What every pair of adapters must do. `create` is called inside each test, so it can use `onTestFinished`. */
export function describeBlobContract(name: string, create: () => Promise<BlobBackend>) {
  describe(`bytes on ${name}`, () => describeBytes(create));
  describe(`index on ${name}`, () => describeIndex(create));
  describe(`store on ${name}`, () => describeStore(create));
}
