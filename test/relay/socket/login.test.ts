import { describe, expect, it } from 'vitest';
import { account, now, sign } from '../../support/events.js';
import { testServer } from '../../support/server.js';
import { connect } from '../../support/socket.js';

const [sender, recipient, stranger] = ['sender', 'recipient', 'stranger'].map((name) => account(name));
const accepted = { ok: true, message: '' };

describe('NIP-42', () => {
  it('takes several logins on one socket, under any local name of the relay', async () => {
    const server = await testServer();
    const relay = await server.connect();
    expect(await relay.logIn(sender)).toEqual(accepted);
    expect(await relay.logIn(recipient, `ws://LOCALHOST:${server.port}/`)).toEqual(accepted);
    await relay.publishAll([sender, recipient].map((who) => sign(who, { tags: [['-']] })));
  });

  it('compares with the public URL, path and port too, and never with the Host header', async () => {
    const server = await testServer({ publicUrl: 'https://example.org:8443/nostr/' });
    const relay = await connect(`${server.relayUrl}/nostr`, { headers: { Host: 'middle.example' } });
    for (const url of ['ws://middle.example', 'wss://example.org/nostr', 'wss://example.org:8443']) {
      expect((await relay.logIn(sender, url)).message).toMatch(/^invalid: the relay tag/);
    }
    expect(await relay.logIn(sender, 'wss://example.org:8443/nostr')).toEqual(accepted);
  });

  it('answers every failed login with OK false, and grants nothing', async () => {
    const server = await testServer();
    const relay = await server.connect();
    const [, challenge] = await relay.take(([verb]) => verb === 'AUTH');
    const login = (change = {}, given = challenge) =>
      sign(sender, {
        kind: 22_242,
        tags: [
          ['relay', server.relayUrl],
          ['challenge', given],
        ],
        ...change,
      });
    const failures = [
      [login({}, 'another'), /challenge/],
      [login({ kind: 1 }), /kind 22242/],
      [login({ created_at: now() - 700 }), /600 seconds/],
      [login({ created_at: now() + 700 }), /600 seconds/],
      [{ ...login(), pubkey: recipient.pubkey }, /id is not the hash/],
      [{ ...login(), sig: sign(sender).sig }, /signature/],
      [{ ...login(), sig: '' }, /sig must be/],
    ] as const;
    for (const [event, reason] of failures) {
      relay.send('AUTH', event);
      expect(await relay.okFor(event.id)).toEqual({ ok: false, message: expect.stringMatching(reason) });
    }
    await expect(relay.query({ kinds: [4] })).rejects.toThrow(/^auth-required: /);
    expect((await relay.publish(login())).message).toMatch(/^invalid: send a login in an AUTH/);
  });
});

describe('private events', () => {
  const to = [['p', recipient.pubkey]];
  const secrets = [
    sign(sender, { kind: 4, tags: to, created_at: 9 }),
    sign(sender, { kind: 1059, tags: to, created_at: 8 }),
  ];
  const notes = [2, 1].map((created_at) => sign(sender, { created_at }));

  it.each([
    ['its recipient', recipient, secrets],
    ['its sender', sender, secrets.slice(0, 1)],
    ['a stranger', stranger, []],
    ['nobody', undefined, []],
  ])('reach %s as they should: stored, counted and live', async (_name, who, visible) => {
    const server = await testServer();
    const [writer, reader] = [await server.connect(), await server.connect()];
    if (who) await reader.logIn(who);
    await reader.subscribe('live', {});
    await writer.publishAll([...secrets, ...notes]);
    const expected = [...visible, ...notes];
    for (const event of expected) expect(await reader.nextEvent('live')).toEqual(event);
    expect(await reader.query({ limit: 2 })).toEqual(expected.slice(0, 2));
    expect(await reader.query({ ids: secrets.map(({ id }) => id) })).toEqual(visible);
    expect(await reader.count({ '#p': [recipient.pubkey] })).toBe(visible.length);
  });

  it('tell a logged-out reader to log in', async () => {
    const relay = await (await testServer()).connect();
    await expect(relay.query({ kinds: [1059], '#p': [recipient.pubkey] })).rejects.toThrow(
      /^auth-required: /,
    );
    await expect(relay.count({ kinds: [4] })).rejects.toThrow(/^auth-required: /);
  });
});

describe('NIP-70', () => {
  it('takes a protected event only from its logged-in author, and never in a repost', async () => {
    const relay = await (await testServer()).connect();
    const event = sign(sender, { tags: [['-']] });
    expect((await relay.publish(event)).message).toMatch(/^auth-required: /);
    await relay.logIn(stranger);
    expect((await relay.publish(event)).message).toMatch(/^restricted: /);
    const repost = sign(stranger, { kind: 6, content: JSON.stringify(event) });
    expect((await relay.publish(repost)).message).toMatch(/^blocked: a repost/);
    await relay.logIn(sender);
    expect(await relay.publish(event)).toEqual(accepted);
  });

  it.each([
    ['values', `[${'[],'.repeat(50_000)}[]]`],
    ['levels', '['.repeat(9000) + ']'.repeat(9000)],
    ['names', `{${'"a":0,'.repeat(5000)}"a":0}`],
  ])('is not got round by a repost with too many %s to be read', async (_, padding) => {
    const relay = await (await testServer()).connect();
    const content = `{"padding":${padding},${JSON.stringify(sign(sender, { tags: [['-']] })).slice(1)}`;
    expect((await relay.publish(sign(stranger, { kind: 16, content }))).message).toMatch(
      /^invalid: a repost/,
    );
  });

  it('takes a repost of an event with as many tags as are allowed', async () => {
    const relay = await (await testServer()).connect();
    const tags = Array.from({ length: 5000 }, () => ['p', recipient.pubkey, '', 'name']);
    await relay.publishAll([sign(stranger, { kind: 16, content: JSON.stringify(sign(sender, { tags })) })]);
  });
});
