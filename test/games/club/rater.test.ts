import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { type NostrEvent, tagValue } from '../../../shared/nostr/event.js';
import { firstLegal, playerOn } from '../../dev/company/support.js';
import { join as joinDev, testDev } from '../../dev/support.js';
import { exampleRules } from '../../server/pages/bundle/support.js';
import { rulekeep, startCommand } from '../../support/command.js';
import { account, mine, now } from '../../support/events.js';
import { scratchDirectory } from '../../support/scratch.js';
import { CLUB, checkClub, entryOf, foreignRelay, testClub } from './support.js';

const sessionsOf = (ratings: NostrEvent[]) => ratings.map((rating) => tagValue(rating, 'e'));
const twiceEach = (games: { session: NostrEvent }[]) =>
  games.flatMap(({ session }) => [session.id, session.id]);

describe('a club that is killed', () => {
  it('rates each game once, though a rating was still on its way or never arrived', async () => {
    const { relay, games, ratings } = await foreignRelay(2);
    const key = Buffer.from(CLUB.secretKey).toString('hex');
    const args = [
      'club',
      '--relay',
      relay.url,
      '--key',
      key,
      '--rules',
      exampleRules.id,
      '--state',
      scratchDirectory(),
    ];
    const held: NostrEvent[] = [];
    for (const stored of [0, 1]) {
      relay.intercept = ([type, event]) =>
        type === 'EVENT' && event.kind === 3426 && ratings().length === stored && held.push(event) > 0;
      held.length = 0;
      const club = startCommand(args);
      await expect.poll(() => held.length).toBeGreaterThan(0);
      await club.stop('SIGKILL');
    }
    const [unanswered] = held;
    relay.intercept = undefined;
    const club = startCommand(args);
    await expect.poll(() => sessionsOf(ratings())).toEqual(twiceEach(games));
    expect(ratings()[1].id).toBe(unanswered.id);
    expect(await rulekeep(args)).toMatchObject({ code: 3, stderr: expect.stringContaining('is running') });
    expect((await club.stop()).code).toBe(0);
    expect(await checkClub(relay.url)).toMatchObject({ code: 0, verified: 2 });
  });

  it('finishes a half-rated game from the relay alone, and reads no rated game again', async () => {
    const { relay, games, play, ratings } = await foreignRelay(2);
    const first = await testClub(relay.url);
    await expect.poll(ratings).toHaveLength(4);
    await first.close();
    relay.events.splice(relay.events.indexOf(ratings()[3]), 1);
    const all = [...games, play()];
    const asked: unknown[] = [];
    relay.intercept = ([type, , filter]) =>
      void (type === 'REQ' && filter.kinds?.includes(3423) && asked.push(...filter['#e']));
    await testClub(relay.url);
    await expect.poll(() => sessionsOf(ratings())).toEqual(twiceEach(all));
    expect(new Set(asked)).toEqual(new Set([all[2].session.id]));
    expect(await checkClub(relay.url)).toMatchObject({ code: 0, verified: 3 });
  });
});

describe('a relay that lacks something', () => {
  it.each([
    ['its last games', [2, 3, 4, 5], /3 games of \w+ were rated, and the relay holds 1/],
    ['a game in the middle', [2, 3], /is of game 3 of its pool/],
    ['one rating', [1], /stands alone/],
  ])('holds ratings up while it lacks %s', async (_, places, complaint) => {
    const { relay, play, ratings } = await foreignRelay(3);
    const directory = scratchDirectory();
    const first = await testClub(relay.url, { directory });
    await expect.poll(ratings).toHaveLength(6);
    await first.close();
    const lost = places.map((place) => ratings()[place]);
    relay.events = relay.events.filter((event) => !lost.includes(event));
    play();
    await expect.poll((await testClub(relay.url, { directory })).said).toMatch(complaint);
    expect(ratings()).toHaveLength(6 - lost.length);
    relay.events.push(...lost);
    await expect.poll(ratings).toHaveLength(8);
    expect(await checkClub(relay.url)).toMatchObject({ code: 0, verified: 4 });
  });

  it('gets back the ratings that it has lost under a running club', async () => {
    const { relay, play, hangUp, ratings } = await foreignRelay(1);
    const club = await testClub(relay.url);
    await expect.poll(club.said).toMatch(/^rated/m);
    const lost = ratings().map(({ id }) => id);
    relay.events = relay.events.filter(({ kind }) => kind !== 3426);
    play();
    hangUp();
    await expect.poll(ratings).toHaveLength(4);
    expect(
      ratings()
        .slice(0, 2)
        .map(({ id }) => id),
    ).toEqual(lost);
  });

  it('is soon asked again for a list of games that it has failed to give', async () => {
    const { relay, ratings } = await foreignRelay(1);
    relay.intercept = ([type, id, filter], reply) =>
      type === 'REQ' && filter['#e']?.includes(exampleRules.id) && reply('CLOSED', id, 'blocked: not now');
    await expect.poll((await testClub(relay.url)).said).toMatch(/(could be listed[\s\S]*){3}/);
    relay.intercept = undefined;
    await expect.poll(ratings).toHaveLength(2);
  });

  it('holds up no other game while it withholds one, which is rated once it can be read', async () => {
    const { relay, games, hangUp, ratings } = await foreignRelay(2);
    relay.intercept = ([type, id, filter], reply) =>
      type === 'REQ' && filter.ids?.includes(games[0].session.id) && reply('CLOSED', id, 'blocked: withheld');
    await testClub(relay.url);
    await expect.poll(() => sessionsOf(ratings())).toEqual(twiceEach([games[1]]));
    relay.intercept = ([type, id, filter], reply) =>
      type === 'REQ' &&
      filter['#e']?.includes(games[0].session.id) &&
      reply('CLOSED', id, 'blocked: withheld');
    expect(await checkClub(relay.url)).toMatchObject({ code: 3, verified: 1, unchecked: 1 });
    relay.intercept = undefined;
    hangUp();
    await expect.poll(() => sessionsOf(ratings())).toEqual(twiceEach([games[1], games[0]]));
  });
});

