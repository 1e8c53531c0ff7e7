import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_GAME } from '../../../../client/rules/example-game.js';
import { type ClubRating, draftRating } from '../../../../shared/club/rating.js';
import { eventId } from '../../../../shared/nostr/event.js';
import { newPath } from '../../../storage/support.js';
import { rulekeep } from '../../../support/command.js';
import { account, now, sha256, sign } from '../../../support/events.js';
import { GAME_START, PLAYERS, signedGame, verdictOf } from '../../../support/game.js';
import { scratchDirectory } from '../../../support/scratch.js';
import { testClock } from '../../../support/server.js';
import { describeWithServices, newDeployment } from '../../../support/services.js';
import { idsOf } from '../../../support/socket.js';
import { catalogueServer, nextPath } from '../support.js';

const [CLUB, STRANGER] = [account('club'), account('stranger')];
const [first, second] = [PLAYERS.first.pubkey, PLAYERS.second.pubkey];

const rating = (changes: Partial<ClubRating>, createdAt = GAME_START) =>
  draftRating(
    {
      ...{ player: first, opponent: second, session: sha256('a game'), conclusion: sha256('its end') },
      ...{ rules: sha256('rules'), game: EXAMPLE_GAME, variants: [], number: 1 },
      ...{ score: 1, before: 1500, after: 1516, kFactor: 32 },
      ...changes,
    },
    createdAt,
  );

describe('the pages of a club', () => {
  it('show its ratings and the results that it has confirmed, and nothing of a stranger’s', async () => {
    const data = scratchDirectory();
    const server = await catalogueServer({ data, club: CLUB.pubkey });
    const { id: rules } = await server.publishExample();
    const [rated, unrated] = [0, 100].map((later) => signedGame({ rules, start: GAME_START + later }));
    const lie = rated.conclude('second', verdictOf('timeout', 0), GAME_START + 3);
    const of = (game) => ({ rules, session: game.session.id, conclusion: game.conclusions[0].id });
    await server.keep([...rated.events, lie, ...unrated.events]);
    expect((await server.get('/games')).text).toContain('Claims differ');
    expect((await server.get(`/rules/${rules}/standings`)).text).toContain('has rated no game');
    await server.keep([
      sign(STRANGER, rating({ ...of(unrated), number: 9, after: 2999 })),
      // The later game comes first, as it may in a copy.
      sign(CLUB, rating({ rules, number: 2, score: 0.5, before: 1516, after: 1514.53 }, GAME_START + 9)),
      sign(CLUB, rating(of(rated))),
      sign(CLUB, rating({ rules: sha256('other rules'), session: sha256('another'), after: 1777 })),
      sign(CLUB, { kind: 3426 }),
      sign(CLUB, rating({ ...of(rated), player: second, score: 0, after: 1484 })),
    ]);

    const expectPages = async ({ get }: typeof server) => {
      await expect
        .poll(async () => (await get(`/rules/${rules}/standings`)).text)
        .toMatch(/1npub\S+15152110 ?2npub\S+14841001/);
      const { text } = await get('/games');
      expect(text).toMatch(
        / 1515.* 1484Second player claims a win for the first player.* 1515.* 1484First player wins with a line Confirmed/,
      );
      expect(text).not.toMatch(/Claims differ|Confirmed.*Confirmed/);
      expect((await get(`/rules/${rules}`)).text).toContain('All 2 players');
      const player = await get(`/players/${first}?rules=${rules}`);
      expect(player.text).toMatch(/1515 place 1 of 2 · 1 won, 1 drawn, 0 lost.*1500 to 1516/);
      expect(/<polyline points="([^"]+)"/.exec(player.body)?.[1].split(' ')).toHaveLength(3);
      expect(JSON.parse((await get(`/players/${first}/ratings.json`)).body)).toEqual({
        [rules]: 1514.53,
        [sha256('other rules')]: 1777,
      });
    };
    await expectPages(server);
    await server.close();
    await expectPages(await catalogueServer({ data, club: CLUB.pubkey }));
  });

  it('page the standings', async () => {
    const server = await catalogueServer({ club: CLUB.pubkey });
    const events = Array.from({ length: 51 }, (_, at) => {
      const event = { ...rating({ player: sha256(`${at}`), after: 1000 + at }), pubkey: CLUB.pubkey };
      return { ...event, id: eventId(event), sig: '0'.repeat(128) };
    });
    await server.keep(events);
    const path = `/rules/${sha256('rules')}/standings`;
    await expect.poll(async () => nextPath((await server.get(path)).body)).toBe(`${path}?after=50`);
    expect((await server.get(`${path}?after=50`)).text).toMatch(/Lost ?51npub\S+10001100 /);
    for (const after of ['51', '-1', 'x'])
      expect((await server.get(`${path}?after=${after}`)).status).toBe(404);
    expect((await (await catalogueServer()).get(path)).status).toBe(404);
  });
});

