import { afterAll, describe, expect, it } from 'vitest';
import { EXAMPLE_MOVES, readExampleModule } from '../../../client/rules/example-game.js';
import { openHost } from '../../../client/rules/run/host.js';
import type { Seat } from '../../../shared/module/abi.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { type Claim, receiptTemplate, tallyOf } from '../../../shared/receipt/format.js';
import type { Gap } from '../../../shared/receipt/gaps.js';
import { judgeFailure, judgeGame } from '../../../shared/receipt/judgement.js';
import { countingKeys, type Trust } from '../../../shared/receipt/trust.js';
import { turnAfter } from '../../../shared/session/drafts.js';
import { gatherSession, gatherTerms } from '../../../shared/session/events.js';
import { replaySession } from '../../../shared/session/replay.js';
import { sourceOver } from '../../../shared/session/source.js';
import { account, sign } from '../../support/events.js';
import {
  addTags,
  GAME_START,
  type GameOptions,
  PLAYERS,
  pairedGame,
  signedGame,
  verdictOf,
} from '../../support/game.js';

const host = await openHost(await readExampleModule());
afterAll(() => host.close());

const [timer, archive, stranger] = ['timer', 'archive', 'stranger'].map((name) => account(name));
const naming = ({ pubkey }) => addTags(['timing_key', pubkey]);
const NAMING = { editChallenge: naming(timer), editSession: naming(timer) };
const RELAY = { key: timer.pubkey, windowSeconds: 1, signsReceipts: true };
const LIVE = { relay: RELAY, readAt: GAME_START + 1000 };
const gap = (kind: Gap['kind']) => (from: number, to: number) => ({
  kind,
  from: GAME_START + from,
  to: GAME_START + to,
});
const [pause, breach] = [gap('pause'), gap('break')];

/** A game on a clock of 300 s, whose events are made at seconds after its start. */
function table(options: GameOptions = NAMING) {
  const game = signedGame({
    bits: 0,
    moves: [],
    verdict: null,
    timeControl: [[300, null, null]],
    ...options,
  });
  const moves = (seconds: number[], draw = false) =>
    seconds.map((at, index) =>
      game.ply({ ...turnAfter(index), move: EXAMPLE_MOVES[index], createdAt: GAME_START + at, draw }),
    );
  const claim = (seat: Seat, status: string, first: number, at: number) =>
    game.conclude(seat, verdictOf(status, first), GAME_START + at);
  const receipt = (play: NostrEvent[], more: Partial<Claim> = {}, signer = timer) => {
    const until = Math.max(...[game.session, ...play].map(({ created_at }) => created_at));
    const tally = tallyOf([game.session, ...play], until);
    const said = {
      session: game.session.id,
      timingRelay: 'wss://relay.example',
      role: 'timer',
      until,
      gaps: [],
    };
    return sign(signer, receiptTemplate({ ...said, ...tally, ...more } as Claim));
  };
  const judge = async (events: NostrEvent[], trust: Trust = {}) => {
    const source = sourceOver([...game.events, ...events]);
    const gathered = await gatherSession(
      game.session.id,
      source,
      () => true,
      async (terms) => countingKeys(terms, trust),
    );
    const replay = await replaySession(host, gathered, GAME_START).catch((error) => {
      throw judgeFailure(error, gathered, trust);
    });
    return judgeGame(gathered, replay, trust);
  };
  const outcome = async (play: NostrEvent[], ...gaps: Gap[]) =>
    (await judge([...play, receipt(play, { gaps })])).outcome;
  const won = [...moves([10, 20, 30, 40, 50]), claim('first', 'line', 100, 51)];
  return { game, moves, claim, receipt, judge, outcome, won };
}

const { game, moves, claim, receipt, judge, outcome, won } = table();
const four = won.slice(0, 4);
/** The first player's clock runs from 0 to 10, from 20 to 30 and from 40, so their flag falls in second 321. */
const flagged = [...four, claim('second', 'timeout', 0, 400)];
const UNVERIFIED = { outcome: 'unverified', isConfirmed: false, falseClaims: [] };

