import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { type ChallengeOptions, type Client, createClient, type Game } from '../../../client/game/node.js';
import { replay } from '../../../games/replay/replay.js';
import {
  draftConclusion,
  draftDirectChallenge,
  draftGameSession,
  draftPly,
} from '../../../shared/session/drafts.js';
import { clientOn, newSigner, useBackend, viewWhere } from './support.js';

const backend = useBackend({ limits: { minPow: 0 } });
const signers = [newSigner(), newSigner()];
const errors: unknown[] = [];
let alice: Client;
let bob: Client;

beforeAll(async () => {
  const { dev } = backend;
  dev.clock.freeze();
  const options = {
    relay: dev.relayUrl,
    clock: () => dev.clock.now() * 1000,
    onError: (error) => errors.push(error),
  };
  [alice, bob] = await Promise.all(signers.map((signer) => createClient({ ...options, signer })));
});
afterAll(async () => {
  await Promise.all([alice?.close(), bob?.close()]);
  expect(errors).toEqual([]);
});

const acceptNext = (client: Client) =>
  new Promise<Game>((resolve) => {
    const stop = client.watchChallenges((challenge) => {
      stop();
      resolve(client.accept(challenge));
    });
  });

/** Alice has the first seat. */
function newGame(terms: Partial<ChallengeOptions> = {}) {
  backend.dev.clock.advance(1000);
  const rules = backend.dev.example.id;
  return Promise.all([
    alice.challenge({ rules, opponent: bob.pubkey, seat: 'first', ...terms }),
    acceptNext(bob),
  ]);
}

async function playOut(games: Game[], moves: string[]) {
  for (const move of moves) {
    const count = games[0].view.moves.length;
    await games[count % 2].move(move);
    await Promise.all(games.map((game) => viewWhere(game, (view) => view.moves.length > count)));
  }
}

const stored = (game: Game, kind: number) => alice.connection.query({ kinds: [kind], '#e': [game.id] });
const WIN = { result: { first: 100, second: 0 }, status: 'line' };

