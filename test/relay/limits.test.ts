import { describe, expect, it } from 'vitest';
import { account, ruleSystem, sha256, sign } from '../support/events.js';
import { testClock, testServer } from '../support/server.js';
import { connect } from '../support/socket.js';

const author = account('author');
const note = (created_at: number, content = '') => sign(author, { created_at, content });
const PATIENCE = { timeout: 30_000 };

describe('sizes', () => {
  it('takes a follow list and tag values well above those seen in the field', async () => {
    const relay = await (await testServer()).connect();
    const tags = Array.from({ length: 3000 }, (_, n) => ['p', sha256(`${n}`), 'wss://relay.example']);
    const follows = sign(author, { kind: 3, tags });
    await relay.publishAll([follows]);
    expect(await relay.query({ '#p': [sha256('2999')] })).toEqual([follows]);
    expect(
      await relay.query({ authors: [...tags.map(([, key]) => key), author.pubkey], kinds: [0, 3] }),
    ).toEqual([follows]);
  });

  it('names an oversized message in the answer that its sender waits for, and closes on a huge one', async () => {
    const relay = await (await testServer({ limits: { maxFrameBytes: 2000, maxTags: 2 } })).connect();
    const tooLarge = /^invalid: a message takes at most 2000 bytes/;
    expect((await relay.publish(note(1, 'é'.repeat(1000)))).message).toMatch(tooLarge);
    await expect(relay.query({ '#t': ['x'.repeat(2000)] })).rejects.toThrow(tooLarge);
    const tagged = sign(author, { tags: [['a'], ['b'], ['c']] });
    expect((await relay.publish(tagged)).message).toBe('invalid: an event takes at most 2 tags, not 3');
    relay.send('EVENT', note(1, 'x'.repeat(4000)));
    expect(await relay.closed).toBe(1009);
  });

  it('bounds filters and subscriptions, and a reused id takes no new place', async () => {
    const relay = await (await testServer({ limits: { maxFilters: 2, maxSubscriptions: 2 } })).connect();
    await expect(relay.query({}, {}, {})).rejects.toThrow('invalid: a request takes 1 to 2 filters, not 3');
    await expect(relay.query()).rejects.toThrow('not 0');
    for (const id of ['a', 'b', 'a']) expect((await relay.subscribe(id, {})).end[0]).toBe('EOSE');
    await expect(relay.query({})).rejects.toThrow('rate-limited: over 2 open subscriptions');
    relay.send('CLOSE', 'a');
    expect(await relay.query({})).toEqual([]);
  });
});

describe('NIP-45, NIP-50 and NIP-67', () => {
  it('clamps a limit, says truly whether there is more, and counts the whole union', async () => {
    const relay = await (await testServer({ limits: { maxLimit: 3 } })).connect();
    await relay.publishAll([1, 2, 3, 4, 5].map((time) => note(time)));
    const ask = async (filter: object) => {
      const { events, end } = await relay.subscribe('s', filter);
      return [events.length, ...end[2]];
    };
    expect(await ask({})).toEqual([3, 'more']);
    expect(await ask({ limit: 100 })).toEqual([3, 'more']);
    expect(await ask({ until: 3 })).toEqual([3, 'finish']);
    expect(await ask({ until: 2, limit: 1 })).toEqual([1, 'more']);
    expect(await relay.count({ limit: 1 })).toBe(5);
    expect(await relay.count({ until: 3 }, { since: 3, until: 4 })).toBe(4);
  });

  it('searches content and names for every word, in any case, stored and live', async () => {
    const relay = await (await testServer()).connect();
    const [rules, remark] = [ruleSystem(author, { content: 'Échecs and Ōgi' }), note(1, 'sanki is fun')];
    await relay.subscribe('live', { search: 'FUN' });
    await relay.publishAll([rules, remark, note(2, 'hay')]);
    expect(await relay.query({ search: 'Sanki' })).toEqual([rules, remark]);
    expect(await relay.query({ search: 'ōgi sanki language:en', limit: 1 })).toEqual([rules]);
    expect(await relay.nextEvent('live')).toEqual(remark);
  });
});

