import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startFollowing } from '../../../mirror/follow/follower.js';
import { mirrorExitCode } from '../../../mirror/report-text.js';
import { heldReceipts } from '../../../mirror/store/held-game.js';
import { readOrigin } from '../../../mirror/store/store.js';
import { silentLogger } from '../../../shared/logger.js';
import { selfOf } from '../../relay/receipts/support.js';
import { account, sign } from '../../support/events.js';
import { PLAYERS, signedGame } from '../../support/game.js';
import { mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';
import { describeWithServices, newDatabase } from '../../support/services.js';
import {
  alice,
  heldIds,
  PATIENT,
  published,
  receiptOf,
  sortedIds,
  stock,
  store,
  testMirror,
} from '../support.js';

const START = 1_700_000_000;
const rules = published('a');
const selection = { sessions: true };
const TIMING = { hints: true, limitation: { created_at_lower_limit: 1 } };

async function timingRelay(sessionKinds: number[] = [], club?: string) {
  const time = testClock(START + 7);
  const server = await testServer({ clock: time.clock, sessionKinds, club });
  const game = signedGame({ rules: rules.event.id, timingRelay: server.relayUrl, start: START });
  await stock(server.backend.stores, [rules]);
  return { ...server, time, game, put: (events) => store(server.backend.stores, events) };
}

describe('receipts of a direct copy', () => {
  it("are the relay's and the archive's, which records the relay's key and stays behind the relay's clock", async () => {
    const { time, game, put, relayUrl, httpUrl } = await timingRelay();
    const key = await selfOf({ httpUrl });
    const malformed = sign(PLAYERS.second, {
      kind: 3423,
      created_at: START + 1,
      tags: [['e', game.session.id, '', 'game_session']],
    });
    await put([...game.events, malformed]);
    const { run, target } = await testMirror({ role: 'archive' });
    const latest = async (of) => (await heldReceipts(target, game.session.id)).find((one) => one.key === of);

    expect((await run([relayUrl], { selection })).notes?.join()).toContain('only just ended');
    expect(await latest(target.witness?.key.pubkey)).toMatchObject({ until: START });
    time.seconds += 60;
    const report = await run([relayUrl], { selection });
    expect([mirrorExitCode(report, false), report.counts.sessionEvents.held]).toEqual([0, 9]);
    expect(await latest(key)).toMatchObject({ role: 'timer', until: START + 6, count: 8 });
    expect(await latest(target.witness?.key.pubkey)).toMatchObject({
      role: 'witness',
      until: START + 6,
      count: 8,
      timerKey: key,
    });
    expect((await run([relayUrl], { selection })).counts.receipts.copied).toBe(0);
  });

  it("are few of strangers' keys, and only true ones", async () => {
    const source = await mockRelay({ hints: true });
    const game = signedGame({ rules: rules.event.id, timingRelay: source.url, start: START });
    const flood = Array.from({ length: 12 }, (_, index) => receiptOf(game, account(`stranger ${index}`)));
    const untrue = receiptOf(game, alice, game.events.toSpliced(3, 1), START + 7);
    source.events.push(rules.event, ...game.events, untrue, ...flood);
    const { run, stores } = await testMirror({ role: 'archive' });
    const { copied } = (await run([source.url], { selection })).counts.receipts;
    expect([copied > 0, copied <= 8, await stores.log.has(untrue.id)]).toEqual([true, true, false]);
  });

  it("include the relay's own that its events no longer match, as evidence", async () => {
    const source = await mockRelay({ ...TIMING, self: alice.pubkey });
    const game = signedGame({ rules: rules.event.id, timingRelay: source.url, start: START });
    const receipt = receiptOf(game, alice);
    source.events.push(rules.event, ...game.events.toSpliced(6, 1), receipt);
    const { run, target } = await testMirror({ role: 'archive' });
    for (const _ of [1, 2]) {
      const { gaps } = await run([source.url], { selection });
      expect(gaps).toContainEqual(expect.objectContaining({ id: game.session.id, state: 'absent' }));
      expect(sortedIds(await heldReceipts(target, game.session.id))).toEqual([receipt.id]);
    }
  });

  it('are not signed over an event that the timing relay does not show', async () => {
    const source = await mockRelay(TIMING);
    const game = signedGame({ rules: rules.event.id, timingRelay: source.url, start: START });
    source.events.push(rules.event, ...game.events.toSpliced(3, 1));
    const { run, stores, target } = await testMirror({ role: 'archive' });
    await store(stores, game.events);
    expect((await run([source.url], { selection })).notes?.join()).toContain('was not witnessed');
    expect(await heldReceipts(target, game.session.id)).toEqual([]);
  });
});

describe('related events', () => {
  const naming = (game, author, kind: number, content = '', created_at = START + 7) =>
    sign(author, { kind, content, created_at, tags: [['e', game.session.id, '', 'duel']] });

  it("are the game's further kinds, its ratings and its players' profiles, and few of a stranger's", async () => {
    const { game, put, relayUrl } = await timingRelay([4100]);
    const wanted = [
      naming(game, PLAYERS.first, 4100),
      naming(game, alice, 3426),
      sign(PLAYERS.first, { kind: 0 }),
    ];
    const flood = Array.from({ length: 40 }, (_, index) =>
      naming(game, account('stranger'), 3427, `${index}`, START + 8),
    );
    const unwanted = [
      sign(alice, { kind: 0 }),
      naming(game, alice, 3426, 'x'.repeat(3000)),
      naming(game, PLAYERS.first, 1),
      sign(alice, { kind: 4100 }),
    ];
    await put([...game.events, ...wanted, ...unwanted, ...flood]);
    const { run, stores } = await testMirror({ role: 'archive', sessionKinds: [4100] });
    for (const _ of [1, 2]) expect(mirrorExitCode(await run([relayUrl], { selection }), false)).toBe(0);
    expect(await heldIds(stores, { kinds: [0, 1, 3426, 4100] })).toEqual(sortedIds(wanted));
    expect(await heldIds(stores, { kinds: [3427] })).toHaveLength(31);
  });

  it("include the ratings of the source's club, however many of a stranger came first, for ever", async () => {
    const { game, put, relayUrl } = await timingRelay([], alice.pubkey);
    const flood = Array.from({ length: 40 }, (_, index) =>
      naming(game, account('stranger'), 3426, `${index}`),
    );
    await put([...game.events, ...flood]);
    const { run, stores } = await testMirror({ role: 'archive' });
    await run([relayUrl], { selection });
    const rating = naming(game, alice, 3426, '', START + 8);
    const answers = [alice, account('stranger')].map((key) => sign(key, { kind: 3441 }));
    await put([rating, ...answers]);
    expect(mirrorExitCode(await run([relayUrl], { selection }), false)).toBe(0);
    await stores.log.remove([rating.id]);
    expect(await heldIds(stores, { authors: [alice.pubkey], kinds: [3426] })).toEqual([rating.id]);
    expect(await heldIds(stores, { kinds: [3426] })).toHaveLength(33);
    expect(await heldIds(stores, { kinds: [3441] })).toEqual([answers[0].id]);
  });

  it('reach a follower, and so do the receipts for a game that has just ended', async () => {
    const { time, game, put, relayUrl } = await timingRelay();
    const { target, stores } = await testMirror({ role: 'archive' });
    const following = startFollowing({ sources: [relayUrl], selection, store: target }, silentLogger);
    onTestFinished(following.stop);
    await vi.waitFor(() => expect(following.status()[0]?.state).toBe('live'), PATIENT);
    await put(game.events);
    await vi.waitFor(
      async () => expect(await heldReceipts(target, game.session.id)).not.toEqual([]),
      PATIENT,
    );
    time.seconds += 60;
    const covering = async () =>
      (await heldReceipts(target, game.session.id)).filter(({ count }) => count === 7);
    await vi.waitFor(async () => expect(await covering()).toHaveLength(2), PATIENT);
    const late = [naming(game, alice, 3426), sign(PLAYERS.second, { kind: 0 })];
    await put(late);
    await vi.waitFor(
      async () => expect(await heldIds(stores, { kinds: [0, 3426] })).toEqual(sortedIds(late)),
      PATIENT,
    );
  });
});

describeWithServices('archives on PostgreSQL', () => {
  it("copy a game directly and then second hand, with a loser's junk and both receipts", async () => {
    const { time, game, put, relayUrl, httpUrl } = await timingRelay();
    const junk = [
      sign(PLAYERS.second, {
        kind: 3423,
        created_at: START - 5,
        tags: [['e', game.session.id, '', 'game_session']],
      }),
      sign(PLAYERS.second, { ...game.session, content: 'a rival' }),
    ];
    await put([...game.events, ...junk]);
    time.seconds += 60;
    const [one, other] = [await newDatabase(), await newDatabase()];
    const data = scratchDirectory();
    const first = await testMirror({ role: 'archive', database: one, data });
    expect(mirrorExitCode(await first.run([relayUrl], { selection }), false)).toBe(0);

    const served = await testServer({ database: one, data });
    const second = await testMirror({ role: 'archive', database: other });
    const keys = [await selfOf({ httpUrl }), await selfOf(served)];
    const report = await second.run([served.relayUrl], {
      selection: { ...selection, witnesses: keys.slice(1) },
    });
    expect([mirrorExitCode(report, false), report.gaps]).toEqual([0, []]);
    expect(await heldIds(second.stores, { kinds: [3420, 3422, 3423, 3425] })).toEqual(
      sortedIds([...game.events, ...junk]),
    );
    const receipts = (await heldReceipts(second.target, game.session.id)).filter(({ count }) => count === 9);
    expect(Object.fromEntries(receipts.map(({ role, key }) => [role, key]))).toEqual({
      timer: keys[0],
      witness: keys[1],
    });
    expect(await readOrigin(second.stores.log, game.session.id)).toEqual([relayUrl, served.relayUrl]);
  });
});
