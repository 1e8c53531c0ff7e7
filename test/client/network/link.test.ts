// When a connection keeps its socket, and how fast it sends.

import { expect, it, onTestFinished, vi } from 'vitest';
import WebSocket from 'ws';
import { connect } from '../../../client/game/node.js';
import { RelayClient } from '../../../client/network/relay/client.js';
import { RelayLink } from '../../../client/network/relay/link.js';
import { parseServerUrl } from '../../../shared/server-url.js';
import { mockRelay } from '../../support/mock-relay.js';
import { newSigner, useBackend } from '../game/support.js';

const backend = useBackend();

/** Over sockets that cannot ping, like a browser's. */
async function browserLink(relay: string, options = {}) {
  const seen = { sockets: 0, probesAnswered: 0 };
  const dial = ({ address }, { onOpen, onText, onEnd }) => {
    seen.sockets++;
    const socket = new WebSocket(address).on('open', onOpen).on('error', () => {});
    socket.on('message', (data) => onText(String(data))).on('close', () => onEnd('lost'));
    return { send: (text) => socket.send(text), close: () => socket.terminate() };
  };
  const url = parseServerUrl(relay);
  const link = new RelayLink(url, (_, given) => RelayClient.open(url, dial, given), options);
  link.listen({ onFrame: ([type, id]) => type === 'EOSE' && id === 'probe' && seen.probesAnswered++ });
  onTestFinished(() => link.close());
  await link.start();
  return { link, seen };
}

it('keeps an idle socket that has only a REQ to probe with', async () => {
  const { seen } = await browserLink(backend.dev.relayUrl, { pingIntervalMs: 1500 });
  await vi.waitFor(() => expect(seen.probesAnswered).toBeGreaterThan(2), 60_000);
  expect(seen.sockets).toBe(1);
});

it('hears out a relay that is quick to connect and slow to answer', async () => {
  const relay = await mockRelay({
    intercept: ([type, id], reply) => type === 'REQ' && Boolean(setTimeout(reply, 3000, 'EOSE', id)),
  });
  const { link, seen } = await browserLink(relay.url);
  const asking = setInterval(() => link.check(), 100);
  onTestFinished(() => clearInterval(asking));
  await vi.waitFor(() => expect(seen.probesAnswered).toBe(1), 60_000);
});

it('paces events that are published at once, so that a relay that counts every send still takes a move', async () => {
  let sends = 0;
  const relay = await mockRelay({
    limitation: { max_events_per_minute: 30 },
    intercept: ([type, event], reply) =>
      type === 'EVENT' &&
      ++sends > 30 &&
      reply('OK', event.id, false, 'rate-limited: over 30 events per 60s'),
  });
  const connection = await connect({ relay: relay.url });
  onTestFinished(() => connection.close());
  const signer = newSigner();
  const notes = Array.from({ length: 40 }, (_, n) =>
    connection.publish({ kind: 1, content: `${n}` }, signer),
  );
  void Promise.allSettled(notes);
  await Promise.any(notes);
  await connection.publish({ kind: 3423, content: 'b2' }, signer, { urgency: 'move' });
  // Half of a burst of 8, and whatever a slow machine has earned since.
  expect(relay.events.findIndex(({ kind }) => kind === 3423)).toSatisfy((place) => place >= 4 && place < 10);
});
