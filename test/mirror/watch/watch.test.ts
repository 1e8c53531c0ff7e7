import { cp, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { mirrorExitCode } from '../../../mirror/report-text.js';
import { acceptAlarms, noteSilence } from '../../../mirror/watch/alarms.js';
import { IdPages } from '../../../mirror/watch/id-pages.js';
import { mirrorExtension } from '../../../server/mirror.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { withheldReason } from '../../../shared/session/withheld.js';
import { collect, wasmModule } from '../../blossom/support.js';
import { rulekeep } from '../../support/command.js';
import { account, now, sha256, sign } from '../../support/events.js';
import { signedGame, verdictOf } from '../../support/game.js';
import { deadServer } from '../../support/mock-http.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testServer } from '../../support/server.js';
import { bob, heldIds, NONE, PATIENT, published, receiptOf, stock, store, testMirror } from '../support.js';

const START = 1_700_000_000;
const rules = published('a');
const timer = account('timer');
const SIGNING = { limitation: { created_at_lower_limit: 1 }, self: timer.pubkey, role: 'timing' };

/** An archive that has made one pass over two games. */
async function watching(behaviour: MockRelayBehaviour = { hints: true }) {
  const source = await mockRelay({ ...SIGNING, ...behaviour });
  const gameAt = (start: number) => signedGame({ rules: rules.event.id, timingRelay: source.url, start });
  const [game, other] = [gameAt(START), gameAt(START + 100)];
  const receipt = receiptOf(game, timer);
  const all = [rules.event, ...game.events, receipt, ...other.events, receiptOf(other, timer)];
  source.events = all;
  source.blobs.set(rules.digest, rules.bytes);
  const { run, stores } = await testMirror({ role: 'archive' });
  const pass = async (sources = [source.url], selection: object = { sessions: true }) => {
    const report = await run(sources, { selection });
    const named = report.alarms?.map(({ what, id }) => `${what} ${id}`) ?? [];
    return { ...report, named, code: mirrorExitCode(report, true) };
  };
  const without = (...lost: NostrEvent[]) => {
    source.events = all.filter((event) => !lost.includes(event));
  };
  expect(await pass()).toMatchObject({ code: 0, named: [] });
  return { source, game, other, receipt, pass, without, stores, named: [`game ${game.session.id}`] };
}

describe('an alarm', () => {
  it.each([true, false])('names a lost game or part of it until it is back, with hints %s', async (hints) => {
    const { game, pass, without, named } = await watching({ hints });
    for (const lost of [game.events, [game.plies[4]], [game.challenge], game.conclusions] as NostrEvent[][]) {
      without(...lost);
      const report = await pass();
      expect(report).toMatchObject({ code: 1, named });
      expect(report.alarms?.[0]?.events?.toSorted()).toEqual(lost.map(({ id }) => id).sort());
      without();
      expect(await pass()).toMatchObject({ code: 0, named: [] });
    }
  });

  it('stands while the source refuses or is away, and for a pass without games', async () => {
    const { source, game, pass, without, named } = await watching();
    without(...game.events);
    await pass();
    expect(await pass(undefined, {})).toMatchObject({ code: 1, named });
    source.intercept = ([, id, filter], reply) => filter?.ids && reply('CLOSED', id, 'error: busy');
    expect(await pass()).toMatchObject({ code: 1, named });
    source.intercept = (_frame, _reply, socket) => socket.terminate() ?? true;
    expect(await pass()).toMatchObject({ code: 1, named });
  });

  it('that is accepted covers no further loss', async () => {
    const { source, game, pass, without, named, stores } = await watching();
    without(...game.conclusions);
    await pass();
    await acceptAlarms(stores.log, source.url, [game.session.id]);
    expect(await pass()).toMatchObject({ code: 0, named: [] });
    without(...game.events);
    expect(await pass()).toMatchObject({ code: 1, named });
  });

  it('names a lost Rule System, and a module that is gone or has other bytes', async () => {
    const { source, pass, without } = await watching();
    without(rules.event);
    source.blobs.delete(rules.digest);
    expect((await pass()).named).toEqual([`ruleSystem ${rules.event.id}`, `module ${rules.digest}`]);
    without();
    source.blobs.set(rules.digest, wasmModule('other'));
    expect((await pass()).alarms).toMatchObject([{ reason: expect.stringContaining('serves other bytes') }]);
    source.blobs.set(rules.digest, rules.bytes);
    expect(await pass()).toMatchObject({ code: 0, named: [] });
  });

  it('comes in turn to each of many modules', async () => {
    const items = Array.from({ length: 40 }, (_, index) => published(`${index} `, { created_at: index }));
    const source = await mockRelay({ hints: true, events: items.map(({ event }) => event) });
    for (const { digest, bytes } of items) source.blobs.set(digest, bytes);
    const { run } = await testMirror();
    await run([source.url]);
    const before = source.requests.length;
    await run([source.url]);
    expect(source.requests.length - before).toBeLessThan(items.length);
    const digests = items.map(({ digest }) => digest).sort();
    const lost = [digests[0], digests[20], digests[39]] as string[];
    for (const digest of lost) source.blobs.delete(digest);
    await run([source.url]);
    expect((await run([source.url])).alarms?.map(({ id }) => id).sort()).toEqual(lost);
  });

  it('names a changed key, which is the expected one once it is accepted', async () => {
    const { source, pass, stores } = await watching();
    const changed = { code: 1, named: [`key ${timer.pubkey}`] };
    for (const key of [bob.pubkey, undefined]) {
      source.self = key;
      expect(await pass()).toMatchObject(changed);
      source.self = timer.pubkey;
      expect((await pass()).named).toEqual([]);
    }
    source.self = bob.pubkey;
    await pass();
    await acceptAlarms(stores.log, source.url);
    expect((await pass()).named).toEqual([]);
    source.self = timer.pubkey;
    expect((await pass()).named).toEqual([`key ${bob.pubkey}`]);
  });

  it.each([4, 60])(
    'keeps a receipt that goes against an earlier one, %i s into the game',
    async (seconds) => {
      const { source, game, receipt, pass, without } = await watching();
      const claim = game.conclude('first', verdictOf('timeout', 0), START + seconds);
      const begun = game.events.slice(0, 5);
      const against = receiptOf(game, timer, [...begun, claim]);
      without(receipt, ...game.events.slice(5));
      source.events.push(claim, against);
      expect((await pass()).alarms).toContainEqual(
        expect.objectContaining({ what: 'receipt', receipt: against }),
      );
      without();
      expect(await pass()).toMatchObject({
        code: 1,
        named: expect.arrayContaining([`receipt ${game.session.id}`]),
      });
    },
  );
});

describe('no alarm is raised', () => {
  it('for a source that leaves a game out of its lists, and caps its answers by id', async () => {
    const { source, game, pass } = await watching();
    let asksByIds = false;
    source.serve = (event) => (asksByIds || !game.events.includes(event) ? [event] : []);
    source.intercept = ([, , filter]) => {
      asksByIds = filter?.ids !== undefined;
      source.cap = asksByIds ? 1 : undefined;
    };
    expect(await pass()).toMatchObject({ code: 0, named: [] });
  });

  it('for a game that is refused or withheld, while another is found lost', async () => {
    const { source, game, other, pass, without } = await watching();
    without(...game.events, ...other.events);
    const refusing = (reason: string) => {
      source.intercept = ([type, id, filter], reply) =>
        type === 'REQ' && filter['#e']?.includes(game.session.id) && reply('CLOSED', id, reason);
    };
    const named = [`game ${other.session.id}`];
    refusing('error: busy');
    expect(await pass()).toMatchObject({ named, unproven: [{ reason: expect.stringContaining('busy') }] });
    refusing(`restricted: ${withheldReason(game.session.id)}`);
    expect(await pass()).toMatchObject({ named, unproven: [] });
  });

  it('for what is no part of a game, or came from another source', async () => {
    const { source, game, pass, without, stores } = await watching();
    const unanswered = signedGame({ rules: rules.event.id, timingRelay: source.url, start: 5 }).challenge;
    const junk = signedGame({ rules: rules.event.id, timingRelay: source.url }).plies[0] as NostrEvent;
    const strangers = sign(bob, { ...junk, tags: game.plies[0]?.tags });
    source.events = [...source.events, unanswered, strangers];
    const elsewhere = published('b');
    const second = await mockRelay({ hints: true, events: [rules.event, elsewhere.event] });
    second.blobs.set(elsewhere.digest, elsewhere.bytes);
    await pass([second.url, source.url]);
    await store(stores, [game.ply({ seat: 'second', step: 3, move: 'c1', createdAt: START + 9 })]);
    without();
    expect(await pass([source.url, second.url])).toMatchObject({ code: 0, named: [] });
  });
});

describe('a settled game', () => {
  it.each([{}, { games: ['sanki'] }])(
    'is read again once it has news, under the selection %j',
    async (some) => {
      const { source, game, other, pass } = await watching();
      const run = () => pass(undefined, { sessions: true, ...some });
      expect((await run()).counts.sessionEvents).toEqual({ ...NONE, held: 16 });
      const late = game.ply({ seat: 'second', step: 3, move: 'c1', createdAt: START + 9 });
      source.events.push(late, sign(bob, { kind: 3426, tags: [['e', other.session.id]] }));
      expect((await run()).counts).toMatchObject({
        sessionEvents: { ...NONE, held: 16, copied: 1 },
        relatedEvents: { ...NONE, copied: 1 },
      });
      source.events.push(receiptOf(game, timer, [...game.events, late]));
      expect((await run()).counts.receipts.copied).toBe(1);
    },
  );

  it('costs the source no query of its own', async () => {
    const { source, pass } = await watching();
    const filters: object[] = [];
    source.intercept = ([type, , filter]) => void (type === 'REQ' && filters.push(filter));
    expect((await pass()).code).toBe(0);
    expect(filters.filter((filter) => '#e' in filter || 'ids' in filter)).toEqual([]);
  });
});

it('remembers ids through many short saves, in few notes', async () => {
  const { log } = (await testMirror()).stores;
  const ids = Array.from({ length: 40 }, (_, index) => sha256(`${index}`));
  const pages = await IdPages.read(log, 'test');
  for (const id of ids) {
    pages.add(id);
    await pages.save();
  }
  await (await IdPages.read(log, 'test')).save();
  expect(await collect(log.notes('test/'))).toHaveLength(1);
  expect((await IdPages.read(log, 'test')).notAddedAgain().sort()).toEqual(ids.sort());
});

it('shows a timing relay that was rolled back, until one command gets its game back from the archive', async () => {
  const [data, snapshot, copy] = [scratchDirectory(), scratchDirectory(), scratchDirectory()];
  let source = await testServer({ data });
  const { relayUrl, port } = source;
  const restart = async (meanwhile: () => Promise<void>) => {
    await source.close();
    await meanwhile();
    source = await testServer({ data, port });
  };
  await stock(source.backend.stores, [rules]);
  await restart(() => cp(data, snapshot, { recursive: true }));
  const game = signedGame({ rules: rules.event.id, timingRelay: relayUrl, start: START });
  await store(source.backend.stores, game.events);
  const mirror = (...flags: string[]) =>
    rulekeep(['mirror', relayUrl, '--data', copy, '--sessions', ...flags]);
  expect((await mirror()).code).toBe(0);

  await restart(async () => {
    await rm(data, { recursive: true });
    await cp(snapshot, data, { recursive: true });
  });
  const lost = `game ${game.session.id}: the source has lost it (8 events)`;
  expect(await mirror()).toMatchObject({ code: 1, stdout: expect.stringContaining(lost) });
  const logged: string[] = [];
  const { extension } = mirrorExtension({ sources: [relayUrl], selection: { sessions: true } });
  const logger = (_level: string, message: string, fields?: object) =>
    logged.push(message + JSON.stringify(fields));
  const archive = await testServer({ data: copy, extensions: [extension], logger });
  const read = async (path: string) => (await fetch(archive.httpUrl + path)).text();
  expect(await read('/status')).toContain(lost);
  expect(await read('/metrics')).toContain(`rulekeep_mirror_alarms{source="${relayUrl}"} 1`);
  await expect.poll(() => logged.join(), PATIENT).toContain(lost);

  expect((await rulekeep(['check', '--data', data, '--repair', '--source', archive.relayUrl])).code).toBe(0);
  expect(await heldIds(source.backend.stores, { kinds: [3423] })).toHaveLength(5);
  expect((await mirror()).code).toBe(0);
  expect(await read('/status')).not.toContain(lost);

  const file = (await readdir(data, { recursive: true })).find((name) => name.endsWith(rules.digest));
  await restart(() => rm(join(data, file as string)));
  expect(await mirror()).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`module ${rules.digest}`),
  });
  expect((await mirror('--accept-alarm', game.session.id)).code).toBe(2);
  expect((await mirror('--accept-alarm', rules.digest)).stdout).toContain('accepted 1 alarm');
  expect((await mirror()).code).toBe(0);
});

it('says at the top of /status that a source is long dead, until that is accepted', async () => {
  const server = await testServer();
  const { log } = server.backend.stores;
  const [dead, away] = [(await deadServer()).url.replace('http', 'ws'), 'ws://away.example'];
  await noteSilence(log, dead, now() - 3600);
  await noteSilence(log, away, now());
  await noteSilence(log, dead, now());
  const read = async (path: string) => (await fetch(server.httpUrl + path)).text();
  const page = await read('/status');
  expect([page.includes(dead), page.includes(away), page.includes('>Ready<')]).toEqual([true, false, false]);
  expect(await read('/metrics')).toMatch(
    /rulekeep_mirror_silent_seconds\{source="ws:\/\/127[^}]*\} 3[6-9]\d\d\n/,
  );
  await acceptAlarms(log, dead);
  expect(await read('/status')).toContain('>Ready<');
});
