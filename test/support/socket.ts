import { onTestFinished } from 'vitest';
import type { ClientOptions } from 'ws';
import { openPeer, type RelayPeer } from './relay-peer.js';
export type TestClient = RelayPeer;

/** A bare relay client, which is closed when the test ends. */
export function connect(url: string, options: ClientOptions = {}): Promise<TestClient> {
  const opening = openPeer(url, options);
  // Not awaited, since a handshake that a test leaves hanging ends only with its server.
  onTestFinished(() => void opening.then((peer) => peer.close()).catch(() => {}));
  return opening;
}

export const idsOf = (events: { id: string }[]) => events.map(({ id }) => id);
