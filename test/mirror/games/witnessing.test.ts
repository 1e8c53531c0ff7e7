import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startFollowing } from '../../../mirror/follow/follower.js';
import { mirrorExitCode, reportText } from '../../../mirror/report-text.js';
import { heldReceipts } from '../../../mirror/store/held-game.js';
import { silentLogger } from '../../../shared/logger.js';
import { eventId, type NostrEvent } from '../../../shared/nostr/event.js';
import { selfOf } from '../../relay/receipts/support.js';
import { rulekeep } from '../../support/command.js';
import { account, sign } from '../../support/events.js';
import {
  addTags,
  type GameOptions,
  PLAYERS,
  pairedGame,
  replaceTags,
  signedGame,
} from '../../support/game.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock, testServer } from '../../support/server.js';
import { heldIds, PATIENT, published, receiptOf, sortedIds, stock, store, testMirror } from '../support.js';

const START = 1_700_000_000;
const rules = published('a');
const selection = { sessions: true };
const [timer, buyer] = [account('timer'), account('buyer of the domain')];
const WINDOW = { limitation: { created_at_lower_limit: 1 } };
const SIGNING = { ...WINDOW, self: timer.pubkey, role: 'timing' };
const PLAY = { kinds: [3420, 3422, 3423, 3425] };

const naming = (key: string): GameOptions => {
  const edit = addTags(['timing_key', key]);
  return { editChallenge: edit, editSession: edit };
};
const gameOn = (timingRelay: string, options: GameOptions = {}) =>
  signedGame({ rules: rules.event.id, timingRelay, start: START, ...options });
const withTags = (receipt: NostrEvent, edit: ReturnType<typeof addTags>) => sign(timer, edit(receipt));

async function setUp(behaviour: MockRelayBehaviour, options?: GameOptions) {
  const source = await mockRelay({ hints: true, ...behaviour });
  source.blobs.set(rules.digest, rules.bytes);
  const game = gameOn(source.url, options);
  const { run, target, stores } = await testMirror({ role: 'archive' });
  const copy = async (events: NostrEvent[]) => {
    source.events = [rules.event, ...events];
    const report = await run([source.url], { selection });
    const receipts = await heldReceipts(target, game.session.id);
    const witnessed = receipts.find(({ key }) => key === target.witness?.key.pubkey);
    const held = await heldIds(stores, PLAY);
    return {
      report,
      text: reportText(report, selection),
      code: mirrorExitCode(report, false),
      witnessed,
      held,
    };
  };
  return { source, game, copy, stores };
}

/** Makes a mock's NIP-11 fail, and leaves its other routes. */
function failInformation(source: Awaited<ReturnType<typeof mockRelay>>) {
  source.sockets.options.server?.prependListener(
    'request',
    ({ url, socket }) => url === '/' && socket.destroy(),
  );
}

describe('an archive', () => {
  it('signs for a relay with a window and no receipts, and not for one without a window', async () => {
    const timed = await setUp(WINDOW);
    expect((await timed.copy(timed.game.events)).witnessed).toMatchObject({ until: START + 6, gaps: [] });
    const { game, copy } = await setUp({ self: timer.pubkey });
    expect(await copy([...game.events, receiptOf(game, timer)])).toMatchObject({
      code: 0,
      witnessed: undefined,
      held: sortedIds(game.events),
      text: expect.stringMatching(/does not sign .*announces no window/),
    });
  });

  it('signs nothing while it cannot read what the relay announces', async () => {
    const { source, game, copy } = await setUp(WINDOW);
    failInformation(source);
    expect(await copy(game.events)).toMatchObject({
      witnessed: undefined,
      held: sortedIds(game.events),
      text: expect.stringMatching(/does not sign .*could not be asked/),
    });
  });

  it("signs only as far as the relay's own receipt reaches, and passes on all its gaps", async () => {
    const { game, copy } = await setUp(SIGNING);
    expect(await copy(game.events)).toMatchObject({
      witnessed: undefined,
      text: expect.stringContaining('has signed no receipt for it'),
    });
    const pause = ['pause', `${START}`, `${START + 2}`];
    const early = withTags(receiptOf(game, timer, game.events.slice(0, 4)), addTags(pause));
    expect((await copy([...game.events, early])).witnessed).toMatchObject({ until: START + 2, count: 3 });

    const earlier = Array.from({ length: 98 }, (_, index) => [
      'pause',
      `${START - 9 * index - 9}`,
      `${START - 9 * index - 6}`,
    ]);
    const last = withTags(
      receiptOf(game, timer),
      addTags(...earlier, pause, ['break', `${START + 4}`, `${START + 6}`]),
    );
    expect((await copy([...game.events, early, last])).witnessed).toMatchObject({
      until: START + 6,
      gaps: [
        { kind: 'pause', from: START, to: START + 2 },
        { kind: 'break', from: START + 4, to: START + 6 },
      ],
    });
  });

  it('lists a break over a game for which the relay has signed as a mere witness', async () => {
    const { game, copy } = await setUp(SIGNING);
    const receipt = withTags(receiptOf(game, timer), replaceTags('role', ['role', 'witness']));
    expect((await copy([...game.events, receipt])).witnessed?.gaps).toEqual([
      { kind: 'break', from: START, to: START + 7 },
    ]);
  });

  it('signs nothing when two receipts of the relay contradict each other', async () => {
    const { game, copy } = await setUp(SIGNING);
    const other = receiptOf(game, timer, game.events.toSpliced(6, 1));
    expect(await copy([...game.events, receiptOf(game, timer), other])).toMatchObject({
      code: 1,
      witnessed: undefined,
      text: expect.stringContaining('contradict each other'),
    });
  });
});

