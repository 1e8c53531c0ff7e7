import { expect, it, onTestFinished, vi } from 'vitest';
import { replay } from '../../games/replay/replay.js';
import { rulekeep } from '../support/command.js';
import { now } from '../support/events.js';
import { signedGame, verdictOf } from '../support/game.js';
import { join, PATIENT, testDev } from './support.js';

const THEN = 2_000_000_000;

it('holds the window around a frozen clock, to the second', async () => {
  const dev = await testDev();
  const client = await join(dev);
  dev.clock.freeze();
  dev.clock.set(THEN);
  const [first, second] = await Promise.all(['a', 'b'].map((content) => dev.sign({ kind: 3423, content })));
  expect(first.created_at).toBe(THEN);
  dev.clock.advance(1);
  expect(await client.publish(first)).toEqual({ ok: true, message: '' });
  dev.clock.advance(1);
  expect((await client.publish(second)).message).toBe(
    `invalid: created_at ${THEN} is in the past (relay clock ${THEN + 2}, tolerance 1s)`,
  );
});

it('runs on from where it was set or resumed', async () => {
  const { clock } = await testDev();
  expect(Math.abs(clock.now() - now())).toBeLessThan(2);
  clock.set(new Date(THEN * 1000 + 990));
  await expect.poll(() => clock.now(), PATIENT).toBeGreaterThan(THEN);
  clock.freeze();
  clock.set(THEN + 0.99);
  expect([clock.isFrozen, clock.now()]).toEqual([true, THEN]);
  clock.resume();
  await expect.poll(() => clock.now(), PATIENT).toBeGreaterThan(THEN);
  expect(clock.now()).toBeLessThan(THEN + 60);
});

it("follows a test's faked date", async () => {
  const dev = await testDev();
  vi.useFakeTimers({ toFake: ['Date'], now: THEN * 1000 });
  onTestFinished(() => void vi.useRealTimers());
  const ply = await dev.sign({ kind: 3423 });
  expect([ply.created_at, (await (await join(dev)).publish(ply)).ok]).toEqual([THEN, true]);
});

it('expires events', async () => {
  const dev = await testDev();
  const client = await join(dev);
  const event = await dev.sign({ kind: 1, tags: [['expiration', String(dev.clock.now() + 3600)]] });
  await client.publishAll([event]);
  expect(await client.query({ kinds: [1] })).toEqual([event]);
  dev.clock.advance(3600);
  expect(await client.query({ kinds: [1] })).toEqual([]);
});

it('refuses milliseconds and what is no time, and stays as it was', async () => {
  const { clock } = await testDev();
  clock.freeze();
  const before = clock.now();
  for (const time of [Date.now(), -1, Number.NaN, new Date('never'), '5', null]) {
    expect(() => clock.set(time as number)).toThrow('Unix seconds (not milliseconds)');
  }
  for (const seconds of [-1, Number.NaN, '5', Infinity])
    expect(() => clock.advance(seconds as number)).toThrow();
  expect(clock.now()).toBe(before);
});

it("lets replay judge an unfinished game at the relay's time", async () => {
  const dev = await testDev();
  const start = dev.clock.now() + 1;
  const game = signedGame({ rules: dev.example.id, start, instant: true, moves: ['b2'], verdict: null });
  dev.clock.freeze();
  dev.clock.set(start);
  await (await join(dev)).publishAll(game.events);
  dev.clock.advance(400);
  const options = { session: game.session.id, relays: [dev.relayUrl] };
  expect((await replay(options)).ongoing?.ifConcludedBy.first).toEqual(verdictOf('resignation', 0));
  const { stdout } = await rulekeep([
    'replay',
    game.session.id,
    '--relay',
    dev.relayUrl,
    '--at',
    `${dev.clock.now()}`,
  ]);
  expect(stdout).toContain('if first concludes now: timeout, first 100');
  await expect(replay({ ...options, at: Date.now() })).rejects.toThrow('not milliseconds');
});