async function expectKept(location: object) {
  const time = testClock(now());
  const options = { ...location, clock: time.clock };
  const before = await catalogueServer({ ...options, club: CLUB.pubkey, writers: [STRANGER.pubkey] });
  const kept = [sign(CLUB, rating({}, 1000)), sign(CLUB, { kind: 3441, created_at: 1000 })];
  const others = [sign(CLUB, { created_at: 1000 }), sign(STRANGER, rating({}, 1000))];
  await (await before.connect()).publishAll([...kept, ...others]);
  await before.close();

  const server = await catalogueServer(options);
  const socket = await server.connect();
  const late = sign(CLUB, rating({ number: 2 }, 1001));
  const tags = idsOf([...kept, ...others, late]).map((id) => ['e', id]);
  await socket.publishAll([CLUB, STRANGER].map((key) => sign(key, { kind: 5, tags })));
  await socket.publishAll([sign(CLUB, { kind: 62, tags: [['relay', 'ALL_RELAYS']] }), late]);
  const expiring = sign(CLUB, { kind: 3426, tags: [['expiration', `${time.seconds + 60}`]] });
  expect((await socket.publish(expiring)).message).toContain('cannot expire');
  await server.backend.relay.housekeeping.run();
  const all = idsOf([...kept, late]).sort();
  expect(idsOf(await socket.query({ kinds: [1, 3426, 3441] })).sort()).toEqual(all);

  const { account: books } = server.backend.stores;
  const entered = async () => {
    await books.save();
    const ids: string[] = [];
    for await (const entry of books.entries()) if (entry.what === 'event') ids.push(entry.id);
    return [...new Set(ids)].sort();
  };
  await expect.poll(entered).toEqual(all);
}

describe('a club’s events', () => {
  it('outlast deletion and vanishing, and are in the account, also once the flag is gone', () =>
    expectKept({ data: scratchDirectory() }));

  it('stay so through a backup, a salvage, and an import that names the club', async () => {
    const [data, backup, restored, salvaged, imported] = Array.from({ length: 5 }, () => newPath());
    const server = await catalogueServer({ data, club: CLUB.pubkey });
    const kept = sign(CLUB, rating({}));
    await server.keep([kept, sign(CLUB, { kind: 5, tags: [['e', kept.id]] })]);
    await server.close();
    const input = (await rulekeep(['export', '--data', data])).stdout;
    for (const args of [
      ['backup', backup, '--data', data],
      ['restore', backup, '--data', restored],
      ['salvage', data, '--data', salvaged],
      ['import', '--data', imported, '--club', CLUB.pubkey],
    ])
      expect(await rulekeep(args, { input })).toMatchObject({ code: 0 });
    for (const copy of [restored, salvaged, imported]) {
      const socket = await (await catalogueServer({ data: copy })).connect();
      await socket.publishAll([sign(CLUB, { kind: 5, content: 'again', tags: [['e', kept.id]] })]);
      expect(await socket.query({ kinds: [3426] })).toEqual([kept]);
    }
  });

  it('are missed when they are lost, which spoils no game, and are taken back', async () => {
    const options = { data: scratchDirectory(), club: CLUB.pubkey };
    const before = await catalogueServer(options);
    const { id: rules } = await before.publishExample();
    const { events, session } = signedGame({ rules });
    const lost = sign(CLUB, rating({ rules, session: session.id }));
    await before.keep(events);
    await before.close();
    const [store, snapshot] = [join(options.data, 'events'), join(scratchDirectory(), 'events')];
    cpSync(store, snapshot, { recursive: true });
    const later = await catalogueServer(options);
    await later.keep([lost]);
    await later.close();
    cpSync(snapshot, store, { recursive: true });

    const server = await catalogueServer(options);
    expect(server.backend.stores.account.losses.lists(lost.id)).toBe(true);
    expect((await server.get(`/rules/${rules}/standings`)).status).toBe(503);
    expect((await server.get(`/games/${session.id}/events.jsonl`)).status).toBe(200);
    expect(await (await server.connect()).publish(lost)).toMatchObject({ ok: true });
    expect(server.backend.stores.account.losses.lists(lost.id)).toBe(false);
  });

  it('are taken by a store that strangers have filled', async () => {
    const server = await catalogueServer({ club: CLUB.pubkey, limits: { eventQuotaBytes: 20_000 } });
    const socket = await server.connect();
    let number = 1;
    while ((await socket.publish(sign(STRANGER, rating({ number: number++ })))).ok);
    expect(number).toBeLessThan(20);
    expect(await socket.publish(sign(CLUB, rating({})))).toMatchObject({ ok: true });
  });
});

describeWithServices('a club’s events on PostgreSQL', () => {
  it('are kept alike', async () =>
    expectKept({ ...(await newDeployment()).location, data: scratchDirectory() }));
});
