import { describe, expect, it } from 'vitest';
import type { BackendOptions } from '../../../server/parts.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import { account, ruleSystem, sha256, sign } from '../../support/events.js';
import { addTags, GAME_START, PLAYERS, replaceTags, signedGame } from '../../support/game.js';
import type { RelayPeer } from '../../support/relay-peer.js';
import { testClock, testServer } from '../../support/server.js';

const FULL = "blocked: this relay's event store has reached its quota";
const author = account('author');
const range = (count: number) => Array.from({ length: count }, (_, n) => n);
const gameOf = (options = {}) => signedGame({ instant: true, bits: 0, ...options });

async function relayWith(limits: BackendOptions['limits'], options: Partial<BackendOptions> = {}) {
  const server = await testServer({
    clock: testClock(GAME_START).clock,
    publicUrl: 'wss://relay.example',
    trustProxy: ['127.0.0.1'],
    limits: { minPow: 0, rateLimit: 1000, ...limits },
    ...options,
  });
  return { server, from: (host: number) => server.connect({ 'X-Forwarded-For': `192.0.2.${host}` }) };
}

async function answersTo(relay: RelayPeer, events: NostrEvent[]) {
  return (await Promise.all(events.map((event) => relay.publish(event)))).map(({ message }) => message);
}

/** Ends with the store within one small event of full, for events of that kind. */
async function fill(relay: RelayPeer, kind: number) {
  for (const length of [4000, 0]) {
    const filler = () => sign(account(), { kind, created_at: GAME_START, content: 'x'.repeat(length) });
    while ((await relay.publish(filler())).ok);
  }
}

describe('an address', () => {
  it('is charged for index entries, and has an allowance for notes that leaves its games alone', async () => {
    const { from } = await relayWith({ dailyOrdinaryBytes: 1024 * 1024 });
    const relay = await from(1);
    const tagged = () => sign(account(), { tags: range(5000).map(() => ['t', '']) });
    expect(await answersTo(relay, [tagged(), tagged()])).toEqual([
      '',
      'rate-limited: over 1 MiB of ordinary events per day from this address',
    ]);
    await relay.publishAll([...gameOf().events, ruleSystem(author)]);
    await (await from(2)).publishAll([tagged()]);
  });

  it('pays for a follow list once, however often it changes', async () => {
    const relay = await (await relayWith({ dailyOrdinaryBytes: 1024 * 1024 })).from(1);
    const tags = range(1500).map((n) => ['p', sha256(`${n}`)]);
    for (const created_at of range(8)) await relay.publishAll([sign(author, { kind: 3, created_at, tags })]);
  });

  it('finishes its games after a neighbour has spent its allowance', async () => {
    const relay = await (await relayWith({ dailyPermanentBytes: 20_000 })).from(1);
    const game = gameOf();
    await relay.publishAll([game.challenge, game.session]);
    await fill(relay, 3422);
    const padded = game.ply(
      { seat: 'second', step: 1, move: 'a1', createdAt: GAME_START },
      addTags(['x', 'x'.repeat(4000)]),
    );
    expect((await relay.publish(padded)).message).toMatch(/^rate-limited: .* of permanent events/);
    await relay.publishAll([...game.plies, ...game.conclusions]);
  });
});

