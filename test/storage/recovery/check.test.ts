import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startScrubber } from '../../../blossom/store/scrubber.js';
import type { LmdbLog } from '../../../relay/store/lmdb/log.js';
import { encodeRecord } from '../../../relay/store/lmdb/record.js';
import { noteKey } from '../../../relay/store/lmdb/tables.js';
import { writeNote } from '../../../relay/store/notes.js';
import { closing, openStores } from '../../../storage/stores.js';
import {
  alice,
  blobPath,
  collect,
  digestOf,
  flipLastByte,
  MIB,
  PATIENT,
  upload,
  wasmModule,
} from '../../blossom/support.js';
import { move } from '../../relay/store/lmdb/support.js';
import { rulekeep } from '../../support/command.js';
import { ruleSystem, ruleSystemTags, sha256, sign } from '../../support/events.js';
import { blobRoutes, deadServer, mockHttp, servingServer } from '../../support/mock-http.js';
import { testServer } from '../../support/server.js';
import { newPath, report, store, testStores } from '../support.js';

const module = wasmModule();
const digest = sha256(module);
const rulesAt = (...urls: string[]) =>
  ruleSystem(alice, { tags: [...ruleSystemTags(digest), ...urls.map((url) => ['url', url])] });
const check = (data: string, ...flags: string[]) => report(['check', '--data', data, ...flags]);
const NONE = { event: 0, index: 0, blob: 0, module: 0 };

describe('check', () => {
  it('says that a sound store is whole', async () => {
    const { log, blobs, data } = await testStores();
    await blobs.put(module);
    await store(log, rulesAt(), sign(alice));
    expect(await rulekeep(['check', '--data', data])).toEqual({
      code: 0,
      stdout: 'checked 2 events (1 Rule System) and 1 blob (115 bytes)\nthe store is whole\n',
      stderr: '',
    });
  });

  it('names every damaged event, which no repair removes', async () => {
    const { log, data } = await testStores();
    const events = ['a', 'b', 'c', 'd'].map((content) => sign(alice, { content }));
    await store(log, ...events);
    const records = (log as LmdbLog).tables.events;
    records.putSync(1, encodeRecord('event', 1, JSON.stringify({ ...events[0], content: 'z' })));
    records.putSync(2, encodeRecord('event', 2, JSON.stringify({ ...events[1], sig: events[0].sig })));
    records.putSync(3, encodeRecord('event', 3, JSON.stringify(events[2]).slice(0, 200)));
    const result = await check(data, '--repair');
    expect(result).toMatchObject({ code: 1, events: 1, repaired: 0, unresolved: { ...NONE, event: 3 } });
    expect(events.map(({ id }) => result.stderr.includes(id))).toEqual([true, true, true, false]);
  });

  it('lists a Rule System whose module is absent, and fetches nothing unasked', async () => {
    const { log, data } = await testStores();
    const host = await servingServer(module);
    const rules = rulesAt(host.url);
    await store(log, rules);
    expect(await check(data, '--allow-private')).toMatchObject({
      code: 1,
      stderr: `Rule System ${rules.id} lacks its module ${digest}\n`,
    });
    expect(await check(data, '--allow-missing')).toMatchObject({ code: 0, unresolved: { module: 1 } });
    expect(host.requests).toEqual([]);
  });
});