describe('the key that counts', () => {
  it('is the one that both players named, with nothing from outside', async () => {
    expect(await judge([...won, receipt(won)])).toMatchObject({ outcome: 'confirmed', isConfirmed: true });
  });

  it.each<[string, GameOptions]>([
    ['nobody', {}],
    ['the challenger alone', { editChallenge: naming(timer) }],
    ['the acceptor alone', { editSession: naming(timer) }],
    ['each player another', { ...NAMING, editSession: naming(stranger) }],
    ['one player twice', { ...NAMING, editSession: (draft) => naming(timer)(naming(timer)(draft)) }],
  ])('is the timing relay’s own word where %s named one', async (_, options) => {
    const other = table(options);
    const events = [...other.won, other.receipt(other.won), other.receipt(other.won, {}, stranger)];
    expect(await other.judge(events)).toMatchObject(UNVERIFIED);
    expect((await other.judge(events, { relay: RELAY })).outcome).toBe('confirmed');
    const windowless = await other.judge(events, { ...LIVE, relay: { ...RELAY, windowSeconds: undefined } });
    expect(windowless).toMatchObject({
      ...UNVERIFIED,
      reason: expect.stringContaining('announces no window'),
    });
    expect((await other.judge(events, { relay: { fault: 'too slow' } })).reason).toMatch(
      /could not be asked.*too slow/,
    );
  });

  it('is named in a pairing by both open challenges, and never by the matchmaker or the founder', async () => {
    const keyOf = async ({ session, events }, found = events) =>
      (await gatherTerms(session, async (id) => found.find((event) => event.id === id))).timingKey;
    const both = pairedGame({ editTerms: naming(timer) });
    expect(await keyOf(both)).toBe(timer.pubkey);
    expect(await keyOf(both, both.events.slice(1))).toBeUndefined();
    expect(
      await keyOf(pairedGame({ editChallenge: naming(timer), editPairing: naming(timer) })),
    ).toBeUndefined();
  });

  it("is no relay's that may have left out the open challenge which names another", async () => {
    const { session, events } = pairedGame({ editTerms: naming(timer) });
    const keysWith = async (found: NostrEvent[], { pubkey: key }) =>
      countingKeys(await gatherTerms(session, async (id) => found.find((event) => event.id === id)), {
        relay: { ...RELAY, key },
      });
    expect(await keysWith(events.slice(1), timer)).toEqual([timer.pubkey]);
    for (const left of [1, 2]) expect(await keysWith(events.slice(left), stranger)).toEqual([]);
  });

  it('is never that of whoever holds the address later', async () => {
    const events = [...flagged, receipt(flagged, {}, stranger)];
    for (const signsReceipts of [true, false]) {
      const relay = { ...RELAY, key: stranger.pubkey, signsReceipts };
      expect(await judge(events, { ...LIVE, relay })).toMatchObject(UNVERIFIED);
    }
  });

  it("is only the reader's, if they name one; else also a store's own", async () => {
    const [named, store] = [[archive.pubkey], { key: archive.pubkey, isTimer: false }];
    const witnessed = [...won, receipt(won, { role: 'witness' }, archive)];
    expect(await judge([...won, receipt(won)], { ...LIVE, named })).toMatchObject(UNVERIFIED);
    expect(await judge(witnessed, { store, named: [stranger.pubkey] })).toMatchObject(UNVERIFIED);
    expect(await judge(witnessed)).toMatchObject(UNVERIFIED);
    for (const trust of [{ named }, { store }])
      expect((await judge(witnessed, trust)).outcome).toBe('confirmed');
  });
});

