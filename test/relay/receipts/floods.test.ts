// What a loser can do to receipts with events that the relay takes.

import { hash } from 'node:crypto';
import { expect, it, vi } from 'vitest';
import { MAX_COVERED_EVENTS } from '../../../relay/receipts/stored-game.js';
import { type NostrEvent, serializeForId } from '../../../shared/nostr/event.js';
import { store } from '../../storage/support.js';
import { sign } from '../../support/events.js';
import { GAME_START, PLAYERS } from '../../support/game.js';
import { testClock } from '../../support/server.js';
import { ask, expectToCover, gameAt, play, RECEIPT, timer } from './support.js';

const game = gameAt(GAME_START);
const end = GAME_START + game.plies.length + 1;
const naming = (...sessions: string[]) => sessions.map((id) => ['e', id, '', 'game_session']);

it('signs nothing new for an event that only mentions a game', async () => {
  const time = testClock(GAME_START);
  const { peer } = await timer({ clock: time.clock });
  await play(peer, time, game.events);
  time.seconds += 3;
  const before = await ask(peer, game);
  const tags = naming(game.session.id, 'f'.repeat(64));
  await play(peer, time, [sign(PLAYERS.second, { kind: 3423, tags, created_at: time.seconds })]);
  time.seconds += 3;
  expect([before.length, await ask(peer, game)]).toEqual([1, before]);
});

it('signs up to a flood that is too large to cover', async () => {
  const { peer, backend } = await timer({ clock: testClock(end + 1000).clock });
  const junk = sign(PLAYERS.second, { kind: 3423, tags: naming(game.session.id), created_at: end + 1 });
  const flood = Array.from(
    { length: MAX_COVERED_EVENTS - game.events.length + 2 },
    (_, index): NostrEvent => {
      const event = { ...junk, content: `${index}` };
      return { ...event, id: hash('sha256', serializeForId(event)) };
    },
  );
  await store(backend.stores.log, ...game.events, ...flood);
  await vi.waitFor(async () => expectToCover((await ask(peer, game))[0], game.events.slice(1)), 20_000);
});

it('keeps no game waiting for one that is slow to sign, whether that is asked for or concluded', async () => {
  const time = testClock(GAME_START);
  const { peer, backend } = await timer({ clock: time.clock });
  const { log } = backend.stores;
  const { receipts } = backend.relay;
  const scan = log.scan.bind(log);
  let [release, isStuck] = [() => {}, false];
  const released = new Promise<void>((resolve) => (release = resolve));
  await play(peer, time, game.events);
  vi.spyOn(log, 'scan').mockImplementation(async function* (filter, ...rest) {
    if (filter.tags.get('e')?.has(game.session.id)) {
      isStuck = true;
      await released;
    }
    yield* scan(filter, ...rest);
  });
  try {
    time.seconds += 3;
    await vi.waitFor(() => expect(isStuck).toBe(true), 10_000);
    for (let count = 0; count < 100; count++) void receipts.ask([game.session.id], 'loser', () => true);

    const [underWay, concluded] = [gameAt(end + 10, { verdict: null }), gameAt(end + 20)];
    await peer.subscribe('live', { kinds: [RECEIPT] });
    await play(peer, time, [...underWay.events, ...concluded.events]);
    time.seconds += 3;
    expectToCover(await peer.nextEvent('live'), concluded.events.slice(1));
    expectToCover((await ask(peer, underWay))[0], underWay.events.slice(1));
  } finally {
    release();
  }
});
