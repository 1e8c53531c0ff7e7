// What the game client needs from the place where it runs.

import type { Sandbox } from '../../shared/module/worker.js';
import type { NostrEvent } from '../../shared/nostr/event.js';
import type { Network } from '../network/connection/connection.js';

/** Keeps Rule Systems by id and modules by digest. It gives only what it has verified again. */
export interface RulesCache {
  readEvent(id: string): Promise<NostrEvent | undefined>;
  readModule(digest: string): Promise<Uint8Array | undefined>;
  write(event: NostrEvent, digest: string, module: Uint8Array): Promise<void>;
}

/** What differs between Node and a browser. */
export interface Platform extends Network {
  sandbox: Sandbox;
  /** The address may come from a stranger's event, so it must not lead to a private one, but for the relay's. */
  download(url: string, relay: string, signal: AbortSignal): Promise<Uint8Array>;
  cache?: RulesCache;
  /** Throws unless the module of this Rule System may run. */
  demandConsent?(rules: string): void;
  /** For a relay with more addresses than the one that the client uses. */
  isOwnAddress?(timingRelay: string): boolean;
}
