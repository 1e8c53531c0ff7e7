import { createRequire } from 'node:module';
import { minePow } from 'nostr-tools/nip13';
import { finalizeEvent, type Event as ToolsEvent } from 'nostr-tools/pure';
import { Relay, useWebSocketImplementation } from 'nostr-tools/relay';
import { expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { account, now, ruleSystem, ruleSystemTags } from '../support/events.js';
import { testServer } from '../support/server.js';

it('works with nostr-tools: mined events, refusals, login, counts and live events', async () => {
  useWebSocketImplementation(WebSocket);
  const { secretKey, pubkey } = account();
  const relay = await Relay.connect((await testServer()).relayUrl);
  relay.publishTimeout = 30_000;
  onTestFinished(() => relay.close());
  const received: ToolsEvent[] = [];
  await new Promise<void>((oneose) =>
    relay.subscribe([{ authors: [pubkey] }], { onevent: (event) => received.push(event), oneose }),
  );

  const template = { kind: 3417, created_at: now(), tags: ruleSystemTags(), content: '', pubkey };
  await expect(relay.publish(finalizeEvent({ ...template }, secretKey))).rejects.toThrow(/^pow: /);
  const rules = finalizeEvent(minePow(template, 10), secretKey);
  await relay.publish(rules);
  const message = finalizeEvent({ kind: 4, created_at: now(), tags: [['-']], content: 'x' }, secretKey);
  await expect(relay.publish(message)).rejects.toThrow(/^auth-required: /);
  await relay.auth(async (login) => finalizeEvent(login, secretKey));
  await relay.publish(message);

  expect(await relay.count([{ '#game': ['sanki'] }], {})).toBe(1);
  await expect.poll(() => received.map(({ id }) => id), { timeout: 20_000 }).toEqual([rules.id, message.id]);
});

it('works with rust-nostr: mined events, refusals, its own login and queries', async () => {
  vi.stubGlobal('WebSocket', WebSocket);
  const sdk = createRequire(import.meta.url)('@rust-nostr/nostr-sdk');
  await sdk.loadWasmAsync();
  const server = await testServer();
  const stored = ruleSystem(account(), { created_at: 1 });
  await (await server.connect()).publishAll([stored]);

  const keys = sdk.Keys.generate();
  const client = new sdk.Client(sdk.NostrSigner.keys(keys));
  await client.addRelay(server.relayUrl);
  await client.connect();
  await client.waitForConnection(sdk.Duration.fromSecs(20));
  const build = (kind: number, tags: string[][]) =>
    new sdk.EventBuilder(new sdk.Kind(kind), '').tags(tags.map((tag) => sdk.Tag.parse(tag)));

  const refused = await client.sendEventBuilder(build(3417, ruleSystemTags()));
  expect(refused.failed[0].error).toMatch(/^pow: kind 3417 requires/);
  const mined = await client.sendEventBuilder(build(3417, ruleSystemTags()).pow(10));
  expect((await client.sendEventBuilder(build(1, [['-']]))).success).toHaveLength(1);
  const found = await client.fetchEvents(
    new sdk.Filter().kind(new sdk.Kind(3417)),
    sdk.Duration.fromSecs(20),
  );
  expect(found.toVec().map((event: { id: { toHex(): string } }) => event.id.toHex())).toEqual([
    mined.id.toHex(),
    stored.id,
  ]);
  await client.shutdown();
});