describe('a game', () => {
  it('is played, concluded as replay finds it, and followed by a rematch with swapped seats', async () => {
    const [first, second] = await newGame();
    expect([first.id, first.seat, second.seat]).toEqual([second.id, 'first', 'second']);
    expect(first.view).toMatchObject({
      status: 'playing',
      position: '.../.../...',
      turn: 'first',
      isMyTurn: true,
    });
    expect(first.view.legalMoves).toHaveLength(9);
    await playOut([first, second], ['b2', 'b1', 'a1', 'a2', 'c3']);
    expect(second.view).toMatchObject({ status: 'over', verdict: WIN, turn: null, legalMoves: [] });
    expect(second.view.position.replace(/[./]/g, '')).toHaveLength(5);
    await expect(second.rematch()).rejects.toThrow('only a concluded game');
    expect(await first.conclude()).toMatchObject({ status: 'concluded', verdict: WIN });
    await second.conclude();
    backend.dev.clock.advance(5);
    expect(await replay({ session: first.id, relays: [backend.dev.relayUrl] })).toMatchObject({
      outcome: 'confirmed',
      verdict: WIN,
      conclusions: [{ seat: 'first' }],
      dropped: [],
      unplayed: [],
    });

    const asked = first.rematch();
    const wish = await new Promise((resolve) => bob.watchChallenges(resolve));
    expect(wish).toMatchObject({ rematchOf: first.id, seat: 'first', variant: 'classic' });
    const again = await Promise.all([asked, second.rematch()]);
    expect(again.map(({ id, seat }) => [id, seat])).toEqual([
      [again[0].id, 'second'],
      [again[0].id, 'first'],
    ]);
  });

  it('sends nothing for an illegal move, a move out of turn, a double click or a hasty conclusion', async () => {
    const [first, second] = await newGame();
    await expect(first.move('z9')).rejects.toMatchObject({
      kind: 'usage',
      message: expect.stringContaining('legal'),
    });
    await expect(second.move('a1')).rejects.toThrow('not your turn');
    await expect(first.conclude()).rejects.toThrow('would be resigning');
    const clicks = await Promise.allSettled([first.move('a1'), first.move('a2')]);
    expect(clicks.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
    expect([(await stored(first, 3423)).length, (await stored(first, 3425)).length]).toEqual([1, 0]);
    expect((await first.resign()).verdict).toEqual({
      result: { first: 0, second: 100 },
      status: 'resignation',
    });
  });

  it('ends in agreement when an offer of a draw is taken', async () => {
    const [first, second] = await newGame();
    await first.move('b2', { offerDraw: true });
    await viewWhere(second, ({ drawOfferedBy }) => drawOfferedBy === 'first');
    await expect(first.conclude()).rejects.toThrow('would be resigning');
    expect((await second.conclude()).verdict.status).toBe('agreement');
  });

  it('counts the clock down across periods, and claims a timeout only when no move can still come', async () => {
    const { clock } = backend.dev;
    const [first, second] = await newGame({ timeControl: [[60], [0, 10, 1]] });
    const { start } = first.session;
    expect(first.view).toMatchObject({ deadline: start + 70, clocks: { first: { remaining: 60 } } });
    clock.set(start + 65);
    expect([second.secondsLeft('first'), second.secondsLeft('second')]).toEqual([5, 70]);
    clock.set(start + 71);
    await expect(second.conclude()).rejects.toThrow('may still move');
    const ended = second.play(() => 'never asked');
    clock.set(start + 73);
    expect((await ended).verdict).toEqual({ result: { first: 0, second: 100 }, status: 'timeout' });
  });

  it('goes on past an illegal ply, a false conclusion and a claim of timeout that is stamped ahead', async () => {
    const { dev } = backend;
    const [first, second] = await newGame({ timeControl: [[60]] });
    await first.move('b2');
    const send = (draft) => alice.connection.publish(draft, signers[1]);
    await send((createdAt) => draftPly(first.event, { seat: 'second', step: 1, move: 'b2', createdAt }));
    await send((createdAt) =>
      draftConclusion(first.event, { verdict: { ...WIN, status: 'luck' }, createdAt }),
    );
    const view = await viewWhere(first, ({ conclusions }) => conclusions.length > 0);
    expect(view).toMatchObject({ status: 'playing', turn: 'second', conclusions: [{ agrees: false }] });

    dev.clock.set(view.deadline - 3);
    const early = draftConclusion(first.event, { verdict: { ...WIN, status: 'timeout' }, createdAt: 0 });
    const connection = alice.connection;
    await connection.publish(early, signers[0], { notBefore: view.deadline + 1 });
    await expect(second.conclude()).rejects.toThrow('would be resigning');
    expect(await second.move('a1')).toMatchObject({ status: 'playing', turn: 'first' });
  });

  it('costs one pass of the module for each move, also after a false claim and events that do not conform', async () => {
    const { host } = await alice.loadRules(backend.dev.example.id);
    const calls = (['naturalState', 'verdictAt', 'check'] as const).map((op) => vi.spyOn(host, op));
    const [first, second] = await newGame();
    const send = (draft) => bob.connection.publish(draft, signers[1]);
    await send((createdAt) => draftConclusion(first.event, { verdict: WIN, createdAt }));
    await viewWhere(first, ({ conclusions }) => conclusions.length > 0);
    backend.dev.clock.advance(1);
    for (const spy of calls) spy.mockClear();
    await send({ kind: 3423, tags: [['e', first.id]], content: 'junk' });
    await playOut([first, second], ['b2', 'b1', 'a1']);
    const isOfGame = ([{ session }]) => session.id === first.id;
    expect(calls.map(({ mock }) => mock.calls.filter(isOfGame).length)).toEqual([3, 0, 0]);
  });

  it('is taken up again by a new client, which is not told of concluded games or of those it never asked for', async () => {
    const { dev } = backend;
    dev.clock.advance(1000);
    const since = dev.clock.now();
    const [done] = await newGame();
    await done.resign();
    const [old] = await newGame({ timeControl: [[60]] });
    await old.resign();
    const [first, second] = await newGame();
    await playOut([first, second], ['b2', 'b1']);
    const stranger = newSigner();
    const terms = {
      game: 'tictactoe',
      rules: dev.example.id,
      timingRelay: dev.relayUrl,
      timeControl: [[60, null, null]],
    } as const;
    const unasked = await bob.connection.publish(
      (createdAt) => draftDirectChallenge({ ...terms, opponent: bob.pubkey, createdAt }),
      stranger,
    );
    const forged = draftGameSession(unasked, { position: '.../.../...', variant: 'classic', createdAt: 0 });
    await bob.connection.publish({ ...forged, tags: [...forged.tags, ['p', alice.pubkey]] }, signers[1]);

    const reloaded = await clientOn(dev, { signer: signers[0] });
    const games: Game[] = [];
    reloaded.watchGames((game) => games.push(game), { since });
    await vi.waitFor(() => expect(games).toHaveLength(1), 20_000);
    expect(games[0].view).toEqual(first.view);
    expect(await reloaded.openGame(first.id)).toBe(games[0]);
    expect((await reloaded.openGame(done.id)).view.status).toBe('concluded');
    const ends = await Promise.all(
      [games[0], second].map((game) => game.play(({ legalMoves }) => legalMoves[0])),
    );
    expect(ends[0].verdict).toEqual(ends[1].verdict);
    expect([games.length, reloaded.errors]).toEqual([1, []]);
  });

  it('plays on when the opponent replaces a move while it thinks, and when no OK comes', async () => {
    const { dev } = backend;
    const [first, second] = await newGame();
    const send = (move: string, notBefore: number) =>
      alice.connection.publish(
        draftPly(first.event, { seat: 'first', step: 1, move, createdAt: 0 }),
        signers[0],
        { notBefore },
      );
    await send('a1', dev.clock.now() + 4);
    let isFooled = false;
    const ended = second.play(async ({ legalMoves }) => {
      if (isFooled) return legalMoves[0];
      isFooled = true;
      await send('b2', 0);
      await viewWhere(second, ({ moves }) => moves[0].move === 'b2');
      dev.faults.add({ type: 'withhold-ok' });
      return 'b2';
    });
    await viewWhere(first, ({ moves }) => moves.length === 2);
    const [{ moves }] = await Promise.all([ended, first.play(({ legalMoves }) => legalMoves[0])]);
    expect(moves.slice(0, 2).map(({ move }) => move)).toEqual(['b2', 'a1']);
    expect(await stored(first, 3423)).toHaveLength(moves.length + 1);
  });

  it('has one rematch when both ask at once', async () => {
    const games = await newGame();
    await games[0].resign();
    await viewWhere(games[1], ({ status }) => status === 'concluded');
    const again = await Promise.all(games.map((game) => game.rematch()));
    expect([again[0].id, (await stored(games[0], 3420)).length]).toEqual([again[1].id, 2]);
  });

  it('moves to an earlier session of its founding', async () => {
    const { dev } = backend;
    const [first] = await newGame();
    const [challenge] = await alice.connection.query({ kinds: [3420], since: dev.clock.now() });
    const draft = draftGameSession(challenge, { position: '.../.../...', variant: 'classic', createdAt: 0 });
    const rival = await bob.connection.publish(draft, signers[1], { notAfter: dev.clock.now() });
    await viewWhere(first, () => first.id === rival.id);
    await first.move('b2');
    expect((await replay({ session: rival.id, relays: [dev.relayUrl] })).moves).toHaveLength(1);
  });
});

describe('an offer', () => {
  it.each([
    [{ variant: 'giant' }, 'no variant "giant", only classic'],
    [{ timeControl: [[0]] }, 'a duration of 0'],
    [{ timeControl: [[1.5]] }, 'whole numbers'],
    [{ timeControl: [300, 3] }, 'as in [[300, 3]]'],
    [{ timeControl: [] }, 'no time_control'],
    [{ seat: 'white' }, 'first or second'],
    [{ opponent: 'bob' }, 'a public key is'],
    [{ lapseSeconds: 0 }, 'lapseSeconds'],
    [{ rules: 'a'.repeat(64) }, 'was not found'],
  ])('with %j is refused before it is sent', async (terms, message) => {
    const count = async () => (await alice.connection.query({ kinds: [3420] })).length;
    const before = await count();
    const options = { rules: backend.dev.example.id, opponent: bob.pubkey, ...terms } as ChallengeOptions;
    await expect(alice.challenge(options)).rejects.toThrow(message);
    expect(await count()).toBe(before);
  });

  it('lapses by the relay’s clock, and can then not be accepted', async () => {
    const { dev } = backend;
    dev.clock.advance(1000);
    const waiting = alice.challenge({ rules: dev.example.id, opponent: bob.pubkey, lapseSeconds: 30 });
    const challenge = await new Promise((resolve) => bob.watchChallenges(resolve));
    dev.clock.advance(40);
    await expect(waiting).rejects.toThrow('lapsed without an answer');
    await expect(bob.accept(challenge)).rejects.toThrow('has lapsed');
  });

  it('in the pool leads both players to one session', async () => {
    const { dev } = backend;
    const matchmaker = newSigner();
    const terms = { rules: dev.example.id, matchmaker: matchmaker.getPublicKey() as string };
    const games = Promise.all([alice.enterPool(terms), bob.enterPool({ ...terms, variant: 'classic' })]);
    const entries = await vi.waitFor(async () => {
      const found = await alice.connection.query({ kinds: [3418] });
      expect(found).toHaveLength(2);
      return found;
    }, 20_000);
    const tags = [
      ...entries[0].tags.filter(([name]) => ['game', 'e', 'timing_relay', 'time_control'].includes(name)),
      ...entries.flatMap(({ id, pubkey }) => [
        ['e', id, '', 'open_challenge'],
        ['p', pubkey, '', 'player'],
        ['seat', pubkey, pubkey === bob.pubkey ? 'first' : 'second'],
        ['variant', pubkey, 'classic'],
      ]),
      ['found_until', String(dev.clock.now() + 60)],
    ];
    const pairing = await alice.connection.publish({ kind: 3419, tags }, matchmaker);
    const [second, first] = await games;
    expect([first.seat, second.seat, first.id]).toEqual(['first', 'second', second.id]);
    expect(await alice.connection.query({ kinds: [3422], '#e': [pairing.id] })).toHaveLength(1);
  });
});
