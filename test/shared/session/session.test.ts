import { describe, expect, it } from 'vitest';
import { EXAMPLE_POSITION, EXAMPLE_VERDICT } from '../../../client/rules/example-game.js';
import type { EventTemplate, NostrEvent } from '../../../shared/nostr/event.js';
import { readPly } from '../../../shared/session/session.js';
import { account, mine, sha256, sign } from '../../support/events.js';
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
const stranger = account('stranger');
const OTHER = sha256('another event');

const gameOf = (options: GameOptions = {}) => signedGame({ bits: 0, moves: [], verdict: null, ...options });
const gather = (session: NostrEvent, events: NostrEvent[]) => gatherLists(session, [...events, session]);
const set =
  (members: Partial<EventTemplate>): Edit =>
  (template) => ({ ...template, ...members });
const failed = (reason: string) => ({ kind: 'failed', message: expect.stringContaining(reason) });

describe('reading a session', () => {
  it('takes seats and position from the session, and the time control from its founding', async () => {
    const timeControl: GameOptions['timeControl'] = [
      [300, null, null],
      [60, 2, null],
      [0, 30, 1],
    ];
    const { session, events } = gameOf({ timeControl, editSession: addTags(['p', stranger.pubkey]) });
    expect((await gather(session, events)).session).toMatchObject({
      players: { first: FIRST, second: SECOND },
      position: EXAMPLE_POSITION,
      timing: { relay: 'wss://relay.example' },
      start: GAME_START,
      timeControl,
    });
  });

  it('reads events that were written without our drafts', async () => {
    const terms = [
      ['game', 'sanki'],
      ['e', OTHER, 'wss://hint', 'rules'],
      ['timing_relay', 'wss://r'],
    ];
    const challenge = mine(
      PLAYERS.second,
      {
        kind: 3420,
        created_at: 10,
        content: 'again?\n',
        tags: [
          ...terms,
          ['time_control', '300', '3'],
          ['p', FIRST, '', 'opponent'],
          ['accept_until', '11'],
          ['client', 'a'],
        ],
      },
      0,
    );
    const seats = [
      ['p', SECOND, '', 'player'],
      ['p', FIRST, '', 'player'],
      ['seat', SECOND, 'second'],
      ['seat', FIRST, 'first'],
    ];
    const variants = [
      ['variant', SECOND, 'ogi'],
      ['variant', FIRST, 'chess'],
    ];
    const tags = [...terms, ['e', challenge.id, '', 'direct_challenge'], ...seats, ...variants];
    const session = sign(PLAYERS.first, { kind: 3422, created_at: 11, content: 'a position', tags });
    const link = ['e', session.id, '', 'game_session'];
    const ply = mine(
      PLAYERS.first,
      { kind: 3423, content: 'm', tags: [link, ['p', SECOND, '', 'opponent'], ['step', '1'], ['draw']] },
      0,
    );
    const results = [
      ['result', SECOND, '100'],
      ['result', FIRST, '0'],
    ];
    const conclusion = mine(
      PLAYERS.first,
      { kind: 3425, content: 'resignation', tags: [link, ...seats, ...results] },
      0,
    );
    expect(await gather(session, [challenge, ply, conclusion])).toMatchObject({
      session: { variants: { first: 'chess', second: 'ogi' }, timeControl: [[300, 3, null]] },
      plies: [{ step: 1, draw: true, content: 'm' }],
      conclusions: [{ status: 'resignation', result: { first: 0, second: 100 } }],
    });
  });

  it.each<[string, Edit]>([
    ['no time_control', replaceTags('time_control')],
    ['its duration is not a plain decimal', replaceTags('time_control', ['time_control', '0300'])],
    ['a duration of 0', replaceTags('time_control', ['time_control', '0', '30'])],
    ['0 plies', replaceTags('time_control', ['time_control', '5', '5', '0'])],
    ['an expiration tag', addTags(['expiration', '9999999999'])],
    ['accept_until is not after', replaceTags('accept_until', ['accept_until', `${GAME_START}`])],
    ['one of its e tags', addTags(['e', OTHER])],
    ['one of its p tags', addTags(['p', stranger.pubkey, '', 'arbiter'])],
    ['exactly one timing_relay or timestamper', addTags(['p', stranger.pubkey, '', 'timestamper'])],
    ['not a wss:// address', replaceTags('timing_relay', ['timing_relay', 'https://relay.example'])],
    ['marked concluded_by', addTags(['e', OTHER, '', 'rematch_of'])],
    ['malformed variant', addTags(['variant', stranger.pubkey, 'classic'])],
    ['not plain text', set({ content: 'x'.repeat(256) })],
    ['not plain text', set({ content: '\u202e' })],
    ['its seats are not those of its founding', replaceTags('seat', ['seat', 'second'])],
    ['its variants are not those of its founding', addTags(['variant', FIRST, 'other'])],
    ['does not repeat the timing', replaceTags('timing_relay', ['timing_relay', 'wss://relay.example/'])],
    ['does not repeat the rules', replaceTags('e', ['e', OTHER, '', 'rules'])],
    ['neither challenged nor paired', replaceTags('p', ['p', stranger.pubkey, '', 'opponent'])],
  ])('refuses a challenge: %s', async (reason, editChallenge) => {
    const { session, events } = gameOf({ editChallenge });
    await expect(gather(session, events)).rejects.toMatchObject(failed(reason));
  });

  it.each<[string, Edit]>([
    ['after its founding had lapsed', set({ created_at: GAME_START + 301 })],
    ['marked direct_challenge or pairing', addTags(['e', OTHER, '', 'pairing'])],
    [
      'one first seat and one second',
      replaceTags('seat', ['seat', FIRST, 'first'], ['seat', SECOND, 'first']),
    ],
    ['one variant tag for each player', replaceTags('variant', ['variant', FIRST, 'classic'])],
    ['not a position', set({ content: '' })],
    ['its start_at', addTags(['start_at', 'soon'])],
  ])('refuses a session: %s', async (reason, editSession) => {
    const { session, events } = gameOf({ editSession });
    await expect(gather(session, events)).rejects.toMatchObject(failed(reason));
  });

  it('cannot check a session whose founding is missing or forged', async () => {
    const { session, challenge } = gameOf();
    await expect(gather(session, [])).rejects.toMatchObject({ kind: 'unavailable' });
    await expect(gather(session, [{ ...challenge, content: 'changed' }])).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining('only as a false copy'),
    });
  });

  it('cannot check a session under a timestamper', async () => {
    const attested = replaceTags('timing_relay', ['p', stranger.pubkey, '', 'timestamper']);
    const { session, events } = gameOf({ editChallenge: attested, editSession: attested });
    await expect(gather(session, events)).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining('timed by a timestamper'),
    });
  });
});

