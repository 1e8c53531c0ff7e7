// A club goes on through what an operator may do to its relay.

import { expect, it } from 'vitest';
import { callMethod } from '../../../server/operator/management-methods.js';
import { clubOfferFilter, offeredRules } from '../../../shared/club/offer.js';
import { play, selfOf, timer } from '../../relay/receipts/support.js';
import { exampleGame, exampleModule, exampleRules, TIMER } from '../../server/pages/bundle/support.js';
import { GAME_START } from '../../support/game.js';
import { scratchDirectory } from '../../support/scratch.js';
import { testClock } from '../../support/server.js';
import { CLUB, checkClub, entryOf, testClub } from './support.js';

async function venue() {
  const time = testClock(GAME_START);
  const settings = { data: scratchDirectory(), clock: time.clock, publicUrl: undefined };
  const server = await timer({ ...settings, serverKey: TIMER.secretKey });
  await server.backend.stores.blobs.put(exampleModule);
  await server.peer.publishAll([exampleRules]);
  const gameAt = (timingKey?: string) =>
    exampleGame({ timingRelay: server.relayUrl, timingKey, start: time.seconds, bits: 0 });
  const withhold = (method: string, id: string) =>
    callMethod(server.backend, { admin: CLUB.pubkey, method, params: [id], nowMs: time.clock() });
  return { time, settings, server, gameAt, withhold };
}

const expectRated = ({ peer }, games: number) =>
  expect.poll(() => peer.count({ kinds: [3426] }), { interval: 100 }).toBe(2 * games);

it('rates and checks after a move, and with a witness after a retirement', async () => {
  const { time, settings, server, gameAt } = await venue();
  const { clock } = time;
  await play(server.peer, time, gameAt(TIMER.pubkey).events);
  time.seconds += 100;
  await server.close();

  const moved = await timer(settings);
  const club = await testClub(moved.relayUrl, { clock });
  await expectRated(moved, 1);
  const offer = async () => (await moved.peer.query(clubOfferFilter(CLUB.pubkey))).flatMap(offeredRules);
  await expect.poll(offer).toEqual([exampleRules.id]);
  expect(await checkClub(moved.relayUrl)).toMatchObject({ code: 0, verified: 1 });
  await club.close();
  const terms = { timingRelay: moved.relayUrl, start: time.seconds, bits: 0 };
  const { events } = exampleGame({ ...terms, timingKey: TIMER.pubkey });
  await play(moved.peer, time, events.slice(0, 4));
  await moved.close();

  const renewed = await timer({ ...settings, retireKeys: [TIMER.pubkey] });
  await play(renewed.peer, time, events.slice(4));
  time.seconds += 100;
  const key = await selfOf(renewed);
  expect(await checkClub(renewed.relayUrl)).toMatchObject({ code: 3, verified: 0, unchecked: 1 });
  await testClub(renewed.relayUrl, { clock, witnesses: [key] });
  await expectRated(renewed, 2);
  expect(await checkClub(renewed.relayUrl, '--witness', key)).toMatchObject({ code: 0, verified: 2 });
});

it('cannot check a rated game that is withheld, and pairs no withheld entry again', async () => {
  const { time, server, gameAt, withhold } = await venue();
  const { peer, relayUrl } = server;
  const game = gameAt(TIMER.pubkey);
  await play(peer, time, game.events);
  time.seconds += 100;
  const enter = (...names: string[]) =>
    peer.publishAll(names.map((name) => entryOf(name, relayUrl, { createdAt: time.seconds })));
  const pairings = () => peer.query({ kinds: [3419] });
  await enter('one', 'other');
  const club = await testClub(relayUrl, { clock: time.clock });
  await expectRated(server, 1);
  await expect.poll(pairings).toHaveLength(1);
  await club.close();
  await withhold('withholdgame', game.session.id);
  await withhold('banevent', (await pairings())[0].id);
  expect(await checkClub(relayUrl)).toMatchObject({ code: 3, unchecked: 1, wrong: 0 });

  time.seconds += 10;
  const { said } = await testClub(relayUrl, { clock: time.clock });
  await expect.poll(said).toMatch(/(passes over.*withholds[\s\S]*){2}/);
  await enter('third', 'fourth');
  await expect.poll(pairings).toHaveLength(1);
});