describe('permanent bytes', () => {
  it('have a daily allowance for each address, which spares named publishers and other kinds', async () => {
    const time = testClock();
    const named = account('named');
    const server = await testServer({
      clock: time.clock,
      publishers: [named.pubkey],
      trustProxy: ['127.0.0.1'],
      limits: { dailyPermanentBytes: 3072 },
    });
    const relay = await server.connect({ 'X-Forwarded-For': '192.0.2.1' });
    const rules = () => ruleSystem(account());
    await relay.publishAll([rules(), rules(), note(1), ruleSystem(named)]);
    expect((await relay.publish(rules())).message).toBe(
      'rate-limited: over 3 KiB of permanent events per day from this address',
    );
    await (await server.connect({ 'X-Forwarded-For': '192.0.2.2' })).publishAll([rules()]);
    time.seconds += 86_400;
    await relay.publishAll([rules()]);
  });

  it('stop at the quota for all but named publishers, while reads go on', async () => {
    const named = account('named');
    const relay = await (
      await testServer({ publishers: [named.pubkey], limits: { eventQuotaBytes: 1500 } })
    ).connect();
    await relay.publishAll([note(1)]);
    expect((await relay.publish(note(2))).message).toBe(
      "blocked: this relay's event store has reached its quota",
    );
    await relay.publishAll([ruleSystem(named)]);
    expect(await relay.count({})).toBe(2);
  });
});

describe('connections', () => {
  const from = (address: string) => ({ 'X-Forwarded-For': address });

  it('are counted by an address that a forged header cannot change', async () => {
    const server = await testServer({ limits: { maxConnectionsPerAddress: 1 } });
    const first = await server.connect(from('192.0.2.1'));
    await expect(server.connect(from('192.0.2.2'))).rejects.toThrow('429');
    first.socket.close();
    await expect.poll(() => server.backend.relay.stats.connections, PATIENCE).toBe(0);
    await server.connect();
  });

  it('are counted by what a trusted proxy saw, IPv6 by its /64, and in total', async () => {
    const server = await testServer({
      trustProxy: ['127.0.0.0/8'],
      limits: { maxConnectionsPerAddress: 1, maxConnections: 3 },
    });
    await server.connect(from('192.0.2.1'));
    await expect(server.connect(from('192.0.2.9, 192.0.2.1'))).rejects.toThrow('429');
    await server.connect(from('2001:db8::1'));
    await expect(server.connect(from('[2001:db8::2]:4000'))).rejects.toThrow('429');
    await server.connect(from('2001:db8:0:1::1'));
    await expect(server.connect(from('192.0.2.3'))).rejects.toThrow('429');
  });

  it('have no limit at rate 0', async () => {
    const server = await testServer({
      limits: { rateLimit: 0, maxConnections: 1, maxConnectionsPerAddress: 1 },
    });
    await Promise.all([server.connect(), server.connect()]);
    expect(server.backend.relay.stats.connections).toBe(2);
  });

  it('get their ping echoed, and are closed when they miss a pong', async () => {
    const server = await testServer({ limits: { pingSeconds: 2 } });
    const [alive, dead] = [await server.connect(), await connect(server.relayUrl, { autoPong: false })];
    await dead.subscribe('s', {});
    expect(await dead.closed).toBe(1006);
    alive.socket.ping('payload');
    expect(String(await new Promise((resolve) => alive.socket.once('pong', resolve)))).toBe('payload');
    await expect.poll(() => server.backend.relay.stats.subscriptions, PATIENCE).toBe(0);
  });

  it('are dropped when they stop reading live events, but may take a stored answer slowly', async () => {
    const server = await testServer({ limits: { rateLimit: 0, maxBacklogBytes: 1024 * 1024 } });
    const [writer, stuck, slow] = [await server.connect(), await server.connect(), await server.connect()];
    const { stats } = server.backend.relay;
    await stuck.subscribe('s', {});
    stuck.socket.pause();
    const events = Array.from({ length: 60 }, (_, n) => note(n, 'x'.repeat(400_000)));
    await writer.publishAll(events);
    await expect.poll(() => stats.slowReadersDropped, PATIENCE).toBe(1);

    slow.socket.pause();
    const answer = slow.query({});
    await expect.poll(() => stats.backlogBytes, PATIENCE).toBeGreaterThan(200_000);
    await writer.publishAll([note(100)]);
    slow.socket.resume();
    expect((await answer).length).toBeGreaterThanOrEqual(60);
    expect(stats.slowReadersDropped).toBe(1);
  });
});