describe('a record that is not known to be complete', () => {
  const cut = [...four, won[5]];
  const lie = claim('second', 'line', 0, 45);

  it.each<[string, NostrEvent[]]>([
    ['no receipt', won],
    ['a cut game with a claim of timeout', flagged],
    ['the same with the receipt that disproves it', [...flagged, receipt(won)]],
    ['the same with an early receipt', [...flagged, receipt(four)]],
    ['a game without its winning move', cut],
    ['the same with a receipt up to the loser’s false claim', [...cut, lie, receipt([...four, lie])]],
    ['a winning move after the receipt', [...won.slice(0, 5), receipt(four)]],
    ['a copy of a game under way', [...four, receipt(four)]],
  ])('is unverified, and no claim in it is false: %s', async (_, events) => {
    expect(await judge(events)).toMatchObject(UNVERIFIED);
    expect(await judge(events, { named: [timer.pubkey] })).toMatchObject(UNVERIFIED);
  });

  it('is taken as it is on trust, unless any receipt fails', async () => {
    const onTrust = true;
    expect(await judge(won, { onTrust })).toMatchObject({
      outcome: 'confirmed',
      reason: expect.stringContaining('on trust'),
    });
    expect(await judge(cut, { onTrust })).toMatchObject({ outcome: 'disputed', falseClaims: [won[5].id] });
    for (const signer of [timer, stranger])
      expect(await judge([...flagged, receipt(won, {}, signer)], { onTrust })).toMatchObject(UNVERIFIED);
  });

  it('is under way at its timing relay, which is asked again once a receipt is due', async () => {
    expect((await judge(four, LIVE)).outcome).toBe('unconcluded');
    expect(await judge(won, LIVE)).toMatchObject({ ...UNVERIFIED, dueAt: GAME_START + 55 });
    expect((await judge(won, { relay: RELAY })).dueAt).toBeUndefined();
  });

  it('is whole in a live read of a relay that signs nothing, once its window has closed', async () => {
    const plain = table({});
    const relay = { windowSeconds: 1, signsReceipts: false };
    const read = (at?: number) => plain.judge(plain.won, { relay, readAt: at && GAME_START + at });
    expect(await read(54)).toMatchObject({
      outcome: 'confirmed',
      reason: expect.stringContaining('outages are unknown'),
    });
    expect([(await read(53)).outcome, (await read()).outcome]).toEqual(['unverified', 'unverified']);
  });

  it('lets an earlier session take its place only on evidence', async () => {
    const rival = sign(PLAYERS.second, { ...game.session, created_at: GAME_START - 1 });
    for (const receipts of [[], [receipt(won)]])
      await expect(judge([...won, rival, ...receipts])).rejects.toMatchObject({ kind: 'unavailable' });
    await expect(judge([...won, rival, receipt([...won, rival])])).rejects.toMatchObject({ kind: 'failed' });
  });
});

it('confirms a verdict beside false claims, and calls false only those that a receipt covers', async () => {
  const lies = [claim('second', 'line', 0, 45), claim('second', 'line', 0, 60)];
  expect(await judge([...won, ...lies, receipt([...won, lies[0]])])).toMatchObject({
    outcome: 'disputed',
    isConfirmed: true,
    falseClaims: [lies[0].id],
  });
});

it('calls no claim false that repeats the verdict of a closed game', async () => {
  const resigned = claim('second', 'resignation', 100, 60);
  const [early, echo] = [50, 70].map((at) => claim('first', 'resignation', 100, at));
  expect(await outcome([...four, resigned, echo])).toBe('confirmed');
  expect(await outcome([...four, early, resigned])).toBe('disputed');
});

describe('a player who has only sent a challenge', () => {
  const timeout = claim('second', 'timeout', 0, 400);

  it('has not started, whatever they sign after the verdict', async () => {
    expect(await outcome([timeout])).toBe('not-started');
    expect(await outcome([timeout, ...moves([401])])).toBe('not-started');
    expect((await judge([timeout], { onTrust: true })).outcome).toBe('not-started');
    expect(await outcome([claim('first', 'resignation', 0, 5)])).toBe('confirmed');
  });

  it('has not started by moving before a far start', async () => {
    const far = table({
      ...NAMING,
      editSession: (draft) => addTags(['start_at', `${GAME_START + 50}`])(naming(timer)(draft)),
    });
    expect(await far.outcome([...far.moves([1]), far.claim('second', 'timeout', 0, 400)])).toBe(
      'not-started',
    );
  });
});

