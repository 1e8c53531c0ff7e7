import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { mirrorExitCode } from '../../mirror/report-text.js';
import { answerAsServer } from '../../shared/negentropy/negentropy.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { wasmModule } from '../blossom/support.js';
import { mine, ruleSystem, ruleSystemTags, sha256, sign } from '../support/events.js';
import { deadServer, endlessServer, servingServer, silentServer } from '../support/mock-http.js';
import { type MockRelayBehaviour, mockRelay } from '../support/mock-relay.js';
import { scratchDirectory } from '../support/scratch.js';
import { testServer } from '../support/server.js';
import {
  alice,
  bob,
  heldIds,
  NONE,
  type Published,
  published,
  serverList,
  setOf,
  sortedIds,
  stock,
  store,
  testMirror,
} from './support.js';

const many = (count: number, time: (index: number) => number) =>
  Array.from({ length: count }, (_, index) => published(`module ${index} `, { created_at: time(index) }));

async function mockSource(items: Published[], behaviour: MockRelayBehaviour = {}) {
  const relay = await mockRelay({ events: items.map(({ event }) => event), ...behaviour });
  for (const { digest, bytes } of items) relay.blobs.set(digest, bytes);
  return relay;
}

/** Answers NIP-77 as if the relay held these Rule Systems. */
const listing =
  (events: NostrEvent[]): MockRelayBehaviour['intercept'] =>
  (frame, reply) => {
    if (frame[0] === 'NEG-CLOSE') return true;
    if (frame[0] !== 'NEG-OPEN' && frame[0] !== 'NEG-MSG') return false;
    setOf(frame[2].kinds?.[0] === 10063 ? [] : events)
      .then((set) => answerAsServer(set, Buffer.from(frame.at(-1), 'hex'), { maxBytes: 4096 }))
      .then((answer) => reply('NEG-MSG', frame[1], Buffer.from(answer).toString('hex')));
    return true;
  };

describe('from a rulekeep server', () => {
  it("copies Rule Systems of any age, their publishers' lists and their modules, and nothing else", async () => {
    const source = await testServer({ limits: { maxLimit: 7 } });
    const items = many(40, (index) => index % 3);
    const list = serverList(alice, [source.httpUrl]);
    await stock(source.backend.stores, items);
    await store(source.backend.stores, [list, serverList(bob, []), sign(alice)]);
    const { run, stores } = await testMirror();

    expect(await run([source.relayUrl])).toEqual({
      counts: {
        ruleSystems: { ...NONE, copied: 40 },
        serverLists: { ...NONE, copied: 1 },
        modules: { ...NONE, copied: 40 },
        documents: NONE,
        sessionEvents: NONE,
        receipts: NONE,
        relatedEvents: NONE,
      },
      gaps: [],
      unproven: [],
    });
    expect(await heldIds(stores)).toEqual(sortedIds([list, ...items.map(({ event }) => event)]));
    for (const { digest } of items) expect(await stores.blobs.audit(digest)).toBe('whole');
    expect((await run([source.relayUrl])).counts).toMatchObject({
      ruleSystems: { ...NONE, held: 40 },
      serverLists: { ...NONE, held: 1 },
      modules: { ...NONE, held: 40 },
    });
  });

  it('narrows by publisher, game and id, and misses an id that nobody has', async () => {
    const source = await testServer();
    const [chess, go, bobs] = [
      published('a', { game: 'chess' }),
      published('b', { game: 'go' }),
      published('c', { author: bob, game: 'go' }),
    ];
    await stock(source.backend.stores, [chess, go, bobs]);
    const cases: [object, Published[]][] = [
      [{ publishers: [alice.pubkey] }, [chess, go]],
      [{ games: ['go'] }, [go, bobs]],
      [{ games: ['go'], publishers: [bob.pubkey] }, [bobs]],
      [{ ids: [chess.event.id] }, [chess]],
    ];
    for (const [selection, expected] of cases) {
      const { run, stores } = await testMirror();
      expect((await run([source.relayUrl], { selection })).gaps).toEqual([]);
      expect(await heldIds(stores)).toEqual(sortedIds(expected.map(({ event }) => event)));
      expect((await stores.blobs.totals()).blobs).toBe(expected.length);
    }
    const { gaps } = await (await testMirror()).run([source.relayUrl], {
      selection: { ids: [sha256('none')] },
    });
    expect(gaps).toMatchObject([{ item: 'ruleSystems', state: 'missing', id: sha256('none') }]);
  });

  it('refuses what a copy must refuse, with the reason, and takes what only a direct write would not', async () => {
    const source = await testServer();
    const good = published('a');
    const guarded = ruleSystem(alice, { tags: [...ruleSystemTags(good.digest), ['-']] });
    const forged = { ...published('b').event, sig: good.event.sig };
    const altered = { ...published('c').event, content: 'other' };
    const lazy = mine(alice, { kind: 3417, tags: ruleSystemTags() }, 2);
    const shapeless = mine(alice, { kind: 3417 });
    await stock(source.backend.stores, [good]);
    await store(source.backend.stores, [guarded, forged, altered, lazy, shapeless]);
    const { run, stores } = await testMirror();
    const report = await run([source.relayUrl]);
    expect(Object.fromEntries(report.gaps.map(({ id, reason }) => [id, reason]))).toEqual({
      [forged.id]: 'invalid: the signature does not verify',
      [altered.id]: 'invalid: the id is not the hash of the event',
      [lazy.id]: expect.stringMatching(/^pow:/),
      [shapeless.id]: expect.stringMatching(/^invalid: a Rule System/),
    });
    expect(mirrorExitCode(report, true)).toBe(1);
    expect(await heldIds(stores)).toEqual(sortedIds([good.event, guarded]));
  });

  it('stays within its quotas, and says what did not fit', async () => {
    const source = await testServer();
    await stock(
      source.backend.stores,
      many(6, (index) => index),
    );
    const fewBlobs = await (await testMirror({ limits: { maxBlobs: 2 } })).run([source.relayUrl]);
    expect(fewBlobs.counts.modules).toEqual({ ...NONE, copied: 2, refused: 4 });
    expect(fewBlobs.gaps[0]?.reason).toContain('quota');
    const fewEvents = await (await testMirror({}, 3000)).run([source.relayUrl]);
    expect(fewEvents.counts.ruleSystems).toEqual({ ...NONE, copied: 2, refused: 4 });
  });

  it('keeps a server list that is newer than the source has', async () => {
    const source = await testServer();
    await stock(source.backend.stores, [published('a')]);
    await store(source.backend.stores, [serverList(alice, [], 1)]);
    const { run, stores } = await testMirror();
    const newer = serverList(alice, [], 2);
    await store(stores, [newer]);
    expect((await run([source.relayUrl])).gaps).toEqual([]);
    expect(await heldIds(stores, { kinds: [10063] })).toEqual([newer.id]);
  });
});