describe('whoever gets the address of a game that names its timer', () => {
  const takeovers = [
    ['another key', { self: buyer.pubkey }],
    ['no key', { self: undefined, role: undefined }],
  ] as const;

  it.each(takeovers)('gets no witness with %s', async (_, document) => {
    const { game, copy } = await setUp({ ...SIGNING, ...document }, naming(timer.pubkey));
    expect(await copy([...game.events, receiptOf(game, buyer)])).toMatchObject({
      witnessed: undefined,
      text: expect.stringContaining('named another timing key'),
    });
  });

  it.each(takeovers)('adds no move, claim or rival session to a held game with %s', async (_, document) => {
    const { source, game, copy } = await setUp(SIGNING, naming(timer.pubkey));
    const begun = game.events.slice(0, 4);
    await copy(begun);
    Object.assign(source, document);
    const rival = sign(PLAYERS.second, { ...replaceTags('timing_key')(game.session), created_at: START - 1 });
    expect(await copy([...game.events, rival, receiptOf(game, buyer)])).toMatchObject({
      held: sortedIds(begun),
      witnessed: undefined,
      text: expect.stringContaining('which the source does not have'),
    });
    Object.assign(source, SIGNING);
    expect((await copy([...game.events, receiptOf(game, timer)])).witnessed).toMatchObject({ count: 7 });
  });

  it('cannot, by announcing that key, get a witness or change what the key has signed', async () => {
    const { source, game, copy, stores } = await setUp({ self: timer.pubkey }, naming(timer.pubkey));
    const begun = game.events.slice(0, 4);
    const receipt = receiptOf(game, timer, begun);
    await copy([...begun, receipt]);
    Object.assign(source, WINDOW);
    expect((await copy(game.events)).witnessed).toMatchObject({ until: START + 2 });

    const second = await setUp({ self: timer.pubkey }, naming(timer.pubkey));
    await second.copy([...second.game.events, receiptOf(second.game, timer)]);
    const backdated = second.game.ply({ seat: 'second', step: 1, move: 'c3', createdAt: START + 1 });
    expect(await second.copy([...second.game.events, backdated])).toMatchObject({
      code: 1,
      held: sortedIds(second.game.events),
    });
    expect(await stores.log.has(receipt.id)).toBe(true);
  });

  it('leaves the copy unproven while its key cannot be read', async () => {
    const { source, game, copy } = await setUp(SIGNING, naming(timer.pubkey));
    await copy(game.events.slice(0, 4));
    failInformation(source);
    expect(await copy(game.events)).toMatchObject({ code: 3, held: sortedIds(game.events.slice(0, 4)) });
  });

  it('gets no witness by leaving out an Open Challenge', async () => {
    const { source, copy, stores } = await setUp({ ...WINDOW, self: buyer.pubkey });
    const onSource = replaceTags('timing_relay', ['timing_relay', source.url]);
    const { session, events } = pairedGame({
      editTerms: (draft) => addTags(['timing_key', timer.pubkey])(onSource(draft)),
    });
    const ply = sign(PLAYERS.first, {
      kind: 3423,
      created_at: 31,
      tags: [['e', session.id, '', 'game_session']],
    });
    expect((await copy([events[2], session, ply])).text).toContain('an Open Challenge is missing');
    expect([await stores.log.has(session.id), await heldIds(stores, { kinds: [7425] })]).toEqual([true, []]);
  });
});

describe('whoever gets the address of a game that names no key', () => {
  it.each([
    ['another key', buyer, { self: buyer.pubkey }],
    ['no key', buyer, { self: undefined, role: undefined }],
    ['the same key, and no receipts', account(), { role: undefined }],
  ])('gets no witness for more than its timer has signed, with %s', async (_, signer, document) => {
    const { source, game, copy } = await setUp(SIGNING);
    const begun = game.events.slice(0, 4);
    await copy([...begun, receiptOf(game, timer, begun)]);
    Object.assign(source, document);
    expect((await copy([...game.events, receiptOf(game, signer)])).witnessed).toMatchObject({ count: 3 });
  });
});