it('stops for settings that do not fit its ratings, and for a damaged file', async () => {
  const { relay, ratings } = await foreignRelay(1);
  const directory = scratchDirectory();
  const first = await testClub(relay.url, { directory });
  await expect.poll(ratings).toHaveLength(2);
  await first.close();
  const twin = mine(account('another publisher'), { ...exampleRules, tags: exampleRules.tags.slice(0, -1) });
  relay.events.push(twin);
  const endOf = async (options) => (await testClub(relay.url, options)).ended;
  await expect(endOf({ kFactor: 16 })).rejects.toMatchObject({ kind: 'usage', message: /--k-factor is 16/ });
  await expect(endOf({ rules: [twin] })).rejects.toThrow('needs another key');
  await expect(endOf({ rules: [twin, exampleRules] })).rejects.toThrow(
    'two Rule Systems are named tictactoe',
  );
  writeFileSync(
    join(directory, readdirSync(directory).find((name) => name.startsWith('last')) as string),
    '[{',
  );
  await expect(endOf({ directory })).rejects.toThrow('is damaged');
});

it('pairs past a pool that a stranger has filled, and ahead of ratings that wait for the rate', async () => {
  const { relay, hangUp, ratings } = await foreignRelay(12);
  relay.limitation = { ...relay.limitation, max_events_per_minute: 16 };
  const enter = (name: string, seconds: number, createdAt: number) =>
    relay.events.push(entryOf(name, relay.url, { seconds, createdAt }));
  for (let index = 0; index < 260; index++) enter('stranger', 1000 + index, now() - 10);
  await testClub(relay.url);
  await expect.poll(() => ratings().length).toBeGreaterThan(1);
  for (const name of ['one', 'other']) enter(name, 60, now());
  hangUp();
  await expect.poll(() => relay.ofKind(3419)).toHaveLength(1);
  expect(ratings().length).toBeLessThan(12);
});

it('pairs past filters that are slow to read', async () => {
  const { relay } = await foreignRelay(0);
  for (let index = 0; index < 30; index++)
    relay.events.push(
      entryOf(`stranger ${index}`, relay.url, { createdAt: now() - 10, tags: [['filter', 'following']] }),
    );
  relay.events.push(...['one', 'other'].map((name) => entryOf(name, relay.url)));
  let asked = 0;
  relay.intercept = ([type, id, filter], reply) => {
    if (type !== 'REQ' || filter.kinds?.[0] !== 3) return false;
    setTimeout(reply, 600, 'EOSE', id, ['finish']);
    return ++asked > 0;
  };
  await testClub(relay.url);
  await expect.poll(() => relay.ofKind(3419)).toHaveLength(1);
  expect(asked).toBeLessThan(15);
});

it('keeps an entry whose Pairing was refused for now', async () => {
  const { relay } = await foreignRelay(0);
  relay.events.push(...['one', 'other'].map((name) => entryOf(name, relay.url)));
  relay.intercept = ([type, event], reply) =>
    type === 'EVENT' && event.kind === 3419 && reply('OK', event.id, false, 'invalid: created_at is too old');
  await expect.poll((await testClub(relay.url)).said).toContain('could not finish a round');
  relay.intercept = undefined;
  await expect.poll(() => relay.ofKind(3419)).toHaveLength(1);
});

it('rates while strangers ask for more Pairings than the rate allows', async () => {
  const { relay, play, hangUp, ratings } = await foreignRelay(0);
  relay.limitation = { ...relay.limitation, max_events_per_minute: 240 };
  let [entries, send] = [0, (_: NostrEvent): unknown => undefined];
  const enterTwo = () => {
    for (const _ of [0, 1]) send(entryOf(`stranger ${entries++}`, relay.url));
  };
  relay.intercept = ([type, subject, filter], reply) => {
    if (type === 'EVENT' && subject.kind === 3419) enterTwo();
    if (type !== 'REQ' || filter.kinds?.[0] !== 3418) return;
    send = (event) => reply('EVENT', subject, event);
    for (let pairs = 0; pairs < 8; pairs++) enterTwo();
  };
  await testClub(relay.url);
  await expect.poll(() => relay.ofKind(3419).length).toBeGreaterThan(60);
  play();
  hangUp();
  await expect.poll(ratings).toHaveLength(2);
});

it('follows the clock and the snapshots of dev', async () => {
  const dev = await testDev({ club: true, opponent: true, limits: { minPow: 0 } });
  const numbers = async () =>
    (await (await joinDev(dev)).query({ kinds: [3426], authors: [dev.matchmaker] }))
      .map((one) => tagValue(one, 'number'))
      .sort();
  const expectNumbers = (...all: string[]) => expect.poll(numbers, { interval: 100 }).toEqual(all);
  await expectNumbers('1', '1');
  const snapshot = await dev.snapshot();
  for (const _ of ['before the revert', 'after it']) {
    dev.clock.freeze();
    const player = await playerOn(dev);
    const game = await player.challenge({ rules: dev.example.id, opponent: dev.opponent as string });
    await game.play(firstLegal);
    await player.close();
    dev.clock.advance(20);
    await expectNumbers('1', '1', '2', '2');
    await dev.revert(snapshot);
    await expectNumbers('1', '1');
  }
});