describe('a store that fills', () => {
  it('takes Rule Systems and whole games once notes have had their share', async () => {
    const relay = await (await relayWith({ eventQuotaBytes: 60_000, eventReserveBytes: 0 })).from(1);
    await fill(relay, 1);
    await relay.publishAll([ruleSystem(author), ...gameOf().events]);
  });

  it('lets a real game go on, whatever three addresses send to games of their own', async () => {
    const { from } = await relayWith({ eventQuotaBytes: 30_000, eventReserveBytes: 200_000 });
    const players = await from(9);
    const real = gameOf();
    const own = range(3).map((n) => gameOf({ rules: sha256(`${n}`) }));
    const selfMade = gameOf({ editSession: replaceTags('game', ['game', 'other']) });
    await players.publishAll([real, ...own].flatMap(({ challenge, session }) => [challenge, session]));
    await players.publishAll([selfMade.session]);
    await fill(players, 3422);

    for (const [n, game] of own.entries()) {
      const stranger = await from(n);
      const draft = (step: number) => ({ seat: 'first' as const, step, move: 'a1', createdAt: GAME_START });
      const refused = [
        selfMade.ply(draft(n + 1)),
        game.ply(draft(1), addTags(['x', 'x'.repeat(4000)])),
        game.ply(draft(1), addTags(['step', '2'])),
      ];
      expect(await answersTo(stranger, refused)).toEqual([FULL, FULL, FULL]);
      const answers = await answersTo(
        stranger,
        range(50).map((step) => game.ply(draft(step + 1))),
      );
      expect([answers[0], answers.at(-1)]).toEqual(['', FULL]);
    }
    await players.publishAll([...real.plies, ...real.conclusions]);
  });

  it.each([
    ['a deletion by id', (target: NostrEvent) => ({ kind: 5, tags: [['e', target.id]] })],
    ['a deletion by address', () => ({ kind: 5, tags: [['a', `30023:${author.pubkey}:`]] })],
    ['a request to vanish', () => ({ kind: 62, tags: [['relay', 'ALL_RELAYS']] })],
  ])('takes %s if that frees more than it costs, and takes it once', async (_, requestFor) => {
    const relay = await (await relayWith({ eventQuotaBytes: 40_000 })).from(1);
    const target = sign(author, { kind: 30_023, created_at: 1, content: 'x'.repeat(3000) });
    await relay.publishAll([target]);
    await fill(relay, 3422);
    expect((await relay.publish(sign(account('other'), requestFor(target)))).message).toBe(FULL);
    const requests = [2, 3].map((created_at) =>
      sign(author, { ...requestFor(target), created_at, content: 'x'.repeat(created_at) }),
    );
    expect(await answersTo(relay, requests)).toEqual(['', FULL]);
    expect(await relay.count({ ids: [target.id] })).toBe(0);
  });

  const padding = (length: number) => ({ content: 'x'.repeat(length) });
  const readers = range(8).map((n) => account(`reader ${n}`));
  it.each([
    [
      'a deletion whose target is replaced meanwhile',
      sign(author, { kind: 0, created_at: 1, ...padding(39_000) }),
      ({ id }: NostrEvent) => [
        sign(author, { kind: 5, tags: [['e', id]], ...padding(38_000) }),
        sign(author, { kind: 0, created_at: 2, ...padding(39_000) }),
      ],
    ],
    [
      'requests to vanish that all count on one gift wrap',
      sign(author, {
        kind: 1059,
        created_at: 1,
        tags: readers.map(({ pubkey }) => ['p', pubkey]),
        ...padding(39_000),
      }),
      () =>
        readers.map((reader) =>
          sign(reader, { kind: 62, tags: [['relay', 'ALL_RELAYS']], ...padding(38_000) }),
        ),
    ],
  ])('does not grow by %s', async (_, target, eventsFor) => {
    const { server, from } = await relayWith({ eventQuotaBytes: 60_000 });
    const relay = await from(1);
    await relay.publishAll([target]);
    await fill(relay, 3422);
    await answersTo(relay, eventsFor(target));
    expect((await server.backend.stores.log.usage()).bytes).toBeLessThanOrEqual(60_000);
  });
});

it('takes from a key that may not write only a small request to vanish, and charges its address', async () => {
  const relay = await (await relayWith({ dailyOrdinaryBytes: 3000 }, { writers: [author.pubkey] })).from(1);
  const request = (content = '') => sign(account(), { kind: 62, content, tags: [['relay', 'ALL_RELAYS']] });
  const answers = await answersTo(relay, [request('x'.repeat(4000)), request(), request(), request()]);
  expect(answers.map((message) => message.split(':')[0])).toEqual(['restricted', '', '', 'rate-limited']);
});

describe('plies for one step', () => {
  const CROWDED = 'blocked: a player may send at most 32 plies for one step';
  const candidates = (game: ReturnType<typeof gameOf>, count: number, edit = addTags()) =>
    range(count).map((n) => game.ply({ seat: 'second', step: 1, move: `${n}`, createdAt: GAME_START }, edit));

  it('stop at 32 well-formed ones from a player, and the other player is not touched', async () => {
    const relay = await (await relayWith({})).from(1);
    const game = gameOf();
    await relay.publishAll([game.challenge, game.session, ...candidates(game, 40, replaceTags('p'))]);
    expect(await answersTo(relay, candidates(game, 33))).toEqual([...Array(32).fill(''), CROWDED]);
    await relay.publishAll(game.plies.filter(({ pubkey }) => pubkey === PLAYERS.first.pubkey));
  });

  it('count even when they are sent before their session', async () => {
    const relay = await (await relayWith({})).from(1);
    const game = gameOf();
    const plies = candidates(game, 33);
    await relay.publishAll(plies.slice(0, 32));
    await relay.publishAll([game.challenge, game.session]);
    expect(await answersTo(relay, plies.slice(32))).toEqual([CROWDED]);
  });

  it('are not bounded for a game that another relay times', async () => {
    const relay = await (await relayWith({})).from(1);
    const game = gameOf({ timingRelay: 'wss://elsewhere.example' });
    await relay.publishAll([game.challenge, game.session]);
    await relay.publishAll(candidates(game, 33));
  });
});