describe('a timer that was away', () => {
  it.each<[string, Gap[], string]>([
    ['for a tenth of the loser’s time', [pause(100, 130)], 'confirmed'],
    ['for more', [pause(100, 116), pause(200, 215)], 'interrupted'],
    ['on the winner’s time', [pause(10, 20), pause(30, 40), pause(100, 130)], 'confirmed'],
    ['for a tenth of the last minute', [pause(280, 286)], 'confirmed'],
    ['for more of it', [pause(280, 287)], 'interrupted'],
    ['as the flag fell', [pause(320, 322)], 'interrupted'],
    ['after that', [pause(321, 399), breach(322, 399)], 'confirmed'],
    ['in a break since the loser’s last move', [breach(31, 33)], 'interrupted'],
    ['in a break before it', [breach(22, 30)], 'confirmed'],
  ])('%s leaves a loss on time %j %s', async (_, gaps, expected) => {
    expect(await outcome(flagged, ...gaps)).toBe(expected);
  });

  it('takes a move that came too late for no will to play on', async () => {
    const late = [...moves([10, 20, 30, 40, 390]), claim('second', 'timeout', 0, 400)];
    expect([await outcome(late), await outcome(late, breach(45, 50))]).toEqual(['confirmed', 'interrupted']);
  });

  it('may have lost the taking of a draw after the flag fell', async () => {
    const offered = [...moves([10, 20, 30, 40], true), claim('second', 'timeout', 0, 400)];
    expect([await outcome(offered), await outcome(offered, breach(330, 340))]).toEqual([
      'confirmed',
      'interrupted',
    ]);
  });

  it('leaves that loss alone once a move that came too late has ended the game', async () => {
    const ended = [...moves([10, 20, 30, 40, 325], true), claim('second', 'timeout', 0, 400)];
    expect([await outcome(ended, breach(323, 324)), await outcome(ended, breach(330, 340))]).toEqual([
      'interrupted',
      'confirmed',
    ]);
  });

  it('touches another verdict only by a break that the loser has not played on from', async () => {
    const resigned = [...four, claim('second', 'resignation', 100, 60)];
    const drawn = [...moves([10, 20, 30, 40], true), claim('first', 'agreement', 50, 60)];
    const cases: [NostrEvent[], Gap, string][] = [
      [won, pause(0, 49), 'confirmed'],
      [won, breach(41, 45), 'interrupted'],
      [won, breach(31, 40), 'confirmed'],
      [won, breach(51, 52), 'confirmed'],
      [resigned, breach(41, 45), 'confirmed'],
      [drawn, breach(41, 45), 'interrupted'],
      [drawn, breach(31, 35), 'confirmed'],
    ];
    for (const [play, one, expected] of cases)
      expect([one, await outcome(play, one)]).toEqual([one, expected]);
  });

  it('calls no claim false that a lost move would make true', async () => {
    const resent = claim('first', 'line', 100, 70);
    expect([await outcome([...four, resent]), await outcome([...four, resent], breach(41, 60))]).toEqual([
      'disputed',
      'interrupted',
    ]);
    expect(await outcome([...four, resent, claim('second', 'resignation', 100, 80)], breach(41, 60))).toBe(
      'confirmed',
    );
  });

  it('gives no way out to a loser whose later junk a restore has lost', async () => {
    const [lost, next] = [100, 200].map((at) =>
      game.ply({ seat: 'second', step: 9, move: 'x', createdAt: GAME_START + at }),
    );
    const archived = [...won, lost, receipt([...won, lost]), next];
    const statusAfter = async (...gaps: Gap[]) => {
      const { outcome, vouching } = await judge([...archived, receipt([...won, next], { gaps })]);
      return [outcome, vouching.status];
    };
    expect(await statusAfter(breach(90, 150))).toEqual(['confirmed', 'vouched']);
    for (const other of [pause(90, 150), breach(51, 150), breach(101, 150)])
      expect(await statusAfter(other)).toEqual(['unverified', 'contradiction']);
  });

  it('is not got round by a witness, or by the timer signing as one', async () => {
    const gaps = [breach(41, 60)];
    const named = [archive.pubkey, timer.pubkey];
    const witnessed = (more = {}) => receipt(flagged, { role: 'witness', ...more }, archive);
    expect((await judge([...flagged, witnessed({ gaps })], { named })).outcome).toBe('interrupted');
    expect((await judge([...flagged, witnessed(), receipt(flagged, { gaps })], { named })).outcome).toBe(
      'interrupted',
    );
    expect((await judge([...flagged, receipt(flagged, { role: 'witness' })])).outcome).toBe('interrupted');
    expect((await judge([...flagged, receipt(flagged, { gaps }, stranger)], { onTrust: true })).outcome).toBe(
      'interrupted',
    );
  });

  it("lets the first timer's receipt outweigh the break of a store that adopted the game", async () => {
    const store = { key: archive.pubkey, isTimer: true };
    const adopted = [...won, receipt(won, { gaps: [breach(0, 52)] }, archive)];
    expect((await judge(adopted, { store })).outcome).toBe('interrupted');
    expect((await judge(adopted, { store, onTrust: true })).reason).toContain('taken on trust');
    expect((await judge([...adopted, receipt(won)], { store })).outcome).toBe('confirmed');
  });
});
