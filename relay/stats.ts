// The relay's running counts, since it started.

import type { Refusal, RefusalPrefix } from '../shared/nostr/refusal.js';

export class RelayStats {
  connections: number = 0;
  subscriptions: number = 0;
  /** Output that readers have not taken yet, over all connections. */
  backlogBytes: number = 0;

  framesReceived: number = 0;
  eventsAccepted: number = 0;
  duplicates: number = 0;
  queries: number = 0;
  eventsSent: number = 0;
  slowReadersDropped: number = 0;
  readonly refusals: Map<RefusalPrefix, number> = new Map();

  countRefusal({ prefix }: Refusal): void {
    this.refusals.set(prefix, (this.refusals.get(prefix) ?? 0) + 1);
  }
}