describe('a game that names its relay by another address', () => {
  async function relayWith(address: (port: number) => string, isKeyNamed = false) {
    const time = testClock(START + 60);
    const server = await testServer({ clock: time.clock, publicUrl: 'wss://relay.example' });
    const key = await selfOf(server);
    const game = gameOn(address(server.port), isKeyNamed ? naming(key) : {});
    await stock(server.backend.stores, [rules]);
    await store(server.backend.stores, game.events);
    const { run, stores, target } = await testMirror({ role: 'archive' });
    const copy = async (witnesses?: string[]) => {
      const report = await run([server.relayUrl], { selection: { ...selection, witnesses } });
      const receipts = await heldReceipts(target, game.session.id);
      const roles = receipts.map(({ role }) => role).sort();
      return {
        code: mirrorExitCode(report, false),
        gaps: report.gaps,
        held: await heldIds(stores, PLAY),
        roles,
      };
    };
    return { copy, key, whole: sortedIds(game.events) };
  }

  it('is archived and witnessed if that is localhost', async () => {
    const { copy, whole } = await relayWith((port) => `ws://localhost:${port}`);
    expect(await copy()).toMatchObject({ code: 0, held: whole, roles: ['timer', 'witness'] });
  });

  it("is archived on the source's receipt if its players named the source's key", async () => {
    const { copy, whole } = await relayWith(() => 'wss://relay.example', true);
    expect(await copy()).toMatchObject({ code: 0, held: whole, roles: ['timer'] });
  });

  it('is else a gap, until the key is trusted', async () => {
    const { copy, key, whole } = await relayWith(() => 'wss://relay.example');
    const reason = expect.stringMatching(/has signed as its timer.*--witness npub1/);
    expect(await copy()).toMatchObject({ code: 1, held: [], gaps: [{ state: 'refused', reason }] });
    expect(await copy([key])).toMatchObject({ code: 0, held: whole });
  });

  it("is archived if that is a LAN address, unless the archive has the game on another's word", async () => {
    const { source, copy } = await setUp(SIGNING);
    const game = gameOn('ws://192.168.1.5:7777');
    const begun = game.events.slice(0, 4);
    expect(await copy([...begun, receiptOf(game, timer, begun)])).toMatchObject({
      code: 0,
      held: sortedIds(begun),
    });
    source.self = buyer.pubkey;
    expect((await copy([...game.events, receiptOf(game, buyer)])).held).toEqual(sortedIds(begun));
    source.self = timer.pubkey;
    expect((await copy([...game.events, receiptOf(game, timer)])).held).toEqual(sortedIds(game.events));
  });

  it('reaches a follower once the source has signed for it', async () => {
    const server = await testServer({ clock: testClock(START + 60).clock, publicUrl: 'wss://relay.example' });
    await stock(server.backend.stores, [rules]);
    const { target, stores } = await testMirror({ role: 'archive' });
    const following = startFollowing({ sources: [server.relayUrl], selection, store: target }, silentLogger);
    onTestFinished(following.stop);
    await vi.waitFor(() => expect(following.status()[0]?.state).toBe('live'), PATIENT);
    const game = gameOn('wss://relay.example', naming(await selfOf(server)));
    await store(server.backend.stores, game.events);
    await (await server.connect()).query({ kinds: [7425], '#e': [game.session.id] });
    await expect.poll(() => heldIds(stores, PLAY), PATIENT).toEqual(sortedIds(game.events));
  });
});

describe("strangers' and forged receipts", () => {
  function floodFor(game: ReturnType<typeof gameOn>) {
    const stranger = account('stranger');
    const { sig } = game.session;
    return Array.from({ length: 260 }, (_, index) =>
      receiptOf(game, stranger, game.events, START + 7 + index),
    ).flatMap((receipt) => {
      const forged = { ...receipt, pubkey: timer.pubkey, sig };
      return [receipt, { ...forged, id: eventId(forged) }];
    });
  }

  it('do not crowd out the true one in a mirror', async () => {
    const { game, copy, stores } = await setUp(SIGNING);
    const receipt = receiptOf(game, timer);
    expect(await copy([...game.events, ...floodFor(game), receipt])).toMatchObject({
      code: 0,
      witnessed: { count: 7 },
    });
    expect(await stores.log.has(receipt.id)).toBe(true);
  });

  it("do not crowd out a named witness's, or that of its timer, in a file", async () => {
    const game = gameOn('wss://relay.example');
    const witness = account('witness');
    const timers = receiptOf(game, timer);
    const named = sign(witness, addTags(['timer_key', timer.pubkey])(timers));
    const [file, data] = [join(scratchDirectory(), 'game.jsonl'), scratchDirectory()];
    const events = [rules.event, ...floodFor(game), timers, named, ...game.events];
    writeFileSync(file, events.map((event) => JSON.stringify(event)).join('\n'));
    await rulekeep(['import', file, '--data', data, '--witness', witness.pubkey]);
    const { stores } = await testMirror({ role: 'archive', data });
    expect(await heldIds(stores)).toEqual(sortedIds([rules.event, timers, named, ...game.events]));
  });
});
