// What the game client needs from the place where it runs.

import { parseJson } from '../../shared/json.js';
import type { Sandbox } from '../../shared/module/worker.js';
import { type NostrEvent, parseEvent } from '../../shared/nostr/event.js';
import { Refusal } from '../../shared/nostr/refusal.js';
import { checkAuthenticity } from '../../shared/nostr/signature.js';
import type { Network } from '../network/connection/connection.js';

/** Keeps Rule Systems by id and modules by digest. It gives only what it has verified again. */
export interface RulesCache {
  readEvent(id: string): Promise<NostrEvent | undefined>;
  readModule(digest: string): Promise<Uint8Array | undefined>;
  /** Those that the relay has announced before. */
  readMirrors?(relay: string): Promise<string[]>;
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

/** The event in a file from a cache or a mirror, if it truly has that id. */
export async function authenticEventIn(
  bytes: Uint8Array | undefined,
  id: string,
): Promise<NostrEvent | undefined> {
  const event = parseEvent(parseJson(new TextDecoder().decode(bytes)));
  return event instanceof Refusal || event.id !== id || (await checkAuthenticity(event)) ? undefined : event;
}
