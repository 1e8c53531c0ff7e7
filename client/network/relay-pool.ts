// Shares one socket to each relay among the steps of a job.

import { connectRelay, type RelayOptions } from './connect.js';
import type { RelayClient } from './relay/client.js';

/** One socket to each relay for a whole job, since relays count the sockets of an address. */
export class RelayPool {
  private readonly clients = new Map<string, Promise<RelayClient>>();

  constructor(private readonly options: RelayOptions) {}

  /** Connects at the first use, and again if the connection has ended or was never made. */
  async use<T>(url: string, work: (relay: RelayClient) => Promise<T>): Promise<T> {
    let client = this.clients.get(url);
    if (!client) {
      client = connectRelay(url, this.options);
      this.clients.set(url, client);
      const forget = (): boolean => this.clients.delete(url);
      client.then(({ closed }) => closed.then(forget), forget);
    }
    return work(await client);
  }

  close(): void {
    for (const client of this.clients.values())
      client.then(
        (relay) => relay.close(),
        () => {},
      );
  }
}
