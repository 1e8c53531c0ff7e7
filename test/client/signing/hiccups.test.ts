// A remote signer and its relay that are late, silent, or a little off the letter, over real sockets.

import { matchFilter } from 'nostr-tools/filter';
import { npubEncode } from 'nostr-tools/nip19';
import { decrypt, encrypt, getConversationKey } from 'nostr-tools/nip44';
import { finalizeEvent, verifyEvent } from 'nostr-tools/pure';
import { expect, it, onTestFinished, vi } from 'vitest';
import { connectBunker } from '../../../client/signing/bunker.js';
import { account } from '../../support/events.js';
import { deadServer } from '../../support/mock-http.js';
import { mockRelay } from '../../support/mock-relay.js';

const alice = account('alice');
const NOTE = { kind: 1, created_at: 1, tags: [], content: 'hello' };
const until = (check) => vi.waitFor(check, { timeout: 20_000 });
const signed = (template) => finalizeEvent(template, alice.secretKey);

function usualResult({ method, params }) {
  if (method === 'sign_event') return JSON.stringify(signed(JSON.parse(params[0])));
  return { connect: 'ack', get_public_key: alice.pubkey, switch_relays: 'null' }[method];
}

/**
 * A relay with a signer behind it, which ignores an event that it has seen, as real ones do. It answers at once, unless
 * `manner` has the method. `door` sees each frame first.
 */
async function signerRelay(manner = {}, door = undefined) {
  const subscriptions = new Map();
  const seen = new Set();
  const requests = [];
  const relay = await mockRelay({
    intercept: (frame, reply, socket) => {
      if (door?.(frame, reply, socket)) return true;
      const [type, event, filter] = frame;
      if (type === 'REQ') subscriptions.set(socket, { id: event, filter, reply });
      if (type !== 'EVENT') return false;
      reply('OK', event.id, true, '');
      if (seen.has(event.id)) return true;
      seen.add(event.id);
      const key = getConversationKey(alice.secretKey, event.pubkey);
      const request = JSON.parse(decrypt(event.content, key));
      request.answer = (fields = {}) => {
        const content = encrypt(
          JSON.stringify({ id: request.id, result: usualResult(request), ...fields }),
          key,
        );
        const answer = signed({ kind: 24133, created_at: 1, tags: [['p', event.pubkey]], content });
        for (const one of subscriptions.values())
          if (matchFilter(one.filter, answer)) one.reply('EVENT', one.id, answer);
        return answer;
      };
      requests.push(request);
      (manner[request.method] ?? manner.any ?? (() => request.answer()))(request);
      return true;
    },
  });
  const drop = () => {
    subscriptions.clear();
    for (const socket of relay.sockets.clients) socket.terminate();
  };
  const asked = (method) => requests.filter((request) => request.method === method);
  return { relay, url: relay.url, subscriptions, drop, asked };
}

async function connectTo(urls, options = {}) {
  const relays = urls.map((url) => `relay=${url}`).join('&');
  const signer = await connectBunker(`bunker://${alice.pubkey}?${relays}&secret=s`, options, [1, 22242]);
  onTestFinished(signer.close);
  return signer;
}

const expectSigned = async (signing) => {
  const event = await signing;
  expect([event, verifyEvent({ ...event })]).toMatchObject([{ ...NOTE, pubkey: alice.pubkey }, true]);
};

it.each(['is cut', 'dies in silence'])('waits on, and asks nobody twice, when the socket %s', async (how) => {
  const { relay, url, drop, asked, subscriptions } = await signerRelay({ sign_event: () => {} });
  const signing = (await connectTo([url])).sign(NOTE);
  await until(() => expect(asked('sign_event')).toHaveLength(1));
  if (how === 'is cut') drop();
  else for (const socket of relay.sockets.clients) socket.pause();
  subscriptions.clear();
  await until(() => expect(subscriptions.size).toBe(1));
  asked('sign_event')[0].answer();
  await expectSigned(signing);
  expect(asked('sign_event')).toHaveLength(1);
});

it('sends again a request that was lost with the socket', async () => {
  let loses = false;
  const { url, drop, asked } = await signerRelay({}, ([type]) => {
    if (type !== 'EVENT' || !loses) return false;
    loses = false;
    drop();
    return true;
  });
  const signer = await connectTo([url]);
  loses = true;
  await expectSigned(signer.sign(NOTE));
  expect([loses, asked('sign_event').length]).toEqual([false, 1]);
});

it.each([
  ['under a new id, if the relay keeps nothing', false, 2],
  ['from a relay that has kept it', true, 1],
])('gets an answer that was sent during a break %s', async (_, keeps, requests) => {
  const { relay, url, drop, asked } = await signerRelay({
    sign_event: (request) => {
      if (asked('sign_event').length === 1) drop();
      const answer = request.answer();
      if (keeps) relay.events.push(answer);
    },
  });
  await expectSigned((await connectTo([url], { timeoutMs: 8000 })).sign(NOTE));
  expect(new Set(asked('sign_event').map(({ id }) => id)).size).toBe(requests);
});