describe('from several sources', () => {
  it("counts each thing once, and lets one source fill another's gap", async () => {
    const [a, b] = [published('a'), published('b')];
    const liar = await mockRelay({ events: [{ ...a.event, sig: b.event.sig }, b.event] });
    const honest = await mockSource([a, b]);
    for (const sources of [
      [liar.url, honest.url],
      [honest.url, liar.url],
    ]) {
      const { counts, gaps } = await (await testMirror()).run(sources);
      expect(gaps).toEqual([]);
      expect(counts).toMatchObject({ ruleSystems: { ...NONE, copied: 2 }, modules: { ...NONE, copied: 2 } });
    }
  });

  it('copies the living ones, and does not call that whole', async () => {
    const dead = (await deadServer()).url.replace('http', 'ws');
    const report = await (await testMirror()).run([
      dead,
      (await mockSource([published('a')], { hints: true })).url,
    ]);
    expect(report.counts.modules.copied).toBe(1);
    expect(report.unproven).toMatchObject([{ source: dead }]);
    expect(mirrorExitCode(report, true)).toBe(3);
  });
});

describe('from other relays', () => {
  const spread = many(60, (index) => 1000 + Math.floor(index / 4));
  const crowded = many(30, () => 1000);
  const events = spread.map(({ event }) => event);

  it.each<[string, MockRelayBehaviour['intercept']]>([
    ['answers NIP-77 with a NOTICE', undefined],
    [
      'declines NIP-77',
      (frame, reply) => frame[0] === 'NEG-OPEN' && reply('NEG-ERR', frame[1], 'blocked: no'),
    ],
    ['ignores NIP-77', (frame) => frame[0] === 'NEG-OPEN'],
    ['garbles NIP-77', (frame, reply) => frame[0] === 'NEG-OPEN' && reply('NEG-MSG', frame[1], '61zz')],
    ['lists nothing in NIP-77', listing([])],
    ['lists only the newest in NIP-77', listing(events.slice(30))],
    ['lists only the oldest in NIP-77', listing(events.slice(0, 30))],
    ['lists all in NIP-77', listing(events)],
  ])('loses nothing to a silent cap where the relay %s', async (_, intercept) => {
    const source = await mockSource(spread, { cap: 11, intercept });
    const { run, stores } = await testMirror();
    const report = await run([source.url], { timeoutMs: 2000 });
    expect([report.counts.ruleSystems, report.unproven]).toEqual([{ ...NONE, copied: 60 }, []]);
    expect(await heldIds(stores)).toEqual(sortedIds(events));
  });

  it('says so when one second holds more than the relay will give', async () => {
    const report = await (await testMirror()).run([(await mockSource(crowded, { cap: 11 })).url]);
    expect(report.unproven).toMatchObject([{ reason: expect.stringContaining('more events dated 1000') }]);
    expect(mirrorExitCode(report, true)).toBe(3);
  });

  it('sees through a list that is cut inside one second', async () => {
    const first = crowded
      .map(({ event }) => event)
      .sort((a, b) => a.id.localeCompare(b.id))
      .slice(0, 11);
    const source = await mockSource(crowded, { cap: 11, counts: true, intercept: listing(first) });
    expect((await (await testMirror()).run([source.url])).unproven).toHaveLength(1);
  });

  it('misses an event that is listed and not served', async () => {
    const source = await mockSource(spread.slice(1), { intercept: listing(events) });
    const { gaps } = await (await testMirror()).run([source.url]);
    expect(gaps).toMatchObject([{ state: 'missing', id: events[0]?.id }]);
  });

  it('does not take a refused query for an empty relay', async () => {
    const source = await mockRelay({
      intercept: (frame, reply) =>
        frame[0] === 'REQ' && reply('CLOSED', frame[1], 'auth-required: members only'),
    });
    const { unproven } = await (await testMirror()).run([source.url]);
    expect(unproven).toMatchObject([{ reason: expect.stringContaining('members only') }]);
  });
});

