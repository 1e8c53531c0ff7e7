import { describe, expect, it } from 'vitest';
import { account, sha256, sign } from '../support/events.js';
import { testServer } from '../support/server.js';
import { connect, idsOf } from '../support/socket.js';

const author = account('author');
const other = account('other');
const note = (created_at: number, content = '', tags: string[][] = []) =>
  sign(author, { created_at, content, tags });
const byId = <T extends { id: string }>(events: T[]) => events.toSorted((a, b) => (a.id < b.id ? -1 : 1));
const client = async () => (await testServer({ limits: { rateLimit: 0 } })).connect();

describe('writing', () => {
  it('stores an event, and answers a second copy as a duplicate', async () => {
    const relay = await client();
    const event = note(5, 'hello');
    expect(await relay.publish(event)).toEqual({ ok: true, message: '' });
    expect(await relay.publish(event)).toEqual({ ok: true, message: 'duplicate: already have this event' });
    expect(await relay.query({})).toEqual([event]);
  });

  it('returns NUL, other controls and astral characters intact, and drops unknown members', async () => {
    const relay = await client();
    const text = 'a\u0000\u0001\u007f\u2028/\\"😀';
    const event = note(5, text, [['t', text]]);
    await relay.publishAll([{ ...event, extra: 1 } as never]);
    expect(await relay.query({ '#t': [text] })).toEqual([event]);
    expect(await relay.query({ '#t': ['a'] })).toEqual([]);
  });

  it.each([
    ['another content', { content: 'changed' }, /id is not the hash/],
    ["another event's signature", { sig: note(6).sig }, /signature does not verify/],
    ['an empty signature', { sig: '' }, /sig must be/],
    ['capital hex', { pubkey: author.pubkey.toUpperCase() }, /pubkey must be/],
    ['a kind above 65535', { kind: 65_536 }, /kind must be/],
    ['a fractional time', { created_at: 1.5 }, /whole number of seconds/],
    ['an empty tag', { tags: [[]] }, /tags must be/],
    ['a number in a tag', { tags: [['t', 1]] }, /tags must be/],
    ['a lone surrogate', { content: '\ud800' }, /well-formed/],
    ['an id that needs escaping', { id: '"\n\\' }, /id must be/],
  ])('refuses %s with OK false', async (_name, change, reason) => {
    const relay = await client();
    const { ok, message } = await relay.publish({ ...note(5), ...change } as never);
    expect([ok, message.split(':')[0]]).toEqual([false, 'invalid']);
    expect(message).toMatch(reason);
    expect(await relay.query({})).toEqual([]);
  });

  it('takes the true copy of an event that follows a forged one', async () => {
    const relay = await client();
    const event = note(5);
    relay.send('EVENT', { ...event, sig: note(6).sig });
    relay.send('EVENT', event);
    expect((await relay.okFor(event.id)).ok).toBe(false);
    expect(await relay.okFor(event.id)).toEqual({ ok: true, message: '' });
  });

  it('answers and commits in the order sent, and a REQ sees what went before it', async () => {
    const server = await testServer({ limits: { rateLimit: 0 } });
    const [writer, reader] = [await server.connect(), await server.connect()];
    await reader.subscribe('live', {});
    const events = Array.from({ length: 1500 }, (_, n) => note(n));
    const sent = events.flatMap((event, n) => (n % 7 ? [event] : [{ ...event, id: sha256(`${n}`) }, event]));
    for (const event of sent) writer.send('EVENT', event);
    expect(await writer.query({})).toHaveLength(1500);
    expect(writer.frames.filter(([verb]) => verb === 'OK').map(([, id]) => id)).toEqual(idsOf(sent));
    for (const event of events) expect((await reader.nextEvent('live')).id).toBe(event.id);
  });

  it.each([
    '',
    '{',
    '{}',
    '[]',
    '["HELLO"]',
    '["EVENT"]',
    '["EVENT",[]]',
    '["REQ",7,{}]',
    '['.repeat(200_000),
  ])('answers a frame that names nothing with a NOTICE, and goes on (%#)', async (frame) => {
    const relay = await client();
    relay.socket.send(frame);
    expect((await relay.take(([verb]) => verb === 'NOTICE'))[1]).toMatch(/^invalid: /);
    expect((await relay.publish(note(1))).ok).toBe(true);
  });
});

