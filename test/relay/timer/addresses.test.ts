// A timer at a new address, and relays that only say that they are it.

import { expect, it, onTestFinished, vi } from 'vitest';
import type { Game } from '../../../client/game/node.js';
import { replay } from '../../../games/replay/replay.js';
import { mirrorExitCode } from '../../../mirror/report-text.js';
import { whereaboutsIn } from '../../../shared/receipt/addresses.js';
import { clientOn } from '../../client/game/support.js';
import { heldIds, sortedIds, store, testMirror } from '../../mirror/support.js';
import { rulekeep } from '../../support/command.js';
import { account } from '../../support/events.js';
import { GAME_START, type GameOptions } from '../../support/game.js';
import { testClock } from '../../support/server.js';
import { ask, gameAt, play, RELAY, selfOf } from '../receipts/support.js';
import { documentOf, house, rules } from './house.js';

const selection = { sessions: true };
const PLAY = { kinds: [3420, 3422, 3423, 3425] };
const gameOn = ({ relayUrl }: { relayUrl: string }, start: number, options: GameOptions = {}) =>
  gameAt(start, { bits: 10, rules: rules.id, timingRelay: relayUrl, ...options });

it('lets the client finish a game at the new address', { timeout: 60_000 }, async () => {
  const old = await house();
  const [first, second] = await Promise.all([clientOn(old), clientOn(old)]);
  second.watchChallenges((offer) => second.accept(offer));
  const begun = await first.challenge({ rules: rules.id, opponent: second.pubkey, seat: 'first' });
  await begun.move('a1');
  await Promise.all([first.close(), second.close(), old.close()]);

  const moved = await house({ data: old.data });
  const again = await clientOn(moved, { signer: second.signer });
  const game = await new Promise<Game>((resolve) => again.watchGames(resolve));
  await game.move('b2');
  const reading = { session: game.id, relays: [moved.relayUrl] };
  expect(await replay(reading)).toMatchObject({ outcome: 'unconcluded', source: { isTimingRelay: true } });
  await game.resign();
  expect((await replay(reading)).outcome).toBe('confirmed');
});

it('keeps an archive copying old and new games, on the key that it has recorded', async () => {
  const time = testClock(GAME_START);
  const old = await house({ clock: time.clock });
  const keyless = gameOn(old, GAME_START);
  const keyed = gameOn(old, GAME_START, { timingKey: await selfOf(old) });
  await play(old.peer, time, [...keyless.events.slice(0, 2), ...keyed.events.slice(0, 2)]);
  const archive = await testMirror({ role: 'archive' });
  await archive.run([old.relayUrl], { selection });
  await old.close();

  const moved = await house({ clock: time.clock, data: old.data });
  const rest = [...keyless.events.slice(2), ...keyed.events.slice(2)];
  const later = gameOn(moved, GAME_START + 20);
  await play(moved.peer, time, [...rest.sort((a, b) => a.created_at - b.created_at), ...later.events]);
  time.seconds += 5;
  expect(await ask(moved.peer, keyless)).not.toEqual([]);
  expect(mirrorExitCode(await archive.run([moved.relayUrl], { selection }))).toBe(0);
  expect(await heldIds(archive.stores, PLAY)).toEqual(
    sortedIds([...keyless.events, ...keyed.events, ...later.events]),
  );

  // Whoever is at the old address by now has games of their own.
  const { message } = await moved.peer.publish(gameOn(old, time.seconds).challenge);
  expect(message).toContain('this relay has left that timing_relay');
  expect(moved.backend.urls.isOwn(old.relayUrl)).toBe(false);
});

it('believes a former address of a game that names no key only on a key that is given', async () => {
  const time = testClock(GAME_START);
  const old = await house({ clock: time.clock, publicUrl: RELAY });
  const [game, key] = [gameOn({ relayUrl: RELAY }, GAME_START), await selfOf(old)];
  await play(old.peer, time, game.events);
  await old.close();
  time.seconds += 5;
  const { relayUrl } = await house({ clock: time.clock, data: old.data });
  const found = [];
  for (const witnesses of [undefined, [account().pubkey], [key]]) {
    const archive = await testMirror({ role: 'archive' });
    const report = await archive.run([relayUrl], { selection: { ...selection, witnesses } });
    const flags = witnesses ? ['--witness', ...witnesses] : [];
    const { code } = await rulekeep(['replay', game.session.id, '--relay', relayUrl, ...flags]);
    found.push([code, mirrorExitCode(report, false), (await heldIds(archive.stores, PLAY)).length]);
  }
  expect(found).toEqual([
    [3, 1, 0],
    [3, 1, 0],
    [0, 0, game.events.length],
  ]);
});

it('gives nothing to a relay that claims the address of another', async () => {
  const time = testClock(GAME_START);
  const honest = await house({ clock: time.clock });
  const liar = await house({ clock: time.clock, formerUrls: [honest.relayUrl] });
  const archive = await testMirror({ role: 'archive' });
  const held = [];
  for (const timingKey of [undefined, await selfOf(honest)]) {
    const game = gameOn(honest, GAME_START, { timingKey, verdict: null, moves: ['a1'], instant: true });
    held.push(...game.events.slice(0, 2));
    await play(honest.peer, time, game.events.slice(0, 2));
    await store(liar.backend.stores, game.events);
    const { outcome } = await replay({ session: game.session.id, relays: [liar.relayUrl], at: GAME_START });
    expect(outcome).toBe('unverified');
  }
  time.seconds += 5;
  for (const source of [honest, liar]) await archive.run([source.relayUrl], { selection });
  expect(await heldIds(archive.stores, PLAY)).toEqual(sortedIds(held));
});

it('takes no statement that is copied, changed or stale', async () => {
  const server = await house({ formerUrls: ['https://old.example/'] });
  const { self, timer_addresses: statements } = await documentOf(server);
  expect(whereaboutsIn(statements, server.relayUrl)).toEqual([
    { key: self, formerUrls: ['wss://old.example'] },
  ]);
  expect(whereaboutsIn(statements, 'wss://old.example')).toEqual([]);
  const tags = [...statements[0].tags, ['relay', 'wss://old.example']];
  for (const bad of [[{ ...statements[0], tags }], [null, 7], 'text', undefined])
    expect(whereaboutsIn(bad, 'wss://old.example')).toEqual([]);
  await server.close();
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 8 * 86_400_000);
  onTestFinished(() => clock.mockRestore());
  expect(whereaboutsIn(statements, server.relayUrl)).toEqual([]);
});