describe('reading a paired session', () => {
  const paired = (editChallenge?: Edit, signer = PLAYERS.second) => pairedGame({ editChallenge, signer });

  it('lets either player found it', async () => {
    const { session, events } = paired(addTags(['variant', 'self', 'classic']));
    expect(await gather(session, events)).toMatchObject({
      session: { timeControl: [[60, null, null]] },
      notes: [],
    });
  });

  it('says so when an open challenge is missing', async () => {
    const { session, events } = paired();
    expect((await gather(session, events.slice(1))).notes).toEqual([
      expect.stringContaining('consent is unchecked'),
    ]);
  });

  it.each<[string, Edit]>([
    ['of another kind', (draft) => ({ ...draft, kind: 1 })],
    ['stamped after the session', (draft) => ({ ...draft, created_at: 41 })],
  ])('takes a false one for missing, if it can be published once the game is lost: %s', async (_, edit) => {
    const { session, events } = paired(edit);
    expect(await gather(session, events)).toEqual(await gather(session, events.toSpliced(1, 1)));
  });

  it.each([
    ['its signer is not paired', paired(undefined, stranger)],
    ['have one signer', paired(addTags(['t', 'again']), PLAYERS.first)],
    ['another time control', paired(addTags(['time_control', '5']))],
    ['another variant', paired(addTags(['variant', 'opponent', 'other']))],
    ['had lapsed', paired(replaceTags('accept_until', ['accept_until', '19']))],
    ['another matchmaker', paired(replaceTags('p', ['p', stranger.pubkey, '', 'matchmaker']))],
  ])('refuses a pairing without consent: %s', async (reason, { session, events }) => {
    await expect(gather(session, events)).rejects.toMatchObject(failed(reason));
  });
});

describe('reading plies and conclusions', () => {
  const game = gameOf();
  const ply = (edit?: Edit) => game.ply({ seat: 'first', step: 1, move: 'b2', createdAt: GAME_START }, edit);
  const conclusion = (edit: Edit) => game.conclude('first', EXAMPLE_VERDICT, GAME_START, edit);
  const resigned = (edit: Edit) => sign(PLAYERS.first, edit(ply()));

  it.each([
    ['exactly one nonce tag, not 0', resigned(replaceTags('nonce'))],
    ['commits to no target', resigned(replaceTags('nonce', ['nonce', '1']))],
    ['commits to 40', resigned(replaceTags('nonce', ['nonce', '1', '40']))],
    ['one of its e tags', ply(addTags(['e', OTHER]))],
    ['one of its p tags', ply(addTags(['p', stranger.pubkey]))],
    ['another opponent', ply(replaceTags('p', ['p', stranger.pubkey, '', 'opponent']))],
    ['its step is 0', ply(replaceTags('step', ['step', '0']))],
    ['its step is not a plain decimal', ply(replaceTags('step', ['step', '01']))],
    ['at most one draw tag', ply(addTags(['draw', 'true']))],
    ['1 to 256 characters', ply(set({ content: 'x'.repeat(257) }))],
    ['without controls', ply(set({ content: 'b2\n' }))],
    ['beyond what a module takes', ply(set({ created_at: 2 ** 40 }))],
    [
      'do not sum to 100',
      conclusion(replaceTags('result', ['result', FIRST, '100'], ['result', SECOND, '1'])),
    ],
    [
      'seats are not those',
      conclusion(replaceTags('seat', ['seat', FIRST, 'second'], ['seat', SECOND, 'first'])),
    ],
    ['not a status', conclusion(set({ content: 'Line' }))],
  ])('drops an event: %s', async (reason, event) => {
    expect(await gather(game.session, [game.challenge, event])).toMatchObject({
      plies: [],
      conclusions: [],
      dropped: [{ id: event.id, reason: expect.stringContaining(reason) }],
    });
  });

  it('keeps a true event once, whatever copies come before it', async () => {
    const long = ply(set({ content: '😀'.repeat(256) }));
    const { plies } = await gather(game.session, [
      game.challenge,
      { ...long, sig: game.session.sig },
      long,
      long,
    ]);
    expect(plies).toMatchObject([{ id: long.id }]);
  });

  it("takes no stranger's ply", async () => {
    const intruding = mine(stranger, replaceTags('nonce')(ply()), 0);
    const { plies, session } = await gather(game.session, [game.challenge, intruding]);
    expect(plies).toEqual([]);
    expect(() => readPly(intruding, session)).toThrow('its signer is not a player');
  });
});
