// Everything that was sent to one store, and what of it was acknowledged.

import { isDeepStrictEqual } from 'node:util';
import type { NostrEvent } from '../../shared/nostr/event.js';
import { sha256 } from '../../test/support/events.js';
import type { Ok, RelayPeer } from '../../test/support/relay-peer.js';
import { ask, connectPeer, type Reply, upload } from './peers.js';
import type { Trial } from './trial.js';

const IDS_PER_QUERY = 1000;

export class Ledger {
  readonly events: Map<string, NostrEvent> = new Map();
  readonly blobs: Set<string> = new Set();
  readonly acknowledged: Set<string> = new Set();

  async publish(peer: RelayPeer, event: NostrEvent): Promise<Ok> {
    this.events.set(event.id, event);
    const answer = await peer.publish(event);
    if (answer.ok) this.acknowledged.add(event.id);
    return answer;
  }

  async upload(port: number, blob: Uint8Array): Promise<Reply> {
    const digest = sha256(blob);
    this.blobs.add(digest);
    const reply = await upload(port, blob);
    if (reply.status === 200 || reply.status === 201) this.acknowledged.add(digest);
    return reply;
  }

  /** Whatever is served must be whole, and all that is `owed` must be served. Returns what is served. */
  async audit(
    trial: Trial,
    port: number,
    when: string,
    owed: ReadonlySet<string> = this.acknowledged,
  ): Promise<Set<string>> {
    const served = new Set<string>();
    const peer = await connectPeer(port);
    const ids = [...this.events.keys()];
    for (let start = 0; start < ids.length; start += IDS_PER_QUERY) {
      for (const event of await peer.query({ ids: ids.slice(start, start + IDS_PER_QUERY) })) {
        trial.expect(
          isDeepStrictEqual(event, this.events.get(event.id)),
          `event ${event.id} changed ${when}`,
        );
        served.add(event.id);
      }
    }
    peer.close();
    for (const digest of this.blobs) {
      const { status, body } = await ask(port, `/${digest}`);
      if (status === 404) continue;
      trial.expect(
        status === 200 && sha256(body) === digest,
        `blob ${digest} (${status}) is not whole ${when}`,
      );
      served.add(digest);
    }
    const lost = [...owed].filter((name) => !served.has(name));
    trial.expect(
      lost.length === 0,
      `${lost.length} events and blobs are lost ${when}, among them ${lost[0]}`,
    );
    return served;
  }
}
