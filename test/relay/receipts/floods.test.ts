// What a loser can do to receipts with events that the relay takes.

import { expect, it, vi } from 'vitest';
import { MAX_PLAY_PER_SIGNER, MAX_SESSIONS_PER_SIGNER } from '../../../relay/store/room.js';
import { store } from '../../storage/support.js';
import { account, sign } from '../../support/events.js';
import { GAME_START, PLAYERS, variations, verdictOf } from '../../support/game.js';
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

it('signs a game beside events whose made-up parent is half that of its own', async () => {
  const time = testClock(GAME_START);
  const { peer } = await timer({ clock: time.clock });
  const alike = ({ id }) => [id.slice(0, 32).padEnd(64, 'f'), id.slice(32).padStart(64, 'f')];
  const decoys = [
    ...alike(game.session).map((id) => ({ kind: 3423, tags: naming(id) })),
    ...alike(game.challenge).map((id) => ({ kind: 3422, tags: [['e', id, '', 'direct_challenge']] })),
  ].map((draft) => sign(PLAYERS.second, { ...draft, created_at: GAME_START }));
  await play(peer, time, [...decoys, ...game.events]);
  time.seconds += 3;
  expectToCover((await ask(peer, game))[0], game.events.slice(1));
});

it("signs the end of two games that 50,000 of a player's events mention", async () => {
  const time = testClock(GAME_START);
  const { peer, backend } = await timer({ clock: time.clock });
  const other = gameAt(GAME_START, { timeControl: [[9, null, null]] });
  const tags = naming(game.session.id, other.session.id);
  const mention = sign(PLAYERS.second, { kind: 3423, tags, created_at: GAME_START });
  await store(backend.stores.log, ...variations(mention, 50_000));
  await play(
    peer,
    time,
    game.events.flatMap((event, index) => [event, other.events[index]]),
  );
  time.seconds += 3;
  for (const one of [game, other])
    await vi.waitFor(async () => expectToCover((await ask(peer, one))[0], one.events.slice(1)), 20_000);
});

it("signs a game whose mention, or a stranger's move, is withheld", async () => {
  const time = testClock(GAME_START);
  const { peer, backend } = await timer({ clock: time.clock });
  const others = [
    sign(PLAYERS.second, { kind: 3423, tags: [['e', game.session.id]], created_at: GAME_START }),
    sign(account(), { kind: 3423, tags: naming(game.session.id), created_at: GAME_START }),
  ];
  await play(peer, time, [...others, ...game.events]);
  const change = { method: 'banevent', admin: account().pubkey, reason: '', addTo: 'event' };
  for (const { id } of others) await backend.moderation.lists.apply({ ...change, value: id }, 0);
  time.seconds += 3;
  expectToCover((await ask(peer, game))[0], game.events.slice(1));
});

it("takes 20,000 events of a player for a game, even before its session, and still the opponent's moves", async () => {
  const time = testClock(GAME_START);
  const { peer, backend } = await timer({ clock: time.clock });
  const junk = sign(PLAYERS.second, { kind: 3423, tags: naming(game.session.id), created_at: GAME_START });
  const floods = [
    [junk, ...variations(junk, MAX_PLAY_PER_SIGNER - 1)],
    [game.session, ...variations(game.session, MAX_SESSIONS_PER_SIGNER - 1)],
  ];
  expect(floods.flat()).toHaveLength(20_000);
  for (const [last, ...others] of floods) {
    await store(backend.stores.log, ...others);
    await peer.publishAll([last]);
    expect(await peer.publish(sign(PLAYERS.second, { ...last, content: 'one more' }))).toEqual({
      ok: false,
      message: expect.stringMatching(/^blocked: a key may send at most 19900 plies and conclusions/),
    });
  }
  await play(peer, time, [
    game.challenge,
    game.plies[0],
    game.conclude('first', verdictOf('timeout', 100), end),
  ]);
});

it("keeps the receipt for the winner's conclusion, between the loser's false claim and later junk", async () => {
  const time = testClock(GAME_START);
  const { peer } = await timer({ clock: time.clock });
  const junk = [20, 30, 40].map((later) =>
    game.ply({ seat: 'second', step: 9, move: 'x', createdAt: end + later }),
  );
  await play(peer, time, game.events.slice(0, -1));
  const claims = [
    game.conclude('second', verdictOf('timeout', 0), end),
    game.conclude('first', verdictOf('threeinarow', 100), end + 10),
  ];
  for (const event of [...claims, ...junk]) {
    await play(peer, time, [event]);
    time.seconds += 3;
    await ask(peer, game);
  }
  expect((await ask(peer, game)).map(({ created_at }) => created_at - end)).toEqual([40, 30, 10, 0]);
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
