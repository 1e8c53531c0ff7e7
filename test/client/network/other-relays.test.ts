// What relays that others wrote do, each as a mock. The wordings in quotes are theirs.

import type { IncomingMessage } from 'node:http';
import { verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connectRelay, type RelayOptions } from '../../../client/network/connect.js';
import type { RelayClient } from '../../../client/network/relay/client.js';
import { queryPages } from '../../../client/network/relay/paged-query.js';
import { causeOf } from '../../../client/network/relay/refusals.js';
import type { NostrEvent } from '../../../shared/nostr/event.js';
import type { WireFilter } from '../../../shared/nostr/filter.js';
import { keySignatory } from '../../../shared/nostr/signer.js';
import { alice, heldIds, published, sortedIds, testMirror, unsigned } from '../../mirror/support.js';
import { sha256, sign } from '../../support/events.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';
import { DEMANDS, frontDoor, untilLogin } from './habits.js';

const note = sign(alice, { content: 'hello' });

async function connect(behaviour: MockRelayBehaviour, options: RelayOptions = {}) {
  const relay = await mockRelay(behaviour);
  const client = await connectRelay(relay.url, { retryMs: 1, ...options });
  onTestFinished(() => client.close());
  return { relay, client };
}

async function readAll(client: RelayClient, filter: WireFilter = {}) {
  const events: NostrEvent[] = [];
  const { complete } = await queryPages(client, filter, (page) => events.push(...page));
  return { complete, ids: sortedIds(events) };
}

it.each([
  ['ERROR: auth-required: requested filter requires authentication', 'login'],
  ['restricted: this relay does not serve kind-4 to unauthenticated users', 'login'],
  ['rate limited', 'rate'],
  ['ERROR: too many concurrent REQs', 'rate'],
  ['Subscription rejected: Too many subscriptions', 'rate'],
  ['Subscription rejected: Limit too high: Filter limit must be less than or equal to 5000', 'page'],
  ['ERROR: bad req: filter validation failed: too many kinds in filter: 4', 'width'],
  ['ERROR: bad req: total filter items too large', 'width'],
  ['ERROR: bad req: filter validation failed: kind not allowed: 10063', 'policy'],
  ['blocked: event too old', 'clock'],
  ['error: the disk failed', 'fault'],
  ['unavailable: the event store is unavailable; try again later', 'fault'],
  ['welcome', undefined],
])('reads "%s" as: %s', (message, cause) => expect(causeOf(message)).toBe(cause));

describe('an address', () => {
  const at = async (given: string, answer: (request: IncomingMessage) => string | undefined) => {
    const relay = await mockRelay();
    const asked = frontDoor(relay, answer);
    const outcome = await connectRelay(relay.url + given, { retryMs: 1 }).then(
      (client) => client.close(),
      ({ message }) => message,
    );
    return { asked, outcome };
  };
  const only =
    (path: string, otherwise = '404 Not Found') =>
    ({ url }: IncomingMessage) =>
      url === path ? undefined : otherwise;

  it.each(['/nostr/', '/nostr', '/?token=abc'])('is asked for as it was given: %s', async (path) => {
    expect(await at(path, only(path))).toEqual({ asked: [path], outcome: undefined });
  });

  it('is tried without its slash, or where the same server redirects', async () => {
    expect(await at('/nostr/', only('/nostr'))).toEqual({ asked: ['/nostr/', '/nostr'], outcome: undefined });
    const moved = only('/nostr/', '301 Moved\r\nLocation: /nostr/');
    expect(await at('/nostr', moved)).toEqual({ asked: ['/nostr', '/nostr/'], outcome: undefined });
  });

  it('is not followed to another server, and its query is not shown', async () => {
    const other = await mockRelay();
    const reached = frontDoor(other, () => undefined);
    const { outcome } = await at('/?token=abc', () => `302 Found\r\nLocation: ${other.url}/?token=abc`);
    expect(outcome).toContain(`a redirect to ${other.url}`);
    expect([outcome.includes('abc'), reached]).toEqual([false, []]);
  });

  it('is asked again after HTTP 429, but not for ever', async () => {
    let refusals = 2;
    expect((await at('', () => (refusals-- > 0 ? '429 Busy' : undefined))).outcome).toBeUndefined();
    const { asked, outcome } = await at('', () => '429 Busy');
    expect([asked.length, outcome]).toEqual([7, expect.stringContaining('too many connections')]);
  });
});

it('asks again when the first frames of a socket are lost, as on nostream', async () => {
  let frames = 0;
  const { client } = await connect({ intercept: () => ++frames <= 2, events: [note] });
  const [ok, answer] = await Promise.all([client.publish(note), client.query({})]);
  expect([ok.accepted, answer.events]).toEqual([true, [note]]);
});

