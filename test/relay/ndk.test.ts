import NDK, { NDKEvent, NDKPrivateKeySigner, NDKRelayAuthPolicies } from '@nostr-dev-kit/ndk';
import { NDKSync } from '@nostr-dev-kit/sync';
import { expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { account, ruleSystem, sign } from '../support/events.js';
import { testServer } from '../support/server.js';

async function connectNdk(url: string, cached: NDKEvent[] = []) {
  const frames: unknown[][] = [];
  // NDK knows public relays by heart, and must reach none of them.
  class OnlyOurs extends WebSocket {
    constructor(address: string) {
      expect(new URL(address).host).toBe(new URL(url).host);
      super(address);
      this.on('message', (data) => frames.push(JSON.parse(String(data))));
    }
  }
  vi.stubGlobal('WebSocket', OnlyOurs);
  const signer = NDKPrivateKeySigner.generate();
  const cacheAdapter = { locking: true, query: () => cached, setEvent: async () => {} };
  const ndk = new NDK({
    explicitRelayUrls: [url],
    enableOutboxModel: false,
    autoConnectUserRelays: false,
    signer,
    cacheAdapter,
  });
  ndk.relayAuthDefaultPolicy = NDKRelayAuthPolicies.signIn({ ndk });
  const [relay] = ndk.pool.relays.values();
  onTestFinished(() => relay.disconnect());
  await ndk.connect(20_000);
  return { ndk, relay, frames };
}

it('works with NDK: events, refusals, queries, and its probe of an idle socket', async () => {
  const { ndk, relay, frames } = await connectNdk((await testServer()).relayUrl);
  const note = new NDKEvent(ndk, { kind: 1, content: 'hello' });
  await note.publish(undefined, 20_000);
  const rules = new NDKEvent(ndk, { kind: 3417, content: '' });
  await rules.sign();
  await expect(relay.publish(rules, 20_000)).rejects.toThrow(/^(invalid|pow): /);
  expect([...(await ndk.fetchEvents({ kinds: [1] }))].map(({ id }) => id)).toEqual([note.id]);

  // NDK sends this after two idle minutes, and drops the socket unless it gets EOSE.
  await relay.connectivity.send(JSON.stringify(['REQ', 'probe', { kinds: [99_999], limit: 0 }]));
  await expect.poll(() => frames.find(([, id]) => id === 'probe')?.[0], { timeout: 20_000 }).toBe('EOSE');
});

it("syncs with NDK's sync package, by NIP-77", async () => {
  const server = await testServer();
  const [shared, theirs, ours] = ['shared', 'theirs', 'ours'].map((content) => sign(account(), { content }));
  await (await server.connect()).publishAll([shared, ours, ruleSystem(account())]);
  const cached = [shared, theirs].map((event) => new NDKEvent(undefined, event));
  const { ndk, frames } = await connectNdk(server.relayUrl, cached);
  const { need, have } = await new NDKSync(ndk).sync({ kinds: [1] }, { autoFetch: false });
  expect([[...need], [...have]]).toEqual([[ours.id], [theirs.id]]);
  expect(frames.map(([type]) => type)).toContain('NEG-MSG');
});
