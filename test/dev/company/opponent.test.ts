import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { type Client, createClient, keySigner } from '../../../client/game/node.js';
import { type Dev, startDev } from '../../../dev/dev.js';
import { draftDirectChallenge } from '../../../shared/session/drafts.js';
import { clientOn } from '../../client/game/support.js';
import { startCommand } from '../../support/command.js';
import { verdictOf } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { control, join, PATIENT, plainUrl, testDev } from '../support.js';
import { aWhile, expectLog, expectView, firstLegal, movesOf, playerOn } from './support.js';

describe('the opponent', () => {
  let dev: Dev;
  let me: Client;
  beforeAll(async () => {
    dev = await startDev({ opponent: true, limits: { minPow: 0 } });
    dev.clock.freeze();
    dev.clock.set(1_000_000_000);
    const signer = keySigner(dev.accounts[0].secretKey);
    me = await createClient({ relay: dev.relayUrl, signer, clock: () => dev.clock.now() * 1000 });
  });
  // Lets the games that a test has left time out, and gives the next challenge an id of its own.
  beforeEach(() => {
    dev.scriptOpponent({});
    dev.clock.advance(1000);
  });
  afterAll(async () => {
    await me.close();
    await dev.close();
  });
  const challenge = (seat: 'first' | 'second' = 'first') => {
    dev.clock.advance(1);
    return me.challenge({ rules: dev.example.id, opponent: dev.opponent as string, seat });
  };

  it('plays the same game for the same seed, another for another, and a rematch', async () => {
    const game = await challenge();
    const moves = movesOf(await game.play(firstLegal));
    expect(movesOf(await (await challenge()).play(firstLegal))).toEqual(moves);
    dev.scriptOpponent({ seed: 1 });
    expect(movesOf(await (await challenge()).play(firstLegal))).not.toEqual(moves);
    const rematch = await game.rematch();
    expect([rematch.seat, (await rematch.play(firstLegal)).status]).toEqual(['second', 'concluded']);
  });

  it('plays given moves, and concludes by itself', async () => {
    dev.scriptOpponent({ moves: ['a1', 'a2', 'a3'] });
    const game = await challenge('second');
    for (const move of ['b1', 'b2']) {
      await expectView(game, { isMyTurn: true });
      await game.move(move);
    }
    await expectView(game, {
      status: 'concluded',
      verdict: verdictOf('line', 100),
      conclusions: [{ seat: 'first' }],
    });
  });

  it("is slow by the relay's clock, and claims a timeout by it", async () => {
    dev.scriptOpponent({ delaySeconds: 60 });
    const game = await challenge('second');
    dev.clock.advance(59);
    await aWhile();
    expect(game.view.moves).toEqual([]);
    dev.clock.advance(1);
    await expectView(game, { isMyTurn: true, clocks: { first: { remaining: 300 - 60 + 3 } } });
    dev.clock.advance(310);
    await expectView(game, { status: 'concluded', verdict: verdictOf('timeout', 100) });
  });

  it('goes silent, and leaves the timeout to the other player', async () => {
    expect((await control(dev, 'opponent/script', { moves: ['a1'], afterwards: 'silence' })).status).toBe(
      200,
    );
    const game = await challenge('second');
    await expectView(game, { isMyTurn: true });
    await game.move('b2');
    await aWhile();
    dev.clock.advance(400);
    await aWhile();
    await expectView(game, { status: 'over', verdict: verdictOf('timeout', 0), conclusions: [] });
  });

  it('cheats once a turn, and goes on when its script changes', async () => {
    dev.scriptOpponent({ afterwards: 'illegal-move' });
    const game = await challenge();
    await game.move('b2');
    await expectLog(dev, /by the opponent does not count \(illegal\)/);
    dev.scriptOpponent({ afterwards: 'false-conclusion' });
    await expectLog(dev, /by the opponent does not count \(false\)/);
    dev.clock.advance(1);
    await aWhile();
    await expectView(game, { status: 'playing', moves: [{ move: 'b2' }], conclusions: [{ agrees: false }] });
    dev.scriptOpponent({ afterwards: 'resign' });
    await expectView(game, { status: 'concluded', verdict: verdictOf('resignation', 100) });
  });

  it('declines, offers and accepts draws', async () => {
    dev.scriptOpponent({ draws: 'decline' });
    const game = await challenge();
    await game.move('b2', { offerDraw: true });
    await expectView(game, { isMyTurn: true, drawOfferedBy: null });
    dev.scriptOpponent({ draws: 'offer' });
    await game.move(firstLegal(game.view));
    await expectView(game, { isMyTurn: true, drawOfferedBy: 'second' });
    dev.scriptOpponent({});
    await game.move(firstLegal(game.view), { offerDraw: true });
    await expectView(game, { status: 'concluded', verdict: verdictOf('agreement', 50) });
  });

  it('says why it cannot accept, and what is wrong with a script', async () => {
    const terms = {
      game: 'go',
      rules: 'a'.repeat(64),
      timingRelay: dev.relayUrl,
      opponent: dev.opponent as string,
    };
    const draft = draftDirectChallenge({
      ...terms,
      timeControl: [[60, 0, null]],
      createdAt: dev.clock.now(),
    });
    await (await join(dev)).publish(await dev.sign(draft));
    await expectLog(dev, /the opponent cannot accept \w{8} .*Rule System a+ was not found/);
    expect(await control(dev, 'opponent/script', { silent: true })).toMatchObject({
      status: 400,
      error: expect.stringContaining('no "silent"'),
    });
    expect(() => dev.scriptOpponent({ moves: [['e2', 'e4']] as never })).toThrow('"moves" of an opponent');
    await expect(startDev({ opponent: { delaySeconds: -1 } })).rejects.toThrow('"delaySeconds"');
  });
});

