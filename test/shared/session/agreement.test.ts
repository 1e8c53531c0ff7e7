// The odd events on which Sashité's client decides otherwise than a plain reading would. Each is decided as it does.

import { describe, expect, it } from 'vitest';
import { EXAMPLE_VERDICT } from '../../../client/rules/example-game.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { checkProofOfWork } from '../../../shared/nostr/proof-of-work.js';
import { draftGameSession } from '../../../shared/session/drafts.js';
import { readFounding } from '../../../shared/session/founding.js';
import { readGameSession } from '../../../shared/session/session.js';
import { account, mine, sign } from '../../support/events.js';
import {
  addTags,
  type Edit,
  GAME_START,
  type GameOptions,
  gatherLists,
  PLAYERS,
  pairedGame,
  replaceTags,
  signedGame,
} from '../../support/game.js';

const [FIRST, SECOND] = [PLAYERS.first.pubkey, PLAYERS.second.pubkey];
const [STRANGER, MATCHMAKER] = [account('stranger').pubkey, account('matchmaker').pubkey];

const gameOf = (options: GameOptions = {}) => signedGame({ bits: 0, moves: [], verdict: null, ...options });
const gather = ({ session, events }: { session: NostrEvent; events: NostrEvent[] }, ...more: NostrEvent[]) =>
  gatherLists(session, [session, ...events, ...more]);
const refusal = (reason: string) => ({ kind: 'failed', message: expect.stringContaining(reason) });
const respell =
  (key: string, spell: (key: string) => string): Edit =>
  (template) => ({
    ...template,
    tags: template.tags.map((tag) => (tag[0] === 'p' && tag[1] === key ? tag.with(1, spell(key)) : tag)),
  });

describe('the target of a nonce', () => {
  const game = gameOf();
  const ply = game.ply({ seat: 'first', step: 1, move: 'b2', createdAt: GAME_START });
  const conclusion = game.conclude('first', EXAMPLE_VERDICT, GAME_START);
  const committed = (event: NostrEvent, target: string, bits = 10) =>
    mine(PLAYERS.first, replaceTags('nonce')(event), bits, target);

  it.each(['+10', '010', `+${'0'.repeat(40)}10`])('may be %s, for readers and the relay', async (target) => {
    const [challenge, ...played] = [game.challenge, ply, conclusion].map((one) => committed(one, target));
    expect(await gather(game, ...played)).toMatchObject({ plies: [{}], conclusions: [{}], dropped: [] });
    expect(readFounding(challenge).id).toBe(challenge.id);
    expect(checkProofOfWork(challenge, 10)).toBeUndefined();
    expect(checkProofOfWork(challenge, 11)?.reason).toBe(
      'committed target 10 is below the required minimum 11',
    );
  });

  it.each(['+', '++0', '0+0', '-0', ' 0', '0\n', '0.0', '+64', '4294967296'])(
    'may not be %j',
    async (target) => {
      expect(await gather(game, committed(ply, target, 0))).toMatchObject({ plies: [], dropped: [{}] });
    },
  );
});

describe('the timing of a game', () => {
  const bare = addTags(['timing_relay']);

  it('counts a bare timing_relay tag, so an earlier session that adds one is no rival', async () => {
    const game = gameOf();
    const decoy = sign(PLAYERS.second, { ...bare(game.session), created_at: GAME_START - 1 });
    expect((await gather(game, decoy)).rivals).toEqual([]);
    for (const spoiled of [
      { ...game, session: decoy },
      gameOf({ editChallenge: bare }),
      pairedGame({ editChallenge: bare }),
      pairedGame({ editPairing: bare }),
    ]) {
      await expect(gather(spoiled)).rejects.toMatchObject(refusal('exactly one timing_relay or timestamper'));
    }
  });

  it.each(['wss://', 'wss://\n', 'ws://127.0.0.1:7777'])('asks only for the scheme of %j', async (relay) => {
    expect((await gather(gameOf({ timingRelay: relay }))).session.timing).toEqual({ relay });
  });

  it.each([FIRST, SECOND])('takes no player for a timestamper', (player) => {
    const editChallenge = replaceTags('timing_relay', ['p', player, '', 'timestamper']);
    expect(() => readFounding(gameOf({ editChallenge }).challenge)).toThrow(
      'timestamper is one of its players',
    );
  });
});