describe('replaceable, addressable and ephemeral kinds', () => {
  it.each([0, 3, 10_063, 30_023])('keeps only the newest kind %i of an author', async (kind) => {
    const relay = await client();
    const [old, newer, foreign] = [author, author, other].map((who, n) => sign(who, { kind, created_at: n }));
    await relay.publishAll([old, newer, foreign]);
    expect(await relay.publish(old)).toEqual({
      ok: false,
      message: expect.stringMatching(/^blocked: a newer/),
    });
    expect(await relay.query({ kinds: [kind] })).toEqual([foreign, newer]);
  });

  it('lets the lowest id win a tie, whatever the order within a batch', async () => {
    const versions = byId([1, 2, 3, 4].map((n) => sign(author, { kind: 0, created_at: 9, content: `${n}` })));
    for (const order of [versions, versions.toReversed()]) {
      const relay = await client();
      for (const event of order) relay.send('EVENT', event);
      expect(await relay.query({})).toEqual([versions[0]]);
    }
  });

  it('addresses by the first d value alone, and takes none for an empty one', async () => {
    const relay = await client();
    const tagSets = [
      [
        ['d', 'a', 'x'],
        ['d', 'b'],
      ],
      [['d', 'a']],
      [],
      [['d']],
      [['d', '']],
      [['d', 'b']],
    ];
    const events = tagSets.map((tags, n) => sign(author, { kind: 30_000, created_at: n, tags }));
    await relay.publishAll(events);
    expect(await relay.query({})).toEqual([events[5], events[4], events[1]]);
  });

  it('delivers an ephemeral event and does not keep it', async () => {
    const relay = await client();
    const event = sign(author, { kind: 20_001 });
    await relay.subscribe('live', { kinds: [20_001] });
    await relay.publishAll([event]);
    expect(await relay.nextEvent('live')).toEqual(event);
    expect(await relay.query({})).toEqual([]);
  });
});

