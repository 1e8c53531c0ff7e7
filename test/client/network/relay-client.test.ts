import { verifyEvent } from 'nostr-tools/pure';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { connectRelay, type RelayOptions } from '../../../client/network/connect.js';
import { keySignatory } from '../../../shared/nostr/signer.js';
import { account, sign } from '../../support/events.js';
import { deadServer, silentServer } from '../../support/mock-http.js';
import { type MockRelayBehaviour, mockRelay } from '../../support/mock-relay.js';

const alice = account('alice');
const note = sign(alice, { content: 'hello' });

async function connect(behaviour: MockRelayBehaviour = {}, options: RelayOptions = {}) {
  const relay = await mockRelay(behaviour);
  const client = await connectRelay(relay.url, options);
  onTestFinished(() => client.close());
  return { relay, client };
}

describe('the relay client', () => {
  it('publishes, and reads back with the hint of NIP-67', async () => {
    const { client } = await connect({ hints: true });
    expect(await client.publish(note)).toEqual({ accepted: true, message: '' });
    expect(await client.query({ kinds: [1] })).toEqual({ events: [note], discarded: [], hint: 'finish' });
    expect((await client.query({ limit: 0 })).hint).toBe('more');
  });

  it.each([
    ['duplicate: have it', true],
    ['blocked: no', false],
  ])('reads OK false "%s" as accepted: %s', async (message, accepted) => {
    const { client } = await connect({ intercept: (_, reply) => reply('OK', note.id, false, message) });
    expect(await client.publish(note)).toEqual({ accepted, message });
  });

  it('says so when wss:// leads to a relay without TLS', async () => {
    const { url } = await mockRelay();
    await expect(connectRelay(url.replace('ws:', 'wss:'))).rejects.toThrow('does not speak TLS');
  });

  it('names the relay that is dead or silent', async () => {
    for (const { port } of [await deadServer(), await silentServer()]) {
      const url = `ws://127.0.0.1:${port}`;
      await expect(connectRelay(url, { timeoutMs: 200 })).rejects.toThrow(url);
    }
  });

  it.each<[string, MockRelayBehaviour['intercept'], RelayOptions, string]>([
    ['CLOSED', ([, id], reply) => reply('CLOSED', id, ''), {}, 'refused the query'],
    ['a login without a key', ([, id], reply) => reply('CLOSED', id, 'auth-required: who?'), {}, 'who?'],
    ['a dropped connection', (_, __, socket) => socket.terminate(), {}, 'closed the connection'],
    ['a frame that is no JSON', (_, __, socket) => socket.send('["EVENT'), {}, 'not a JSON array'],
    ['a huge frame', (_, reply) => reply('NOTICE', 'x'.repeat(999)), { maxFrameBytes: 900 }, 'payload'],
    [
      'too many events',
      ([, id], reply) => [1, 2].map(() => reply('EVENT', id, note)),
      { maxEvents: 1 },
      'over 1',
    ],
  ])('takes %s for a failure, never for an empty answer', async (_, intercept, options, message) => {
    const { client } = await connect({ intercept }, options);
    await expect(client.query({})).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining(message),
    });
  });

  it('quotes the last notice, made printable, when no answer comes', async () => {
    const { client } = await connect({ intercept: (_, reply) => reply('NOTICE', 'slow\x1b[2J') });
    await client.exchange(['PING'], () => true);
    await expect(client.exchange(['PING'], () => false, 50)).rejects.toThrow('last notice: slow\\u001b[2J');
  });

  it('sets apart events that are malformed or were not asked for', async () => {
    const { client } = await connect({
      intercept: ([, id], reply) =>
        [note, { ...note, sig: '' }, null].map((event) => reply('EVENT', id, event)),
    });
    const { events, discarded } = await client.query({ kinds: [7] });
    expect(events).toEqual([]);
    expect(discarded).toMatchObject([
      { id: note.id, reason: 'the event does not match the filter' },
      { id: note.id, reason: expect.stringContaining('sig') },
      { reason: expect.stringContaining('JSON object') },
    ]);
  });

  it('logs in once, when the relay demands it', async () => {
    const logins: (typeof note)[] = [];
    const intercept: MockRelayBehaviour['intercept'] = ([type, subject], reply) => {
      if (type === 'AUTH') return logins.push(subject) > 0 && reply('OK', subject.id, true, '');
      if (logins.length > 0) return false;
      reply('AUTH', 'riddle');
      return type === 'REQ'
        ? reply('CLOSED', subject, 'auth-required: log in')
        : reply('OK', subject.id, false, 'auth-required: log in');
    };
    const { relay, client } = await connect(
      { intercept, events: [note] },
      { signer: keySignatory(alice.secretKey) },
    );
    const [answer, ok] = await Promise.all([client.query({}), client.publish(note)]);
    expect([answer.events, ok.accepted]).toEqual([[note], true]);
    const tags = [
      ['relay', relay.url],
      ['challenge', 'riddle'],
    ];
    expect(logins).toMatchObject([{ kind: 22242, pubkey: alice.pubkey, tags }]);
    expect(logins.every((login) => verifyEvent(login))).toBe(true);
  });

  it('delivers live events, then says that the connection ended', async () => {
    const { client } = await connect({
      intercept: ([, id], reply, socket) => {
        reply('EOSE', id);
        reply('EVENT', id, note);
        socket.close();
        return true;
      },
    });
    const seen: string[] = [];
    client.subscribe([{ kinds: [1] }], {
      onEose: () => seen.push('eose'),
      onEvent: ({ content }) => seen.push(content),
      onError: ({ kind }) => seen.push(kind),
    });
    await client.closed;
    expect(seen).toEqual(['eose', 'hello', 'unavailable']);
    await expect(client.publish(note)).rejects.toThrow('closed the connection');
  });

  it('notices a relay that stops answering pings', async () => {
    const { relay, client } = await connect({}, { pingIntervalMs: 50 });
    for (const socket of relay.sockets.clients) socket.pause();
    expect((await client.closed).message).toContain('stopped answering');
  });

  it('holds an address from an event to the guard', async () => {
    const relay = await mockRelay();
    const connected = vi.fn();
    relay.sockets.on('connection', connected);
    const guard = { resolve: async () => ['127.0.0.1'] };
    for (const url of [relay.url, relay.url.replace('127.0.0.1', 'relay.test')]) {
      await expect(connectRelay(url, { guard })).rejects.toMatchObject({ kind: 'usage' });
    }
    expect(connected).not.toHaveBeenCalled();
  });
});
