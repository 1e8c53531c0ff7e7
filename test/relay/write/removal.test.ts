import { describe, expect, it } from 'vitest';
import { account, ruleSystem, sign } from '../../support/events.js';
import { testClock, testServer } from '../../support/server.js';

const author = account('author');
const other = account('other');
const deletion = (tags: string[][], who = author, created_at = 50) =>
  sign(who, { kind: 5, tags, created_at });
const blocked = { ok: false, message: 'blocked: its author has deleted this event' };

describe('NIP-09', () => {
  it("removes what is named and is its author's, keeps the request, and bars the return", async () => {
    const relay = await (await testServer()).connect();
    const [named, unnamed, foreign] = [author, author, other].map((who, n) => sign(who, { created_at: n }));
    const request = deletion([
      ['e', named.id],
      ['e', foreign.id],
    ]);
    await relay.publishAll([
      named,
      unnamed,
      foreign,
      request,
      deletion([['e', request.id]], author, 51),
      deletion([['k', '1']], author, 52),
    ]);
    expect(await relay.query({ kinds: [1] })).toEqual([foreign, unnamed]);
    expect(await relay.count({ kinds: [5] })).toBe(3);
    expect(await relay.publish(named)).toEqual(blocked);
  });

  it('remembers a request that comes before its target', async () => {
    const relay = await (await testServer()).connect();
    const [mine, foreign] = [sign(author), sign(other)];
    await relay.publishAll([
      deletion([
        ['e', mine.id],
        ['e', foreign.id],
      ]),
      foreign,
    ]);
    expect(await relay.publish(mine)).toEqual(blocked);
  });

  it("covers an address up to the request's time", async () => {
    const relay = await (await testServer()).connect();
    const version = (created_at: number) => sign(author, { kind: 30_023, created_at, tags: [['d', 'a:b']] });
    const address = [['a', `30023:${author.pubkey}:a:b`]];
    await relay.publishAll([version(40), deletion(address, other)]);
    expect(await relay.count({ kinds: [30_023] })).toBe(1);
    await relay.publishAll([deletion(address)]);
    expect(await relay.count({ kinds: [30_023] })).toBe(0);
    expect(await relay.publish(version(50))).toEqual(blocked);
    await relay.publishAll([version(51), deletion(address, author, 49)]);
    expect(await relay.query({ kinds: [30_023] })).toEqual([version(51)]);
  });
});

describe('NIP-40', () => {
  it('refuses what has expired, hides it before the sweep, and sweeps nothing early', async () => {
    const time = testClock();
    const server = await testServer({ clock: time.clock });
    const relay = await server.connect();
    const expiring = (at: number | string, created_at: number) =>
      sign(author, { created_at, tags: [['expiration', `${at}`]] });
    const soon = expiring(time.seconds + 10, 9);
    const lasting = [
      expiring(time.seconds + 11, 4),
      expiring(2 ** 32 + 5, 3),
      expiring('9'.repeat(30), 2),
      expiring('soon', 1),
    ];
    expect(await relay.publish(expiring(time.seconds, 1))).toEqual({
      ok: false,
      message: 'invalid: the event has expired',
    });
    await relay.publishAll([soon, ...lasting]);
    expect(await relay.count({})).toBe(5);

    time.seconds += 10;
    expect(await relay.query({ limit: 4 })).toEqual(lasting);
    expect(await relay.count({})).toBe(4);
    await server.backend.relay.housekeeping.run();
    expect((await server.backend.stores.log.usage()).events).toBe(4);
  });
});

describe('NIP-62', () => {
  const vanish = (relay: string) => sign(author, { kind: 62, created_at: 50, tags: [['relay', relay]] });

  it.each(['ALL_RELAYS', 'own'])(
    'erases the past of a key, all but its permanent events (%s)',
    async (named) => {
      const server = await testServer();
      const relay = await server.connect();
      const wrap = sign(other, { kind: 1059, created_at: 1, tags: [['p', author.pubkey]] });
      const erased = [
        sign(author, { created_at: 50 }),
        deletion([]),
        sign(author, { kind: 0, created_at: 1 }),
        wrap,
      ];
      const [later, rules, foreign] = [
        sign(author, { created_at: 51 }),
        ruleSystem(author, { created_at: 2 }),
        sign(other, { created_at: 1 }),
      ];
      const request = vanish(named === 'own' ? `${server.relayUrl}/` : named);
      await relay.publishAll([...erased, later, rules, foreign]);
      await relay.publishAll([request, deletion([['e', request.id]], author, 60)]);
      await relay.logIn(author);
      expect((await relay.query({})).slice(1)).toEqual([later, request, rules, foreign]);
      expect(await relay.publish(erased[0])).toEqual(blocked);
    },
  );

  it('ignores a request to another relay, and takes one to this relay whatever the kinds allowed', async () => {
    const open = await (await testServer()).connect();
    await open.publishAll([sign(author, { created_at: 1 }), vanish('wss://elsewhere.example')]);
    expect(await open.count({ kinds: [1] })).toBe(1);

    const narrow = await (await testServer({ kinds: [1] })).connect();
    await narrow.publishAll([sign(author, { created_at: 1 }), vanish('ALL_RELAYS')]);
    expect(await narrow.count({ kinds: [1] })).toBe(0);
  });
});