describe('a login', () => {
  it.each(Object.keys(DEMANDS))('is given, by a new key, to a relay that %s', async (way) => {
    const { intercept, logins } = untilLogin(DEMANDS[way]);
    const { client } = await connect({ intercept, events: [note] });
    expect((await client.query({ kinds: [1] })).events).toEqual([note]);
    await client.query({ kinds: [7] });
    expect(logins.map((login) => verifyEvent(login))).toEqual([true]);
  });

  it('is signed by a slow signer, for an event and for a live subscription', async () => {
    const { pubkey, sign } = keySignatory(alice.secretKey);
    const signer = {
      pubkey,
      sign: (template) => new Promise((done) => setTimeout(done, 30)).then(() => sign(template)),
    };
    const { intercept, logins } = untilLogin(DEMANDS['sends its challenge late']);
    const { client } = await connect({ intercept, events: [note] }, { signer });
    const live = new Promise((onEvent, onError) => client.subscribe([{}], { onEvent, onError }));
    expect([(await client.publish(note)).accepted, await live]).toEqual([true, note]);
    expect(logins).toMatchObject([{ pubkey }]);
  });

  it('is not offered to a relay that says that its answer is whole', async () => {
    const { intercept, logins } = untilLogin(
      ([, id], reply) => reply('AUTH', 'riddle') && reply('EOSE', id, ['finish']),
    );
    await (await connect({ intercept })).client.query({});
    expect(logins).toEqual([]);
  });

  it('that is refused leaves hidden events unknown, and the mirror not whole', async () => {
    const shown = published('shown');
    const { intercept } = untilLogin(
      (frame, reply) => {
        if (frame[0] !== 'REQ') return reply('NOTICE', 'unknown command');
        const { kinds, until = Infinity } = frame[2];
        if (kinds?.includes(3417) && until >= shown.event.created_at) reply('EVENT', frame[1], shown.event);
        return DEMANDS['hides events, and hints at it'](frame, reply);
      },
      () => false,
    );
    const { relay, client } = await connect({ intercept });
    relay.blobs.set(shown.digest, shown.bytes);
    await expect(client.query({ kinds: [1] })).rejects.toThrow('hides events until a login');
    const { run, stores } = await testMirror();
    const { unproven } = await run([relay.url]);
    expect(await heldIds(stores)).toEqual([shown.event.id]);
    expect(unproven).toContainEqual({ source: relay.url, reason: expect.stringContaining('hides events') });
  });
});

describe('a budget', () => {
  const events = unsigned(700);
  const whole = { complete: true, ids: sortedIds(events) };

  it.each([
    ['CLOSED', 'rate-limited: slow down'],
    ['NOTICE', 'rate limited'],
  ])('of requests is waited for, after a %s', async (type, text) => {
    const refused = new Set();
    const intercept: MockRelayBehaviour['intercept'] = ([verb, subject], reply) => {
      if (verb === 'CLOSE' || refused.has(verb)) return false;
      refused.add(verb);
      if (type === 'NOTICE') return reply(type, text);
      return verb === 'REQ' ? reply(type, subject, text) : reply('OK', subject.id, false, text);
    };
    const { client } = await connect({ intercept, events: [note] });
    const [ok, answer] = await Promise.all([client.publish(note), client.query({})]);
    expect([ok.accepted, answer.events, refused.size]).toEqual([true, [note], 2]);
  });

  it('that never returns is a failure', async () => {
    const { client } = await connect({
      intercept: ([, id], reply) => reply('CLOSED', id, 'rate-limited: no'),
    });
    await expect(client.query({})).rejects.toThrow('rate-limited: no');
  });

  it.each([
    ['announces', { max_limit: 300 }, 'invalid: no'],
    ['only complains of', undefined, 'blocked: limit too high'],
  ])('for a page, which the relay %s, makes pages smaller', async (_, limitation, reason) => {
    const intercept: MockRelayBehaviour['intercept'] = ([, id, filter], reply) =>
      filter?.limit > 300 && reply('CLOSED', id, reason);
    expect(await readAll((await connect({ events, limitation, intercept })).client)).toEqual(whole);
  });

  it('for a page does not let a crowded second pass for whole', async () => {
    const intercept: MockRelayBehaviour['intercept'] = ([, id, filter], reply) =>
      filter?.limit > 300 && reply('CLOSED', id, 'limit too high');
    expect((await readAll((await connect({ events: unsigned(400, 400), intercept })).client)).complete).toBe(
      false,
    );
  });

  it('for the values of a filter splits the filter', async () => {
    const intercept: MockRelayBehaviour['intercept'] = ([, id, filter], reply) =>
      filter?.authors?.length > 3 && reply('CLOSED', id, 'invalid: too many authors');
    const items = [published('one', { created_at: 1 }), published('two', { created_at: 2 })];
    const relay = await mockRelay({ events: items.map(({ event }) => event), intercept });
    for (const { digest, bytes } of items) relay.blobs.set(digest, bytes);
    const publishers = [...Array.from({ length: 9 }, (_, index) => sha256(`key ${index}`)), alice.pubkey];
    const { run, stores } = await testMirror();
    expect(await run([relay.url], { selection: { publishers } })).toMatchObject({ gaps: [], unproven: [] });
    expect(await heldIds(stores)).toEqual(sortedIds(relay.events));
  });

  it('for the filters of a subscription splits the subscription', async () => {
    const intercept: MockRelayBehaviour['intercept'] = (frame, reply) =>
      frame.length > 3 && reply('CLOSED', frame[1], 'ERROR: bad req: invalid number of filters: 2');
    const { client } = await connect({ intercept, events: [note] });
    const filters = [{ kinds: [7] }, { kinds: [1] }];
    expect(await new Promise((onEvent, onError) => client.subscribe(filters, { onEvent, onError }))).toEqual(
      note,
    );
  });
});