describe('reading', () => {
  it('takes since and until as inclusive, stored and live, and 0 as a value', async () => {
    const relay = await client();
    const events = [0, 9, 10, 11].map((time) => note(time));
    await relay.subscribe('live', { since: 10, until: 10 }, { until: 0 });
    await relay.publishAll(events);
    expect(await relay.query({ since: 10, until: 10 })).toEqual([events[2]]);
    expect(await relay.query({ until: 0 })).toEqual([events[0]]);
    expect([await relay.nextEvent('live'), await relay.nextEvent('live')]).toEqual([events[0], events[2]]);
  });

  it('sends no history for limit 0, and stays subscribed', async () => {
    const relay = await client();
    await relay.publishAll([note(1)]);
    expect(await relay.subscribe('s', { limit: 0 })).toEqual({ events: [], end: ['EOSE', 's'] });
    await relay.publishAll([note(2)]);
    expect((await relay.nextEvent('s')).created_at).toBe(2);
  });

  it('keeps capital and small tag names apart, and matches long values exactly', async () => {
    const relay = await client();
    const long = 'v'.repeat(3000);
    const [upper, lower] = [
      note(1, '', [['K', long]]),
      note(2, '', [
        ['k', long],
        ['K', `${long}!`],
      ]),
    ];
    await relay.publishAll([upper, lower]);
    expect(await relay.query({ '#K': [long] })).toEqual([upper]);
    expect(await relay.query({ '#k': [long] })).toEqual([lower]);
  });

  it('orders one second by id, and merges ranges before it cuts', async () => {
    const relay = await client();
    const sameSecond = byId(
      [author, other].flatMap((who) => [1, 7].map((kind) => sign(who, { kind, created_at: 5 }))),
    );
    await relay.publishAll([note(4), ...sameSecond.toReversed(), note(3)]);
    const filter = { authors: [author.pubkey, other.pubkey], kinds: [1, 7], limit: 3 };
    expect(await relay.query(filter)).toEqual(sameSecond.slice(0, 3));
  });

  it('sends an event once when several filters match, and nothing for an empty list', async () => {
    const relay = await client();
    const filters = [{ kinds: [1] }, { authors: [author.pubkey] }, { '#t': ['a', 'b'] }];
    await relay.subscribe('live', ...filters);
    const [event, last] = [
      note(1, '', [
        ['t', 'a'],
        ['t', 'b'],
      ]),
      note(0),
    ];
    await relay.publishAll([event, last]);
    expect([await relay.nextEvent('live'), await relay.nextEvent('live')]).toEqual([event, last]);
    expect(await relay.query(...filters)).toEqual([event, last]);
    expect(await relay.query({ ids: [] }, { kinds: [] }, { authors: [] }, { '#t': [] })).toEqual([]);
  });

  it.each([
    [{ ids: ['abcd'] }, /^invalid: ids/],
    [{ '#e': ['ABCD'.repeat(16)] }, /^invalid: #e/],
    [{ kinds: ['1'] }, /^invalid: kinds/],
    [{ limit: -1 }, /^invalid: limit/],
    [{ '#title': ['x'] }, /^unsupported: no filter field "#title"/],
    [[], /^invalid: a filter/],
  ])('closes a request for %j with a prefixed reason', async (filter, reason) => {
    await expect((await client()).query(filter)).rejects.toThrow(reason);
  });

  it('escapes a subscription id, and takes 64 characters but not 65 or none', async () => {
    const relay = await client();
    await relay.publishAll([note(1)]);
    expect((await relay.subscribe('"\\\n'.padEnd(64, 'x'), {})).events).toHaveLength(1);
    for (const id of ['', 'x'.repeat(65)]) expect((await relay.subscribe(id, {})).end[0]).toBe('CLOSED');
  });

  it('drops the old scan when an id is reused, and says nothing to CLOSE', async () => {
    const relay = await client();
    await relay.publishAll(Array.from({ length: 600 }, (_, n) => note(n)));
    relay.send('REQ', 's', { kinds: [1] });
    await relay.subscribe('s', { kinds: [2] });
    relay.send('CLOSE', 's');
    await relay.publishAll([sign(author, { kind: 2 })]);
    await relay.query({});
    expect(relay.frames.filter((frame) => frame[1] === 's').filter(([verb]) => verb !== 'EOSE')).toEqual([]);
  });

  it('gives each subscriber every event once, whenever it joins a stream of writes', async () => {
    const server = await testServer({ limits: { rateLimit: 0 } });
    const [writer, reader] = [await server.connect(), await server.connect()];
    const events = Array.from({ length: 400 }, (_, n) => note(1000 - n));
    for (let n = 0; n < 400; n += 20) {
      reader.send('REQ', `s${n}`, {});
      await writer.publishAll(events.slice(n, n + 20));
    }
    for (let n = 0; n < 400; n += 20) {
      const received: { id: string }[] = [];
      while (received.length < 400) received.push(await reader.nextEvent(`s${n}`));
      expect(idsOf(received).sort()).toEqual(idsOf(events).sort());
    }
    await reader.query({ limit: 1 });
    expect(reader.frames.filter(([verb]) => verb === 'EVENT')).toEqual([]);
  });

  it('takes sockets on one path only', async () => {
    const server = await testServer();
    await expect(connect(`${server.relayUrl}/other`)).rejects.toThrow('404');
  });
});