describe.each([
  ['in capitals', (key: string) => key.toUpperCase()],
  ['with a byte after it', (key: string) => `${key}00`],
])('a key %s, in a p tag', (_, spell) => {
  const timestamper = (key: string) => addTags(['p', spell(key), '', 'timestamper']);

  it('names the matchmaker', async () => {
    const game = pairedGame({ editChallenge: respell(MATCHMAKER, spell) });
    expect((await gather(game)).notes).toEqual([]);
  });

  it('names no timestamper, and does no harm', async () => {
    for (const game of [
      gameOf({ editChallenge: timestamper(FIRST) }),
      pairedGame({ editChallenge: timestamper(STRANGER), editPairing: timestamper(STRANGER) }),
    ]) {
      expect((await gather(game)).session.timing).toHaveProperty('relay');
    }
  });

  it('still must not stand for the signer', async () => {
    const editChallenge = replaceTags('p', ['p', spell(FIRST), '', 'opponent']);
    await expect(gather(gameOf({ editChallenge }))).rejects.toMatchObject(refusal('its own opponent'));
    const paired = pairedGame({ editChallenge: timestamper(SECOND) });
    await expect(gather(paired)).rejects.toMatchObject(refusal('names its own signer'));
  });

  it('names a player of a founding, from which no session can follow', async () => {
    const edit = respell(SECOND, spell);
    for (const game of [gameOf({ editChallenge: edit }), pairedGame({ editPairing: edit })]) {
      const founding = game.events.find(({ kind }) => kind === 3419 || kind === 3420) as NostrEvent;
      expect(readFounding(founding)).toMatchObject({ players: [FIRST, SECOND], founders: [] });
      await expect(gather(game)).rejects.toMatchObject(refusal('neither challenged nor paired'));
      expect(() => draftGameSession(founding, { position: 'p', variant: 'v', createdAt: 0 })).toThrow(
        'lowercase',
      );
    }
  });
});

it.each([`${STRANGER}0`, `${STRANGER}zz`, STRANGER.slice(2)])('takes %s for no key at all', (key) => {
  const { challenge } = gameOf({ editChallenge: addTags(['p', key, '', 'timestamper']) });
  expect(() => readFounding(challenge)).toThrow('one of its p tags');
});

describe("an open challenge's filter", () => {
  const rating = ['filter', 'rating', '1000', STRANGER, '3426', 'pergame'];
  const filtered = (...tags: string[][]) => gather(pairedGame({ editChallenge: addTags(...tags) }));

  it.each([
    [['filter', 'everyone']],
    [['filter', 'following']],
    [rating],
    [['filter', 'rating', '1', STRANGER, '3427', 'pervariant']],
  ])('may be %j', async (tag) => {
    expect((await filtered(tag)).notes).toEqual([]);
  });

  it.each([
    [[['filter']]],
    [[['filter', 'friends']]],
    [[['filter', 'following', '']]],
    [[rating, rating]],
    [[rating.slice(0, -1)]],
    [[[...rating, '']]],
    [[rating.with(2, '0')]],
    [[rating.with(2, '1001')]],
    [[rating.with(2, '+5')]],
    [[rating.with(3, STRANGER.toUpperCase())]],
    [[rating.with(4, '3428')]],
    [[rating.with(5, 'overall')]],
  ])('gives no consent as %j', async (tags) => {
    await expect(filtered(...tags)).rejects.toMatchObject({
      kind: 'failed',
      message: expect.stringMatching(/filter tag|rating difference/),
    });
  });
});

describe('a number beyond what a module takes', () => {
  it('conforms in a time control, up to 19 digits', () => {
    const control = (...values: string[]) => {
      const editChallenge = replaceTags('time_control', ['time_control', ...values]);
      return readFounding(gameOf({ editChallenge }).challenge).timeControl;
    };
    expect(control(`${2 ** 40}`, `${10 ** 18}`, `${2 ** 31}`)).toEqual([[2 ** 40, 10 ** 18, 2 ** 31]]);
    expect(() => control(`${10 ** 19}`)).toThrow('at most 19 digits');
  });

  it('is compared to the last digit', async () => {
    const period = (seconds: bigint) => replaceTags('time_control', ['time_control', `${seconds}`]);
    const asking = (seconds: bigint) =>
      gather(pairedGame({ editTerms: period(2n ** 53n), editChallenge: period(seconds) }));
    expect((await asking(2n ** 53n)).notes).toEqual([]);
    await expect(asking(2n ** 53n + 1n)).rejects.toMatchObject(refusal('another time control'));
  });

  it('conforms as a start_at, so that an earlier session with it is a rival', async () => {
    const game = gameOf();
    const earlier = { ...addTags(['start_at', `${2 ** 40}`])(game.session), created_at: GAME_START - 1 };
    expect((await gather(game, sign(PLAYERS.second, earlier))).rivals).toMatchObject([
      { created_at: GAME_START - 1 },
    ]);
  });

  it('conforms as the time of a session', () => {
    const { session, challenge } = gameOf({ start: 2 ** 40 });
    expect(readGameSession(session, readFounding(challenge)).start).toBe(2 ** 40);
  });
});