it('is spared by faults, and is no connection of the log', async () => {
  const dev = await testDev({
    opponent: true,
    tls: true,
    caDirectory: scratchDirectory(),
    limits: { minPow: 11 },
  });
  const authors = [dev.opponent as string];
  dev.faults.add({ type: 'refuse', reason: 'blocked: a fault', filter: { authors }, times: 1 });
  dev.faults.add({ type: 'blob-corrupt', times: 1 });
  const terms = {
    game: dev.example.game,
    rules: dev.example.id,
    timingRelay: 'wss://proxy.example',
    opponent: authors[0],
    seat: 'second',
  } as const;
  const draft = draftDirectChallenge({
    ...terms,
    timeControl: [[60, 0, null]],
    createdAt: dev.clock.now() + 4,
  });
  await (await join(dev)).publish(await dev.sign(draft));
  await expectLog(dev, /Ply by the opponent/);
  expect(dev.faults.list().map(({ times }) => times)).toEqual([1, 1]);
  expect(new Set(dev.log().flatMap(({ connection }) => connection ?? []))).toEqual(new Set([1]));
  expect(await (await fetch(plainUrl(dev, '/dev/state'))).json()).toMatchObject({
    connections: 1,
    opponent: dev.opponent,
  });
});

it('takes a game up again after a revert, with the script of that time, and forgets both at a reset', async () => {
  const dev = await testDev({ opponent: { moves: ['c3'] } });
  dev.clock.freeze();
  const terms = { rules: dev.example.id, opponent: dev.opponent as string, seat: 'second' } as const;
  dev.scriptOpponent({ moves: ['a1'], delaySeconds: 10 });
  const me = await playerOn(dev);
  const game = await me.challenge(terms);
  const snapshot = await dev.snapshot();
  dev.scriptOpponent({ moves: ['b2'] });
  await expect.poll(() => movesOf(game.view), PATIENT).toEqual(['b2']);
  await dev.revert(snapshot);
  await expectView(game, { moves: [] });
  dev.clock.advance(10);
  await expect.poll(() => movesOf(game.view), PATIENT).toEqual(['a1']);
  game.close();
  await dev.reset();
  await expectView(await me.challenge(terms), { moves: [{ move: 'c3' }] });
});

it('leaves a client no error about its concluded games after a reset, and one about a game that went on', async () => {
  const dev = await testDev({ opponent: true, limits: { minPow: 0 } });
  const me = await clientOn(dev);
  const terms = { rules: dev.example.id, opponent: dev.opponent as string, seat: 'first' } as const;
  const done = await me.challenge(terms);
  await done.resign();
  const open = await me.challenge({ ...terms, timeControl: [[900]] });
  await dev.reset();
  await expect.poll(() => me.errors.join(), PATIENT).toContain(`${open.id} is not there`);
  expect([me.errors.length, done.view.status]).toEqual([1, 'concluded']);
});

it('is absent unless asked for, and named in the JSON line if so', async () => {
  const dev = await testDev();
  expect([dev.opponent, dev.matchmaker]).toEqual([undefined, undefined]);
  expect(() => dev.scriptOpponent({})).toThrow('start with --opponent');
  const command = startCommand(['dev', '--port', '0', '--json', '--opponent', '--matchmaker']);
  const { opponent, matchmaker } = JSON.parse((await command.waitFor(/^\{.*\n/m))[0]);
  expect(`${opponent} ${matchmaker}`).toMatch(/^([0-9a-f]{64}) (?!\1)[0-9a-f]{64}$/);
  expect(await command.stop()).toMatchObject({ code: 0, stderr: '' });
});

it('spends the whole of --rate-limit at once, where a paced client would take most of a minute', async () => {
  const dev = await testDev({ opponent: true, limits: { minPow: 0, rateLimit: 2 } });
  const terms = { rules: dev.example.id, opponent: dev.opponent as string, seat: 'second' } as const;
  // The session and the first move. A pacer would put 62 s between them.
  const game = await (await playerOn(dev)).challenge({ ...terms, timeControl: [[30]] });
  await expectView(game, { status: 'playing', moves: [{ seat: 'first' }] });
});