it('names a relay that does not come back', async () => {
  const { relay, url, drop } = await signerRelay({
    sign_event: () => {
      relay.sockets.close();
      drop();
    },
  });
  await expect((await connectTo([url], { timeoutMs: 3000 })).sign(NOTE)).rejects.toMatchObject({
    kind: 'unavailable',
    message: expect.stringContaining(`did not sign an event of kind 1: ${url}: `),
  });
});

it.each([
  ['an empty error beside each result', { any: (request) => request.answer({ error: '' }) }],
  ['a null error', { any: (request) => request.answer({ error: null }) }],
  [
    'an event that is not in a string',
    { sign_event: ({ answer }) => answer({ result: signed({ ...NOTE }) }) },
  ],
  ['its key in capitals', { get_public_key: ({ answer }) => answer({ result: alice.pubkey.toUpperCase() }) }],
  [
    'a refusal of a used secret',
    { connect: ({ answer }) => answer({ result: '', error: 'already connected' }) },
  ],
  ['no answer to a used secret', { connect: () => {} }],
  ['no answer to switch_relays', { switch_relays: () => {} }],
  ['a refusal of switch_relays', { switch_relays: ({ answer }) => answer({ error: 'unknown method' }) }],
  ['nonsense for relays', { switch_relays: ({ answer }) => answer({ result: '[7,"x",null]' }) }],
])('takes from a signer %s', async (_, manner) => {
  await expectSigned((await connectTo([(await signerRelay(manner)).url])).sign(NOTE));
});

it('asks for the key again if a signer ignored that before the connection was approved', async () => {
  const { url, asked } = await signerRelay({
    connect: () => {},
    get_public_key: (request) =>
      (asked('get_public_key').length === 1 ? asked('connect')[0] : request).answer(),
  });
  expect((await connectTo([url])).pubkey).toBe(alice.pubkey);
});

it.each([
  [{ error: { message: 'denied' } }, 'did not sign an event of kind 1: denied'],
  [{ result: '', error: '' }, 'gave no validly signed event'],
  [{ result: { ...signed({ ...NOTE }), sig: '1'.repeat(128) } }, 'gave no validly signed event'],
  [{ result: { ...signed({ ...NOTE }), content: 'other' } }, 'changed the event'],
])('says what is wrong with answer %#', async (fields, message) => {
  const { url } = await signerRelay({ sign_event: ({ answer }) => answer(fields) });
  await expect((await connectTo([url])).sign(NOTE)).rejects.toMatchObject({
    kind: 'failed',
    message: expect.stringContaining(message),
  });
});

it.each(['mute: no one was listening', 'error: try later'])(
  'outlasts a relay that says %s',
  async (reason) => {
    let refusals = 0;
    const door = ([type, event], reply) =>
      type === 'EVENT' && refusals++ < 1 && reply('OK', event.id, false, reason);
    const { url, asked } = await signerRelay({}, door);
    await expectSigned((await connectTo([url])).sign(NOTE));
    expect(asked('connect')).toHaveLength(1);
  },
);

it.each(['EVENT', 'REQ'])(
  'names the key to a relay that refuses its %s, and logs in with it',
  async (closed) => {
    let [allowed, loggedIn] = ['', ''];
    const { url } = await signerRelay({}, ([type, subject], reply) => {
      if (type === 'AUTH') {
        loggedIn = subject.pubkey;
        return reply('OK', subject.id, true, '');
      }
      if (type !== closed || (loggedIn && npubEncode(loggedIn) === allowed)) return false;
      if (!loggedIn) reply('AUTH', 'challenge');
      const reason = loggedIn ? 'restricted: members only' : 'auth-required: log in';
      return type === 'REQ' ? reply('CLOSED', subject, reason) : reply('OK', subject.id, false, reason);
    });
    const { kind, message } = await connectTo([url]).catch((error) => error);
    [allowed, loggedIn] = [/members only; that relay must allow .* (npub1\w+)/.exec(message)?.[1], ''];
    expect([kind, allowed]).toEqual(['unavailable', expect.any(String)]);
    await expectSigned((await connectTo([url])).sign(NOTE));
  },
);

it('gives its name and permissions, passes over a dead relay, and follows the signer to another', async () => {
  const next = await signerRelay();
  const first = await signerRelay({
    switch_relays: ({ answer }) => answer({ result: JSON.stringify([next.url]) }),
    sign_event: () => {},
  });
  await expectSigned((await connectTo([(await deadServer()).url, first.url])).sign(NOTE));
  expect(first.asked('connect').map(({ params }) => params)).toEqual([
    [alice.pubkey, 's', 'get_public_key,switch_relays,sign_event:1,sign_event:22242', '{"name":"rulekeep"}'],
  ]);
});

it('ends a wait, and its sockets, when it is cancelled', async () => {
  const stop = new AbortController();
  const { url, relay } = await signerRelay({ sign_event: () => stop.abort() });
  await expect((await connectTo([url], { signal: stop.signal })).sign(NOTE)).rejects.toThrow('was closed');
  await until(() => expect(relay.sockets.clients.size).toBe(0));
});