describe('check --repair', () => {
  it('rebuilds lost indexes under a running server', async () => {
    const server = await testServer();
    const client = await server.connect();
    const event = sign(alice, { tags: [['t', 'chess']] });
    await client.publishAll([event]);
    (server.backend.stores.log as LmdbLog).tables.newest.table.clearSync();
    await expect(client.query({ '#t': ['chess'] })).rejects.toThrow('error:');
    expect(await check(server.data)).toMatchObject({ code: 1, unresolved: { ...NONE, index: 2 } });
    expect(await check(server.data, '--repair')).toMatchObject({ code: 0, repaired: 2, unresolved: NONE });
    expect(await client.query({ '#t': ['chess'] })).toEqual([event]);
  });

  it('opens and mends a store in which a bit has flipped in the key of every note', async () => {
    const data = newPath();
    const notes = await closing(await openStores({ data }), async ({ log }) => {
      await writeNote(log, 'sealed/game', '5');
      const sound = await collect(log.notes(''));
      const { table } = (log as LmdbLog).tables.notes;
      for (const [key] of sound)
        move(
          table,
          noteKey(key),
          noteKey(key.replace(/.$/, (last) => String.fromCharCode(last.charCodeAt(0) ^ 1))),
        );
      return sound;
    });
    expect(await check(data)).toMatchObject({ code: 1 });
    expect(await check(data, '--repair')).toMatchObject({ code: 0, unresolved: NONE });
    expect(await collect((await testStores({ data })).log.notes(''))).toEqual(notes);
  });

  it("passes over dead and lying servers to the publisher's list, but only where it may go", async () => {
    const { log, blobs, data } = await testStores();
    const hosts = [await deadServer(), await servingServer('lies')];
    const listed = await mockHttp(blobRoutes(new Map([[digest, module]])));
    await store(
      log,
      rulesAt(...hosts.map(({ url }) => url)),
      sign(alice, { kind: 10_063, tags: [['server', listed.url]] }),
    );
    expect(await check(data, '--repair')).toMatchObject({ code: 1, unresolved: { module: 1 } });
    expect([...hosts, listed].flatMap(({ requests }) => requests)).toEqual([]);
    const overQuota = await check(data, '--repair', '--allow-private', '--blob-quota-bytes', '9');
    expect(overQuota).toMatchObject({ code: 1, stderr: expect.stringMatching(/quota/) });
    expect(await check(data, '--repair', '--allow-private')).toMatchObject({ code: 0, repaired: 1 });
    expect(await blobs.audit(digest)).toBe('whole');
  });

  it('heals damaged and lost blobs from a named server, and a running server serves them', async () => {
    const [server, mirror] = [await testServer(), await testServer()];
    const picture = Buffer.from('no module');
    for (const { httpUrl } of [server, mirror])
      for (const blob of [module, picture]) await upload(httpUrl, blob);
    flipLastByte(join(server.data, 'blobs'), digest);
    rmSync(blobPath(join(server.data, 'blobs'), sha256(picture)));
    const unhelped = await check(server.data, '--repair', '--allow-missing');
    expect(unhelped).toMatchObject({
      code: 1,
      unresolved: { blob: 2 },
      stderr: expect.stringMatching(/--source/),
    });
    const flags = ['--repair', '--source', mirror.relayUrl, '--max-blob-bytes', '1'];
    expect(await check(server.data, ...flags)).toMatchObject({ code: 0, repaired: 2 });
    for (const blob of [module, picture]) {
      expect(await digestOf(await fetch(`${server.httpUrl}/${sha256(blob)}`))).toBe(sha256(blob));
    }
  });

  it('gives bytes their record back', async () => {
    const { log, blobs, data, close } = await testStores();
    await blobs.put(module);
    await store(log, rulesAt());
    await close();
    const directory = join(data, 'blobs');
    for (const name of readdirSync(directory)) if (name.startsWith('index')) rmSync(join(directory, name));
    expect(await check(data, '--repair')).toMatchObject({ code: 0, repaired: 1, unresolved: NONE });
    expect(await check(data)).toMatchObject({ code: 0, blobs: 1 });
  });
});

describe('a running server', () => {
  it.each([100, 20 * MIB])(
    'notices a damaged blob of %i bytes, never completes it, and lets an upload heal it',
    async (size) => {
      const server = await testServer();
      const blob = wasmModule('b', size);
      const url = `${server.httpUrl}/${sha256(blob)}`;
      await upload(server.httpUrl, blob);
      writeFileSync(blobPath(join(server.data, 'blobs'), sha256(blob)), wasmModule('c', size));
      // The server's own scrubber waits a minute first.
      const eager = { logger: () => {}, delayMs: 0, restMs: 10, bytesPerSecond: Number.POSITIVE_INFINITY };
      const scrubber = startScrubber(server.backend.stores.blobs, eager);
      onTestFinished(scrubber.stop);
      await expect.poll(() => scrubber.counts().damaged, PATIENT).toBe(1);
      const isCompleted = async (response: Response) => response.ok && Boolean(await response.arrayBuffer());
      expect(
        await fetch(url)
          .then(isCompleted)
          .catch(() => false),
      ).toBe(false);

      expect((await upload(server.httpUrl, blob)).ok).toBe(true);
      expect(await digestOf(await fetch(url))).toBe(sha256(blob));
      await expect.poll(() => scrubber.counts().damaged, PATIENT).toBe(0);
      // Or it would hash the blob over and over while the command runs.
      await scrubber.stop();
      expect((await check(server.data)).code).toBe(0);
    },
  );
});
