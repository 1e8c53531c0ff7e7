// What a move that is stamped earlier does to a claim, and what a view says of the terms.

import { beforeAll, expect, it } from 'vitest';
import { replay } from '../../../games/replay/replay.js';
import { draftConclusion, draftGameSession, draftPly, turnAfter } from '../../../shared/session/drafts.js';
import { verdictOf } from '../../support/game.js';
import { clientOn, gameBetween, newSigner, useBackend, viewWhere } from './support.js';

const backend = useBackend({ limits: { minPow: 0 } });

/** The clock stands, so that stamps are exact, and the player waits for it as for a clock that runs. */
async function newGame(terms = {}) {
  const { dev } = backend;
  const signer = newSigner();
  const hooks = { beforeSigning: async (_template) => {} };
  const signEvent = async (template) => {
    await hooks.beforeSigning(template);
    return signer.signEvent(template);
  };
  const clock = () => dev.clock.now() * 1000;
  const [rival, player] = await Promise.all([
    clientOn(dev, { clock }),
    clientOn(dev, { clock, signer: { ...signer, signEvent } }),
  ]);
  Object.defineProperty(player.connection.terms, 'standsStill', { get: () => false, set: () => {} });
  const [, game] = await gameBetween(dev, rival, player, terms);
  dev.clock.advance(3);
  const send = (draft, ahead) => {
    const stamp = dev.clock.now() + ahead;
    return rival.connection.publish(draft, rival.signer, { notBefore: stamp, notAfter: stamp });
  };
  const ply = (count, move, ahead, draw = false) =>
    send(draftPly(game.event, { ...turnAfter(count), move, draw, createdAt: 0 }), ahead);
  const claims = () => rival.connection.query({ kinds: [3425], '#e': [game.id] });
  return { game, hooks, send, ply, claims };
}

const afterMoves = (game, count) => viewWhere(game, ({ moves }) => moves.length === count);

beforeAll(() => backend.dev.clock.freeze());

it('takes no draw whose offer is replaced within the window', async () => {
  const { game, ply, claims } = await newGame();
  await ply(0, 'b2', 4, true);
  await afterMoves(game, 1);
  const refusal = game.conclude().catch((error) => error);
  expect(await claims()).toEqual([]);
  await ply(0, 'a1', 0);
  backend.dev.clock.advance(10);
  expect([(await refusal).message, await claims()]).toEqual([
    expect.stringContaining('no draw is offered'),
    [],
  ]);
});

it('concludes again when a winning move overtakes its resignation, which replay does not call false', async () => {
  const { dev } = backend;
  const { game, hooks, ply } = await newGame();
  for (const [count, theirs, ours] of [
    [0, 'b2', 'b1'],
    [2, 'a1', 'a2'],
  ]) {
    await ply(count, theirs, 1);
    await afterMoves(game, count + 1);
    await game.move(ours);
    dev.clock.advance(2);
  }
  hooks.beforeSigning = async () => {
    hooks.beforeSigning = async () => {};
    await ply(4, 'c3', 0);
    // So the second claim is the later one.
    dev.clock.advance(1);
  };
  const conclusions = [
    { claimed: { status: 'resignation' }, agrees: false, overtaken: true },
    { claimed: { status: 'line' }, canonical: true },
  ];
  const view = await game.resign();
  expect(view.conclusions).toMatchObject(conclusions);
  dev.clock.advance(10);
  const report = await replay({ session: game.id, relays: [dev.relayUrl] });
  expect(report).toMatchObject({ outcome: 'confirmed', falseClaims: [], conclusions });
});

it('shows no verdict for a resignation that its signer can still undo with a move', async () => {
  const { dev } = backend;
  const { game, send, ply } = await newGame();
  dev.clock.advance(10);
  // A reading closes the window on the start, so that only the claim's own is left.
  await expect(game.conclude()).rejects.toThrow('would be resigning');
  await send(draftConclusion(game.event, { verdict: verdictOf('resignation', 0), createdAt: 0 }), 5);
  await expect(game.conclude()).rejects.toThrow('would be resigning');
  expect(game.view).toMatchObject({ status: 'playing', verdict: null });
  await ply(0, 'b2', 0);
  dev.clock.advance(10);
  expect((await viewWhere(game, ({ verdict }) => verdict)).moves).toHaveLength(1);
});

it('shows no win on time for a late move while one that is in time can take its place', async () => {
  const { clock } = backend.dev;
  const { game, ply } = await newGame({ timeControl: [[60]] });
  clock.set(game.view.deadline - 1);
  await ply(0, 'b2', 4);
  await expect(game.conclude()).rejects.toThrow('would be resigning');
  expect(game.view).toMatchObject({ status: 'playing', verdict: null });
  await ply(0, 'a1', 0);
  expect(await afterMoves(game, 1)).toMatchObject({ isMyTurn: true, moves: [{ move: 'a1' }] });
  clock.set(game.view.deadline + 10);
  expect((await viewWhere(game, ({ verdict }) => verdict)).verdict).toEqual(verdictOf('timeout', 100));
});

it('gives each allowance, and no verdict when a flag falls on an offer of a draw', async () => {
  const { game, ply, claims } = await newGame({ timeControl: [[0, 600, 1]] });
  const { created_at } = await ply(0, 'b2', 0, true);
  const allowances = { first: 600, second: 600 };
  expect(await afterMoves(game, 1)).toMatchObject({ allowances, deadline: created_at + 600 });
  backend.dev.clock.advance(610);
  const over = await viewWhere(game, ({ status }) => status === 'over');
  expect(over).toMatchObject({ verdict: null, drawOfferedBy: 'first', allowances: null });
  const concluding = game.conclude();
  await expect.poll(claims, { timeout: 20_000 }).toHaveLength(1);
  // The opponent's claim of the timeout could still come first.
  expect(game.view.verdict).toBeNull();
  backend.dev.clock.advance(5);
  expect((await concluding).verdict.status).toBe('agreement');
});

it('warns of a start_at that it did not ask for', async () => {
  const { dev } = backend;
  const [alice, bob] = [await clientOn(dev), await clientOn(dev)];
  const asked = alice.challenge({ rules: dev.example.id, opponent: bob.pubkey, seat: 'first' });
  const { event } = await new Promise((resolve) => bob.watchChallenges(resolve));
  const { id } = await bob.connection.publish((createdAt) => {
    const draft = draftGameSession(event, { position: '.../.../...', variant: 'classic', createdAt });
    return { ...draft, tags: [...draft.tags, ['start_at', String(createdAt + 90)]] };
  }, bob.signer);
  expect((await asked).view.warnings).toEqual([expect.stringMatching(/start_at.* 90 s/)]);
  expect((await bob.openGame(id)).view.warnings).toEqual([]);
});