describe('a module', () => {
  it("is sought at the url tags, the publisher's servers and the source, past dead, slow, endless and lying ones", async () => {
    const bad = await Promise.all([
      deadServer(),
      silentServer(),
      endlessServer(),
      servingServer(wasmModule('lie')),
    ]);
    const urls = bad.map(({ url }) => url);
    const listed = await mockRelay();
    const tagged = published('a', { urls: [...urls, (await servingServer(wasmModule('a'))).url] });
    const [atList, atSource] = [published('b', { urls }), published('c', { urls })];
    listed.blobs.set(atList.digest, atList.bytes);
    const source = await mockSource([atSource]);
    source.events.push(tagged.event, atList.event, serverList(alice, [listed.httpUrl]));
    const { run, stores } = await testMirror();
    const report = await run([source.url], { timeoutMs: 2000, maxModuleBytes: 200_000 });
    expect(report.counts.modules).toEqual({ ...NONE, copied: 3 });
    expect((await stores.blobs.totals()).blobs).toBe(3);
  });

  it('is not sought first at a server that has just failed', async () => {
    const liar = await servingServer('lie');
    const items = Array.from({ length: 60 }, (_, index) =>
      published(`${index} `, { urls: [liar.url], created_at: index }),
    );
    const report = await (await testMirror()).run([(await mockSource(items)).url]);
    expect(report.counts.modules.copied).toBe(60);
    expect(liar.requests.length).toBeLessThanOrEqual(16);
  });

  it('that the source lacks is told from one that it fails to give', async () => {
    const [lacking, page, damaged] = [published('a'), published('b'), published('c')];
    const source = await mockRelay({ events: [lacking.event, page.event], hints: true });
    source.blobs.set(page.digest, Buffer.from('<html>a relay</html>'));
    const { run } = await testMirror();
    const first = await run([source.url]);
    expect(first.counts.modules).toEqual({ ...NONE, absent: 2 });
    expect([mirrorExitCode(first, false), mirrorExitCode(first, true)]).toEqual([1, 0]);

    source.events.push(damaged.event);
    source.blobs.set(damaged.digest, wasmModule('x')).set(lacking.digest, lacking.bytes);
    const second = await run([source.url]);
    expect(second.counts.modules).toEqual({ ...NONE, copied: 1, missing: 1, absent: 1 });
    expect(mirrorExitCode(second, true)).toBe(1);
  });

  it('is not taken to be lacking at a relay without blobs while its blob server is down', async () => {
    const item = published('a', { urls: [(await deadServer()).url] });
    const source = await mockRelay({ events: [item.event] });
    source.blobs.set(item.digest, Buffer.from('<html>a relay</html>'));
    expect((await (await testMirror()).run([source.url])).counts.modules).toEqual({ ...NONE, missing: 1 });
  });

  it('is fetched again when its bytes were lost', async () => {
    const item = published('a');
    const source = await mockSource([item]);
    const data = scratchDirectory();
    const { run, stores } = await testMirror({ data });
    await run([source.url]);
    const file = (await readdir(data, { recursive: true })).find((name) => name.includes(item.digest));
    await rm(join(data, file as string));
    expect((await run([source.url])).counts.modules.copied).toBe(1);
    expect(await stores.blobs.audit(item.digest)).toBe('whole');
  });

  it('is fetched from a private address only if that is the named source, or is allowed', async () => {
    const inside = await servingServer(wasmModule('a'));
    const hidden = published('a', { urls: [inside.url, `http://inside.test:${inside.port}/`] });
    const source = await mockSource([published('b')]);
    source.events.push(hidden.event);
    const sources = [source.url.replace('127.0.0.1', 'relay.test')];
    const resolve = async () => ['127.0.0.1'];
    const { run } = await testMirror();
    const report = await run(sources, { resolve });
    expect(report.counts.modules.copied).toBe(1);
    expect(report.gaps).toMatchObject([
      { id: hidden.digest, reason: expect.stringContaining('not a public address') },
    ]);
    expect(inside.requests).toEqual([]);
    expect((await run(sources, { resolve, allowPrivate: true })).gaps).toEqual([]);
  });
});
